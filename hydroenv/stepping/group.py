"""One attempt at an interval by a group of environments that share an engine's lanes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.fem.readout import Series, uniform_trapezoid
from hydroenv.stepping.discretisation import Discretisation
from hydroenv.stepping.engines.protocols import Attempt, Result
from hydroenv.stepping.state import State


class GroupAttempt:
    """The attempt of a group at one interval, which the constructor makes.

    Args:
        start: The group's state at the interval's start. All have one base flow.
        targets: [lane, actuator] the controls' targets.
        steps: [lane] the substep counts.
        is_taped: Whether to keep what the adjoint needs.

    Attributes:
        result: The engine's result. Its peak rate is at least the guard's least rate, and is
            infinite if a scalar has left its bounds.
    """

    def __init__(
        self,
        problem: Discretisation,
        start: State,
        targets: np.ndarray,
        steps: np.ndarray,
        is_taped: bool = False,
    ) -> None:
        self.steps = steps
        self._inputs, self._time = problem.inputs.at_each_step(start, targets, steps)
        dts = problem.guard.interval / steps
        attempt = Attempt(
            start.fields_for(dts), steps, dts, self._inputs, problem.guard.limit, is_taped
        )
        result = problem.engine(start.base_flow[0]).attempt(attempt)
        peak_rate = np.maximum(result.peak_rate, problem.least_rate)
        if len(problem.bounds):
            peak_rate[~self._stayed_in_bounds(problem, start, result)] = np.inf
        self.result = result._replace(peak_rate=peak_rate)

    def series(self) -> Series:
        """Return the series of the whole group, of which every lane must have succeeded."""
        steps = self.steps.tolist()
        if len(set(steps)) > 1:
            return self.series_of(np.arange(len(steps)))
        weights = uniform_trapezoid(steps[0], len(steps))
        return Series(self.result.readings, self._inputs, self._time, weights)

    def series_of(self, lanes: np.ndarray) -> Series:
        """Return the series of some lanes that succeeded."""
        return Series.of(list(map(self.samples, lanes.tolist())), self.result.readings.shape[-1])

    def samples(self, lane: int) -> np.ndarray:
        """Return [step, column] one lane's readings, then its inputs, and last the time."""
        rows = slice(self.steps[lane] + 1)
        parts = [self.result.readings, self._inputs, self._time[..., None]]
        return np.concatenate([part[rows, lane] for part in parts], axis=1)

    def pull_back(
        self, lanes: np.ndarray, to_fields: Sequence[np.ndarray], to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Run `Tape.pull_back` for some lanes that succeeded. All arrays have only those lanes."""
        assert self.result.tape
        steps = np.zeros_like(self.steps)
        steps[lanes] = self.steps[lanes]
        to_all_fields = [to_fields[0]] * len(steps)  # The other lanes' values do not matter.
        for lane, to_lane_fields in zip(lanes.tolist(), to_fields, strict=True):
            to_all_fields[lane] = to_lane_fields
        to_all_readings = np.zeros((len(to_readings), *self.result.readings.shape[1:]))
        to_all_readings[:, lanes] = to_readings
        to_first, to_inputs = self.result.tape.pull_back(steps, to_all_fields, to_all_readings)
        return [to_first[lane] for lane in lanes.tolist()], to_inputs[:, lanes]

    def _stayed_in_bounds(
        self, problem: Discretisation, start: State, result: Result
    ) -> np.ndarray:
        """Return [lane] whether every scalar is still within its physical range."""
        signals = self._inputs[..., problem.physics.num_actions :]
        allowed = problem.bounds.allowed(signals, start.time + problem.guard.interval)
        in_bounds = [
            problem.bounds.are_met(before.values, after.values, distances)
            for before, after, distances in zip(start.fields, result.fields, allowed, strict=True)
        ]
        return np.array(in_bounds, dtype=bool)


class Lane(NamedTuple):
    """The place of one environment in the attempt of a group."""

    group: GroupAttempt
    number: int
