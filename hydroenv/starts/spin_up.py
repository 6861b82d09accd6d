"""The fixed procedure that runs an uncontrolled flow onto its attractor."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.measures.history import history_readout, strongest_signal
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.starts.oscillation import dominant_period, over_whole_periods
from hydroenv.starts.settling import error_of_mean, has_settled, is_stationary
from hydroenv.starts.solenoidal import Projection
from hydroenv.starts.steady import nearest_steady_flow
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.stepper import Outcome, Stepper

_KICK = 0.05  # The size of the disturbance of the steady flow.
_FEWEST_FOR_A_MEAN = 24  # Windows of a flow that never repeats itself.
_MOST_FOR_A_MEAN = 96
_PRECISE = 0.01  # The standard error at which such a mean will do before that.
_MAX_WINDOWS = 1000
_SAME_MEAN = 0.015  # Of the distance from the steady flow. Part periods make up to 0.01.
_LONGEST_LEAP = 20  # In windows.
_STEADY = 1e-4  # The distance at which the flow has come back to the steady one.
_FAINT = 3e-2  # The distance below which single precision would stall on its way there.

Guess = tuple[np.ndarray, Fields]
"""About the wind, and a moment of the attractor."""


def uncontrolled(
    physics: Physics,
    base_flow: np.ndarray,
    interval: float,
    start: Fields,
    precision: str = "double",
) -> Iterator[Outcome]:
    """Each interval with its survey. The precision is never that of the environment."""
    alone, steady = physics.left_alone(), nearest_steady_flow(physics.section)["velocity"]
    guard = Guard(interval, physics.max_dt, closed=physics.is_closed)
    stepper = Stepper(
        alone, history_readout(alone, steady), base_flow, guard, EngineChoice(precision=precision)
    )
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


def base_flow_of(physics: Physics, mean: np.ndarray) -> np.ndarray:
    """A flow that can be in several states has no mean that serves them all."""
    return mean * (not physics.homogeneous and not physics.patterns)


class _Window(NamedTuple):
    """A stretch of the run.

    Attributes:
        fields: Those at its end.
        velocity: Its mean.
        sizes: The root mean square of its distance from the steady flow: first the velocity's,
            and then that of each scalar and of a body's displacement.
        readings: [sample, reading] of the survey.
    """

    fields: Fields
    velocity: np.ndarray
    sizes: np.ndarray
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
            latest, earlier_readings = self._settle(*guess or self._kicked())
            # Single precision halves the record. Any wind will do, and the snapshot is run in.
            base_flow = base_flow_of(self._physics, latest.velocity).astype(np.float32)
            last = self._window(self._run(base_flow, latest.fields, "double"))

        spacing = self._spacing
        period = dominant_period(strongest_signal(self._physics, last.readings), spacing)
        if earlier_readings:
            history = np.vstack([*earlier_readings, last.readings])
        else:
            history = over_whole_periods(last.readings, spacing, period)
            if len(history) > len(last.readings):
                spacing = spacing * (len(last.readings) - 1) // period * period / len(history)
        return {
            "wind": base_flow,
            "level": last.fields.history[0].astype(np.float32),
            "pressure": last.fields["pressure"].astype(np.float32),
            "history": history.astype(np.float32),
            "spacing": spacing,
            "period": period,
        }

    def _kicked(self) -> Guess:
        projection = Projection(self._physics)
        kick = _KICK * projection.random_perturbation(np.random.default_rng(0))
        kick += sum(map(projection.change, self._physics.patterns))
        return base_flow_of(self._physics, self._steady["velocity"]), self._steady.with_added(
            velocity=kick
        )

    def _settle(self, base_flow: np.ndarray, start: Fields) -> tuple[_Window, list[np.ndarray]]:
        """Run until the flow has settled, or until it only scatters about its mean.

        Returns:
            The last window. For a flow that scatters, also the readings of each window that counts
            towards its mean.
        """
        precision = "single"
        run = self._run(base_flow, start, precision)
        recent: list[_Window] = []
        sizes: list[np.ndarray] = []
        readings: list[np.ndarray] = []
        for _ in range(_MAX_WINDOWS):
            latest = self._window(run)
            recent = [*recent[-3:], latest]
            sizes.append(latest.sizes)
            readings.append(latest.readings)
            if latest.sizes[0] < _FAINT and precision == "single":
                precision = "double"
                run = self._run(base_flow, latest.fields, precision)

            if not self._is_noisy and len(sizes) > 1:
                if latest.sizes[0] < _STEADY:
                    steady = self._steady
                    return latest._replace(fields=steady, velocity=steady["velocity"]), []
                if self._repeats(recent) and has_settled(np.array(sizes)):
                    return latest, []
            if self._has_a_mean(np.array(sizes)):
                # A flow that noise drives forgets its start quickly, unless that took more windows.
                is_quick = self._is_noisy and len(sizes) == _FEWEST_FOR_A_MEAN
                return latest, readings[2 if is_quick else len(sizes) // 2 :]
            leap = None if self._is_noisy else self._leap(recent)
            if leap is not None:
                run = self._run(latest.velocity, latest.fields.with_added(velocity=leap), precision)
                # The windows so far still count as time, so the tests wait until they are past.
                recent = []
                sizes = [np.full_like(latest.sizes, np.nan)] * len(sizes)
        raise SolverError(
            f"The uncontrolled flow at Re {self._physics.reynolds:g} was still changing after a "
            f"time of {_MAX_WINDOWS * self._physics.settling_time:g}, as it does very near an "
            "onset. Give the flow a longer settling_time, or pass spin_up=False."
        )

    def _repeats(self, windows: list[_Window]) -> bool:
        """Whether the last two have the same mean flow. If not, their sizes agree by chance."""
        if len(windows) < 2:
            return False
        change = self._norm(windows[-1].velocity - windows[-2].velocity)
        return change < _SAME_MEAN * windows[-1].sizes[0]

    def _has_a_mean(self, sizes: np.ndarray) -> bool:
        if len(sizes) < _FEWEST_FOR_A_MEAN or not is_stationary(sizes):
            return False
        return self._is_noisy or len(sizes) >= _MOST_FOR_A_MEAN or error_of_mean(sizes) < _PRECISE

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

    def _run(self, base_flow: np.ndarray, start: Fields, precision: str) -> Iterator[Outcome]:
        return uncontrolled(self._physics, base_flow, self._spacing, start, precision)

    def _window(self, run: Iterator[Outcome]) -> _Window:
        mean = np.zeros_like(self._physics.inflow)
        squares = 0.0
        readings = []
        for weight, outcome in zip(self._weights, run, strict=False):
            (fields,) = outcome.state.fields
            readings.append(outcome.series.readings[-1, 0])
            mean += weight * fields["velocity"]
            squares += weight * np.array([2 * readings[-1][-1], *self._squared_distances(fields)])
            self._bar.update()
        return _Window(fields, mean, np.sqrt(squares), np.array(readings))

    def _squared_distances(self, fields: Fields) -> Iterator[float]:
        """Yield those from the steady flow that the velocity's may hide.

        A heavy body's swing or a slow scalar can go on changing while the velocity hardly does.
        """
        for scalar in self._physics.scalars:
            yield self._norm(fields[scalar.name] - self._steady[scalar.name]) ** 2
        if self._physics.spring_coupling:
            yield (fields["displacement"] - self._steady["displacement"]).item() ** 2

    def _norm(self, field: np.ndarray) -> float:
        return np.sqrt(np.sum(field * (self._physics.operators.mass @ field)))


def spin_up(physics: Physics, guess: Guess | None = None) -> dict[str, Any]:
    return _SpinUp(physics).record(guess)
