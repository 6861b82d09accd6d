"""Attempts on a device, for callers that work with NumPy arrays."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from hydroenv.fem.fields import Fields
from hydroenv.stepping.engines.protocols import Attempt, Result
from hydroenv.stepping.engines.stepwise import attempt_stepwise
from hydroenv.stepping.engines.torch.run import Plan, Run


def attempt_from_host(attempt: Attempt, plan_for: Callable[[float], Plan]) -> Result:
    """Make an attempt, in which the environments that have the same time step share a run."""
    count = len(attempt.steps)
    fields = list(attempt.fields)
    peak_rate = np.zeros(count)
    steps_taken = np.zeros_like(attempt.steps)
    readings_of_each = [np.empty(0)] * count
    runs = []
    for dt in np.unique(attempt.dts).tolist():
        members = np.flatnonzero(attempt.dts == dt)
        part = attempt._replace(
            fields=[attempt.fields[number] for number in members.tolist()],
            steps=attempt.steps[members],
            dts=attempt.dts[members],
            inputs=attempt.inputs[:, members],
        )
        run = _HostRun(plan_for(dt), part.fields, attempt.is_taped)
        runs.append((run, members))
        result = attempt_stepwise(run, part)
        peak_rate[members] = result.peak_rate
        steps_taken[members] = result.steps_taken
        later_steps = len(attempt.inputs) - len(result.readings)
        for lane, number in enumerate(members.tolist()):
            fields[number] = result.fields[lane]
            readings_of_each[number] = np.pad(result.readings[:, lane], [(0, later_steps), (0, 0)])
    tape = _HostTape(runs, attempt.inputs.shape[-1]) if attempt.is_taped else None
    return Result(fields, np.stack(readings_of_each, axis=1), peak_rate, steps_taken, tape)


class _HostRun:
    """A run on the device that takes and returns NumPy arrays. It implements the protocol `Run`."""

    def __init__(self, plan: Plan, fields: Sequence[Fields], is_taped: bool) -> None:
        self._layout = fields[0].layout
        self._place = plan.place
        self.run = Run(plan, plan.place.real([each.values for each in fields]), is_taped)

    def read(self) -> np.ndarray:
        return self._on_host(self.run.read)

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        return self._on_host(lambda: self.run.advance(self._place.real(inputs)))

    def crossing_rates(self) -> np.ndarray:
        return self._on_host(self.run.crossing_rates)

    def fields(self) -> list[Fields]:
        return [Fields(values.copy(), self._layout) for values in self._on_host(self.run.values)]

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sensitivities to the first fields and to each step's inputs."""
        place = self._place
        with place.working():
            to_first, to_inputs = self.run.pull_back(place.real(to_fields), place.real(to_readings))
        return to_first.numpy(force=True), to_inputs.numpy(force=True)

    def _on_host(self, function: Callable[[], torch.Tensor]) -> np.ndarray:
        with self._place.working():
            return function().numpy(force=True).copy()


class _HostTape:
    """The taped runs of an attempt, each with its environments. It implements `Tape`."""

    def __init__(self, runs: list[tuple[_HostRun, np.ndarray]], num_inputs: int) -> None:
        self._runs = runs
        self._num_inputs = num_inputs
        self.nbytes = sum(run.run.nbytes for run, _ in runs)

    def pull_back(
        self, steps: np.ndarray, to_fields: Sequence[np.ndarray], to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the sensitivities to the first fields and to the inputs."""
        to_last = np.array(to_fields)
        to_first = np.zeros_like(to_last)
        to_inputs = np.zeros((*to_readings.shape[:2], self._num_inputs))
        for run, members in self._runs:
            end = steps[members].max() + 1
            if end > 1:
                to_first[members], to_inputs[1:end, members] = run.pull_back(
                    to_last[members], to_readings[:end, members]
                )
        return list(to_first), to_inputs
