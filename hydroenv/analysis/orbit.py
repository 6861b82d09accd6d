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
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.starts.attractor import Attractor
from hydroenv.stepping.engines import Attempt, Engine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.ipcs import lagrange_weights
from hydroenv.stepping.stepper import Stepper

# Both are distances from the start of a lap, as shares of the greatest distance during the lap.
_RETURN_GAP = 0.2  # A return this near ends the lap.
_CLOSED_GAP = 1e-3  # A return this near closes the orbit.

_MIN_AMPLITUDE = 2e-3  # A flow whose values all change by less than this only drifts.
_DIVERGED_VALUE = 1e30
_MAX_LAPS = 30
# The safety factor on the guard's CFL number. Near that number a ripple can grow, and the orbit is
# stepped without the guard that would catch it.
_CFL_MARGIN = 1.5


class Orbit(NamedTuple):
    """A periodic solution of an uncontrolled flow.

    Attributes:
        fields: The fields at one moment, with a history that is spaced by `dt`.
        dt: A time step that is safe all the way round, with this base flow.
    """

    physics: Physics
    base_flow: np.ndarray
    fields: Fields
    dt: float
    period: float


def periodic_orbit(physics: Physics, max_dt: float) -> Orbit:
    """Return the uncontrolled flow's orbit, by running laps from its attractor until one closes.

    Raises:
        InputError: If the flow is not periodic, or if it has several attractors.
    """
    physics = physics.uncontrolled_physics()
    refusal = f"The flow at Re {physics.reynolds:g} is not periodic"
    if physics.noises:
        raise InputError(f"{refusal}: noise drives it.")
    if len(physics.patterns) > 1:
        raise InputError("This flow has several attractors: choose one by its keywords.")
    with single_threaded_blas():
        attractor = Attractor(physics)
        max_period = physics.settling_time
        guard = Guard(max_period, max_dt, closed=physics.is_closed)
        stepper = Stepper(physics, no_readout(physics), attractor.base_flow, guard)
        start = attractor.state_in_cycle(0, stepper)
        dt = stepper.dt_for(_CFL_MARGIN * start.rate[0])
        engine = stepper.engine(start.base_flow[0])
        (fields,) = start.fields_for(dt)
        with progress("Orbit", "laps") as bar:
            for _ in range(_MAX_LAPS):
                lap = _run_lap(engine, fields, dt, ceil(max_period / dt))
                if lap.amplitude < _MIN_AMPLITUDE:
                    raise InputError(f"{refusal}: it settles to a steady state.")
                if not lap.gap < _RETURN_GAP:
                    duration = max_period * physics.scales.time
                    raise InputError(
                        f"{refusal}: it does not recur within {duration:g} time units."
                    )
                fields = lap.end
                bar.update()
                if lap.gap < _CLOSED_GAP:
                    return Orbit(physics, attractor.base_flow, fields, dt, lap.steps * dt)
    raise InputError(f"{refusal}: its lap {_MAX_LAPS} still ends {lap.gap:.1%} from its start.")


def no_readout(physics: Physics) -> Readout:
    """Return a readout that measures nothing."""
    return Readout(csr_array((0, physics.layout.size)))


def advance_unguarded(engine: Engine, fields: Fields, dt: float, steps: int) -> Fields:
    """Return the fields after some time steps of a fixed size, without inputs.

    The guard is left out, because its choices would not be smooth functions of the fields.

    Raises:
        SolverError: If the flow diverges.
    """
    no_inputs = np.zeros((steps + 1, 1, 0))
    (end,) = engine.attempt(Attempt([fields], np.array([steps]), np.array([dt]), no_inputs)).fields
    if not np.abs(end.values).max() < _DIVERGED_VALUE:
        step = dt * fields.layout.scales.time
        raise SolverError(f"The flow diverged in time steps of {step:.3g}: give a lower --max-dt.")
    return end


class _Lap(NamedTuple):
    """One trip of a flow from its start back to near that start.

    Attributes:
        end: The fields after the lap's last time step.
        amplitude: The most by which any value changed.
        steps: The fractional number of time steps until the nearest return; infinite without one.
        gap: The distance from the start at that return, as a share of the greatest distance;
            infinite without a return.
    """

    end: Fields
    amplitude: float
    steps: float = np.inf
    gap: float = np.inf


def _run_lap(engine: Engine, fields: Fields, dt: float, max_steps: int) -> _Lap:
    """Run until one step after the first near return, and locate that return between the steps."""
    origin = fields.history[0]
    squared_distances = [0.0]
    amplitude = 0.0
    for step in range(1, max_steps + 1):
        fields = advance_unguarded(engine, fields, dt, 1)
        change = fields.history[0] - origin
        squared_distances.append(change @ change)
        amplitude = max(amplitude, np.abs(change).max())

        before, middle, after = [0.0, *squared_distances][-3:]
        farthest = max(squared_distances)
        is_near_return = middle < min(before, after, _RETURN_GAP**2 * farthest)
        if amplitude > _MIN_AMPLITUDE and is_near_return:
            # The return is at the vertex of the parabola through the three squared distances.
            steps_back = 1 + (after - before) / (2 * (after - 2 * middle + before))
            (nearest,) = lagrange_weights(np.arange(LEVELS), [steps_back]) @ fields.history
            gap = np.linalg.norm(nearest - origin) / np.sqrt(farthest)
            return _Lap(fields, amplitude, step - steps_back, gap)
    return _Lap(fields, amplitude)
