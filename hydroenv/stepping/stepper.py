"""Advancing a batch through one action's interval, under the guard."""

from dataclasses import dataclass

import numpy as np

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.pressures import DRIVEN_PRESSURE
from hydroenv.fem.readout import Readout, Series
from hydroenv.runtime.arrays import Array, is_tensor, on_host
from hydroenv.stepping.attempts import Attempts, AttemptStats
from hydroenv.stepping.discretisation import Discretisation
from hydroenv.stepping.engines import Attempt, EngineChoice
from hydroenv.stepping.engines.protocols import Result
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.host_attempts import HostAttempts
from hydroenv.stepping.ipcs import BDF2
from hydroenv.stepping.state import State

# A control counts as moving if it is further from its target than this fraction of the target. The
# work of accelerating the fluid goes with the square of that distance.
_SLIGHT_MOVE = 0.01
_AT_REST = 1e-12  # Behind a lag, a control whose target is 0 never quite reaches it.
_GREATEST_CFL = np.finfo(np.float32).max  # The CFL number that is reported for a blow-up.


@dataclass(frozen=True)
class Outcome:
    """The result of one interval for a batch.

    Attributes:
        state: The state at the interval's end. An environment that failed keeps its old state.
        series: The readings and inputs at each substep. After a failure it holds only the start.
        substeps: [environment] the interval's substep count, or 0 after a failure.
        cfl: [environment] the peak CFL number of the last attempt.
        taped_lanes: [environment] the `Lane` of an attempt that kept a tape, or else None.
        taped_samples: After a step on tensors, the differentiable samples: see `IntervalEnd`.
    """

    state: State
    series: Series
    substeps: np.ndarray
    cfl: np.ndarray
    taped_lanes: np.ndarray
    taped_samples: Array | None = None

    @property
    def failed(self) -> np.ndarray:
        """[environment] whether every attempt breached the CFL limit."""
        return self.substeps == 0


