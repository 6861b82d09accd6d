"""Attempts at an interval, with the fields on a device. Gradients flow through them.

The environments are sorted into groups with the same substep count. A group's interval is then
one call, and the host waits for the device only once in each round of attempts.
"""

from typing import NamedTuple, cast

import numpy as np

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.readout import Series, trapezoid
from hydroenv.runtime.devices import Place
from hydroenv.stepping.attempts import AttemptStats, IntervalEnd
from hydroenv.stepping.device_fields import DeviceFields, DeviceState, device_state_of
from hydroenv.stepping.discretisation import Discretisation
from hydroenv.stepping.engines import DeviceEngine
from hydroenv.stepping.ipcs import respacing
from hydroenv.stepping.state import State

import torch  # isort: skip


class Lanes(NamedTuple):
    """The tensors from which an attempt starts. Each lane holds one environment.

    Attributes:
        values: [lane, ...] the `Fields.values` at the interval's start.
        control: [lane, actuator] the controls at the interval's start.
        targets: [lane, actuator] the controls' targets.
        respacing: [lane, new level, old level] weights that interpolate the history to the new dt.
        signals: [lane, step, forcing] the noise and the disturbances.
        allowed: [lane, scalar] the result of `ScalarBounds.allowed`.
    """

    values: torch.Tensor
    control: torch.Tensor
    targets: torch.Tensor
    respacing: torch.Tensor
    signals: torch.Tensor
    allowed: torch.Tensor


class LaneResults(NamedTuple):
    """The results of an attempt. A lane that breached the CFL limit is back at its start.

    Attributes:
        values: [lane, ...] the `Fields.values` at the interval's end.
        samples: [lane, step, ...] the readings, and then the inputs.
        peak_rate, steps_taken: [lane] as in `AttemptStats`.
    """

    values: torch.Tensor
    samples: torch.Tensor
    peak_rate: torch.Tensor
    steps_taken: torch.Tensor


class Interval:
    """One interval with a fixed substep count, as a function of tensors.

    The operations depend only on the tensors' shapes, and never wait for the device. So the host
    prepares the next group while the device works on this one.
    """

    def __init__(
        self, problem: Discretisation, engine: DeviceEngine, steps: int, width: int
    ) -> None:
        is_checked = problem.guard.checks(np.arange(1, steps + 1), steps)
        self._dt = problem.guard.interval / steps
        self._cfl_limit = problem.guard.limit
        self._advance = engine.interval(self._dt, is_checked.tolist(), width)
        self._checked_steps = engine.place.index(np.flatnonzero(is_checked) + 1)
        self._lag_progress = engine.place.copy(problem.inputs.progress(steps))
        self._level_size = problem.physics.layout.level_size
        self._least_rate = float(problem.least_rate)
        self._bounds = problem.bounds

    def __call__(self, lanes: Lanes) -> LaneResults:
        """Attempt the interval in every lane.

        Every lane takes all the substeps, since stopping early would mean waiting for the device.
        The statistics are then those of an attempt that stopped at its first breach.
        """
        controls = lanes.control + self._lag_progress * (lanes.targets - lanes.control)
        inputs = torch.cat([controls, lanes.signals.transpose(0, 1)], dim=2)
        # The readings are [steps + 1, lane, reading], and the rates are [check, lane].
        end, readings, rates = self._advance(self._respaced(lanes), inputs[1:])
        samples = torch.cat([readings, inputs], dim=2)

        if len(self._bounds):
            is_bounded = torch.vmap(self._bounds.are_met)(lanes.values, end, lanes.allowed)
            last_rate = rates[-1].where(is_bounded, torch.inf)
            rates = torch.vstack([rates[:-1], last_rate])
        # A running maximum, which keeps a NaN too, fails every check from the first breach on.
        peaks_so_far = rates.cummax(dim=0).values.clip(min=self._least_rate)
        checks_passed = (peaks_so_far * self._dt <= self._cfl_limit).sum(dim=0)
        is_safe = checks_passed == len(rates)
        # The index of the first check that failed, or of the final check if none did.
        last_check = checks_passed.clip(max=len(rates) - 1)
        # `is_safe` broadcasts along the last axis, so the lanes are moved there.
        end_or_start = end.movedim(0, -1).where(is_safe, lanes.values.movedim(0, -1))
        return LaneResults(
            values=end_or_start.movedim(-1, 0),
            samples=samples.where(is_safe[:, None], samples[0]).transpose(0, 1),
            peak_rate=peaks_so_far.gather(0, last_check[None])[0],
            steps_taken=self._checked_steps[last_check],
        )

    def _respaced(self, lanes: Lanes) -> torch.Tensor:
        """Return the values with their past levels interpolated to this interval's dt."""
        values = lanes.values
        history_size = LEVELS * self._level_size
        levels = values[:, :history_size].reshape(len(values), LEVELS, 1, -1)
        terms = [lanes.respacing[:, 1:, old, None] * levels[:, old] for old in range(LEVELS)]
        past = sum(terms[1:], terms[0]).to(values.dtype)
        past = past.reshape(len(values), -1, *values.shape[2:])
        present = values[:, : self._level_size]
        without_history = values[:, history_size:]
        return torch.cat([present, past, without_history], dim=1)


