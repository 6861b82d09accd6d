"""The `Stepper`'s work, with the fields and the guard on a device.

The guard's choices stay tensors. Between two tries the host reads which rung each environment
wants, and sorts them into groups of one shape. A group's interval is then one call.
"""

from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import torch

from hydroenv.fem.fields import LEVELS, Fields, Layout
from hydroenv.fem.readout import Series, trapezoid
from hydroenv.runtime.arrays import Array, on_host
from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines import DeviceEngine
from hydroenv.stepping.ipcs import respacing
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Outcome, Stepper

_HUGE = float(np.finfo(np.float32).max)


class Resident(NamedTuple):
    """[environment, ...] the parts of a `State` that actions change smoothly, on a device."""

    values: torch.Tensor
    control: torch.Tensor

    @classmethod
    def of(cls, state: State, place: Place) -> "Resident":
        values = place.empty(len(state), *state.fields[0].values.shape)
        for row, fields in zip(values, state.fields, strict=True):
            row.copy_(place.real(fields.values))
        return cls(values, place.copy(state.control))

    def of_some(self, which: np.ndarray) -> "Resident":
        """Those of some environments, in ascending order."""
        return self if len(which) == len(self.values) else Resident(*(x[which] for x in self))

    def with_some(self, which: np.ndarray, new: "Resident") -> "Resident":
        if len(which) == len(self.values):
            return new
        rows = torch.tensor(which, device=self.values.device)
        return Resident(*(x.index_copy(0, rows, y) for x, y in zip(self, new, strict=True)))

    def detached(self) -> "Resident":
        return Resident(*(x.detach() for x in self))


class Lanes(NamedTuple):
    """[lane, ...] what a try starts from.

    Attributes:
        respacing: [lane, new level, old level] onto the rung's time step.
        signals: [lane, step, forcing]
        allowed: [lane, scalar] as `ScalarBounds.allowed` gives it.
        breaches, spent: The interval's failed tries so far, and their steps.
    """

    values: torch.Tensor
    control: torch.Tensor
    targets: torch.Tensor
    respacing: torch.Tensor
    signals: torch.Tensor
    allowed: torch.Tensor
    breaches: torch.Tensor
    spent: torch.Tensor


class Tried(NamedTuple):
    """[lane, ...] how it ended. A lane that breached the limit is back at its start.

    Attributes:
        samples: [lane, step, ...] the readings, and then the inputs.
        peak, cfl: Up to its first breach.
        substeps: 0 after a breach.
        retry: The steps for its next try; 0 if there is to be none.
    """

    values: torch.Tensor
    samples: torch.Tensor
    peak: torch.Tensor
    cfl: torch.Tensor
    substeps: torch.Tensor
    retry: torch.Tensor
    spent: torch.Tensor


class Try:
    """One interval on one rung, with its verdict. Tensors go in and come out, its work depends on
    their shapes alone, and it never waits for the device: it can be captured as a graph."""

    def __init__(self, stepper: Stepper, engine: DeviceEngine, steps: int) -> None:
        place, checks = engine.place, stepper.guard.checks(np.arange(1, steps + 1), steps)
        self._steps, self._dt = steps, stepper.guard.interval / steps
        self._guard = stepper.guard.with_ladder_as(place.copy)
        self._interval = engine.interval(self._dt, checks.tolist())
        self._checked = place.index(np.flatnonzero(checks) + 1)
        self._progress = place.copy(stepper.inputs.progress(steps))
        self._level_size = stepper.physics.layout.level_size
        self._least_rate = float(stepper.least_rate)
        self._bounds = stepper.bounds

    def __call__(self, lanes: Lanes) -> Tried:
        controls = lanes.control + self._progress * (lanes.targets - lanes.control)
        inputs = torch.cat([controls, lanes.signals.transpose(0, 1)], dim=2)
        end, readings, rates = self._interval(self._respaced(lanes), inputs[1:])
        samples = torch.cat([readings, inputs], dim=2)

        if len(self._bounds):
            bounded = torch.vmap(self._bounds.hold)(lanes.values, end, lanes.allowed)
            rates = torch.vstack([rates[:-1], rates[-1].where(bounded, torch.inf)])
        peaks = rates.cummax(dim=0).values.clip(min=self._least_rate)
        passed = self._guard.is_safe(peaks * self._dt).sum(dim=0)
        safe, last = passed == len(rates), passed.clip(max=len(rates) - 1)
        peak, spent = peaks.gather(0, last[None])[0], lanes.spent + self._checked[last]
        retry = self._guard.retry(torch.full_like(spent, self._steps), lanes.breaches + 1, spent)
        return Tried(
            values=end.movedim(0, -1).where(safe, lanes.values.movedim(0, -1)).movedim(-1, 0),
            samples=samples.where(safe[:, None], samples[0]).transpose(0, 1),
            peak=peak,
            cfl=(peak * self._dt).nan_to_num(_HUGE).clip(max=_HUGE),
            substeps=self._steps * safe,
            retry=retry * ~safe,
            spent=spent,
        )

    def _respaced(self, lanes: Lanes) -> torch.Tensor:
        """The present level stays as it is."""
        values, size = lanes.values, self._level_size
        old = values[:, : LEVELS * size].reshape(len(values), LEVELS, 1, -1)
        first, *others = (lanes.respacing[:, 1:, k, None] * old[:, k] for k in range(LEVELS))
        past = sum(others, first).to(values.dtype).reshape(len(values), -1, *values.shape[2:])
        return torch.cat([values[:, :size], past, values[:, LEVELS * size :]], dim=1)


