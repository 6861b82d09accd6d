"""Advancing a batch through one action's interval, under the guard."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout, Series
from hydroenv.runtime.arrays import Array, beside, library_of
from hydroenv.runtime.threads import share
from hydroenv.stepping.bounds import ScalarBounds
from hydroenv.stepping.engines import Engine, EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.ipcs import BDF2
from hydroenv.stepping.state import State, Wind

_SLIGHT_MOVE = 0.01  # Of a control's size. The work of accelerating goes with its square.
_AT_REST = 1e-12  # Behind a lag, a control that has been let go never quite reaches 0.


@dataclass(frozen=True)
class Outcome:
    """How an interval went, for each environment. One that failed keeps its state.

    Attributes:
        series: What was read at each step. After a failure, that at the start alone.
        substeps: The steps that the interval was divided into; 0 if it failed.
        cfl: The peak CFL number. After a failure, that of the last try.
    """

    state: State
    series: Series
    substeps: np.ndarray
    cfl: np.ndarray

    @property
    def failed(self) -> np.ndarray:
        return self.substeps == 0


class _Attempt(NamedTuple):
    """One group's run. Each environment's part ends with its last step, or its first breach.

    Attributes:
        samples: [step, environment, ...] the readings, the inputs and the time, from the start on.
        peak, taken: Its greatest crossing rate, and the steps that it took. The rate is infinite if
            a scalar has left its bounds.
    """

    fields: np.ndarray
    samples: np.ndarray
    peak: np.ndarray
    taken: np.ndarray


class Stepper:
    """Runs an engine under a guard. No environment's result depends on the others of its batch.

    Args:
        lag_rates: For each actuator, a rate that the guard must allow for while its control moves.
    """

    def __init__(
        self,
        physics: Physics,
        readout: Readout,
        wind: np.ndarray,
        guard: Guard,
        engine: EngineChoice = EngineChoice(),  # noqa: B008  It is frozen.
        lag_rates: np.ndarray | None = None,
    ) -> None:
        self.physics, self.inputs = physics, Inputs(physics, guard.interval)
        self._readout, self.guard, self._choice = readout, guard, engine
        self._wind, self._engines = Wind.of(wind), dict[Wind, Engine]()
        self.engine(self._wind)
        rates = [physics.mesh.crossing_rate(control.velocity) for control in physics.controls]
        self._actuator_rates = np.tile(rates, physics.segments)
        self.least_rate = guard.least_rate(physics.damping)
        self._lag_rates = lag_rates
        self.bounds = ScalarBounds(physics)
        self._readings = physics.segments * readout.size

    def step(self, state: State, targets: np.ndarray, num_threads: int = 1) -> Outcome:
        """Advance by one interval, while the controls move towards `targets`."""
        guard = self.guard
        expected = self.expected_rate(state.rate, state.control, targets)
        steps, slack, wary = guard.choose(state.dt, expected, state.slack, state.wary)
        fields, rate, cfl = state.fields.copy(), state.rate.copy(), np.zeros(len(state))
        (spent, breaches, substeps), samples = np.zeros((3, len(state)), dtype=int), {}

        def attempt(group: np.ndarray) -> None:
            n = steps[group]
            run = self._run(state[group], targets[group], n)
            spent[group] += run.taken
            cfl[group] = np.fmin(run.peak * (guard.interval / n), np.finfo(np.float32).max)
            safe = guard.is_safe(cfl[group])
            done, breached = group[safe], group[~safe]

            fields[done], rate[done] = run.fields[safe], run.peak[safe]
            samples.update({group[k]: run.samples[: n[k] + 1, k] for k in np.flatnonzero(safe)})
            substeps[done], steps[done] = n[safe], 0
            if len(breached):
                breaches[breached] += 1
                steps[breached] = guard.retry(n[~safe], breaches[breached], spent[breached])
                slack[breached], wary[breached] = 0, True

        while steps.any():
            # The longest first, and neighbours on the ladder together.
            waiting = np.argsort(-steps, kind="stable")[: np.count_nonzero(steps)]
            self.for_each_group(state, [waiting], attempt, num_threads)

        failed = substeps == 0
        samples |= {i: self._present(state[i]) for i in np.flatnonzero(failed)}
        series = Series.of([samples[i] for i in range(len(state))], self._readings)
        end = state.changed(
            fields=fields,
            time=series.time[-1],
            control=series.inputs[-1, :, : targets.shape[1]],
            dt=np.where(failed, state.dt, guard.interval / np.maximum(substeps, 1)),
            rate=rate,
            slack=np.where(failed, state.slack, slack),
            wary=np.where(failed, state.wary, wary),
        )
        return Outcome(end, series, substeps, cfl)

    def expected_rate(self, rate: Array, control: Array, targets: Array) -> Array:
        """That of the last interval, or of the walls at the end of the next."""
        xp, final = library_of(rate), beside(rate, self.inputs.progress(1)[-1])
        at_walls = abs(control + final * (targets - control)) * beside(rate, self._actuator_rates)
        rates = [rate, at_walls]
        if self._lag_rates is not None:
            is_moving = abs(targets - control) > _SLIGHT_MOVE * abs(targets) + _AT_REST
            rates.append(is_moving * beside(rate, self._lag_rates))
        return xp.amax(xp.column_stack(rates), axis=1)

    def present(self, state: State) -> Series:
        """What is read of a state, as a series of one moment."""
        return Series.of(self._present(state)[:, None], self._readings)

    def state_at_time_zero(self, fields: Fields, rate: float) -> State:
        """The state of one environment without control, its history spaced by `dt_for(rate)`."""
        parts = {
            "fields": fields,
            "wind": self._wind,
            "reynolds": self.physics.reynolds,
            "time": 0.0,
            "control": np.zeros(self.physics.num_actions),
            "noise_seed": 0,
            "dt": self.dt_for(rate),
            "rate": np.maximum(rate, self.least_rate),
            "slack": 0,
            "wary": False,
            "perturbation": 0.0,
            "physics": self.physics.key,
            "actuation": self.physics.actuation_key,
        }
        return State(**{name: np.array([value]) for name, value in parts.items()})

    def dt_for(self, rate: float) -> float:
        return self.guard.interval / int(self.guard.needed(np.maximum(rate, self.least_rate)))

    def restart(self, fields: Fields, like: State | None = None) -> State:
        """The state of one environment from its present fields, with a history made to fit. It
        has the time, the control and the noise of `like`.

        Trial steps from a constant history find the pressure, and then the acceleration, along
        which the history is laid. Left constant, it would cost an order of accuracy.
        """
        physics, now = self.physics, fields.history[0]
        inputs = np.zeros((1, physics.num_inputs)) if like is None else self.inputs.behind(like)
        rate = physics.rate(fields, self._wind.velocity)
        fields = fields.only("pressure", "drive")
        for _ in range(2):
            run = self.engine(self._wind).begin([fields.with_history(now)], self.dt_for(rate))
            run.advance(inputs)
            (fields,) = run.finish(np.array([0]))
        change_per_step = BDF2[0] * (fields.history[0] - now)
        history = now - np.arange(LEVELS)[:, None] * change_per_step
        state = self.state_at_time_zero(fields.with_history(history), rate)
        if like is None:
            return state
        return state.changed(time=like.time, control=like.control, noise_seed=like.noise_seed)

    def adopt(self, state: State) -> State:
        """One environment's state on this mesh, fit for this stepper though another made it."""
        (fields,), (dt,), (rate,), physics = state.fields, state.dt, state.rate, self.physics
        too_short_to_extrapolate = not self.guard.offers(dt) and 2 * dt < self.dt_for(rate)
        if too_short_to_extrapolate or state.physics[0] != physics.key:
            return self.restart(fields, like=state)
        if fields.layout is not physics.layout:  # Let go of the other's copy of the mesh.
            fields = Fields(fields.values, physics.layout)
        return state.changed(
            fields=fields, reynolds=physics.reynolds, actuation=physics.actuation_key
        )

    def engine(self, wind: Wind) -> Engine:
        if wind not in self._engines:
            self._engines[wind] = self._choice.build(self.physics, self._readout, wind.velocity)
        return self._engines[wind]

    def for_each_group(
        self,
        state: State,
        queues: list[np.ndarray],
        work: Callable[[np.ndarray], None],
        num_threads: int,
    ) -> None:
        """Work on the environments in each queue, as many at a time as can share an engine."""
        winds, groups = sorted(set(state.wind)), []
        self._engines = {wind: self.engine(wind) for wind in [self._wind, *winds]}
        for wind, queue in product(winds, queues):
            sharing, width = queue[state.wind[queue] == wind], self.engine(wind).width
            groups += [sharing[i : i + width] for i in range(0, len(sharing), width)]
        share(work, groups, num_threads)

    def _present(self, state: State) -> np.ndarray:
        readings = self._readout.read(list(state.fields), self.physics.operators)
        return np.column_stack([readings, self.inputs.at(state), state.time])

    def _run(self, state: State, targets: np.ndarray, steps: np.ndarray) -> _Attempt:
        """Step one group through the interval, each environment in its own number of steps."""
        count, most, dts = len(state), steps.max(), self.guard.interval / steps
        samples = np.zeros((most + 1, count, self._readings + self.physics.num_inputs + 1))
        readings, inputs = samples[..., : self._readings], samples[..., self._readings : -1]
        for n in set(steps.tolist()):
            on = np.flatnonzero(steps == n)
            inputs[: n + 1, on] = self.inputs.over_interval(state[on], targets[on], n)
            samples[: n + 1, on, -1] = state.time[on] + self.inputs.elapsed(n)[:, None]

        fields, taken = state.fields.copy(), np.zeros(count, dtype=int)
        peak = np.full(count, self.least_rate)
        run = self.engine(state.wind[0]).begin(state.fields_for(dts), dts)
        readings[0], running = run.read(), np.ones(count, dtype=bool)
        schedule = self.guard.checks(np.arange(1, most + 1)[:, None], steps)
        for step, is_due in enumerate(schedule.any(axis=1).tolist(), start=1):
            readings[step] = run.advance(inputs[step])
            if is_due and (checked := running & schedule[step - 1]).any():
                np.maximum(peak, run.crossing_rates(), out=peak, where=checked)
                ended = np.flatnonzero(
                    checked & ((steps == step) | ~self.guard.is_safe(peak * dts))
                )
                if len(ended):
                    fields[ended], taken[ended], running[ended] = run.finish(ended), step, False
                    if not running.any():
                        break
        if len(self.bounds):
            signals = inputs[..., self.physics.num_actions :]
            allowed = self.bounds.allowed(signals, state.time + self.guard.interval)
            for i, (start, end) in enumerate(zip(state.fields, fields, strict=True)):
                if not self.bounds.hold(start.values, end.values, allowed[i]):
                    peak[i] = np.inf
        return _Attempt(fields, samples, peak, taken)
