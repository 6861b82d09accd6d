"""Attempts on a device, for callers that work with NumPy arrays."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from hydroenv.fem.fields import Fields
from hydroenv.stepping.engines.protocols import Attempt, Result
from hydroenv.stepping.engines.stepwise import attempt_stepwise
from hydroenv.stepping.engines.torch.run import Run, Tape


def attempt_from_host(attempt: Attempt, run_for: Callable[[float, int], Run]) -> Result:
    """Make an attempt, in which the environments that have the same time step share a run.

    Args:
        run_for: Gives the run for a time step and a number of environments.
    """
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
        run = _HostRun(run_for(dt, len(members)), part)
        runs.append((run, members))
        result = run.attempt()
        peak_rate[members] = result.peak_rate
        steps_taken[members] = result.steps_taken
        later_steps = len(attempt.inputs) - len(result.readings)
        for lane, number in enumerate(members.tolist()):
            fields[number] = result.fields[lane]
            readings_of_each[number] = np.pad(result.readings[:, lane], [(0, later_steps), (0, 0)])
    tape = _HostTape(runs, attempt.inputs.shape[-1]) if attempt.is_taped else None
    return Result(fields, np.stack(readings_of_each, axis=1), peak_rate, steps_taken, tape)


class _HostRun:
    """A run on the device that takes and returns NumPy arrays. It implements the protocol `Run`.

    The attempt's environments are repeated until they fill the run's lanes.

    Attributes:
        tape: What the adjoint needs, if the attempt is taped.
    """

    def __init__(self, run: Run, attempt: Attempt) -> None:
        self.tape: Tape | None = [] if attempt.is_taped else None
        self._run = run
        self._attempt = attempt
        self._count = len(attempt.fields)
        self._member_of_lane = run.place.index(np.resize(np.arange(self._count), run.width))

    def attempt(self) -> Result:
        """Step the environments to their last step, or to their first breach."""
        values = self._upload([fields.values for fields in self._attempt.fields])
        with self._run.place.working(), self._run.loaded(values):
            return attempt_stepwise(self, self._attempt)

    def read(self) -> np.ndarray:
        return self._download(self._run.read(self.tape))

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        return self._download(self._run.advance(self._upload(inputs), self.tape))

    def crossing_rates(self) -> np.ndarray:
        return self._download(self._run.crossing_rates())

    def fields(self) -> list[Fields]:
        layout = self._attempt.fields[0].layout
        return [Fields(values.copy(), layout) for values in self._download(self._run.values())]

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sensitivities to the first fields and to each step's inputs."""
        assert self.tape
        to_last = self._upload(to_fields)
        to_readings_by_lane = self._upload(to_readings.swapaxes(0, 1)).transpose(0, 1)
        with self._run.place.working():
            to_first, to_inputs = self._run.pull_back(self.tape, to_last, to_readings_by_lane)
        return self._download(to_first), self._download(to_inputs.transpose(0, 1)).swapaxes(0, 1)

    def _upload(self, values: ArrayLike) -> torch.Tensor:
        """Return [lane, ...] on the device, from `values[environment, ...]`."""
        return self._run.place.real(values)[self._member_of_lane]

    def _download(self, values: torch.Tensor) -> np.ndarray:
        """Return [environment, ...] on the host, from `values[lane, ...]`."""
        return values[: self._count].numpy(force=True).copy()


class _HostTape:
    """The taped runs of an attempt, each with its environments. It implements `Tape`."""

    def __init__(self, runs: list[tuple[_HostRun, np.ndarray]], num_inputs: int) -> None:
        self._runs = runs
        self._num_inputs = num_inputs
        steps = [kept for run, _ in runs for kept in run.tape or ()]
        self.nbytes = sum(tensor.nbytes for kept in steps for tensor in kept)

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
