"""The closed orbit of a flow that is periodic in time."""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import one_core
from hydroenv.starts.attractor import Attractor
from hydroenv.stepping.engines import Engine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.ipcs import lagrange_weights
from hydroenv.stepping.stepper import Stepper

# Distances from a lap's start, as shares of the greatest: one that ends it, and one that closes it.
_NEAR, _CLOSED = 0.2, 1e-3
_STILL = 2e-3  # A flow whose values all change by less only creeps.
_DIVERGED = 1e30
_MAX_LAPS = 30
_MARGIN = 1.5  # On the guard's CFL number, near which a ripple can grow that only it would catch.


class Orbit(NamedTuple):
    """Attributes:
    fields: Those at one moment, with a history that is spaced by `dt`.
    dt: A time step that is safe all the way round, with this wind.
    """

    physics: Physics
    base_flow: np.ndarray
    fields: Fields
    dt: float
    period: float


def periodic_orbit(physics: Physics, max_dt: float) -> Orbit:
    """That of the uncontrolled flow. It goes round from the attractor's record until it closes."""
    physics, refusal = physics.left_alone(), f"The flow at Re {physics.reynolds:g} is not periodic"
    if physics.noises:
        raise InputError(f"{refusal}: noise drives it.")
    if len(physics.patterns) > 1:
        raise InputError("This flow has several attractors: choose one by its keywords.")
    with one_core():
        attractor, window = Attractor(physics), physics.settling_time
        guard = Guard(window, max_dt, closed=physics.is_closed)
        stepper = Stepper(physics, no_readout(physics), attractor.base_flow, guard)
        start = attractor.state_in_cycle(0, stepper)
        dt = stepper.dt_for(_MARGIN * start.rate[0])
        engine, (fields,) = stepper.engine(start.base_flow[0]), start.fields_for(dt)
        with progress("Orbit", "laps") as bar:
            for _ in range(_MAX_LAPS):
                lap = _lap(engine, fields, dt, ceil(window / dt))
                if lap.swing < _STILL:
                    raise InputError(f"{refusal}: it settles to a steady state.")
                if not lap.gap < _NEAR:
                    raise InputError(f"{refusal}: it does not recur within {window:g} time units.")
                fields = lap.end
                bar.update()
                if lap.gap < _CLOSED:
                    return Orbit(physics, attractor.base_flow, fields, dt, lap.steps * dt)
    raise InputError(f"{refusal}: its lap {_MAX_LAPS} still ends {lap.gap:.1%} from its start.")


def no_readout(physics: Physics) -> Readout:
    return Readout(csr_array((0, physics.layout.size)))


def stepped(engine: Engine, fields: Fields, dt: float, steps: int) -> Fields:
    """Without inputs, and without the guard, whose choices would not be smooth in the fields."""
    run = engine.begin([fields], dt)
    for _ in range(steps):
        run.advance(np.zeros((1, 0)))
    (end,) = run.finish(np.array([0]))
    if not np.abs(end.values).max() < _DIVERGED:
        raise SolverError(f"The flow diverged in time steps of {dt:.3g}: give a lower --max-dt.")
    return end


class _Lap(NamedTuple):
    """Attributes:
    steps, gap: When the flow was nearest to its start, and how near; infinite if it never was.
    swing: The most by which any value had changed.
    """

    end: Fields
    swing: float
    steps: float = np.inf
    gap: float = np.inf


def _lap(engine: Engine, fields: Fields, dt: float, most_steps: int) -> _Lap:
    """Up to the step after the first near return, which is then found between the steps."""
    origin, squares, swing = fields.history[0], [0.0], 0.0
    for _ in range(most_steps):
        fields = stepped(engine, fields, dt, 1)
        change = fields.history[0] - origin
        squares.append(change @ change)
        swing = max(swing, np.abs(change).max())
        before, least, after = [0.0, *squares][-3:]
        if swing > _STILL and least < min(before, after, _NEAR**2 * max(squares)):
            back = 1 + (after - before) / (2 * (after - 2 * least + before))
            (nearest,) = lagrange_weights(np.arange(LEVELS), [back]) @ fields.history
            gap = np.linalg.norm(nearest - origin) / np.sqrt(max(squares))
            return _Lap(fields, swing, len(squares) - 1 - back, gap)
    return _Lap(fields, swing)
