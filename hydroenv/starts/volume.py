"""A span in the long run: its wind, its history, and some of its states.

It is seldom periodic, so its spin-up has a fixed length. Each window of that is a record of its
own, from which the next sets out: one that is interrupted goes on where it stopped, to the same
bits.
"""

from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.measures.history import History, history_sample
from hydroenv.runtime.cache import cached_solution, digest
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.attractor import Attractor, attractor_name
from hydroenv.starts.solenoidal import SpanProjection
from hydroenv.starts.spin_up import base_flow_of, uncontrolled
from hydroenv.starts.steady import nearest_steady_flow
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

_VERSION = 1
_WINDOWS, _DISCARDED = 12, 4  # Of the flow's settling time.
_SAMPLES = 100  # In each.
_KICK = 0.7  # It must trip a channel, whose laminar flow is stable.
_NUDGE = 0.05  # In its place, beside a pattern, which must survive it.
_BRED = 0.3  # The least size along z in the first windows, as a share of the 2D flow's swing.
_FAINT = 1e-5  # The modes along z that hold less than this share of the energy are not kept.
_KEPT_BYTES = 2_000_000  # For the states, of which there are at least two.


def volume_name(physics: Physics) -> str:
    return f"{attractor_name(physics)}-span-{_VERSION}"


def volume_solution(physics: Physics) -> dict[str, Any]:
    title, windows = f"Spin-up of a span at Re {physics.reynolds:g}", list[dict[str, Any]]()
    with progress(title, "intervals", _WINDOWS * _SAMPLES) as bar:
        for number in range(_WINDOWS):
            last = windows[-1] if windows else None
            last = _bred(physics, last) if last and number < _DISCARDED else last
            build = partial(_window, physics, last, bar)
            windows.append(cached_solution(f"{volume_name(physics)}-window-{number}", build))
            if bar.n < len(windows) * _SAMPLES:  # It was there, and must not count as speed.
                bar.n = bar.last_print_n = len(windows) * _SAMPLES

    kept = windows[_DISCARDED:]
    states = np.array([window["state"] for window in kept[::-1]]) @ physics.span.modes.T
    energies = np.square(states[:, : physics.layout.level_size]).sum(axis=(0, 1))
    beyond = energies[::-1].cumsum()[::-1]
    states = states[..., : np.count_nonzero(beyond > _FAINT * beyond[1]) | 1].astype(np.float32)
    return {
        "wind": np.mean([window["wind"] for window in kept], axis=0),
        "states": _to_five_digits(states[: max(_KEPT_BYTES // states[0].nbytes, 2)]),
        "history": np.vstack([window["history"] for window in kept]),
    }


def _to_five_digits(values: np.ndarray) -> np.ndarray:
    """Round to 16 bits, which packs a third smaller. The modes left out matter far more."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2**16), exponent - 16)


class Volume:
    """Its counterpart in two dimensions is an `Attractor`."""

    def __init__(self, physics: Physics) -> None:
        record = find_solution(volume_name(physics), partial(volume_solution, physics))
        self.physics, self._states = physics, record["states"]
        self.key = digest(volume_name(physics), self._states)
        self.base_flow = record["wind"].astype(float)
        self.history = History(record["history"].astype(float), physics.settling_time / _SAMPLES)

    def load(self) -> None:
        """Its record is all that it needs."""

    @cached_property
    def snapshot(self) -> Fields:
        return self._drawn(0)

    def state_at(self, phase: float, stepper: Stepper) -> State:
        """One of its states, shifted along z by some planes."""
        return stepper.restart(self._drawn(phase))

    def _drawn(self, phase: float) -> Fields:
        span = self.physics.span
        number, shift = divmod(int(phase * len(self._states) * span.count), span.count)
        modes = np.roll(span.modes[: self._states.shape[-1]], shift, axis=1)
        return _fields(self.physics, self._states[number] @ modes)


def _window(physics: Physics, last: dict[str, Any] | None, bar: Any) -> dict[str, Any]:
    base_flow, start = (last["wind"], _fields(physics, last["state"])) if last else _kicked(physics)
    run = uncontrolled(
        physics, base_flow.astype(float), physics.settling_time / _SAMPLES, start, "single"
    )
    mean, history = np.zeros(base_flow.shape), []
    for outcome in islice(run, _SAMPLES):
        (fields,), readings = outcome.state.fields, outcome.series.readings[-1, 0]
        mean += fields["velocity"].mean(axis=-1) / _SAMPLES
        history.append(history_sample(physics, readings))
        bar.update()
    level = fields.values[: physics.layout.level_size]
    return {
        "wind": base_flow_of(physics, mean).astype(np.float32),
        "state": np.vstack([level, fields["pressure"]]).astype(np.float32),
        "history": np.array(history, np.float32),
    }


def _kicked(physics: Physics) -> tuple[np.ndarray, Fields]:
    """A wind, and the two-dimensional flow with eddies in it, and with its pattern."""
    if physics.homogeneous or physics.patterns:
        base_flow, flat = np.zeros(physics.inflow.shape), nearest_steady_flow(physics.section)
    else:
        base_flow, flat = (attractor := Attractor(physics.section)).base_flow, attractor.snapshot
    start, projection = physics.layout.extruded(flat), SpanProjection(physics)
    for pattern in physics.patterns:
        pushed = start.with_added(velocity=pattern[:, :2], **{SPANWISE: pattern[:, 2]})
        walls = np.broadcast_to(physics.walls_velocity(start), start["velocity"].shape)
        fitted = projection.fit(pushed, walls)
        start = start.with_added(**{name: fitted[name] - start[name] for name in fitted})
    kick = _NUDGE if physics.patterns else _KICK
    return base_flow, start.with_added(
        velocity=kick * projection.random_perturbation(np.random.default_rng(0))
    )


def _bred(physics: Physics, window: dict[str, Any]) -> dict[str, Any]:
    """With what varies along z made stronger, if it is still faint. A stream carries the kick off,
    and what that leaves in a wake would take hundreds of periods to grow."""
    state, velocity = window["state"], physics.layout.slices["velocity"]
    mean = state.mean(axis=1, keepdims=True)
    swing = np.linalg.norm(mean[velocity, 0] - window["wind"].ravel())
    size = np.linalg.norm(state[velocity].std(axis=1))
    if physics.is_closed or not 0 < size < _BRED * swing:
        return window
    return window | {"state": mean + _BRED * swing / size * (state - mean)}


def _fields(physics: Physics, state: np.ndarray) -> Fields:
    """From one level of the history, and the pressure."""
    level, pressure = np.split(state.astype(float), [physics.layout.level_size])
    return physics.layout.fields(pressure=pressure).with_history(level.ravel())
