"""The present state of some environments, without episodes and without Gymnasium's interface."""

import warnings
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from hydroenv.config.config import Config
from hydroenv.config.episode import (
    Choices,
    Options,
    as_options,
    as_perturbation,
    as_reynolds,
    as_starts,
)
from hydroenv.config.setup import Setup
from hydroenv.io import checkpoint
from hydroenv.runtime.arrays import Array, beside, is_tensor, on_host
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError, SolverWarning
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.ranks import Ranks
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.simulation.inlet_watch import InletWatch
from hydroenv.simulation.resolution import ResolutionWatch
from hydroenv.simulation.simulation import Transition
from hydroenv.simulation.simulations import Simulations
from hydroenv.simulation.trees import gather
from hydroenv.spec.scales import SPEED, to_scaled
from hydroenv.spec.scaling import ScaledFunction
from hydroenv.spec.source import FlowSource
from hydroenv.starts.catalogue import Start
from hydroenv.starts.transfer import misfit
from hydroenv.stepping.state import NO_ATTRACTOR, State


class Batch(PickledByValue):
    """Some environments of one flow, with their present state.

    A method that raises leaves the batch as it was.

    Attributes:
        shape: The shape of the batch as its user sees it, which is `()` for a single environment.
        size: The number of environments.
        physics: The flow's physics at the first of the configured Reynolds numbers.
    """

    def __init__(self, setup: Setup, shape: tuple[int, ...]) -> None:
        self.setup = setup
        self.shape = shape
        self.size = prod(shape)
        self.ranks = Ranks(setup.engine.comm)
        self.simulations = Simulations(setup, self.size)
        self.physics = self.simulations.physics
        self._default_starts = self._load_starts(setup.start)
        self._latest: Transition | None = None
        self._has_warned_of_failure = False
        self._resolution = ResolutionWatch(setup)
        self._inlets = InletWatch(self.physics, self.simulations.guard.interval)
        # The configured Reynolds numbers, and those of all episodes so far.
        self._known_reynolds = set(setup.reynolds)

    @classmethod
    def of(
        cls,
        flow: FlowSource,
        keywords: Mapping[str, object],
        shape: tuple[int, ...],
        also_known: Sequence[str] = (),
    ) -> Self:
        """Make a batch from an environment's keywords. A mistake is raised on every rank.

        Args:
            also_known: Keywords that the caller handles itself, to suggest for a misspelt one.
        """
        with Ranks(keywords.get("comm")).together():
            setup = Setup.of(flow, Config.from_keywords(keywords), also_known)
            return cls(setup, shape)

    @property
    def is_on_device(self) -> bool:
        """Whether the fields stay on a device, and steps can take tensors."""
        return self.setup.engine.entry.on_device

    @property
    def latest(self) -> Transition:
        """The result of each environment's last step or reset."""
        if self._latest is None:
            raise ResetNeeded("Call reset() first.")
        return self._latest

    @property
    def reynolds(self) -> np.ndarray:
        """Each environment's Reynolds number. Before any reset, it is the first configured one."""
        if self._latest is None:
            return np.full(self.size, self.physics.reynolds)
        return self._latest.state.reynolds

    @property
    def attractors(self) -> np.ndarray:
        """The label of the attractor on which each environment's episode began, if on any."""
        if self._latest is None:
            return np.full(self.size, NO_ATTRACTOR)
        return self._latest.state.attractor

    def options(self, options: object = None, also_known: Sequence[str] = ()) -> Options:
        """Check the options of a reset. An option that is missing or None follows its keyword.

        Args:
            also_known: Further options, which the caller handles itself.
        """
        requested = as_options(options)
        for name in requested:
            choice("option", name, ["start", "perturbation", "reynolds", *also_known])

        reynolds = None
        if requested.get("reynolds") is not None:
            numbers = as_reynolds(requested["reynolds"])
            if len(numbers) not in (1, self.size):
                raise InputError(f"The option reynolds needs one number, or {self.size}: one each.")
            reynolds = np.broadcast_to(numbers, self.size)

        starts = self._default_starts
        if requested.get("start") is not None:
            starts = self._load_starts(as_starts(requested["start"], self.setup.spin_up))

        perturbation = None
        if requested.get("perturbation") is not None:
            perturbation = as_perturbation(requested["perturbation"], self.setup.scales)
        return Options(starts, perturbation, reynolds)

    def reset(
        self, indices: np.ndarray, rngs: Sequence[np.random.Generator], options: Options
    ) -> None:
        """Start the environments with these indices anew.

        Args:
            rngs: A generator for every environment of the batch, whether it is reset or not.
        """
        if self._latest is None and len(indices) < self.size:
            raise ResetNeeded("The first reset must be of every environment.")
        self.ranks.share_generators(rngs)
        choices = [self._choose_start(i, rngs[i], options) for i in indices]
        with single_threaded_blas():
            if self.ranks.comm is not None:
                # A rank that failed to load a solution later would leave the others in a solve.
                with self.ranks.together():
                    for start, reynolds in choices:
                        self.simulations[reynolds].starts.load(start)
            states = []
            for i, (start, reynolds) in zip(indices, choices, strict=True):
                perturbation = to_scaled(
                    self._perturbation_for(start, options), SPEED, self.setup.scales
                )
                states.append(self.simulations[reynolds].draw_start(start, perturbation, rngs[i]))
            state = State.join(states).changed(perturbation=self.setup.perturbation)
            self._resolution.after_reset(self.simulations[float(state.reynolds.max())])
            self._inlets.after_reset(indices, state)
            self._store(indices, self.simulations.reset_transition(state))
        self._known_reynolds.update(self.reynolds.tolist())
        self.simulations.discard_unused(self.reynolds.tolist())

    def restore(self, state: State) -> None:
        """Put every environment into a state.

        The state keeps its Reynolds number if that is a configured one, or that of an earlier
        episode of this batch. Otherwise the state takes the environment's present Reynolds number.
        """

        def checked_options() -> Options:
            if not isinstance(state, State):
                kind = type(state).__name__
                raise InputError(f"A state comes from get_state(); this is a {kind}.")
            starts = self._load_starts((state,))
            is_known = np.isin(state.reynolds, list(self._known_reynolds))
            reynolds = np.where(is_known, state.reynolds, self.reynolds)
            return Options(starts, perturbation=0, reynolds=reynolds)

        unused_rngs = [np.random.default_rng(0)] * self.size
        self.reset(np.arange(self.size), unused_rngs, self.ranks.on_first(checked_options))

    def step(self, indices: np.ndarray, actions: Array) -> Array:
        """Apply checked actions to the environments with these indices, and return their rewards.

        A step on tensors gives a tensor, and joins the graph of the steps before it. A step on
        NumPy's arrays cuts that graph.

        Args:
            actions: [environment, actuator] for the whole batch.
        """
        state = self.latest.state
        selected_actions = actions
        if len(indices) < self.size:
            state = state[indices]
            selected_actions = actions[indices]
        if self.is_on_device and not is_tensor(actions):
            state = state.detached()
            selected_actions = self.setup.engine.place.copy(selected_actions)
        transition = self.simulations.step(state, selected_actions)
        if transition.failed.any() and not self._has_warned_of_failure:
            self._warn_of_failure(transition)
        distorted = self._inlets.after_step(indices, transition.state, transition.failed)
        if distorted:
            transition = self._failed_for_inlets(state, transition, distorted)
        self._resolution.after_step(self.physics, transition.state)
        rewards = on_host(transition.reward)
        self._store(indices, transition._replace(reward=rewards))
        return transition.reward if is_tensor(actions) else rewards

    def detach(self) -> None:
        """Let no later gradient flow back past the present state."""
        if self._latest is not None:
            self._latest = self._latest._replace(state=self._latest.state.detached())

    def check_tensor(self, actions: Array) -> Array:
        """Check a tensor of actions on its device, and return it as [environment, actuator]."""
        device = self.setup.engine.place.device
        if actions.device != device:
            raise InputError(f"The action is on the device {actions.device}, and not on {device}.")
        shape = (*self.shape, self.physics.num_actions)
        has_shape = shape in (actions.shape, (*actions.shape, 1))
        if not has_shape or actions.is_complex() or actions.isnan().any():
            self.check_actions(np.array(actions.tolist()))  # This raises, and names the fault.
        return actions.double().reshape(self.size, -1)

    def check_actions(self, actions: ArrayLike, leading: tuple[int, ...] = ()) -> np.ndarray:
        """Check actions in the user's shape, and return them as [*leading, environment, actuator].

        The axis of the actuators may be left out if there is only one actuator.
        """
        shape = (*leading, *self.shape, self.physics.num_actions)
        try:
            values = np.asarray(actions).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(f"An action is an array of real numbers, not {actions!r}.") from None
        if values.shape != shape and (*values.shape, 1) != shape:
            raise InputError(f"The action's shape must be {shape}, not {values.shape}.")
        if np.isnan(values).any():
            raise InputError(f"The action holds a NaN: {values.tolist()}.")
        return values.reshape(*leading, self.size, -1)

    def observe(self) -> np.ndarray:
        """Return the observations as a new array of [environment, entry]."""
        observations = on_host(self.simulations.observe(self.latest.state))
        return observations.astype(np.float32, order="C")

    def observe_on_device(self) -> Array:
        """Return the observations as a tensor, through which gradients flow."""
        return self.simulations.observe(self.latest.state).float().contiguous()

    def info(self) -> dict[str, Any]:
        """Return the `info` of the last step or reset, as new arrays over the environments."""
        latest = self.latest
        arrays = {
            "time": latest.state.time * self.setup.scales.time,
            "control": latest.state.control,
            "cfl": latest.cfl,
            "substeps": latest.substeps,
            "solver_failed": latest.failed,
            "cost": latest.report.cost,
            **latest.report.last,
        }
        return {**_copy_arrays(arrays), "mean": _copy_arrays(latest.report.mean)}

    def _choose_start(
        self, index: int, rng: np.random.Generator, options: Options
    ) -> tuple[Start, float]:
        """Return the start and the Reynolds number of one environment's next episode."""
        starts = options.starts
        reynolds_numbers = self.setup.reynolds
        start = starts[0]
        reynolds = reynolds_numbers[0]
        has_choice = len(starts) > 1 or len(reynolds_numbers) > 1
        if has_choice:
            # The choice comes from a side stream, so that the episode itself is that of an
            # environment which had no choice. `jumped` gives a copy, and does not advance `rng`.
            side_stream = np.random.Generator(cast(np.random.PCG64, rng.bit_generator).jumped())
            start_draw, reynolds_draw = side_stream.random(2)
            start = starts[int(start_draw * len(starts))]
            reynolds = reynolds_numbers[int(reynolds_draw * len(reynolds_numbers))]

        if isinstance(start, State):
            start = start[index % len(start)]
            if start.reynolds[0] in reynolds_numbers:
                reynolds = start.reynolds[0]
            if has_choice:
                rng.random()  # Such a start draws nothing itself, and the next choice must be new.
        if options.reynolds is not None:
            reynolds = options.reynolds[index]
        return start, float(reynolds)

    def _perturbation_for(self, start: Start, options: Options) -> float:
        """Return the size of the perturbation to add to a start.

        A state from an environment with the same keyword is already perturbed, and goes on
        unbroken.
        """
        if options.perturbation is not None:
            return options.perturbation
        if isinstance(start, State) and start.perturbation[0] == self.setup.perturbation:
            return 0.0
        return self.setup.perturbation

    def _store(self, indices: np.ndarray, transition: Transition) -> None:
        """Make a transition the latest one of the environments with these indices."""
        if len(indices) < self.size:
            transition = gather([self.latest, transition], [np.arange(self.size), indices])
        self._latest = transition

    def _load_starts(self, choices: Choices) -> tuple[Start, ...]:
        """Return the starts, with each checkpoint read and each state checked against the flow."""
        return tuple(self._load_start(start) for start in choices)

    def _load_start(self, start: Start | Path) -> Start:
        if isinstance(start, Path):
            return checkpoint.load(start, self.setup, self.physics, self.size)
        if isinstance(start, State):
            if len(start) not in (1, self.size):
                raise InputError(f"A state of {len(start)} environments cannot start {self.size}.")
            reason = misfit(start, self.physics)
            if reason:
                raise InputError(f"The state is from {reason}.")
        if callable(start) and self.setup.flow.scales:
            return ScaledFunction(start, SPEED, self.setup.scales)
        return start

    def _failed_for_inlets(
        self, before: State, transition: Transition, causes: Mapping[int, str]
    ) -> Transition:
        """Return a step in which the environments that distorted an inlet's profile have failed.

        Args:
            causes: What happened to each of those environments, by its position in the step.
        """
        if not self._has_warned_of_failure:
            self._has_warned_of_failure = True
            message = f"{next(iter(causes.values()))} The step fails, and the episode is truncated."
            warnings.warn(message, SolverWarning, stacklevel=4)
        everyone = np.arange(len(before))
        failing = np.array(list(causes))
        kept = self.simulations.reset_transition(before[failing].detached())
        penalties = np.array(
            [self.simulations[number].task.penalty for number in kept.state.reynolds]
        )
        failure = kept._replace(
            reward=beside(transition.reward, penalties),
            failed=np.ones(len(failing), dtype=bool),
            local_rewards=np.outer(penalties, np.ones(transition.local_rewards.shape[1])),
        )
        return gather([transition, failure], [everyone, failing])

    def _warn_of_failure(self, transition: Transition) -> None:
        """Warn about the first environment whose step failed. Later failures are silent."""
        self._has_warned_of_failure = True
        guard = self.simulations.guard
        index = transition.failed.argmax()
        time = transition.state.time[index] * self.setup.scales.time
        cause = f"at a CFL number of {transition.cfl[index]:.3g}"
        if transition.cfl[index] >= np.finfo(np.float32).max:
            cause = "as a field blew up or left its physical range, which counts as any CFL number"
        warnings.warn(
            f"The step from time {time:g} ran out of its {guard.budget} "
            f"substeps, {cause} (the limit is {guard.limit}; a step needs at least "
            f"{guard.substep_counts[0]}), so the episode is truncated. Raise max_substeps, or use "
            "a finer mesh or a lower Reynolds number. Later failures show only in "
            "info['solver_failed'].",
            SolverWarning,
            stacklevel=4,
        )


def _copy_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array.copy() for name, array in arrays.items()}
