"""The attractor of an uncontrolled two-dimensional flow: its base flow, history and states."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.measures.history import History
from hydroenv.runtime.cache import cached_solution, digest, rounded
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.base_flow import has_mean_profile
from hydroenv.starts.ensemble import compressed, ensemble_state
from hydroenv.starts.known import similar_built_in_flow
from hydroenv.starts.spin_up import Guess, spin_up, uncontrolled
from hydroenv.starts.transfer import interpolated
from hydroenv.stepping.ipcs import lagrange_weights
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

_VERSION = 3

_FRAMES_PER_PERIOD = 32
_STENCIL_SIZE = 6  # The frames that one interpolation in time uses.
_DISCARDED_FRAMES = 2  # The rounding of the snapshot to single precision dies away during these.
# A periodic flow differs from itself a period later by less than this share of its amplitude.
_RECURRENCE_TOLERANCE = 0.02
# A flow whose values change by less than this only drifts, as steady convection rolls do.
_DRIFT_TOLERANCE = 2e-3

# A flow that is not periodic starts from an ensemble of states.
_ENSEMBLE_SIZE = 128
_STATES_PER_SETTLING_TIME = 8


def attractor_name(physics: Physics) -> str:
    """Return the name under which a flow's attractor is cached or shipped."""
    key_parts = list(physics.boundary.walls)
    for scalar in physics.scalars:
        key_parts.extend(scalar.walls)
    key_parts.extend(rounded(pattern) for pattern in physics.patterns)
    if physics.homogeneous:
        key_parts.append(np.array(True))
    if has_mean_profile(physics):
        key_parts.append(np.array("about the mean profile"))
    key = digest(physics.solution_key, *key_parts, physics.max_dt, physics.settling_time, _VERSION)
    return f"attractor-{key}"


def attractor_solution(physics: Physics) -> dict[str, ArrayLike]:
    """Spin a flow up, starting from the attractor of a similar built-in flow if there is one."""
    similar = None if physics.patterns else similar_built_in_flow(physics)
    if similar is None:
        return spin_up(physics)
    similar_attractor = Attractor(similar)
    similar_mean = similar.layout.fields(velocity=similar_attractor.base_flow)
    guess = Guess(
        base_flow=interpolated(similar_mean, physics)["velocity"],
        fields=interpolated(similar_attractor.snapshot, physics),
    )
    return spin_up(physics, guess)


def split_by_pattern(physics: Physics) -> list[Physics]:
    """Return a copy of the physics for each of its patterns, or itself if it has no pattern."""
    if not physics.patterns:
        return [physics]
    return [replace(physics, patterns=(pattern,)) for pattern in physics.patterns]


