"""A flow and its task at one Reynolds number. It holds no state, but turns one into another."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.linear import LinearModel
from hydroenv.fem.physics import Physics
from hydroenv.measures.quantity import Site
from hydroenv.runtime.arrays import Array, beside
from hydroenv.runtime.errors import InputError
from hydroenv.starts.catalogue import Start, Starts
from hydroenv.stepping.adjoint import Sensitivity, pull_back
from hydroenv.stepping.engines import EngineChoice, TapingEngine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Outcome, Stepper
from hydroenv.tasks.sensors import Sensors
from hydroenv.tasks.task import Report, Task

if TYPE_CHECKING:
    from hydroenv.tasks.device_sensors import DeviceSensors


class Transition(NamedTuple):
    """Where a step or a reset has left some environments. Each part has an entry for each."""

    state: State
    reward: Array
    report: Report
    substeps: np.ndarray
    cfl: np.ndarray
    failed: np.ndarray
    local_rewards: np.ndarray


class Simulation:
    """Making one checks the task against the flow. Records and engines wait until they are used."""

    def __init__(self, setup: Setup, physics: Physics, guard: Guard, engine: EngineChoice) -> None:
        self.physics, self._guard, self._engine = physics, guard, engine
        if (fewest := guard.needed(np.array(guard.least_rate(physics.damping)))) > guard.budget:
            raise InputError(
                f"At Re {physics.reynolds:g}, diffusion between this span's planes needs "
                f"{fewest:,} time steps in an action, and max_substeps is {guard.budget:,}: raise "
                "that, or use fewer planes or a longer span."
            )
        self.starts = starts = Starts(physics, setup.spin_up)
        site = Site(setup.flow, physics, lambda: starts.steady["velocity"], starts.history)
        self.task = Task(site, setup.task.cost, setup.task.reported, guard.interval)
        if site.is_local and not self.task.local_weight and not setup.task.local_weight_is_default:
            raise InputError(
                "The agents' local_weight needs a cost that can be taken over a window: weights of "
                "nusselt, drag, lift, torque or control. Use such a cost, or local_weight=0."
            )
        self.sensors = Sensors(site, setup.task.sensors)
        self._lag_rates = None
        if self.task.measured.needs_resolved_lags:
            self._lag_rates = guard.rates_for_work(physics.lags, physics.span.dimensions)
        self._steppers: dict[tuple[str, str], Stepper] = {}
        self._device_sensors: dict[str, DeviceSensors] = {}

    def start(self, start: Start, perturbation: float, rng: np.random.Generator) -> State:
        stepper = self.stepper(self._engine.on_host)
        return self.starts.draw(start, perturbation, rng, stepper).detached()

    def arrive(self, state: State) -> Transition:
        """That of a reset to a state."""
        series = self.stepper(self._engine.on_host).present(state)
        report, nothing = self.task.report(series), np.zeros(len(state))
        return Transition(
            state,
            nothing,
            report,
            nothing.astype(int),
            state.rate * state.dt,
            nothing > 0,
            0 * state.control,
        )

    def step(
        self, state: State, actions: Array, num_threads: int, engine: EngineChoice | None = None
    ) -> Transition:
        """Apply actions for one interval. If they are a tensor, so are the rewards."""
        stepper = self.stepper(engine)
        outcome = stepper.step(state, stepper.inputs.targets(actions), num_threads)
        rewards, report = self.task.rewards_and_report(outcome.series)
        local_rewards = self.task.local_rewards(outcome.series, rewards)
        failed = outcome.failed
        if failed.any():
            rewards[failed] = self.task.penalty
            local_rewards[failed] = self.task.penalty
        return Transition(
            state=outcome.state,
            reward=self._with_gradient(rewards, outcome),
            report=report,
            substeps=outcome.substeps,
            cfl=outcome.cfl,
            failed=failed,
            local_rewards=local_rewards,
        )

    def observe(self, state: State, engine: EngineChoice | None = None) -> Array:
        """Return [environment, entry] in double precision; a tensor if the engine has a device."""
        engine = engine or self._engine
        if not engine.entry.on_device:
            return self.sensors.read(state)
        if engine.precision not in self._device_sensors:
            from hydroenv.tasks.device_sensors import DeviceSensors  # PyTorch is optional.

            self._device_sensors[engine.precision] = DeviceSensors(self.sensors, engine.place)
        return self._device_sensors[engine.precision].read(state)

    def _with_gradient(self, rewards: np.ndarray, outcome: Outcome) -> Array:
        """After a step on tensors, return the rewards as a tensor in that step's graph.

        The task stays on the host, as a cost may be any function of NumPy's arrays. So the rewards
        join the graph through a term that is 0, and that has their slopes.
        """
        samples = outcome.taped_samples
        if samples is None:
            return rewards
        if not samples.requires_grad:
            return beside(samples, rewards)
        slopes = np.concatenate(self.task.reward_slopes(outcome.series), axis=-1)
        slopes[:, outcome.failed] = 0
        zero = (samples - samples.detach()).nan_to_num()
        return beside(samples, rewards) + (beside(samples, slopes) * zero).sum(dim=(0, 2))

    def step_back(
        self,
        state: State,
        actions: np.ndarray,
        substeps: np.ndarray,
        to_rewards: np.ndarray,
        to_end: Sensitivity,
        num_threads: int,
        engine: EngineChoice,
    ) -> tuple[Sensitivity, np.ndarray]:
        """The adjoint of `step`: the sensitivities to its state and to its actions."""
        stepper = self.stepper(engine)
        run = state, stepper.inputs.targets(actions), substeps
        to_start, to_targets = pull_back(
            stepper, *run, self.task.reward_slopes, to_rewards, to_end, num_threads
        )
        return to_start, stepper.inputs.targets_back(actions, to_targets)

    def record(self, state: State, actions: np.ndarray, substeps: list[int]) -> Any:
        """One environment's summed reward, as pyadjoint's functional of its actions."""
        if self.physics.span:
            raise InputError("pyadjoint records two dimensions only: for a span, use gradient().")
        stepper = self.stepper(self._engine.for_adjoint("tape"))
        engine = cast(TapingEngine, stepper.engine(state.base_flow[0]))
        return engine.record(stepper.inputs, state, actions, substeps, self.task)

    def linear_model(self, forced: bool = False) -> LinearModel:
        if self.physics.span:
            raise InputError(
                "A linear model is two-dimensional: make the flow with span=None. For waves along "
                "z, use `hydroenv stability --wavenumber`."
            )
        return LinearModel(self.physics, self.starts.steady, forced)

    def stepper(self, engine: EngineChoice | None = None) -> Stepper:
        """That of the environment's engine, or of another that a gradient needs."""
        engine = engine or self._engine
        if (key := (engine.name, engine.precision)) not in self._steppers:
            base_flow, readout = self.starts.base_flow, self.task.measured.readout
            self._steppers[key] = Stepper(
                self.physics, readout, base_flow, self._guard, engine, self._lag_rates
            )
        return self._steppers[key]
