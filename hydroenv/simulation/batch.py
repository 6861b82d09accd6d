"""The present state of some environments. It knows nothing of episodes, nor of Gymnasium."""

import warnings
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any, Self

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
from hydroenv.runtime.arrays import Array, is_tensor, on_host
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError, SolverWarning
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.ranks import Ranks
from hydroenv.runtime.threads import one_core
from hydroenv.simulation.simulation import Transition
from hydroenv.simulation.simulations import Simulations
from hydroenv.simulation.trees import gather
from hydroenv.spec.source import FlowSource
from hydroenv.starts.catalogue import Start
from hydroenv.starts.transfer import misfit
from hydroenv.stepping.state import State


class Batch(PickledByValue):
    """Every method that raises leaves it as it was.

    Attributes:
        shape: That of the batch as its user sees it: `()` for a single environment.
    """

    def __init__(self, setup: Setup, shape: tuple[int, ...]) -> None:
        self.setup, self.shape, self.size = setup, shape, prod(shape)
        self.ranks = Ranks(setup.engine.comm)
        self.simulations = Simulations(setup, self.size)
        self.physics = self.simulations.physics
        self._starts = self._resolved(setup.start)
        self._latest: Transition | None = None
        self._has_warned = False
        self._reynolds_met = set(setup.reynolds)

    @classmethod
    def of(
        cls,
        flow: FlowSource,
        keywords: Mapping[str, object],
        shape: tuple[int, ...],
        also_known: Sequence[str] = (),
    ) -> Self:
        """Make a batch from an environment's keywords. A mistake is raised on every rank."""
        with Ranks(keywords.get("comm")).together():
            return cls(Setup.of(flow, Config.from_keywords(keywords), also_known), shape)

    @property
    def is_on_device(self) -> bool:
        """Whether the fields stay on a device, and steps can take tensors."""
        return self.setup.engine.entry.on_device

    @property
    def latest(self) -> Transition:
        """Each environment's last step or reset."""
        if self._latest is None:
            raise ResetNeeded("Call reset() first.")
        return self._latest

    @property
    def reynolds(self) -> np.ndarray:
        """Each environment's; before the first reset, the first of the settings'."""
        if self._latest is None:
            return np.full(self.size, self.physics.reynolds)
        return self._latest.state.reynolds

    def options(self, options: Any = None, also_known: Sequence[str] = ()) -> Options:
        """The checked options of a reset. One that is missing or None has its keyword's value."""
        given = as_options(options)
        for option in given:
            choice("option", option, ["start", "perturbation", "reynolds", *also_known])
        start, perturbation, reynolds = map(given.get, ["start", "perturbation", "reynolds"])
        if reynolds is not None and len(reynolds := as_reynolds(reynolds)) not in (1, self.size):
            raise InputError(f"The option reynolds needs one number, or {self.size}: one each.")
        return Options(
            self._starts if start is None else self._resolved(as_starts(start, self.setup.spin_up)),
            None if perturbation is None else as_perturbation(perturbation),
            None if reynolds is None else np.broadcast_to(reynolds, self.size),
        )

    def reset(
        self, which: np.ndarray, rngs: Sequence[np.random.Generator], options: Options
    ) -> None:
        """Start the environments numbered in `which` anew, each with its own generator."""
        if self._latest is None and len(which) < self.size:
            raise ResetNeeded("The first reset must be of every environment.")
        self.ranks.share_generators(rngs)
        draws = [self._draw(i, rngs[i], options) for i in which]
        with one_core():
            if self.ranks.comm is not None:
                # A rank that failed to load a record later would leave the others in a solve.
                with self.ranks.together():
                    for start, reynolds in draws:
                        self.simulations[reynolds].starts.load(start)
            state = State.join(
                self.simulations[reynolds].start(start, self._perturbation(start, options), rngs[i])
                for i, (start, reynolds) in zip(which, draws, strict=True)
            ).changed(perturbation=self.setup.perturbation)
            self._keep(
                which, self.simulations.each(state, lambda sim, own, _: sim.arrive(state[own]))
            )
        self._reynolds_met.update(self.reynolds.tolist())
        self.simulations.keep(self.reynolds.tolist())

    def restore(self, state: State) -> None:
        """Go to a state. It keeps its Reynolds number if that is among the settings', or was that
        of an earlier episode here. Otherwise it takes the present one."""

        def checked() -> Options:
            if not isinstance(state, State):
                kind = type(state).__name__
                raise InputError(f"A state comes from get_state(); this is a {kind}.")
            starts, is_ours = (
                self._resolved((state,)),
                np.isin(state.reynolds, list(self._reynolds_met)),
            )
            return Options(starts, 0, np.where(is_ours, state.reynolds, self.reynolds))

        unused = [np.random.default_rng(0)] * self.size
        self.reset(np.arange(self.size), unused, self.ranks.on_first(checked))

    def step(self, which: np.ndarray, actions: Array) -> Array:
        """Apply checked actions to the environments in `which`, and return their rewards.

        A step on tensors gives a tensor, and joins the graph of the steps before it. A step on
        NumPy's arrays cuts that graph.
        """
        state = self.latest.state[which]
        chosen = actions[which]
        if self.is_on_device and not is_tensor(actions):
            state = state.detached()
            chosen = self.setup.engine.place.copy(chosen)
        transition = self.simulations.step(state, chosen)
        if transition.failed.any() and not self._has_warned:
            self._warn(transition)
        rewards = on_host(transition.reward)
        self._keep(which, transition._replace(reward=rewards))
        return transition.reward if is_tensor(actions) else rewards

    def detach(self) -> None:
        """Let no later gradient flow back past the present state."""
        if self._latest is not None:
            self._latest = self._latest._replace(state=self._latest.state.detached())

    def check_tensor(self, actions: Array) -> Array:
        """Return [environment, actuator] from a tensor of actions, without fetching it."""
        device = self.setup.engine.place.device
        if actions.device != device:
            raise InputError(f"The action is on the device {actions.device}, and not on {device}.")
        shape = (*self.shape, self.physics.num_actions)
        has_shape = shape in (actions.shape, (*actions.shape, 1))
        if not has_shape or actions.is_complex() or actions.isnan().any():
            self.check_actions(np.array(actions.tolist()))  # It names the fault.
        return actions.double().reshape(self.size, -1)

    def check_actions(self, actions: ArrayLike, leading: tuple[int, ...] = ()) -> np.ndarray:
        """[*leading, environment, actuator] from actions in the user's shape."""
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
        """Return [environment, entry] the observations, as a new array."""
        return on_host(self.simulations.observe(self.latest.state)).astype(np.float32, order="C")

    def observe_on_device(self) -> Array:
        """Return the observations as a tensor, through which gradients flow."""
        return self.simulations.observe(self.latest.state).float().contiguous()

    def info(self) -> dict[str, Any]:
        """New arrays, with one entry for each environment."""
        state, _, (last, mean), substeps, cfl, failed, _ = self.latest
        arrays = {"time": state.time, "control": state.control, "cfl": cfl, "substeps": substeps}
        arrays |= {"solver_failed": failed} | last
        copies: dict[str, Any] = {key: array.copy() for key, array in arrays.items()}
        return copies | {"mean": {key: array.copy() for key, array in mean.items()}}

    def _draw(self, i: int, rng: np.random.Generator, options: Options) -> tuple[Start, float]:
        """One environment's start and Reynolds number."""
        starts, listed = options.starts, self.setup.reynolds
        # From a side stream, so that the episode is that of an environment which had no choice.
        has_choice = len(starts) > 1 or len(listed) > 1
        bits: Any = rng.bit_generator
        first, second = np.random.Generator(bits.jumped()).random(2) if has_choice else (0, 0)
        start, reynolds = starts[int(first * len(starts))], listed[int(second * len(listed))]
        if isinstance(start, State):
            start = start[i % len(start)]
            reynolds = start.reynolds[0] if start.reynolds[0] in listed else reynolds
            if has_choice:
                rng.random()  # Such a start draws nothing itself, and the next choice must be new.
        return start, float(reynolds if options.reynolds is None else options.reynolds[i])

    def _perturbation(self, start: Start, options: Options) -> float:
        """Return the size of the eddies to add to a start.

        A state from an environment with the same keyword has had them, and goes on unbroken.
        """
        if options.perturbation is not None:
            return options.perturbation
        keyword = self.setup.perturbation
        return 0.0 if isinstance(start, State) and start.perturbation[0] == keyword else keyword

    def _keep(self, which: np.ndarray, transition: Transition) -> None:
        if len(which) < self.size:
            transition = gather([self.latest, transition], [np.arange(self.size), which])
        self._latest = transition

    def _resolved(self, choices: Choices) -> tuple[Start, ...]:
        def resolved(start: Start | Path) -> Start:
            if isinstance(start, Path):
                return checkpoint.load(start, self.setup, self.physics, self.size)
            if isinstance(start, State):
                if len(start) not in (1, self.size):
                    raise InputError(
                        f"A state of {len(start)} environments cannot start {self.size}."
                    )
                if cause := misfit(start, self.physics):
                    raise InputError(f"The state is from {cause}.")
            return start

        return tuple(map(resolved, choices))

    def _warn(self, transition: Transition) -> None:
        first, guard = transition.failed.argmax(), self.simulations.guard
        self._has_warned = True
        cause = f"at a CFL number of {transition.cfl[first]:.3g}"
        if transition.cfl[first] >= np.finfo(np.float32).max:
            cause = "as a field blew up or left its physical range, which counts as any CFL number"
        warnings.warn(
            f"The step from time {transition.state.time[first]:g} ran out of its {guard.budget} "
            f"substeps, {cause} (the limit is {guard.limit}; a step needs at least "
            f"{guard.substep_counts[0]}), so the episode is truncated. Raise max_substeps, or use a finer "
            "mesh or a lower Reynolds number. Later failures show only in info['solver_failed'].",
            SolverWarning,
            stacklevel=4,
        )
