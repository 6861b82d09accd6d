"""Advancing a batch through one action's interval, under the guard."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from hydroenv.fem.problem import Problem
from hydroenv.stepping.engines import Engine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.ipcs import BDF2, LEVELS
from hydroenv.stepping.state import Fields, State

Integrand = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Values [..., value] to average over time, from readings [..., reading] and controls."""


@dataclass(frozen=True)
class Outcome:
    """How an interval went, for each environment. One that failed keeps its state.

    Attributes:
        mean: [environment, value] the integrand's mean over the interval.
        substeps: The steps that the interval was divided into; 0 if it failed.
        cfl: The peak CFL number. After a failure, the least that the budget could have given.
    """

    state: State
    mean: np.ndarray
    substeps: np.ndarray
    cfl: np.ndarray

    @property
    def failed(self) -> np.ndarray:
        return self.substeps == 0


class Stepper:
    """Runs an engine under a guard. No environment's result depends on the others of its batch."""

    def __init__(
        self, problem: Problem, wind: np.ndarray, engine: Engine, guard: Guard, num_threads: int = 1
    ) -> None:
        self._problem, self._wind, self.engine, self._guard = problem, wind, engine, guard
        self.inputs, self._num_threads = Inputs(problem, guard.interval), num_threads
        self._actuator_rates = np.array([problem.mesh.crossing_rate(u) for u in problem.profiles])

    def step(self, state: State, targets: np.ndarray, integrand: Integrand) -> Outcome:
        """Advance by one interval, while the controls move towards `targets`."""
        guard = self._guard
        final_control = self.inputs.controls(state.control, targets, steps=1)[-1]
        rate = np.maximum(state.rate, (np.abs(final_control) * self._actuator_rates).max(axis=1))
        steps, calm = guard.choose(state.dt, rate, state.calm)
        spent = np.zeros_like(steps)
        outcome = Outcome(
            state.copy(),
            mean=integrand(state.readings, state.control),
            substeps=np.zeros_like(steps),
            cfl=rate * guard.interval / guard.budget,
        )

        def attempt(group: np.ndarray) -> None:
            n = int(steps[group[0]])
            dt = guard.interval / n
            controls = self.inputs.controls(state.control[group], targets[group], n)
            fields, readings, rate[group], taken = self._run(state[group], dt, controls)
            spent[group] += taken
            safe = guard.is_safe(rate[group] * dt)
            done, breached, end = group[safe], group[~safe], outcome.state

            end.fields[done], end.readings[done] = fields[safe], readings[-1, safe]
            end.control[done], end.time[done] = controls[-1, safe], end.time[done] + guard.interval
            end.dt[done], end.rate[done], end.calm[done] = dt, rate[done], calm[done]
            outcome.mean[done] = trapezoid_mean(integrand(readings[:, safe], controls[:, safe]))
            outcome.substeps[done], outcome.cfl[done] = n, rate[done] * dt
            steps[done] = 0

            outcome.cfl[breached] = np.fmin(rate[breached] * dt, np.finfo(np.float32).max)
            steps[breached] = guard.retry(steps[breached], rate[breached], spent[breached])
            calm[breached] = 0

        while steps.any():
            self.for_each_group(steps, attempt)
        return outcome

    def state_at_time_zero(self, fields: Fields, readings: np.ndarray, rate: float) -> State:
        """The state of one environment without control, its history spaced by `dt_for(rate)`."""
        return State(
            fields=np.array([fields]),
            dt=np.array([self.dt_for(rate)]),
            time=np.zeros(1),
            control=np.zeros((1, len(self._problem.profiles))),
            noise_seed=np.zeros(1, dtype=np.int64),
            readings=np.array([readings], dtype=float),
            rate=np.array([rate]),
            calm=np.zeros(1, dtype=int),
            geometry=np.array([self._problem.mesh.key]),
            physics=np.array([self._problem.key]),
            actuation=np.array([self._problem.actuation_key]),
        )

    def dt_for(self, rate: float) -> float:
        return self._guard.interval / int(self._guard.needed(np.array(rate)))

    def restart(self, fields: Fields, like: State | None = None) -> State:
        """The state of one environment from its present velocity, with a history made to fit.
        It has the time, the control and the noise of `like`.

        Trial steps from a constant history find the pressure, and then the acceleration, along
        which the history is laid. Left constant, it would cost an order of accuracy.
        """
        inputs = np.zeros((1, len(self._problem.profiles) + len(self._problem.forcings)))
        if like is not None:
            inputs[:, : like.control.shape[1]] = like.control
        rate = self._problem.mesh.crossing_rate(fields.velocity[0] - self._wind)
        now = fields.history[0]
        for _ in range(2):
            run = self.engine.begin([Fields.of(now, fields.pressure)], self.dt_for(rate))
            (readings,) = run.advance(inputs)
            (fields,) = run.finish()
        change_per_step = BDF2[0] * (fields.history[0] - now)
        history = now - np.arange(LEVELS)[:, None] * change_per_step
        state = self.state_at_time_zero(Fields.of(history, fields.pressure), readings, rate)
        if like is not None:
            state.time[:], state.control[:] = like.time, like.control
            state.noise_seed[:] = like.noise_seed
        return state

    def adopt(self, state: State) -> State:
        """One environment's state, fit for this stepper though another may have made it."""
        (dt,), (rate,), (physics,) = state.dt, state.rate, state.physics
        too_short_to_extrapolate = not self._guard.offers(dt) and 2 * dt < self.dt_for(rate)
        if too_short_to_extrapolate or physics != self._problem.key:
            return self.restart(state.fields[0], like=state)
        return replace(state, actuation=np.array([self._problem.actuation_key]))

    def for_each_group(self, steps: np.ndarray, work: Callable[[np.ndarray], None]) -> None:
        """Work on the environments that have steps to take, in lanes that share a time step."""
        width = self.engine.width
        rungs = [np.flatnonzero(steps == n) for n in np.unique(steps[steps > 0])[::-1]]
        groups = [rung[i : i + width] for rung in rungs for i in range(0, len(rung), width)]
        if min(self._num_threads, len(groups)) == 1:
            for group in groups:
                work(group)
        else:
            # A pool that lasts no longer than the step has nothing to close, and survives a fork.
            with ThreadPoolExecutor(self._num_threads) as pool:
                list(pool.map(work, groups))

    def _run(
        self, state: State, dt: float, controls: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Step one group: its fields, its readings from the start on, and for each environment
        the peak rate and the steps taken, both up to its first breach."""
        steps = len(controls) - 1
        readings = np.repeat(state.readings[None], steps + 1, axis=0)
        peak, taken = np.zeros(len(state)), np.zeros(len(state), dtype=int)
        safe = np.ones(len(state), dtype=bool)
        run = self.engine.begin(state.fields_for(dt), dt)
        for step, inputs in enumerate(self.inputs.of_steps(state, controls), start=1):
            readings[step] = run.advance(inputs)
            if self._guard.checks(steps - step):
                peak[safe], taken[safe] = np.maximum(peak, run.crossing_rates())[safe], step
                safe = self._guard.is_safe(peak * dt)
                if not safe.any():
                    break
        return np.array(run.finish()), readings, peak, taken


def trapezoid_mean(values: np.ndarray) -> np.ndarray:
    # `sum` picks its order by the array's shape, which would make the last bit depend on the group.
    return np.cumsum(values[1:] + values[:-1], axis=0)[-1] / (2 * (len(values) - 1))
