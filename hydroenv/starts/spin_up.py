"""The fixed procedure that runs an uncontrolled flow onto its attractor."""

from collections.abc import Iterator
from math import ceil, log
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.measures.survey import strongest_signal, survey
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.starts.oscillation import dominant_period, over_whole_periods
from hydroenv.starts.solenoidal import Projection
from hydroenv.starts.steady import nearest_steady_flow
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.stepper import Outcome, Stepper

_KICK = 0.05  # The size of the disturbance of the steady flow.
_MAX_WINDOWS = 24
_FEW_WINDOWS = 5  # What most flows need.
_LONGEST_LEAP = 20  # In windows.
_SETTLED = 2e-3  # The change from one window to the next, as a share of the distance from steady.
_STEADY = 1e-4  # The distance at which the flow has come back to the steady one.
_FAINT = 3e-2  # The distance below which single precision would stall on its way there.

Guess = tuple[np.ndarray, Fields]
"""About the wind, and a moment of the attractor."""


def uncontrolled(
    physics: Physics, wind: np.ndarray, interval: float, start: Fields, precision: str = "double"
) -> Iterator[Outcome]:
    """Each interval with its survey. The precision is never that of the environment."""
    alone, steady = physics.left_alone(), nearest_steady_flow(physics.section)["velocity"]
    guard = Guard(interval, physics.max_dt, closed=physics.is_closed)
    stepper = Stepper(alone, survey(alone, steady), wind, guard, EngineChoice(precision=precision))
    state = stepper.restart(start)
    while True:
        outcome = stepper.step(state, state.control)
        if outcome.failed.any():
            raise SolverError(
                f"The uncontrolled flow at Re {physics.reynolds:g} diverged on this mesh: "
                "use a finer mesh or a lower Reynolds number."
            )
        state = outcome.state
        yield outcome


def wind_of(physics: Physics, mean: np.ndarray) -> np.ndarray:
    """A flow that can be in several states has no mean that serves them all."""
    return mean * (not physics.homogeneous and not physics.patterns)


class _Window(NamedTuple):
    """A stretch of the run: its last fields, its mean velocity and distance from the steady one."""

    fields: Fields
    velocity: np.ndarray
    distance: float
    readings: np.ndarray


