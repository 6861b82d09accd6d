"""The uncontrolled flow in the long run: its wind, its history, and its states."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.measures.history import History
from hydroenv.runtime.cache import cached_solution, digest, rounded
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.ensemble import compressed, state_of
from hydroenv.starts.known import known_near
from hydroenv.starts.spin_up import spin_up, uncontrolled
from hydroenv.starts.transfer import interpolated
from hydroenv.stepping.ipcs import lagrange_weights
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

_VERSION = 3
_FRAMES = 32  # In one period.
_STENCIL = 6  # Frames in one interpolation.
_RUN_IN = 2  # Frames left out, in which the snapshot's rounding dies away.
_RETURNS = 0.02  # How near a periodic flow is to itself a period later, as a share of its swing.
_STILL = 2e-3  # One that moves less than this only creeps, as steady rolls do.
_SAMPLES, _SAMPLES_PER_WINDOW = 128, 8  # Of a flow that is not periodic.


def attractor_name(physics: Physics) -> str:
    scales = physics.max_dt, physics.settling_time
    parts = [*physics.boundary.walls, *(wall for s in physics.scalars for wall in s.walls)]
    parts += [*map(rounded, physics.patterns), *[np.array(True)] * physics.homogeneous]
    return f"attractor-{digest(physics.solution_key, *parts, *scales, _VERSION)}"


def attractor_solution(physics: Physics) -> dict[str, Any]:
    if physics.patterns or (known := known_near(physics)) is None:
        return spin_up(physics)
    near = Attractor(known)
    base_flow = interpolated(known.layout.fields(velocity=near.base_flow), physics)["velocity"]
    return spin_up(physics, (base_flow, interpolated(near.snapshot, physics)))


def by_pattern(physics: Physics) -> list[Physics]:
    """The same with one pattern each, if it has any."""
    return [replace(physics, patterns=(pattern,)) for pattern in physics.patterns] or [physics]


class Attractor:
    """Its record holds one snapshot. The frames of one period are made from that, so that a reset
    to any phase is an interpolation, and takes no steps.

    Attributes:
        wind: [node, 2] the mean velocity.
        snapshot: Its fields at one moment.
    """

    def __init__(self, physics: Physics) -> None:
        self.physics, name = physics, attractor_name(physics)
        record = find_solution(name, partial(attractor_solution, physics))
        self.base_flow = record["wind"].astype(float)
        self.history = History(record["history"].astype(float), record["spacing"])
        self.snapshot = self._fields(record["level"], record["pressure"])
        self.key = digest(name, self.snapshot.values)
        period = physics.settling_time / 4 if np.isnan(record["period"]) else record["period"]
        self._spacing = period / _FRAMES

    def load(self) -> None:
        _ = self._cycle if self.is_periodic else self._ensemble

    def state_at(self, phase: float, stepper: Stepper) -> State:
        """The state at a phase from 0 to 1: of its period, or else of its long run."""
        if not self.is_periodic:
            values = state_of(self._ensemble, int(phase * _SAMPLES))
            level, pressure = np.split(values, [self.physics.layout.level_size])
            return stepper.restart(self._fields(level, pressure))
        return self.state_in_cycle(phase, stepper)

    def state_in_cycle(self, phase: float, stepper: Stepper) -> State:
        """Return the state at a phase from 0 to 1 of the period that follows the snapshot."""
        cycle = self._cycle
        frame, fraction = divmod(phase * _FRAMES, 1)
        near = slice(int(frame), int(frame) + _STENCIL)
        step = stepper.dt_for(cycle["rate"]) / self._spacing
        times = _STENCIL // 2 - 1 + fraction - step * np.arange(LEVELS)
        weights = lagrange_weights(np.arange(_STENCIL), times)
        history, instant = weights @ cycle["levels"][near], weights[0] @ cycle["instants"][near]
        fields = Fields.of(history, instant, self.physics.layout)
        return stepper.state_at_time_zero(fields, cycle["rate"])

    @cached_property
    def is_periodic(self) -> bool:
        if self.physics.noises:
            return False
        first, *others = self._cycle["levels"][: _FRAMES + 1]
        distances = np.abs(np.array(others) - first).max(axis=1)
        return bool(distances[-1] < _RETURNS * distances.max() + _STILL)

    @cached_property
    def _cycle(self) -> dict[str, Any]:
        def record() -> dict[str, Any]:
            count = _RUN_IN + _FRAMES + _STENCIL - 1
            frames = State.join(islice(self._run(self._spacing), _RUN_IN, count))
            return {
                "levels": [fields.history[0] for fields in frames.fields],
                "instants": [fields.instant for fields in frames.fields],
                "rate": frames.rate.max(),
            }

        return cached_solution(f"cycle-{self.key}", record)

    @property
    def ensemble_name(self) -> str:
        return f"ensemble-{self.key}"

    def ensemble_solution(self) -> dict[str, np.ndarray]:
        """Return states from all over a long run, for a flow that is not periodic."""
        physics = self.physics
        run = self._run(physics.settling_time / _SAMPLES_PER_WINDOW, "single")
        states = []
        with progress(f"Attractor at Re {physics.reynolds:g}", "states", _SAMPLES) as bar:
            for state in islice(run, _SAMPLES):
                (fields,) = state.fields
                states.append(np.append(fields.history[0], fields["pressure"]))
                bar.update()
        return compressed(np.array(states, dtype=float))

    @cached_property
    def _ensemble(self) -> dict[str, np.ndarray]:
        return find_solution(self.ensemble_name, self.ensemble_solution)

    def _run(self, interval: float, precision: str = "double") -> Iterator[State]:
        run = uncontrolled(self.physics, self.base_flow, interval, self.snapshot, precision)
        return (outcome.state for outcome in run)

    def _fields(self, level: np.ndarray, pressure: np.ndarray) -> Fields:
        return self.physics.layout.fields(pressure=pressure).with_history(level.astype(float))