class Attractor:
    """An uncontrolled two-dimensional flow in the long run.

    The cached solution holds one snapshot. The frames of one period are computed from that
    snapshot, so a reset to any phase is an interpolation and takes no time steps.

    Attributes:
        base_flow: [node, 2] the mean velocity.
        history: The uncontrolled history, from which baselines are computed.
        snapshot: The fields at one moment.
        key: The digest that identifies the solutions which are derived from the snapshot.
    """

    def __init__(self, physics: Physics) -> None:
        self.physics = physics
        name = attractor_name(physics)
        solution = find_solution(name, partial(attractor_solution, physics))
        self.base_flow = solution["wind"].astype(float)
        self.history = History(solution["history"].astype(float), solution["spacing"])
        self.snapshot = self._fields_from(solution["level"], solution["pressure"])
        self.key = digest(name, self.snapshot.values)

        period = solution["period"]
        if np.isnan(period):
            period = physics.settling_time / 4
        self._frame_spacing = period / _FRAMES_PER_PERIOD

    def load(self) -> None:
        """Load or compute every solution that `state_at` reads."""
        _ = self._cycle if self.is_periodic else self._ensemble

    def state_at(self, phase: float, stepper: Stepper) -> State:
        """Return the state at a phase from 0 to 1 of the period, or else of a long run."""
        if self.is_periodic:
            return self.state_in_cycle(phase, stepper)
        return stepper.restart(self.ensemble_fields(phase))

    def ensemble_fields(self, phase: float) -> Fields:
        """Return the ensemble's fields at a phase from 0 to 1, for a flow that is not periodic."""
        values = ensemble_state(self._ensemble, int(phase * _ENSEMBLE_SIZE))
        level, pressure = np.split(values, [self.physics.layout.level_size])
        return self._fields_from(level, pressure)

    def state_in_cycle(self, phase: float, stepper: Stepper) -> State:
        """Return the state at a phase from 0 to 1 of the period, interpolated between the frames.

        Phase 0 is not the snapshot itself, but lies a few frames after it.
        """
        cycle = self._cycle
        first_frame, fraction = divmod(phase * _FRAMES_PER_PERIOD, 1)
        stencil = slice(int(first_frame), int(first_frame) + _STENCIL_SIZE)

        # Times are counted in frames from the stencil's start. The present lies in its middle.
        time_step = stepper.dt_for(cycle["rate"]) / self._frame_spacing
        present = _STENCIL_SIZE // 2 - 1 + fraction
        level_times = present - time_step * np.arange(LEVELS)
        weights = lagrange_weights(np.arange(_STENCIL_SIZE), level_times)

        history = weights @ cycle["levels"][stencil]
        instant = weights[0] @ cycle["instants"][stencil]
        fields = Fields.of(history, instant, self.physics.layout)
        return stepper.state_at_time_zero(fields, cycle["rate"])

    @cached_property
    def is_periodic(self) -> bool:
        """Whether the flow returns to the same state after one period. A steady flow does."""
        if self.physics.noises:
            return False
        frames = self._cycle["levels"][: _FRAMES_PER_PERIOD + 1]
        distances = np.abs(frames[1:] - frames[0]).max(axis=1)
        return bool(distances[-1] < _RECURRENCE_TOLERANCE * distances.max() + _DRIFT_TOLERANCE)

    @property
    def ensemble_name(self) -> str:
        """The name under which the ensemble of states is cached or shipped."""
        return f"ensemble-{self.key}"

    def ensemble_solution(self) -> dict[str, np.ndarray]:
        """Return compressed states from all over a long run, for a flow that is not periodic."""
        physics = self.physics
        run = self._run(physics.settling_time / _STATES_PER_SETTLING_TIME, "single")
        states = []
        with progress(f"Attractor at Re {physics.reynolds:g}", "states", _ENSEMBLE_SIZE) as bar:
            for state in islice(run, _ENSEMBLE_SIZE):
                (fields,) = state.fields
                states.append(np.append(fields.history[0], fields["pressure"]))
                bar.update()
        return compressed(np.array(states, dtype=float))

    @cached_property
    def _ensemble(self) -> dict[str, np.ndarray]:
        return find_solution(self.ensemble_name, self.ensemble_solution)

    def _cycle_solution(self) -> dict[str, ArrayLike]:
        """Return the frames of one period, and the further frames that the last stencil needs.

        Returns:
            "levels" [frame, value] holds the present values of the variables that have a history,
            and "instants" [frame, value] those of the others. "rate" is the peak crossing rate.
        """
        frame_count = _DISCARDED_FRAMES + _FRAMES_PER_PERIOD + _STENCIL_SIZE - 1
        run = self._run(self._frame_spacing)
        frames = State.join(islice(run, _DISCARDED_FRAMES, frame_count))
        return {
            "levels": [fields.history[0] for fields in frames.fields],
            "instants": [fields.instant for fields in frames.fields],
            "rate": frames.rate.max(),
        }

    @cached_property
    def _cycle(self) -> dict[str, Any]:
        return cached_solution(f"cycle-{self.key}", self._cycle_solution)

    def _run(self, interval: float, precision: str = "double") -> Iterator[State]:
        """Return the endless sequence of states that follow the snapshot, `interval` apart."""
        run = uncontrolled(self.physics, self.base_flow, interval, self.snapshot, precision)
        return (outcome.state for outcome in run)

    def _fields_from(self, level: np.ndarray, pressure: np.ndarray) -> Fields:
        """Return the fields with this pressure, and with one time level as their whole history."""
        return self.physics.layout.fields(pressure=pressure).with_history(level.astype(float))
