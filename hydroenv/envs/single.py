"""One environment, for `gymnasium.make`."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.envs.driver import Driver
from hydroenv.envs.face import METADATA, Face
from hydroenv.envs.gradients import Gradients
from hydroenv.envs.info import entry
from hydroenv.flows import FlowSource

_ONLY = np.array([0])


class FlowEnv(Face, gym.Env):
    """A flow to control. docs/environments.md describes its keywords, and what `step` returns."""

    metadata = METADATA

    def __init__(self, flow: FlowSource, **keywords: Any) -> None:
        self._driver = Driver.of(flow, keywords, shape=())
        self.metadata = deepcopy(self.metadata)  # Gymnasium's batches write into it.
        self.render_mode = self._driver.settings.render_mode
        self.observation_space, self.action_space = self._spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        seed, episode = self._driver.ranks.on_first(lambda: (seed, self._driver.episode(options)))
        super().reset(seed=seed)
        self._driver.reset(_ONLY, [self.np_random], *episode)
        return self._driver.observe()[0], entry(self._driver.info(), 0)

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        (reward,) = self._driver.step(_ONLY, self._checked_for_step(action))
        info = entry(self._driver.info(), 0)
        return self._driver.observe()[0], float(reward), False, info["solver_failed"], info

    def render(self) -> Any:
        """[row, column, 3] bytes of the vorticity, if `render_mode` is "rgb_array"."""
        return self._frames()[0] if self.render_mode else None

    def reduced_functional(self, actions: ArrayLike) -> Any:
        """The total of `gradient` as a pyadjoint `ReducedFunctional`, on the Firedrake engine.

        Its controls are a flat list with one `AdjFloat` for each entry of `actions[T, n]`. It has a
        tape of its own. A replay keeps the recorded time steps, and raises `SolverError` if at the
        new actions they are no longer safe.
        """
        return next(Gradients(self._driver).reduced_functionals(self._sequence(actions)))
