"""Attempts at an interval, with the fields on a device. Gradients flow through them.

The environments are sorted into groups with the same number of time steps. A group's interval is
then one call, and the host waits for the device only once in each round of attempts.
"""

from typing import NamedTuple, cast

import numpy as np

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.readout import Series, trapezoid
from hydroenv.runtime.devices import Place
from hydroenv.stepping.attempts import Ending, Verdicts
from hydroenv.stepping.device_fields import DeviceFields, Resident, resident_of
from hydroenv.stepping.discretisation import Discretisation
from hydroenv.stepping.engines import DeviceEngine
from hydroenv.stepping.ipcs import respacing
from hydroenv.stepping.state import State

import torch  # isort: skip


class Lanes(NamedTuple):
    """[lane, ...] what an attempt starts from.

    Attributes:
        respacing: [lane, new level, old level] weights that space the history by the new time step.
        signals: [lane, step, forcing] the noise and the disturbances.
        allowed: [lane, scalar] as `ScalarBounds.allowed` gives it.
    """

    values: torch.Tensor
    control: torch.Tensor
    targets: torch.Tensor
    respacing: torch.Tensor
    signals: torch.Tensor
    allowed: torch.Tensor


class LaneResults(NamedTuple):
    """[lane, ...] how an attempt ended. A lane that breached the CFL limit is back at its start.

    Attributes:
        samples: [lane, step, ...] the readings, and then the inputs.
        peak_rate, steps_taken: As in `Verdicts`.
    """

    values: torch.Tensor
    samples: torch.Tensor
    peak_rate: torch.Tensor
    steps_taken: torch.Tensor


class Interval:
    """One interval in a fixed number of time steps, as a function of tensors.

    Its work depends on their shapes alone, and it never waits for the device. So it can be
    captured as a graph.
    """

    def __init__(self, problem: Discretisation, engine: DeviceEngine, steps: int) -> None:
        is_checked = problem.guard.checks(np.arange(1, steps + 1), steps)
        self._dt = problem.guard.interval / steps
        self._cfl_limit = problem.guard.limit
        self._advance = engine.interval(self._dt, is_checked.tolist())
        self._checked_steps = engine.place.index(np.flatnonzero(is_checked) + 1)
        self._lag_progress = engine.place.copy(problem.inputs.progress(steps))
        self._level_size = problem.physics.layout.level_size
        self._least_rate = float(problem.least_rate)
        self._bounds = problem.bounds

    def __call__(self, lanes: Lanes) -> LaneResults:
        controls = lanes.control + self._lag_progress * (lanes.targets - lanes.control)
        inputs = torch.cat([controls, lanes.signals.transpose(0, 1)], dim=2)
        end, readings, rates = self._advance(self._respaced(lanes), inputs[1:])
        samples = torch.cat([readings, inputs], dim=2)

        if len(self._bounds):
            is_bounded = torch.vmap(self._bounds.hold)(lanes.values, end, lanes.allowed)
            rates = torch.vstack([rates[:-1], rates[-1].where(is_bounded, torch.inf)])
        peaks_so_far = rates.cummax(dim=0).values.clip(min=self._least_rate)
        checks_passed = (peaks_so_far * self._dt <= self._cfl_limit).sum(dim=0)
        is_safe = checks_passed == len(rates)
        last_check = checks_passed.clip(max=len(rates) - 1)
        return LaneResults(
            values=end.movedim(0, -1).where(is_safe, lanes.values.movedim(0, -1)).movedim(-1, 0),
            samples=samples.where(is_safe[:, None], samples[0]).transpose(0, 1),
            peak_rate=peaks_so_far.gather(0, last_check[None])[0],
            steps_taken=self._checked_steps[last_check],
        )

    def _respaced(self, lanes: Lanes) -> torch.Tensor:
        """Return the values with their past levels spaced by this time step."""
        values = lanes.values
        history_size = LEVELS * self._level_size
        levels = values[:, :history_size].reshape(len(values), LEVELS, 1, -1)
        first, *others = (lanes.respacing[:, 1:, k, None] * levels[:, k] for k in range(LEVELS))
        past = sum(others, first).to(values.dtype).reshape(len(values), -1, *values.shape[2:])
        return torch.cat([values[:, : self._level_size], past, values[:, history_size:]], dim=1)


class DeviceAttempts:
    """The fields stay on the device. Only the verdicts and the readings come to the host."""

    def __init__(
        self, problem: Discretisation, start: State, targets: torch.Tensor, place: Place
    ) -> None:
        self._problem = problem
        self._start = start
        self._targets = targets
        self._place = place
        self._resident = resident_of(start, place)
        self._end_values = torch.empty_like(self._resident.values)
        self._rows_and_samples: list[tuple[torch.Tensor, torch.Tensor]] = []

    def run(self, steps: np.ndarray) -> Verdicts:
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
        return Verdicts(_fetched(peak_rate), _fetched(steps_taken))

    def ending(self, substeps: np.ndarray) -> Ending:
        physics = self._problem.physics
        samples = self._last_samples(substeps.max())
        last_inputs = samples[-1, :, self._problem.reading_count :]
        end = Resident(self._end_values, last_inputs[:, : physics.num_actions])
        fields = np.array([DeviceFields(end, row, physics.layout) for row in range(len(substeps))])

        readings, inputs = np.split(_fetched(samples), [self._problem.reading_count], axis=-1)
        progress = np.minimum(np.arange(len(samples))[:, None], substeps) / substeps.clip(1)
        time = self._start.time + self._problem.guard.interval * progress
        return Ending(fields, Series(readings, inputs, time, trapezoid(substeps)), samples)

    def _run_group(self, group: np.ndarray, steps: int) -> LaneResults:
        problem = self._problem
        place = self._place
        start = self._start[group]
        engine = cast(DeviceEngine, problem.engine(start.base_flow[0]))
        # The engine has a fixed width, so a smaller group is repeated until it fills the lanes.
        member_of_lane = np.resize(np.arange(len(group)), engine.width)
        rows = place.index(group[member_of_lane])
        dt_ratios = problem.guard.interval / steps / start.dt
        weights = np.array([respacing(ratio) for ratio in dt_ratios])
        signals = problem.inputs.signals(start, problem.inputs.elapsed(steps))
        allowed = problem.bounds.allowed(signals, start.time + problem.guard.interval)
        lanes = Lanes(
            values=self._resident.values[rows],
            control=self._resident.control[rows],
            targets=self._targets[rows],
            respacing=place.copy(weights[member_of_lane]),
            signals=place.copy(signals.transpose(1, 0, 2)[member_of_lane]),
            allowed=place.copy(allowed[member_of_lane]),
        )
        results = Interval(problem, engine, steps)(lanes)
        return LaneResults._make(part[: len(group)] for part in results)

    def _last_samples(self, most_steps: int) -> torch.Tensor:
        """Return [step, environment, ...] of each last attempt. A short one stays at its end."""
        _, first = self._rows_and_samples[0]
        steps = np.arange(most_steps + 1)
        merged = first.new_empty(len(self._start), len(steps), first.shape[-1])
        for rows, samples in self._rows_and_samples:
            merged[rows] = samples[:, steps.clip(max=samples.shape[1] - 1)]
        return merged.transpose(0, 1)


def _fetched(tensor: torch.Tensor) -> np.ndarray:
    """Return a copy on the host, also of a tensor that is there already."""
    return np.array(tensor.numpy(force=True), order="C")
