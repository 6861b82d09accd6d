"""Attempts at an interval, with the fields in NumPy's arrays."""

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.stepping.attempts import AttemptStats, IntervalEnd
from hydroenv.stepping.discretisation import Discretisation
from hydroenv.stepping.group import GroupAttempt, Lane
from hydroenv.stepping.state import State


class HostAttempts:
    """`Attempts` on the host. Environments share an engine's lanes even if their dt differs.

    Args:
        max_taped_steps: An attempt of at most this many substeps keeps what the adjoint needs.
    """

    def __init__(
        self,
        problem: Discretisation,
        start: State,
        targets: np.ndarray,
        num_threads: int,
        max_taped_steps: int = 0,
    ) -> None:
        self._problem = problem
        self._start = start
        self._targets = targets
        self._num_threads = num_threads
        self._max_taped_steps = max_taped_steps
        self._lanes: dict[int, Lane] = {}  # Of each environment's last attempt.
        self._whole_batch: GroupAttempt | None = None  # If the last attempt was of all, in order.

    def run(self, steps: np.ndarray) -> AttemptStats:
        """Attempt the interval in `steps[environment]` substeps. A count of 0 skips that one."""
        self._whole_batch = None
        if steps.all() and self._problem.is_one_group(self._start):
            self._whole_batch = self._attempt(self._start, self._targets, steps.copy())
            self._lanes = {number: Lane(self._whole_batch, number) for number in range(len(steps))}
            result = self._whole_batch.result
            return AttemptStats(result.peak_rate, result.steps_taken)

        stats = AttemptStats(np.zeros(len(steps)), np.zeros_like(steps))

        def run_group(numbers: np.ndarray) -> None:
            group = self._attempt(self._start[numbers], self._targets[numbers], steps[numbers])
            stats.peak_rate[numbers] = group.result.peak_rate
            stats.steps_taken[numbers] = group.result.steps_taken
            for lane, number in enumerate(numbers.tolist()):
                self._lanes[number] = Lane(group, lane)

        # The longest runs come first, and runs of similar length share a group.
        queue = np.argsort(-steps, kind="stable")[: np.count_nonzero(steps)]
        self._problem.for_each_group(self._start, [queue], run_group, self._num_threads)
        return stats

    def finish(self, substeps: np.ndarray) -> IntervalEnd:
        """Return the last attempts' results. `substeps[environment]` is 0 where all failed."""
        lanes = [self._lanes[number] for number in range(len(substeps))]
        fields = np.empty(len(lanes), dtype=object)
        taped_lanes = np.empty(len(lanes), dtype=object)
        for number, lane in enumerate(lanes):
            result = lane.group.result
            fields[number] = result.fields[lane.number]
            if result.tape is not None:
                taped_lanes[number] = lane
        return IntervalEnd(fields, self._series(lanes, substeps), taped_lanes)

    def _attempt(self, start: State, targets: np.ndarray, steps: np.ndarray) -> GroupAttempt:
        is_taped = max(steps.tolist()) <= self._max_taped_steps
        return GroupAttempt(self._problem, start, targets, steps, is_taped)

    def _series(self, lanes: list[Lane], substeps: np.ndarray) -> Series:
        """Return the series of all environments. That of a failure holds only the start."""
        if self._whole_batch and substeps.all():
            return self._whole_batch.series()
        samples = []
        for number, lane in enumerate(lanes):
            if substeps[number]:
                samples.append(lane.group.samples(lane.number))
            else:
                samples.append(self._problem.present_samples(self._start[number]))
        return Series.of(samples, self._problem.reading_count)
