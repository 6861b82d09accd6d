"""The fixed procedure that runs an uncontrolled flow onto its attractor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import Fields
from hydroenv.fem.inlet_profiles import check_steady_inlets, free_inlets
from hydroenv.fem.physics import Physics
from hydroenv.fem.pressures import PRESSURE_INLET_HINT
from hydroenv.measures.history import comparable_signals, history_readout
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.starts.base_flow import base_flow_of
from hydroenv.starts.oscillation import fundamental_period, over_whole_periods
from hydroenv.starts.settling import error_of_mean, has_settled, is_stationary
from hydroenv.starts.solenoidal import Projection
from hydroenv.starts.steady import nearest_steady_flow
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.stepper import Outcome, Stepper

_PERTURBATION = 0.05  # The greatest speed of the velocity that is added to the steady flow.
_MAX_WINDOWS = 1000
_MAX_EXTRAPOLATED_WINDOWS = 20

# A flow that never repeats itself is averaged over a number of windows between these two.
_MIN_WINDOWS_FOR_MEAN = 24
_MAX_WINDOWS_FOR_MEAN = 96
_TARGET_STANDARD_ERROR = 0.01  # The averaging ends early once the relative error is below this.

# Two windows have the same mean flow if they differ by less than this share of their distance from
# the steady flow. Incomplete periods in a window account for up to 0.01.
_SAME_MEAN_TOLERANCE = 0.015
_STEADY_DISTANCE = 1e-4  # At this distance, the flow has returned to the steady flow.
# Below this distance, single precision would stall on the way to the steady flow.
_DOUBLE_PRECISION_DISTANCE = 3e-2


class Guess(NamedTuple):
    """The point from which a spin-up sets out.

    Attributes:
        base_flow: [node, 2] an estimate of the attractor's base flow.
        fields: An estimate of the attractor's fields at one moment.
    """

    base_flow: np.ndarray
    fields: Fields


def spin_up(physics: Physics, guess: Guess | None = None) -> dict[str, ArrayLike]:
    """Run a flow onto its attractor, and return the solution from which an `Attractor` is made.

    Without a guess, the run starts from the perturbed `nearest_steady_flow`.

    Raises:
        SolverError: If the flow diverges, if it does not settle, or if the profile at a pressure
            inlet is distorted.
    """
    return _SpinUp(physics).solve(guess)


def uncontrolled(
    physics: Physics,
    base_flow: np.ndarray,
    interval: float,
    start: Fields,
    precision: str = "double",
) -> Iterator[Outcome]:
    """Yield the outcome of one uncontrolled interval after another, without end.

    The readings are those of `history_readout`. The precision must not be taken from an
    environment, because environments of both precisions share the solutions.

    Raises:
        SolverError: If the flow diverges.
    """
    uncontrolled_physics = physics.uncontrolled_physics()
    steady_velocity = nearest_steady_flow(physics.section)["velocity"]
    guard = Guard(interval, physics.max_dt, closed=physics.is_closed)
    readout = history_readout(uncontrolled_physics, steady_velocity)
    engine = EngineChoice(precision=precision)
    stepper = Stepper(uncontrolled_physics, readout, base_flow, guard, engine)
    state = stepper.restart(start)
    while True:
        outcome = stepper.step(state, state.control)
        if outcome.failed.any():
            hint = f" {PRESSURE_INLET_HINT}" if free_inlets(physics) else ""
            raise SolverError(
                f"The uncontrolled flow at Re {physics.reynolds:g} diverged on this mesh: "
                f"use a finer mesh or a lower Reynolds number.{hint}"
            )
        state = outcome.state
        yield outcome


class _Window(NamedTuple):
    """A stretch of the run that lasts one settling time.

    Attributes:
        fields: The fields at the end of the window.
        mean_velocity: [node, 2] the tapered mean over the window.
        distances: The root mean square distances from the steady flow. The first is the velocity's.
            One for each scalar and one for a body's displacement follow.
        readings: [sample, reading] of the uncontrolled history.
    """

    fields: Fields
    mean_velocity: np.ndarray
    distances: np.ndarray
    readings: np.ndarray


class _SpinUp:
    """A run of one window after another, until the windows stop changing."""

    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._steady = nearest_steady_flow(physics)
        self._is_noisy = bool(physics.noises)
        sample_count = int(np.clip(round(physics.settling_time / (10 * physics.max_dt)), 50, 1000))
        self._spacing = physics.settling_time / sample_count
        # With tapered weights, an incomplete period hardly affects a window's means.
        taper = np.hanning(sample_count)
        self._weights = taper / taper.sum()

    def solve(self, guess: Guess | None) -> dict[str, ArrayLike]:
        """Let the flow settle, run a last window in double precision, and return the solution."""
        with progress(f"Spin-up at Re {self._physics.reynolds:g}", "intervals") as self._bar:
            settled, earlier_readings = self._settle(guess or self._perturbed_steady_flow())
            # Single precision halves the stored solution. Any base flow will do, and the first
            # frames after the snapshot are discarded.
            base_flow = base_flow_of(self._physics, settled.mean_velocity).astype(np.float32)
            last = self._next_window(self._run(base_flow, settled.fields, "double"))
        mean_change = last.mean_velocity - last.fields["velocity"]
        check_steady_inlets(self._physics, last.fields.with_added(velocity=mean_change))

        period = fundamental_period(comparable_signals(self._physics, last.readings), self._spacing)
        if earlier_readings:
            history = np.vstack([*earlier_readings, last.readings])
            spacing = self._spacing
        else:
            history, spacing = self._whole_periods(last.readings, period)
        return {
            "wind": base_flow,
            "level": last.fields.history[0].astype(np.float32),
            "pressure": last.fields["pressure"].astype(np.float32),
            "history": history.astype(np.float32),
            "spacing": spacing,
            "period": period,
        }

    def _whole_periods(self, readings: np.ndarray, period: float) -> tuple[np.ndarray, float]:
        """Return a window's readings over its whole periods, if it has any, and their spacing."""
        resampled = over_whole_periods(readings, self._spacing, period)
        if len(resampled) <= len(readings):
            return resampled, self._spacing
        duration = self._spacing * (len(readings) - 1)
        period_count = duration // period
        return resampled, period_count * period / len(resampled)

    def _perturbed_steady_flow(self) -> Guess:
        """Return the steady flow with a fixed random perturbation, and with the flow's pattern."""
        projection = Projection(self._physics)
        perturbation = _PERTURBATION * projection.random_perturbation(np.random.default_rng(0))
        perturbation += sum(map(projection.project_increment, self._physics.patterns))
        return Guess(
            base_flow=base_flow_of(self._physics, self._steady["velocity"]),
            fields=self._steady.with_added(velocity=perturbation),
        )

    def _settle(self, guess: Guess) -> tuple[_Window, list[np.ndarray]]:
        """Run until the flow has settled, or until it only scatters about its mean.

        Returns:
            The last window, and a list of readings. For a flow that scatters, the list holds the
            readings of each window that counts towards the mean. Otherwise it is empty.
        """
        base_flow, start = guess
        precision = "single"
        run = self._run(base_flow, start, precision)
        recent_windows: list[_Window] = []
        distances: list[np.ndarray] = []
        readings: list[np.ndarray] = []
        for _ in range(_MAX_WINDOWS):
            window = self._next_window(run)
            recent_windows = [*recent_windows[-3:], window]
            distances.append(window.distances)
            readings.append(window.readings)

            velocity_distance = window.distances[0]
            if velocity_distance < _DOUBLE_PRECISION_DISTANCE and precision == "single":
                precision = "double"
                run = self._run(base_flow, window.fields, precision)

            if not self._is_noisy and len(distances) > 1:
                if velocity_distance < _STEADY_DISTANCE:
                    steady = self._steady
                    return window._replace(fields=steady, mean_velocity=steady["velocity"]), []
                if self._mean_flow_repeats(recent_windows) and has_settled(np.array(distances)):
                    return window, []
            if self._has_converged_mean(np.array(distances)):
                return window, readings[self._transient_windows(len(readings)) :]

            jump = None if self._is_noisy else self._remaining_drift(recent_windows)
            if jump is not None:
                extrapolated = window.fields.with_added(velocity=jump)
                run = self._run(window.mean_velocity, extrapolated, precision)
                # The windows so far still count towards the run's length. As NaNs, they make the
                # tests fail until the tests no longer look back that far.
                recent_windows = []
                distances = [np.full_like(window.distances, np.nan)] * len(distances)
        duration = _MAX_WINDOWS * self._physics.settling_time * self._physics.scales.time
        raise SolverError(
            f"The uncontrolled flow at Re {self._physics.reynolds:g} was still changing after a "
            f"time of {duration:g}, as it does very near an onset. Give the flow a longer "
            "settling_time, or pass spin_up=False."
        )

    def _mean_flow_repeats(self, windows: list[_Window]) -> bool:
        """Return whether the last two windows have the same mean flow.

        If they do not, their distances from the steady flow can agree only by chance.
        """
        if len(windows) < 2:
            return False
        change = self._norm(windows[-1].mean_velocity - windows[-2].mean_velocity)
        return change < _SAME_MEAN_TOLERANCE * windows[-1].distances[0]

    def _has_converged_mean(self, distances: np.ndarray) -> bool:
        """Return whether the flow only scatters, and has run long enough for a reliable mean."""
        window_count = len(distances)
        if window_count < _MIN_WINDOWS_FOR_MEAN or not is_stationary(distances):
            return False
        if self._is_noisy or window_count >= _MAX_WINDOWS_FOR_MEAN:
            return True
        return error_of_mean(distances) < _TARGET_STANDARD_ERROR

    def _transient_windows(self, window_count: int) -> int:
        """Return how many of a scattering flow's first windows are left out of its mean."""
        # A flow that noise drives forgets its start quickly, unless it needed extra windows.
        if self._is_noisy and window_count == _MIN_WINDOWS_FOR_MEAN:
            return 2
        return window_count // 2

    def _remaining_drift(self, windows: list[_Window]) -> np.ndarray | None:
        """Return the change of the mean velocity that is still to come, by Aitken's extrapolation.

        The result is None unless the mean flow drifts along a line and slows down. The jump saves
        time in a cavity, whose vortex takes hundreds of the shear layer's periods to adjust.
        """
        # Three windows are compared. The one before them holds the transient of the last jump.
        if len(windows) < 4 or self._physics.homogeneous or self._physics.scalars:
            return None
        # A restart disturbs a free flow rate, whose slow return would ask for jump after jump.
        if self._physics.given_pressure.values.any():
            return None
        means = [window.mean_velocity for window in windows[-3:]]
        earlier_change, later_change = np.diff(means, axis=0)
        ratio = self._norm(later_change) / self._norm(earlier_change)
        if not 0.5 < ratio < 1:
            return None
        off_the_line = self._norm(later_change - ratio * earlier_change)
        if off_the_line > 0.4 * self._norm(later_change):
            return None
        return later_change * min(ratio / (1 - ratio), _MAX_EXTRAPOLATED_WINDOWS)

    def _run(self, base_flow: np.ndarray, start: Fields, precision: str) -> Iterator[Outcome]:
        return uncontrolled(self._physics, base_flow, self._spacing, start, precision)

    def _next_window(self, run: Iterator[Outcome]) -> _Window:
        """Advance a run by one window, and return the window's statistics."""
        mean_velocity = np.zeros_like(self._physics.inflow)
        mean_squares = 0.0
        readings = []
        for weight, outcome in zip(self._weights, run, strict=False):
            (fields,) = outcome.state.fields
            sample = outcome.series.readings[-1, 0]
            readings.append(sample)
            mean_velocity += weight * fields["velocity"]
            fluctuation_energy = sample[-1]
            squares = [2 * fluctuation_energy, *self._other_squared_distances(fields)]
            mean_squares += weight * np.array(squares)
            self._bar.update()
        return _Window(fields, mean_velocity, np.sqrt(mean_squares), np.array(readings))

    def _other_squared_distances(self, fields: Fields) -> Iterator[float]:
        """Yield the squared distance from the steady flow of each scalar and of any displacement.

        A heavy body's amplitude or a slow scalar can go on changing while the velocity hardly does.
        """
        for scalar in self._physics.scalars:
            yield self._norm(fields[scalar.name] - self._steady[scalar.name]) ** 2
        if self._physics.spring_coupling:
            yield (fields["displacement"] - self._steady["displacement"]).item() ** 2

    def _norm(self, field: np.ndarray) -> float:
        """Return the L2 norm of a field over the domain."""
        return np.sqrt(np.sum(field * (self._physics.operators.mass @ field)))
