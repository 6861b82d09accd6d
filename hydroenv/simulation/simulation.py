"""A flow and its task at one Reynolds number."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.linear import Linearization
from hydroenv.fem.physics import Physics
from hydroenv.measures.quantity import Site
from hydroenv.runtime.arrays import Array, beside
from hydroenv.runtime.errors import InputError
from hydroenv.spec.scaling import scaled_flow
from hydroenv.starts.catalogue import Start, Starts
from hydroenv.starts.labels import attractor_labels
from hydroenv.stepping.adjoint import Sensitivity, Trace, pull_back
from hydroenv.stepping.engines import EngineChoice, TapingEngine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Outcome, Stepper
from hydroenv.tasks.sensors import Sensors
from hydroenv.tasks.task import EpisodeReward, Report, Task

if TYPE_CHECKING:
    from pyadjoint import ReducedFunctional

    from hydroenv.tasks.device_sensors import DeviceSensors

_NEED_OF_LINEAR_MODEL = "A linear model describes small departures from that flow."


class Transition(NamedTuple):
    """The result of a step or a reset. Every attribute has an entry for each environment.

    Attributes:
        state: The state after the step or the reset.
        report: The quantities that `info` shows.
        substeps: The time steps that the action took; 0 after a reset or a failure.
        cfl: The CFL number.
        failed: Whether the step ran out of substeps.
        local_rewards: [environment, agent] the rewards over each agent's window.
        taped_lanes: As in `Trace`.
    """

    state: State
    reward: Array
    report: Report
    substeps: np.ndarray
    cfl: np.ndarray
    failed: np.ndarray
    local_rewards: np.ndarray
    taped_lanes: np.ndarray

    @property
    def trace(self) -> Trace:
        """What the step left for its adjoint."""
        return Trace(self.substeps, self.taped_lanes)


class Simulation:
    """A flow and its task at one Reynolds number. It holds no state, but maps one to the next.

    The constructor checks the task against the flow. Cached solutions are loaded, and engines are
    built, only when they are first used.
    """

    def __init__(self, setup: Setup, physics: Physics, guard: Guard, engine: EngineChoice) -> None:
        self.physics = physics
        self._guard = guard
        self._engine = engine
        _check_spanwise_diffusion(physics, guard)

        flow = scaled_flow(setup.flow)
        labels = attractor_labels(flow.patterns, physics.mesh.cut.nodes)
        begins_steady = any(isinstance(start, str) and start == "steady" for start in setup.start)
        starts = Starts(physics, setup.spin_up, labels, begins_steady)
        self.starts = starts
        site = Site(
            flow,
            physics,
            steady=lambda: starts.energy_origin,
            history=starts.history,
            history_reference=lambda: starts.reference["velocity"],
        )
        episode_starts = starts if setup.task.reward_baseline == "episode" else None
        self.task = Task(site, setup.task.cost, setup.task.reported, guard.interval, episode_starts)
        if site.is_local and not self.task.local_weight and not setup.task.local_weight_is_default:
            raise InputError(
                "The agents' local_weight needs a cost that can be taken over a window: weights of "
                "nusselt, drag, lift, torque or control. Use such a cost, or local_weight=0."
            )
        self.sensors = Sensors(site, setup.task.sensors)

        self._lag_rates = None
        if self.task.measured.needs_resolved_lags:
            self._lag_rates = guard.rates_for_work(physics.lags, physics.span.dimensions)
        self._steppers: dict[tuple[str, str], Stepper] = {}  # By engine name and precision.
        self._device_sensors: dict[str, DeviceSensors] = {}  # By precision.

    def draw_start(self, start: Start, perturbation: float, rng: np.random.Generator) -> State:
        """Return the first state of one environment's episode."""
        stepper = self.stepper(self._engine.on_host)
        return self.starts.draw(start, perturbation, rng, stepper).detached()

    def reset_transition(self, state: State) -> Transition:
        """Return the transition of a reset to a state: its quantities, and no reward."""
        series = self.stepper(self._engine.on_host).present(state)
        return Transition(
            state=state,
            reward=np.zeros(len(state)),
            report=self.task.report(series),
            substeps=np.zeros(len(state), dtype=int),
            cfl=state.rate * state.dt,
            failed=np.zeros(len(state), dtype=bool),
            local_rewards=0 * state.control,
            taped_lanes=np.full(len(state), None),
        )

    def step(
        self,
        state: State,
        actions: Array,
        num_threads: int,
        engine: EngineChoice | None = None,
        max_taped_steps: int = 0,
    ) -> Transition:
        """Apply actions for one interval. If the actions are a tensor, so are the rewards.

        Args:
            max_taped_steps: An interval of at most this many substeps keeps a tape.
        """
        stepper = self.stepper(engine)
        outcome = stepper.step(state, stepper.inputs.targets(actions), num_threads, max_taped_steps)
        rewards, report = self.task.rewards_and_report(outcome.series, state.attractor)
        local_rewards = self.task.local_rewards(outcome.series, state.attractor, rewards)
        failed = outcome.failed
        if failed.any():
            rewards[failed] = self.task.penalty
            local_rewards[failed] = self.task.penalty
        return Transition(
            state=outcome.state,
            reward=self._attach_to_graph(rewards, outcome),
            report=report,
            substeps=outcome.substeps,
            cfl=outcome.cfl,
            failed=failed,
            local_rewards=local_rewards,
            taped_lanes=outcome.taped_lanes,
        )

    def observe(self, state: State, engine: EngineChoice | None = None) -> Array:
        """Return the observations as [environment, entry], in double precision.

        The result is a tensor if the engine has a device.
        """
        engine = engine or self._engine
        if not engine.entry.on_device:
            return self.sensors.read(state)
        if engine.precision not in self._device_sensors:
            from hydroenv.tasks.device_sensors import DeviceSensors  # PyTorch is optional.

            self._device_sensors[engine.precision] = DeviceSensors(self.sensors, engine.place)
        return self._device_sensors[engine.precision].read(state)

    def step_back(
        self,
        state: State,
        actions: np.ndarray,
        trace: Trace,
        to_rewards: np.ndarray,
        to_end: Sensitivity,
        num_threads: int,
        engine: EngineChoice,
    ) -> tuple[Sensitivity, np.ndarray]:
        """Apply the adjoint of `step`, and return the sensitivities to its state and its actions.

        Args:
            state, actions: The arguments of the step.
            trace: What the step left for its adjoint.
            to_rewards, to_end: The sensitivities to the step's rewards and to its last state.
        """
        stepper = self.stepper(engine)
        targets = stepper.inputs.targets(actions)
        to_start, to_targets = pull_back(
            stepper,
            state,
            targets,
            trace,
            self.task.reward_slopes,
            to_rewards,
            to_end,
            num_threads,
        )
        return to_start, stepper.inputs.targets_adjoint(actions, to_targets)

    def reduced_functional(
        self, state: State, actions: np.ndarray, substeps: list[int]
    ) -> "ReducedFunctional":
        """Return one environment's summed reward as pyadjoint's functional of its actions.

        Args:
            actions: [interval, actuator]
            substeps: The substep count of each interval.
        """
        if self.physics.span:
            raise InputError("pyadjoint records two dimensions only: for a span, use gradient().")
        stepper = self.stepper(self._engine.for_adjoint("tape"))
        engine = cast(TapingEngine, stepper.engine(state.base_flow[0]))
        reward = EpisodeReward(self.task, int(state.attractor[0]))
        return engine.record(stepper.inputs, state, actions, substeps, reward)

    def linear_model(self, forced: bool = False) -> Linearization:
        """Return the equations linearised about the steady flow.

        Args:
            forced: Whether the noises and the disturbances follow the actions among the inputs.
        """
        if self.physics.span:
            raise InputError(
                "A linear model is two-dimensional: make the flow with span=None. For waves along "
                "z, use `hydroenv stability --wavenumber`."
            )
        return Linearization(self.physics, self.starts.steady(_NEED_OF_LINEAR_MODEL), forced)

    def stepper(self, engine: EngineChoice | None = None) -> Stepper:
        """Return the stepper of the environment's engine, or of another that a gradient needs."""
        engine = engine or self._engine
        key = (engine.name, engine.precision)
        if key not in self._steppers:
            base_flow = self.starts.base_flow
            readout = self.task.measured.readout
            self._steppers[key] = Stepper(
                self.physics, readout, base_flow, self._guard, engine, self._lag_rates
            )
        return self._steppers[key]

    def _attach_to_graph(self, rewards: np.ndarray, outcome: Outcome) -> Array:
        """Return the rewards, as a tensor in the step's graph if the step was on tensors.

        The task stays on the host, as a cost may be any function of NumPy's arrays. So the rewards
        join the graph through a term whose value is 0, and whose derivatives are the rewards'.
        """
        samples = outcome.taped_samples  # [substep, environment, readings and then inputs]
        if samples is None:
            return rewards
        if not samples.requires_grad:
            return beside(samples, rewards)
        # The rewards' derivatives with respect to the samples, in the samples' shape.
        slopes = np.concatenate(self.task.reward_slopes(outcome.series), axis=-1)
        slopes[:, outcome.failed] = 0
        # `nan_to_num` keeps the term at 0 even where a sample is not finite.
        zero_with_gradient = (samples - samples.detach()).nan_to_num()
        linear_term = (beside(samples, slopes) * zero_with_gradient).sum(dim=(0, 2))
        return beside(samples, rewards) + linear_term


def _check_spanwise_diffusion(physics: Physics, guard: Guard) -> None:
    """Raise if the explicit diffusion along z alone needs more substeps than the budget allows."""
    diffusion_rate = guard.least_rate(physics.damping)
    min_substeps = guard.needed(np.array(diffusion_rate))
    if min_substeps > guard.budget:
        raise InputError(
            f"At Re {physics.reynolds:g}, diffusion between this span's planes needs "
            f"{min_substeps:,} time steps in an action, and max_substeps is {guard.budget:,}: "
            "raise that, or use fewer planes or a longer span."
        )