def step(
    stepper: Stepper, state: State, start: Resident, targets: torch.Tensor
) -> tuple[Outcome, Resident, torch.Tensor]:
    """As `Stepper.step`, and differentiable. The state's own fields are not read.

    Returns:
        The outcome, whose fields stay on the device until they are read; the new `Resident`; and
        the series' [step, environment, ...] readings and inputs as a tensor.
    """
    place, guard = Place(start.values.device, start.values.dtype), stepper.guard
    dt, rate, slack, wary = map(place.copy, (state.dt, state.rate, state.slack, state.wary))
    expected = stepper.expected_rate(rate, start.control.detach(), targets.detach())
    steps, slack, wary = guard.with_ladder_as(place.copy).choose(dt, expected, slack, wary)
    values, peak, cfl = torch.empty_like(start.values), torch.empty_like(dt), torch.empty_like(dt)
    substeps, breaches, spent = (torch.zeros_like(steps) for _ in range(3))
    tries = list[tuple[torch.Tensor, torch.Tensor]]()

    def attempt(group: np.ndarray) -> None:
        n, engine = int(wanted[group[0]]), cast(DeviceEngine, stepper.engine(state.wind[group[0]]))
        filled, own = np.resize(np.arange(len(group)), engine.width), state[group]
        rows = place.index(group[filled])
        weights = np.array([respacing(ratio) for ratio in guard.interval / n / own.dt])
        signals = stepper.inputs.signals(own, stepper.inputs.elapsed(n))
        allowed = stepper.bounds.allowed(signals, own.time + guard.interval)
        lanes = Lanes(
            values=start.values[rows],
            control=start.control[rows],
            targets=targets[rows],
            respacing=place.copy(weights[filled]),
            signals=place.copy(signals.transpose(1, 0, 2)[filled]),
            allowed=place.copy(allowed[filled]),
            breaches=breaches[rows],
            spent=spent[rows],
        )
        tried = Tried._make(x[: len(group)] for x in Try(stepper, engine, n)(lanes))
        rows = rows[: len(group)]
        values[rows], peak[rows], cfl[rows] = tried.values, tried.peak, tried.cfl
        substeps[rows], steps[rows], spent[rows] = tried.substeps, tried.retry, tried.spent
        breaches[rows] += tried.substeps == 0
        tries.append((rows, tried.samples))

    while (wanted := _fetched(steps)).any():
        queues = [np.flatnonzero(wanted == n) for n in np.unique(wanted[wanted > 0])]
        stepper.for_each_group(state, queues, attempt, num_threads=1)

    taken, calm = _fetched(substeps), breaches == 0
    failed, samples = taken == 0, _last_samples(tries, len(state), taken.max())
    series = _series(stepper, state, _fetched(samples), taken)
    end = Resident(values, samples[-1, :, -series.inputs.shape[-1] :][:, : targets.shape[1]])
    fields = np.array([_Distant(row, stepper.physics.layout) for row in values.detach()])
    new = {"fields": fields, "dt": guard.interval / taken.clip(1), "rate": _fetched(peak)}
    new |= {"slack": _fetched(slack * calm), "wary": _fetched(wary | ~calm)}
    state = state.changed(
        time=series.time[-1],
        control=series.inputs[-1, :, : targets.shape[1]],
        **{name: np.where(failed, getattr(state, name), x) for name, x in new.items()},
    )
    return Outcome(state, series, taken, _fetched(cfl)), end, samples


def _last_samples(
    tries: list[tuple[torch.Tensor, torch.Tensor]], size: int, most: int
) -> torch.Tensor:
    """[step, environment, ...] of each one's last try. One with fewer steps stays at its last."""
    _, first = tries[0]
    samples, steps = first.new_empty(size, most + 1, first.shape[-1]), np.arange(most + 1)
    for rows, own in tries:
        samples[rows] = own[:, steps.clip(max=own.shape[1] - 1)]
    return samples.transpose(0, 1)


def _series(stepper: Stepper, state: State, samples: np.ndarray, steps: np.ndarray) -> Series:
    readings, inputs = np.split(samples, [-stepper.physics.num_inputs], axis=-1)
    shares = np.minimum(np.arange(len(samples))[:, None], steps) / steps.clip(1)
    return Series(readings, inputs, state.time + stepper.guard.interval * shares, trapezoid(steps))


def _fetched(array: Array) -> np.ndarray:
    """A copy, also on the processor."""
    return np.array(on_host(array), order="C")


class _Distant(Fields):
    """Fields that come from the device when they are first read, or pickled."""

    def __init__(self, row: Array, layout: Layout) -> None:
        vars(self).update(_row=row, layout=layout)

    @cached_property
    def values(self) -> np.ndarray:
        return Fields(_fetched(vars(self)["_row"]), self.layout).values

    def __reduce__(self) -> tuple[Any, ...]:
        return Fields, (self.values, self.layout)
