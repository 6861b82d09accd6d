"""The fixed recipe that runs an uncontrolled flow onto its attractor."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.flows.flow import Flow, longest_step, settling_time
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.starts.oscillation import dominant_period, over_whole_periods
from hydroenv.starts.solenoidal import Projection
from hydroenv.starts.steady import steady_flow
from hydroenv.stepping.engines.compiled import CompiledEngine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import Fields, State
from hydroenv.stepping.stepper import Stepper

_KICK = 0.05  # The size of the disturbance of the steady flow.
_MAX_WINDOWS = 24
_LONGEST_LEAP = 20  # In windows.
_SETTLED = 2e-3  # The change from one window to the next, as a share of the distance from steady.
_STEADY = 1e-4  # The distance at which the flow has come back to the steady one.


def uncontrolled(
    problem: Problem, operators: Operators, wind: np.ndarray, guard: Guard, start: Fields
) -> Iterator[State]:
    """The state after each interval, in double precision whatever the environment uses."""
    steady = steady_flow(problem).velocity[0]
    engine = partial(
        CompiledEngine, problem, operators, steady, dtype=np.dtype(float), batch_size=1
    )
    stepper = Stepper(problem, wind, engine, guard)
    state = stepper.restart(start)
    while True:
        outcome = stepper.step(state, state.control, lambda readings, _: readings.copy())
        if outcome.failed.any():
            raise SolverError(
                f"The uncontrolled flow at Re {problem.reynolds:g} diverged on this mesh: "
                "use a finer mesh or a lower Reynolds number."
            )
        yield (state := outcome.state)


class _Window(NamedTuple):
    """A stretch of the run: its last fields, its mean velocity and distance from the steady one."""

    fields: Fields
    velocity: np.ndarray
    distance: float
    readings: np.ndarray


class _SpinUp:
    """Runs window after window of the flow's settling time, until one is like the last."""

    def __init__(self, flow: Flow, problem: Problem, operators: Operators) -> None:
        self._problem, self._operators = problem, operators
        self._is_noisy, self._steady = bool(flow.noise), steady_flow(problem)
        self._guard = Guard(flow.action_interval, longest_step(flow))
        taper = np.hanning(max(round(settling_time(flow) / flow.action_interval), 8))
        self._weights = taper / taper.sum()  # With these, part periods hardly count.

    def record(self) -> dict[str, Any]:
        """The record behind `Attractor`."""
        with progress(f"Spin-up at Re {self._problem.reynolds:g}", "intervals") as self._bar:
            windows, settled = self._settle()
            # Single precision halves the record. Any wind will do, and the snapshot is run in.
            wind = windows[-1].velocity.astype(np.float32)
            windows.append(last := self._window(self._run(wind, windows[-1].fields)))

        spacing, drift = self._guard.interval, 0.0
        period = dominant_period(last.readings[:, last.readings.std(axis=0).argmax()], spacing)
        if settled:
            readings = over_whole_periods(last.readings, spacing, period)
        else:  # Under noise only a long mean will do. Otherwise the flow may still be drifting.
            recent = windows[2:] if self._is_noisy else windows[-2:]
            readings = np.vstack([window.readings for window in recent])
            drift = _drift(*recent[-2:])
        return {
            "wind": wind,
            "level": last.fields.history[0].astype(np.float32),
            "pressure": last.fields.pressure.astype(np.float32),
            "readings": readings,
            "period": period,
            "drift": drift,
        }

    def _settle(self) -> tuple[list[_Window], bool]:
        """The windows since the last leap, and whether the flow has settled."""
        steady = self._steady.velocity[0]
        kick = Projection(self._problem, self._operators).disturbance(np.random.default_rng(0))
        states = self._run(steady, self._steady.with_velocity_added(_KICK * kick))
        windows: list[_Window] = []
        for left in reversed(range(_MAX_WINDOWS)):
            windows.append(latest := self._window(states))
            if self._is_noisy or len(windows) < 2:
                continue
            if latest.distance < _STEADY:
                return [latest._replace(fields=self._steady, velocity=steady)], True
            if len(windows) > 2 and max(map(_drift, windows[-3:-1], windows[-2:])) < _SETTLED:
                return windows, True
            if left > 2 and (leap := self._leap(windows)) is not None:
                states = self._run(latest.velocity, latest.fields.with_velocity_added(leap))
                windows = []
        return windows, False

    def _leap(self, windows: list[_Window]) -> np.ndarray | None:
        """The rest of the mean flow's way, if it creeps along a line and slows down (Aitken).

        A cavity's vortex takes hundreds of the shear layer's periods to follow it.
        """
        if len(windows) < 4:  # The first holds the transient of the last leap.
            return None
        earlier, later = np.diff([window.velocity for window in windows[-3:]], axis=0)
        ratio = self._norm(later) / self._norm(earlier)
        if not 0.5 < ratio < 1 or self._norm(later - ratio * earlier) > 0.4 * self._norm(later):
            return None
        return later * min(ratio / (1 - ratio), _LONGEST_LEAP)

    def _run(self, wind: np.ndarray, start: Fields) -> Iterator[State]:
        return uncontrolled(self._problem, self._operators, wind, self._guard, start)

    def _window(self, states: Iterator[State]) -> _Window:
        mean, squared_distance, readings = np.zeros_like(self._problem.inflow), 0.0, []
        for weight, state in zip(self._weights, states, strict=False):
            velocity = state.fields[0].velocity[0]
            mean += weight * velocity
            squared_distance += weight * self._norm(velocity - self._steady.velocity[0]) ** 2
            readings.append(state.readings[0])
            self._bar.update()
        return _Window(state.fields[0], mean, np.sqrt(squared_distance), np.array(readings))

    def _norm(self, velocity: np.ndarray) -> float:
        return np.sqrt(np.sum(velocity * (self._operators.mass @ velocity)))


def spin_up(flow: Flow, problem: Problem, operators: Operators) -> dict[str, Any]:
    return _SpinUp(flow, problem, operators).record()


def _drift(earlier: _Window, later: _Window) -> float:
    return abs(1 - earlier.distance / later.distance)
