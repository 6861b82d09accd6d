"""One environment, for `gymnasium.make`."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.envs.base import METADATA, FlowBase
from hydroenv.envs.info import entry
from hydroenv.simulation.batch import Batch
from hydroenv.simulation.gradients import Gradients
from hydroenv.spec.source import FlowSource

_ONLY = np.array([0])


class FlowEnv(FlowBase, gym.Env):
    """A flow to control. docs/environments.md describes its keywords, and what `step` returns."""

    metadata = METADATA

    def __init__(self, flow: FlowSource, **keywords: Any) -> None:
        super().__init__(Batch.of(flow, keywords, shape=()), also_fixed=("max_episode_steps",))
        self.metadata = deepcopy(self.metadata)  # Gymnasium's batches write into it.
        self.observation_space, self.action_space = self._spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. The options `start`, `perturbation` and `reynolds` last for it."""
        batch = self._batch
        with self._turn:
            seed, checked = batch.ranks.on_first(lambda: (seed, batch.options(options)))
            super().reset(seed=seed)
            batch.reset(_ONLY, [self.np_random], checked)
            return batch.observe()[0], entry(batch.info(), 0)

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Apply an action for one action interval."""
        with self._turn:
            (reward,) = self._batch.step(_ONLY, self._checked_for_step(action))
            info = entry(self._batch.info(), 0)
            return self._batch.observe()[0], float(reward), False, info["solver_failed"], info

    def render(self) -> Any:
        """[row, column, 3] bytes of a frame, if `render_mode` is "rgb_array"."""
        return self._views.frames()[0] if self.render_mode else None

    def reduced_functional(self, actions: ArrayLike) -> Any:
        """The total of `gradient` as a pyadjoint `ReducedFunctional`, on the Firedrake engine.

        Its controls are a flat list with one `AdjFloat` for each entry of `actions[T, n]`. It has a
        tape of its own. A replay keeps the recorded time steps, and raises `SolverError` if at the
        new actions they are no longer safe.
        """
        with self._turn:
            run = self.get_state(), self._sequence(actions)
            return next(Gradients(self._batch.simulations).reduced_functionals(*run))

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """As in Gymnasium. But a keyword is refused, and not left on a wrapper to do nothing."""
        return super().set_wrapper_attr(name, value, force=force or name in self._fixed)
