"""The fixed recipe that runs an uncontrolled flow onto its attractor."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.flows.flow import Flow
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.starts.oscillation import dominant_period, over_whole_periods
from hydroenv.starts.solenoidal import Projection
from hydroenv.starts.steady import steady_flow
from hydroenv.stepping.engines.compiled import CompiledEngine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import Fields, State
from hydroenv.stepping.stepper import Stepper

_KICK = 0.2  # The size of the disturbance of the steady flow.
_MAX_WINDOWS = 20
_SETTLED = 1e-3  # The change from one window to the next, as a share of the distance from steady.
_STEADY = 1e-5  # The distance at which the flow has come back to the steady one.


def uncontrolled(
    problem: Problem, operators: Operators, wind: np.ndarray, guard: Guard, start: Fields
) -> Iterator[State]:
    """The state after each interval, in double precision whatever the environment uses."""
    engine = CompiledEngine(problem, operators, wind, np.dtype(float), batch_size=1)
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


def spin_up(flow: Flow, problem: Problem, operators: Operators) -> dict[str, Any]:
    """The record behind `Attractor`: window after window, until one is like the last."""
    steady = steady_flow(problem)
    guard = Guard(flow.action_interval, flow.max_dt)
    count = round(flow.settling_time / guard.interval)
    weights = np.hanning(count) / np.hanning(count).sum()  # Tapered: part periods hardly count.
    bar = progress(f"Spin-up at Re {problem.reynolds:g}", "intervals")

    def window(states: Iterator[State]) -> tuple[Fields, np.ndarray, float, np.ndarray]:
        """The last fields, the mean velocity, the mean distance from steady, and the readings."""
        mean, distance, readings = np.zeros_like(problem.inflow), 0.0, []
        for weight, state in zip(weights, islice(states, count), strict=True):
            velocity = state.fields[0].velocity[0]
            mean += weight * velocity
            distance += weight * np.std(velocity - steady.velocity[0])
            readings.append(state.readings[0])
            bar.update()
        return state.fields[0], mean, distance, np.array(readings)

    with bar:
        kick = _KICK * Projection(problem, operators).disturbance(np.random.default_rng(0))
        start = steady.with_velocity_added(kick)
        states, before = uncontrolled(problem, operators, steady.velocity[0], guard, start), 0.0
        for _ in range(_MAX_WINDOWS):
            fields, mean, distance, _ = window(states)
            drift, before = abs(1 - before / distance), distance
            if distance < _STEADY:
                fields, mean, drift = steady, steady.velocity[0], 0.0
            if drift < _SETTLED:
                break
        # Single precision halves the record. Any wind will do, and the snapshot is run in again.
        wind = mean.astype(np.float32)
        fields, _, _, readings = window(uncontrolled(problem, operators, wind, guard, fields))

    period = dominant_period(readings[:, readings.std(axis=0).argmax()], guard.interval)
    return {
        "wind": wind,
        "level": fields.history[0].astype(np.float32),
        "pressure": fields.pressure.astype(np.float32),
        "readings": over_whole_periods(readings, guard.interval, period),
        "period": period,
        "drift": drift,
    }
