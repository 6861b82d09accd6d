"""One environment, for `gymnasium.make`."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.envs.base import METADATA, FlowBase
from hydroenv.envs.info import select_entry
from hydroenv.io.episodes_record import EpisodesRecord, generator_state
from hydroenv.simulation.batch import Batch
from hydroenv.simulation.gradients import Gradients
from hydroenv.spec.source import FlowSource

if TYPE_CHECKING:
    from pyadjoint import ReducedFunctional

_ONLY_INDEX = np.array([0])  # An environment is a batch of one.


class FlowEnv(FlowBase, gym.Env):
    """A flow to control. docs/environments.md describes its keywords, and what `step` returns."""

    metadata = METADATA

    def __init__(self, flow: FlowSource, **keywords: object) -> None:
        batch = Batch.of(flow, keywords, shape=())
        super().__init__(batch, also_read_only=("max_episode_steps",))
        self.metadata = deepcopy(self.metadata)  # Gymnasium's batches write into it.
        self.observation_space = self._single_observation_space()
        self.action_space = self._single_action_space()
        self._episode_steps_taken = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode.

        The options `start`, `perturbation` and `reynolds` replace those keywords for this episode.
        """
        batch = self._batch
        with self._lock:
            seed, checked_options = batch.ranks.on_first(lambda: (seed, batch.options(options)))
            super().reset(seed=seed)
            batch.reset(_ONLY_INDEX, [self.np_random], checked_options)
            self._episode_steps_taken = 0
            return batch.observe()[0], select_entry(batch.info(), 0)

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Apply an action for one action interval."""
        with self._lock:
            (reward,) = self._batch.step(_ONLY_INDEX, self._check_step_actions(action))
            self._episode_steps_taken += 1
            info = select_entry(self._batch.info(), 0)
            observation = self._batch.observe()[0]
            terminated = False  # A flow has no terminal state.
            truncated = info["solver_failed"]
            return observation, float(reward), terminated, truncated, info

    def render(self) -> Any:
        """Return a frame as bytes of shape `[row, column, 3]`, if `render_mode` is "rgb_array"."""
        return self._views.frames()[0] if self.render_mode else None

    def reduced_functional(self, actions: ArrayLike) -> "ReducedFunctional":
        """Return the summed reward that `gradient` gives, as a pyadjoint `ReducedFunctional`.

        The functional runs on the Firedrake engine, and has a tape of its own. Its controls are a
        flat list with one `AdjFloat` for each entry of `actions[T, n]`. A replay keeps the recorded
        time steps, and raises `SolverError` if they are no longer safe at the new actions.
        """
        with self._lock:
            start = self.get_state()
            checked_actions = self._check_action_sequence(actions)
            adjoint = Gradients(self._batch.simulations)
            return next(adjoint.reduced_functionals(start, checked_actions))

    def set_wrapper_attr(self, name: str, value: object, *, force: bool = True) -> bool:
        """Set an attribute as Gymnasium does, but refuse the name of a keyword.

        Otherwise the value would be left on a wrapper, where it would have no effect.
        """
        return super().set_wrapper_attr(name, value, force=force or name in self._read_only)

    def _episodes_record(self) -> EpisodesRecord:
        return EpisodesRecord(
            is_batch=False,
            elapsed=[self._episode_steps_taken],
            has_ended=[False],
            generators=[generator_state(self.np_random)],
        )


def continue_episode(env: FlowEnv, steps_taken: int, generator: np.random.Generator) -> None:
    """Give an environment the step count and the generator that a checkpoint holds."""
    env._episode_steps_taken = steps_taken
    env.np_random = generator
