"""Advancing a batch through one action's interval, under the guard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from hydroenv.fem.problem import Problem
from hydroenv.runtime.threads import share
from hydroenv.stepping.engines import Engine
from hydroenv.stepping.guard import WARINESS, Guard
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.ipcs import BDF2, LEVELS
from hydroenv.stepping.state import Fields, State, Wind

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


class _Attempt(NamedTuple):
    """One group's run. Each environment's part ends with its last step, or its first breach.

    Attributes:
        readings, controls: [step, environment, ...] from the start of the interval on.
        peak, taken: Its greatest crossing rate, and the steps that it took.
    """

    fields: np.ndarray
    readings: np.ndarray
    controls: np.ndarray
    peak: np.ndarray
    taken: np.ndarray


class Stepper:
    """Runs an engine under a guard. No environment's result depends on the others of its batch."""

    def __init__(
        self,
        problem: Problem,
        wind: np.ndarray,
        new_engine: Callable[[np.ndarray], Engine],
        guard: Guard,
        num_threads: int = 1,
    ) -> None:
        self._problem, self._wind, self._guard = problem, Wind.of(wind), guard
        self._new_engine, self._engines = new_engine, {self._wind: new_engine(wind)}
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
            n, dt = steps[group], guard.interval / steps[group]
            run = self._run(state[group], targets[group], n)
            spent[group] += run.taken
            safe = guard.is_safe(run.peak * dt)
            done, breached, end = group[safe], group[~safe], outcome.state

            last = n[safe], safe.nonzero()[0]
            end.fields[done], end.readings[done] = run.fields[safe], run.readings[last]
            end.control[done], end.time[done] = run.controls[last], end.time[done] + guard.interval
            end.dt[done], end.rate[done], end.calm[done] = dt[safe], run.peak[safe], calm[done]
            values = integrand(run.readings[:, safe], run.controls[:, safe])
            outcome.mean[done] = trapezoid_mean(values, n[safe])
            outcome.cfl[group] = np.fmin(run.peak * dt, np.finfo(np.float32).max)
            outcome.substeps[done], steps[done] = n[safe], 0
            steps[breached] = guard.retry(n[~safe], run.peak[~safe], spent[breached])
            calm[breached] = -WARINESS

        while steps.any():
            # The longest first, and neighbours on the ladder together.
            waiting = np.argsort(-steps, kind="stable")[: np.count_nonzero(steps)]
            self.for_each_group(state, [waiting], attempt)
        return outcome

    def state_at_time_zero(self, fields: Fields, readings: np.ndarray, rate: float) -> State:
        """The state of one environment without control, its history spaced by `dt_for(rate)`."""
        return State(
            fields=np.array([fields]),
            wind=np.array([self._wind]),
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
        rate = self._problem.mesh.crossing_rate(fields.velocity[0] - self._wind.velocity)
        now = fields.history[0]
        for _ in range(2):
            run = self.engine(self._wind).begin(
                [Fields.of(now, fields.pressure)], self.dt_for(rate)
            )
            (readings,) = run.advance(inputs)
            (fields,) = run.finish(np.array([0]))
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

    def engine(self, wind: Wind) -> Engine:
        if wind not in self._engines:
            self._engines[wind] = self._new_engine(wind.velocity)
        return self._engines[wind]

    def for_each_group(
        self, state: State, queues: list[np.ndarray], work: Callable[[np.ndarray], None]
    ) -> None:
        """Work on the environments in each queue, as many at a time as can share an engine."""
        winds, groups = sorted(set(state.wind)), []
        self._engines = {wind: self.engine(wind) for wind in [self._wind, *winds]}
        for wind, queue in product(winds, queues):
            sharing, width = queue[state.wind[queue] == wind], self.engine(wind).width
            groups += [sharing[i : i + width] for i in range(0, len(sharing), width)]
        share(work, groups, self._num_threads)

    def _run(self, state: State, targets: np.ndarray, steps: np.ndarray) -> _Attempt:
        """Step one group through the interval, each environment in its own number of steps."""
        count, most, dts = len(state), steps.max(), self._guard.interval / steps
        controls = np.zeros((most + 1, *targets.shape))
        inputs = np.zeros((most, count, targets.shape[1] + len(self._problem.forcings)))
        for n in np.unique(steps):
            on = np.flatnonzero(steps == n)
            controls[: n + 1, on] = path = self.inputs.controls(state.control[on], targets[on], n)
            inputs[:n, on] = self.inputs.of_steps(state[on], path)

        readings = np.repeat(state.readings[None], most + 1, axis=0)
        fields, peak, taken = state.fields.copy(), np.zeros(count), np.zeros(count, dtype=int)
        run = self.engine(state.wind[0]).begin(state.fields_for(dts), dts)
        running = np.ones(count, dtype=bool)
        schedule = self._guard.checks(np.arange(1, most + 1)[:, None], steps)
        for step, checks in enumerate(schedule, start=1):
            np.copyto(readings[step], run.advance(inputs[step - 1]), where=running[:, None])
            if (checked := running & checks).any():
                np.maximum(peak, run.crossing_rates(), out=peak, where=checked)
                ended = np.flatnonzero(
                    checked & ((steps == step) | ~self._guard.is_safe(peak * dts))
                )
                if len(ended):
                    fields[ended], taken[ended], running[ended] = run.finish(ended), step, False
                    if not running.any():
                        break
        return _Attempt(fields, readings, controls, peak, taken)


def trapezoid_mean(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The mean of `values[step, environment, value]` over each environment's own steps."""
    # `sum` picks its order by the array's shape, which would make the last bit depend on the group.
    sums = np.cumsum(values[1:] + values[:-1], axis=0)
    return sums[steps - 1, np.arange(len(steps))] / (2 * steps[:, None])