class DeviceAttempts:
    """`Attempts` whose fields stay on a device. Only statistics and samples come to the host."""

    def __init__(
        self, problem: Discretisation, start: State, targets: torch.Tensor, place: Place
    ) -> None:
        self._problem = problem
        self._start = start
        self._targets = targets
        self._place = place
        self._device_start = device_state_of(start, place)
        self._end_values = torch.empty_like(self._device_start.values)
        self._rows_and_samples: list[tuple[torch.Tensor, torch.Tensor]] = []

    def run(self, steps: np.ndarray) -> AttemptStats:
        """Attempt the interval in `steps[environment]` substeps. A count of 0 skips that one."""
        peak_rate = self._place.copy(np.zeros(len(steps)))
        steps_taken = self._place.copy(np.zeros_like(steps))

        def run_group(group: np.ndarray) -> None:
            results = self._run_group(group, int(steps[group[0]]))
            rows = self._place.index(group)
            self._end_values[rows] = results.values
            self._rows_and_samples.append((rows, results.samples))
            peak_rate[rows] = results.peak_rate.detach()
            steps_taken[rows] = results.steps_taken

        queues = [np.flatnonzero(steps == count) for count in np.unique(steps[steps > 0])]
        self._problem.for_each_group(self._start, queues, run_group, num_threads=1)
        return AttemptStats(_copy_to_host(peak_rate), _copy_to_host(steps_taken))

    def finish(self, substeps: np.ndarray) -> IntervalEnd:
        """Return the last attempts' results. `substeps[environment]` is 0 where all failed."""
        physics = self._problem.physics
        samples = self._last_samples(substeps.max())
        last_inputs = samples[-1, :, self._problem.reading_count :]
        end = DeviceState(self._end_values, last_inputs[:, : physics.num_actions])
        rows = range(len(substeps))
        fields = np.fromiter((DeviceFields(end, row, physics.layout) for row in rows), object)

        readings, inputs = np.split(_copy_to_host(samples), [self._problem.reading_count], axis=-1)
        steps_done = np.minimum(np.arange(len(samples))[:, None], substeps)
        progress = steps_done / substeps.clip(1)
        time = self._start.time + self._problem.guard.interval * progress
        series = Series(readings, inputs, time, trapezoid(substeps))
        return IntervalEnd(fields, series, np.full(len(substeps), None), samples)

    def _run_group(self, group: np.ndarray, steps: int) -> LaneResults:
        """Attempt the interval for environments that share a base flow and a substep count."""
        problem = self._problem
        place = self._place
        start = self._start[group]
        engine = cast(DeviceEngine, problem.engine(start.base_flow[0]))
        width = engine.width_for(len(group))
        member_of_lane = np.resize(np.arange(len(group)), width)  # The group fills up with copies.
        rows = place.index(group[member_of_lane])
        old_dts, dt_of_member = np.unique(start.dt, return_inverse=True)
        dt_ratios = problem.guard.interval / steps / old_dts
        weights = np.array([respacing(ratio) for ratio in dt_ratios])[dt_of_member]
        signals = problem.inputs.signals(start, problem.inputs.elapsed(steps))
        allowed = problem.bounds.allowed(signals, start.time + problem.guard.interval)
        lanes = Lanes(
            values=self._device_start.values[rows],
            control=self._device_start.control[rows],
            targets=self._targets[rows],
            respacing=place.copy(weights[member_of_lane]),
            signals=place.copy(signals.transpose(1, 0, 2)[member_of_lane]),
            allowed=place.copy(allowed[member_of_lane]),
        )
        results = Interval(problem, engine, steps, width)(lanes)
        return LaneResults._make(part[: len(group)] for part in results)

    def _last_samples(self, max_steps: int) -> torch.Tensor:
        """Return [step, environment, ...] the samples of each environment's last attempt.

        An attempt with fewer than `max_steps` substeps is padded with its last sample.
        """
        _, first_samples = self._rows_and_samples[0]
        steps = np.arange(max_steps + 1)
        merged = first_samples.new_empty(len(self._start), len(steps), first_samples.shape[-1])
        for rows, samples in self._rows_and_samples:
            merged[rows] = samples[:, self._place.index(steps.clip(max=samples.shape[1] - 1))]
        return merged.transpose(0, 1)


def _copy_to_host(tensor: torch.Tensor) -> np.ndarray:
    """Return a tensor as a NumPy array. It is a copy even if the tensor is on the host."""
    return np.array(tensor.numpy(force=True), order="C")