class _SpinUp:
    """Runs window after window of the flow's settling time, until one is like the last."""

    def __init__(self, physics: Physics) -> None:
        self._physics, self._steady = physics, nearest_steady_flow(physics)
        self._is_noisy = bool(physics.noises)
        samples = int(np.clip(round(physics.settling_time / (10 * physics.max_dt)), 50, 1000))
        self._spacing, taper = physics.settling_time / samples, np.hanning(samples)
        self._weights = taper / taper.sum()  # With these, part periods hardly count.

    def record(self, guess: Guess | None) -> dict[str, Any]:
        """The record behind `Attractor`."""
        with progress(f"Spin-up at Re {self._physics.reynolds:g}", "intervals") as self._bar:
            windows, settled = self._settle(*guess or self._kicked())
            self._expect(0)
            # Single precision halves the record. Any wind will do, and the snapshot is run in.
            wind = wind_of(self._physics, windows[-1].velocity).astype(np.float32)
            windows.append(last := self._window(self._run(wind, windows[-1].fields, "double")))

        spacing, drift = self._spacing, 0.0
        period = dominant_period(strongest_signal(self._physics, last.readings), spacing)
        if settled:
            history = over_whole_periods(last.readings, spacing, period)
            if len(history) > len(last.readings):
                spacing = spacing * (len(last.readings) - 1) // period * period / len(history)
        else:  # Under noise or in chaos only a long mean will do, but not while a flow drifts.
            later = windows[len(windows) // 2 :]
            trends = np.sign(np.diff([window.distance for window in later]))
            wanders = np.count_nonzero(np.diff(trends)) > 1
            recent = windows[2:] if self._is_noisy else later if wanders else windows[-2:]
            history = np.vstack([window.readings for window in recent])
            drift = _drift(*recent[-2:])
        return {
            "wind": wind,
            "level": last.fields.history[0].astype(np.float32),
            "pressure": last.fields["pressure"].astype(np.float32),
            "history": history.astype(np.float32),
            "spacing": spacing,
            "period": period,
            "drift": drift,
        }

    def _kicked(self) -> Guess:
        projection = Projection(self._physics)
        kick = _KICK * projection.eddies(np.random.default_rng(0))
        kick += sum(map(projection.change, self._physics.patterns))
        return wind_of(self._physics, self._steady["velocity"]), self._steady.with_added(
            velocity=kick
        )

    def _settle(self, wind: np.ndarray, start: Fields) -> tuple[list[_Window], bool]:
        """The windows since the last leap, and whether the flow has settled."""
        steady, run = self._steady["velocity"], self._run(wind, start, precision := "single")
        windows: list[_Window] = []
        for left in reversed(range(_MAX_WINDOWS)):
            self._expect(left + 1 if self._is_noisy else min(_still_needed(windows), left + 1))
            windows.append(latest := self._window(run))
            if latest.distance < _FAINT and precision == "single":
                run = self._run(wind, latest.fields, precision := "double")
            if self._is_noisy or len(windows) < 2:
                continue
            if latest.distance < _STEADY:
                return [latest._replace(fields=self._steady, velocity=steady)], True
            if len(windows) > 2 and max(map(_drift, windows[-3:-1], windows[-2:])) < _SETTLED:
                return windows, True
            if left > 2 and (leap := self._leap(windows)) is not None:
                run = self._run(latest.velocity, latest.fields.with_added(velocity=leap), precision)
                windows = []
        return windows, False

    def _leap(self, windows: list[_Window]) -> np.ndarray | None:
        """The rest of the mean flow's way, if it creeps along a line and slows down (Aitken).

        A cavity's vortex takes hundreds of the shear layer's periods to follow it.
        """
        # The first window holds the transient of the last leap.
        if len(windows) < 4 or self._physics.homogeneous or self._physics.scalars:
            return None
        earlier, later = np.diff([window.velocity for window in windows[-3:]], axis=0)
        ratio = self._norm(later) / self._norm(earlier)
        if not 0.5 < ratio < 1 or self._norm(later - ratio * earlier) > 0.4 * self._norm(later):
            return None
        return later * min(ratio / (1 - ratio), _LONGEST_LEAP)

    def _expect(self, windows: int) -> None:
        """Let the bar tell the time that is left: for so many windows, and the last."""
        self._bar.total = self._bar.n + (windows + 1) * len(self._weights)
        self._bar.refresh()

    def _run(self, wind: np.ndarray, start: Fields, precision: str) -> Iterator[Outcome]:
        return uncontrolled(self._physics, wind, self._spacing, start, precision)

    def _window(self, run: Iterator[Outcome]) -> _Window:
        mean, squared_distance, readings = np.zeros_like(self._physics.inflow), 0.0, []
        for weight, outcome in zip(self._weights, run, strict=False):
            (fields,), now = outcome.state.fields, outcome.series.readings[-1, 0]
            mean += weight * fields["velocity"]
            squared_distance += weight * 2 * now[-1]
            readings.append(now)
            self._bar.update()
        return _Window(fields, mean, np.sqrt(squared_distance), np.array(readings))

    def _norm(self, velocity: np.ndarray) -> float:
        return np.sqrt(np.sum(velocity * (self._physics.operators.mass @ velocity)))


def spin_up(physics: Physics, guess: Guess | None = None) -> dict[str, Any]:
    return _SpinUp(physics).record(guess)


def _drift(earlier: _Window, later: _Window) -> float:
    return abs(1 - earlier.distance / later.distance)


def _still_needed(windows: list[_Window]) -> int:
    """A guess of the windows to come, from how fast the drift or the distance is dying away."""
    if len(windows) < 3:
        return _FEW_WINDOWS - len(windows)
    earlier, later = map(_drift, windows[-3:-1], windows[-2:])
    distances = [window.distance for window in windows[-2:]]
    guesses = [
        ceil(log(goal / now) / log(now / before)) + (goal == _SETTLED)
        for before, now, goal in [(earlier, later, _SETTLED), (*distances, _STEADY)]
        if 0 < now < before
    ]
    return max(min(guesses, default=_FEW_WINDOWS), 1)