class Stepper(Discretisation):
    """An engine under a guard. No environment's result depends on the others of its batch.

    Args:
        lag_rates: For each actuator, a rate that the guard must allow for while its control moves.
    """

    def __init__(
        self,
        physics: Physics,
        readout: Readout,
        base_flow: np.ndarray,
        guard: Guard,
        engine: EngineChoice = EngineChoice(),  # noqa: B008  It is frozen.
        lag_rates: np.ndarray | None = None,
    ) -> None:
        super().__init__(physics, readout, base_flow, guard, engine)
        rates = [physics.mesh.crossing_rate(control.velocity) for control in physics.controls]
        self._actuator_rates = np.tile(rates, physics.segments)
        self._lag_rates = lag_rates
        self._final_progress = self.inputs.progress(1)[-1]

    def step(
        self, state: State, targets: Array, num_threads: int = 1, max_taped_steps: int = 0
    ) -> Outcome:
        """Advance by one interval, while the controls move towards `targets[environment, :]`.

        An environment that breaches the CFL limit tries again with more substeps, until its budget
        is used up. If the targets are a tensor, the fields stay on the engine's device.

        Args:
            max_taped_steps: On the host, an attempt of at most this many substeps keeps a tape.
        """
        expected_rate = self._expected_rate(state, on_host(targets))
        steps, safe_steps, rolled_back = self.guard.choose(
            state.dt, expected_rate, state.safe_steps, state.rolled_back
        )
        attempts = self._attempts(state, targets, num_threads, max_taped_steps)
        stats = attempts.run(steps)
        dt = self.guard.interval / steps
        rate = stats.peak_rate
        cfl = rate * dt
        is_safe = self.guard.is_safe(cfl)
        if is_safe.all():
            substeps = steps
            fields, series, taped_lanes, taped_samples = attempts.finish(substeps)
        else:
            substeps, rate, cfl = self._retry(attempts, steps, stats)
            fields, series, taped_lanes, taped_samples = attempts.finish(substeps)
            failed = substeps == 0
            fields = np.where(failed, state.fields, fields)
            dt = np.where(failed, state.dt, self.guard.interval / np.maximum(substeps, 1))
            rate = np.where(failed, state.rate, rate)
            safe_steps = np.where(failed, state.safe_steps, safe_steps * is_safe)
            rolled_back = np.where(failed, state.rolled_back, rolled_back | ~is_safe)

        end = state.with_arrays(
            fields=fields,
            time=series.time[-1].copy(),
            control=series.inputs[-1, :, : self.physics.num_actions].copy(),
            dt=dt,
            rate=rate,
            safe_steps=safe_steps,
            rolled_back=rolled_back,
        )
        return Outcome(end, series, substeps, cfl, taped_lanes, taped_samples)

    def state_at_time_zero(self, fields: Fields, rate: float) -> State:
        """Return the state of one environment at time 0, without control.

        Args:
            fields: Fields whose history is spaced by `dt_for(rate)`.
            rate: The crossing rate of those fields.
        """
        parts = {
            "fields": fields,
            "base_flow": self.base_flow,
            "reynolds": self.physics.reynolds,
            "time": 0.0,
            "control": np.zeros(self.physics.num_actions),
            "noise_seed": 0,
            "dt": self.dt_for(rate),
            "rate": np.maximum(rate, self.least_rate),
            "safe_steps": 0,
            "rolled_back": False,
            "perturbation": 0.0,
            "physics": self.physics.key,
            "actuation": self.physics.actuation_key,
        }
        return State(**{name: np.array([value]) for name, value in parts.items()})

    def dt_for(self, rate: float) -> float:
        """Return the longest allowed dt that meets the guard's CFL target at a crossing rate."""
        steps = self.guard.needed(np.maximum(rate, self.least_rate))
        return self.guard.interval / int(steps)

    def restart(self, fields: Fields, like: State | None = None) -> State:
        """Return the state of one environment from its present fields, with a new history.

        Two trial steps from a constant history find the pressure, and then the acceleration. The
        new history is extrapolated backwards with that acceleration. A constant history would cost
        an order of accuracy.

        Args:
            like: The state whose time, control and noise seed the result takes.
        """
        physics = self.physics
        present = fields.history[0]
        inputs = np.zeros((1, physics.num_inputs)) if like is None else self.inputs.behind(like)
        rate = physics.rate(fields, self.base_flow.velocity)
        (fields,) = self._trial_steps(fields, inputs, self.dt_for(rate))[-1].fields
        # From a constant history, a step of BDF2 makes only 2/3 of the change dt * acceleration.
        change_per_step = BDF2[0] * (fields.history[0] - present)
        history = present - np.arange(LEVELS)[:, None] * change_per_step
        state = self.state_at_time_zero(fields.with_history(history), rate)
        if like is None:
            return state
        return state.changed(time=like.time, control=like.control, noise_seed=like.noise_seed)

    def restart_back(self, state: State, to_values: np.ndarray) -> Fields:
        """Apply the adjoint of `restart`, for a restart from one environment's state.

        Args:
            to_values: The sensitivity to the `Fields.values` of the restarted state.

        Returns:
            Fields whose present values are the sensitivity to those from which it restarts.
        """
        layout = self.physics.layout
        to_restarted = Fields(to_values, layout)
        to_stepped = np.zeros_like(to_restarted.history)
        to_stepped[0] = -BDF2[0] * np.arange(LEVELS) @ to_restarted.history
        to_present = to_restarted.history.sum(axis=0) - to_stepped[0]

        to_end = to_restarted.with_history(to_stepped)
        inputs = self.inputs.behind(state)
        trials = self._trial_steps(state.fields[0], inputs, state.dt[0], is_taped=True)
        for trial in reversed(trials):
            assert trial.tape
            to_readings = np.zeros(trial.readings.shape)
            (to_first,), _ = trial.tape.pull_back(np.array([1]), [to_end.values], to_readings)
            to_start = Fields(to_first, layout)
            to_present += to_start.history.sum(axis=0)
            to_end = to_start.with_history(np.zeros_like(to_present))
        return to_end.with_history(to_present)

    def adopt(self, state: State) -> State:
        """Return one environment's state, made by another stepper on this mesh, fit for this one.

        The history is made anew if it belongs to other physics, or if its dt is too short.
        """
        physics = self.physics
        (fields,) = state.fields
        (dt,) = state.dt
        (rate,) = state.rate
        too_short_to_extrapolate = not self.guard.could_choose(dt) and 2 * dt < self.dt_for(rate)
        if too_short_to_extrapolate or state.physics[0] != physics.key:
            return self.restart(fields, like=state)
        if fields.layout is not physics.layout:  # Let go of the other stepper's mesh.
            fields = Fields(fields.values, physics.layout)
        return state.changed(
            fields=fields, reynolds=physics.reynolds, actuation=physics.actuation_key
        )

    def _trial_steps(
        self, fields: Fields, inputs: np.ndarray, dt: float, is_taped: bool = False
    ) -> list[Result]:
        """Take the two trial steps of a restart, each from a constant history of the present."""
        present = fields.history[0]
        # Of the variables without a history, these two are kept as first estimates.
        fields = self._with_given_pressures(fields.only("pressure", "drive"), inputs[0])
        trials = []
        for _ in range(2):
            attempt = Attempt(
                fields=[fields.with_history(present)],
                steps=np.array([1]),
                dts=np.array([dt]),
                inputs=np.array([inputs, inputs]),
                is_taped=is_taped,
            )
            trials.append(self.engine(self.base_flow).attempt(attempt))
            (fields,) = trials[-1].fields
        return trials

    def _with_given_pressures(self, fields: Fields, inputs: np.ndarray) -> Fields:
        """Return fields whose pressure agrees with the given pressures, under some inputs.

        A pressure field is taken to agree already, unless it is 0 everywhere.
        """
        physics = self.physics
        in_each_plane = physics.span.in_each_plane
        given = physics.steady_pressure_field
        if physics.has_driven_pressure:
            controls, signals = np.split(inputs, [physics.num_actions])
            mean_controls = controls.reshape(physics.segments, len(physics.controls)).mean(axis=0)
            driven = physics.input_pressure_fields @ np.append(mean_controls, signals)
            fields = fields.with_added(**{DRIVEN_PRESSURE.name: in_each_plane(driven)})
            given = given + driven
        if fields["pressure"].any():
            return fields
        return fields.with_added(pressure=in_each_plane(given))

    def _retry(
        self, attempts: Attempts, steps: np.ndarray, stats: AttemptStats
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Repeat the attempts that breached the limit, until each succeeds or has no budget left.

        Args:
            steps, stats: The substep counts of the first attempts, and their statistics.

        Returns:
            For each environment's last attempt: its substep count, or 0 if it failed, its peak
            rate, and its CFL number.
        """
        guard = self.guard
        steps_used = np.zeros(len(steps), dtype=int)
        breaches = np.zeros(len(steps), dtype=int)
        substeps = np.zeros(len(steps), dtype=int)
        rate = np.zeros(len(steps))
        cfl = np.zeros(len(steps))
        # `steps` is the count of each environment's latest attempt, or 0 if it makes no more.
        while True:
            has_tried = steps > 0
            steps_used += stats.steps_taken
            rate[has_tried] = stats.peak_rate[has_tried]
            dts = guard.interval / steps[has_tried]
            cfl[has_tried] = np.fmin(rate[has_tried] * dts, _GREATEST_CFL)
            succeeded = has_tried & guard.is_safe(cfl)
            substeps[succeeded] = steps[succeeded]

            breached = has_tried & ~succeeded
            breaches += breached
            steps = np.where(breached, guard.retry(steps, breaches, steps_used), 0)
            if not steps.any():
                return substeps, rate, cfl
            stats = attempts.run(steps)

    def _attempts(
        self, state: State, targets: Array, num_threads: int, max_taped_steps: int
    ) -> Attempts:
        """Return attempts on the device if the targets are a tensor, and else on the host."""
        if not is_tensor(targets):
            return HostAttempts(self, state, targets, num_threads, max_taped_steps)
        from hydroenv.stepping.device_attempts import DeviceAttempts  # PyTorch is optional.

        return DeviceAttempts(self, state, targets, self._engine_choice.place)

    def _expected_rate(self, state: State, targets: np.ndarray) -> np.ndarray:
        """Return the last interval's crossing rate, or a greater one that the controls ask for."""
        moves = targets - state.control
        final_control = state.control + self._final_progress * moves
        rates = np.abs(final_control) * self._actuator_rates
        if self._lag_rates is not None:
            is_moving = np.abs(moves) > _SLIGHT_MOVE * np.abs(targets) + _AT_REST
            rates = np.maximum(rates, is_moving * self._lag_rates)
        return np.maximum(state.rate, rates.max(axis=1, initial=0))
