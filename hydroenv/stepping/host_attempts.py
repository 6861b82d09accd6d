"""Attempts at an interval, with the fields in NumPy's arrays."""

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.stepping.attempts import AttemptStats, IntervalEnd
from hydroenv.stepping.discretisation import Discretisation
from hydroenv.stepping.state import State


class HostAttempts:
    """`Attempts` on the host. Environments share an engine's lanes even if their dt differs."""

    def __init__(
        self, problem: Discretisation, start: State, targets: np.ndarray, num_threads: int
    ) -> None:
        self._problem = problem
        self._start = start
        self._targets = targets
        self._num_threads = num_threads
        self._fields = start.fields.copy()
        self._samples: dict[int, np.ndarray] = {}

    def run(self, steps: np.ndarray) -> AttemptStats:
        """Attempt the interval in `steps[environment]` substeps. A count of 0 skips that one."""
        stats = AttemptStats(np.zeros(len(steps)), np.zeros_like(steps))

        def run_group(group: np.ndarray) -> None:
            peak_rate, steps_taken = self._run_group(group, steps[group])
            stats.peak_rate[group] = peak_rate
            stats.steps_taken[group] = steps_taken

        # The longest runs come first, and runs of similar length share a group.
        queue = np.argsort(-steps, kind="stable")[: np.count_nonzero(steps)]
        self._problem.for_each_group(self._start, [queue], run_group, self._num_threads)
        return stats

    def finish(self, substeps: np.ndarray) -> IntervalEnd:
        """Return the last attempts' results. `substeps[environment]` is 0 where all failed."""
        samples = [
            self._samples[number] if steps else self._problem.present_samples(self._start[number])
            for number, steps in enumerate(substeps.tolist())
        ]
        return IntervalEnd(self._fields, Series.of(samples, self._problem.reading_count))

    def _run_group(self, group: np.ndarray, steps: np.ndarray) -> AttemptStats:
        """Step each environment of a group to the interval's end, or to its first breach."""
        problem = self._problem
        guard = problem.guard
        start = self._start[group]
        dts = guard.interval / steps
        samples = self._samples_with_inputs(start, self._targets[group], steps)
        readings = samples[..., : problem.reading_count]
        inputs = samples[..., problem.reading_count : -1]

        peak_rate = np.full(len(group), problem.least_rate)
        steps_taken = np.zeros_like(steps)
        is_running = np.ones(len(group), dtype=bool)
        is_checked = guard.checks(np.arange(1, len(samples))[:, None], steps)
        run = problem.engine(start.base_flow[0]).begin(start.fields_for(dts), dts)
        readings[0] = run.read()
        for step, any_is_checked in enumerate(is_checked.any(axis=1).tolist(), start=1):
            readings[step] = run.advance(inputs[step])
            if not any_is_checked:
                continue
            checked = is_running & is_checked[step - 1]
            if not checked.any():
                continue
            np.maximum(peak_rate, run.crossing_rates(), out=peak_rate, where=checked)
            has_breached = ~guard.is_safe(peak_rate * dts)
            ended = np.flatnonzero(checked & ((steps == step) | has_breached))
            if len(ended):
                self._fields[group[ended]] = run.finish(ended)
                steps_taken[ended] = step
                is_running[ended] = False
                if not is_running.any():
                    break

        if len(problem.bounds):
            peak_rate[~self._stayed_in_bounds(start, self._fields[group], inputs)] = np.inf
        for lane, number in enumerate(group.tolist()):
            self._samples[number] = samples[: steps[lane] + 1, lane]
        return AttemptStats(peak_rate, steps_taken)

    def _samples_with_inputs(
        self, start: State, targets: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        """Return [step, environment, ...] zeros for the readings, then the inputs and the time."""
        problem = self._problem
        width = problem.reading_count + problem.physics.num_inputs + 1
        samples = np.zeros((steps.max() + 1, len(start), width))
        for count in set(steps.tolist()):
            lanes = np.flatnonzero(steps == count)
            inputs = problem.inputs.over_interval(start[lanes], targets[lanes], count)
            elapsed = problem.inputs.elapsed(count)[:, None]
            samples[: count + 1, lanes, problem.reading_count : -1] = inputs
            samples[: count + 1, lanes, -1] = start.time[lanes] + elapsed
        return samples

    def _stayed_in_bounds(self, start: State, ends: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return [environment] whether every scalar is still within its physical range."""
        problem = self._problem
        signals = inputs[..., problem.physics.num_actions :]
        allowed = problem.bounds.allowed(signals, start.time + problem.guard.interval)
        in_bounds = [
            problem.bounds.are_met(before.values, after.values, distances)
            for before, after, distances in zip(start.fields, ends, allowed, strict=True)
        ]
        return np.array(in_bounds, dtype=bool)
