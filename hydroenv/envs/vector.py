"""The native batch, for `gymnasium.make_vec`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from hydroenv.envs.base import METADATA, FlowBase
from hydroenv.envs.episodes import Episodes
from hydroenv.envs.info import with_masks
from hydroenv.runtime.arrays import Array, is_tensor
from hydroenv.runtime.checks import choice, count
from hydroenv.simulation.batch import Batch
from hydroenv.spec.source import FlowSource, flow_maker
from hydroenv.stepping.state import State

_OWN_KEYWORDS = "max_episode_steps", "autoreset_mode"


class FlowVectorEnv(FlowBase, VectorEnv):
    """Many environments of one flow in one process. Each behaves as it would alone.

    Args:
        max_episode_steps: The steps after which an episode is truncated; None for the flow's, and
            -1 for no limit.
        autoreset_mode: As in Gymnasium.
        keywords: Those of a single environment.
    """

    def __init__(
        self,
        flow: FlowSource,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        self.num_envs = count("num_envs", num_envs)
        if max_episode_steps is None:
            max_episode_steps = flow_maker(flow)().episode_steps
        limit = None if max_episode_steps == -1 else count("max_episode_steps", max_episode_steps)
        name = getattr(autoreset_mode, "value", autoreset_mode)
        mode = AutoresetMode(choice("autoreset_mode", name, [each.value for each in AutoresetMode]))
        self.metadata = METADATA | {"autoreset_mode": mode}
        batch = Batch.of(flow, keywords, (self.num_envs,), also_known=["num_envs", *_OWN_KEYWORDS])
        super().__init__(batch, also_fixed=_OWN_KEYWORDS)
        self._episodes = Episodes(self._batch, limit, mode)

        self.single_observation_space, self.single_action_space = self._spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "spec" and value is not None:  # Gymnasium gives it the registered limit.
            limit = self._episodes.limit
            value = replace(
                value,
                max_episode_steps=limit,
                kwargs=value.kwargs | {"max_episode_steps": limit or -1},
            )
        super().__setattr__(name, value)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """What happens when an episode ends, as on Gymnasium's own batches."""
        return self.metadata["autoreset_mode"]

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With one seed, environment i gets seed + i. `reset_mask` in the options picks some."""
        with self._turn:
            mask, seeds = self._episodes.reset(seed, options)
            super().reset(seed=seeds[0])  # Wrappers draw from the batch's own generator.
            return self._batch.observe(), with_masks(self._batch.info(), mask)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Apply `actions[num_envs, n]`, each for one action interval.

        With `engine="torch"`, a tensor on the batch's device gives tensors on it. Gradients flow
        from the observations and the rewards to all the actions since a reset or a `detach`.
        """
        with self._turn:
            batch = self._batch
            if not (is_tensor(actions) and batch.is_on_device):
                return self._step(self._checked_for_step(actions), batch.observe)
            checked = batch.check_tensor(actions)
            observations, rewards, *flags_and_info = self._step(checked, batch.observe_on_device)
            return observations, rewards, *map(self._on_device, flags_and_info)

    def detach(self) -> None:
        """Let no gradient of a later `step` on tensors flow back past this moment."""
        with self._turn:
            self._batch.detach()

    def set_state(self, state: State) -> None:
        """As for one environment. It calls off a pending autoreset; other step counts go on."""
        with self._turn:
            self._episodes.restore(state)

    def render(self) -> Any:
        """A frame for each environment, if `render_mode` is "rgb_array"."""
        return self._views.frames() if self.render_mode else None

    def _step(self, actions: Array, observe: Callable[[], Array]) -> tuple[Any, ...]:
        rewards, truncated, ending = self._episodes.step(actions, observe)
        info = with_masks(self._batch.info(), np.ones_like(truncated)) | ending
        return observe(), rewards, np.zeros_like(truncated), truncated, info

    def _on_device(self, values: Array | dict[str, Array]) -> Array:
        """Return the arrays of numbers in some nested dictionaries as tensors."""
        if isinstance(values, dict):
            return {key: self._on_device(value) for key, value in values.items()}
        return values if values.dtype == object else self._batch.setup.engine.place.copy(values)


def episodes_of(envs: FlowVectorEnv) -> Episodes:
    """For the package's own training, which saves them."""
    return envs._episodes
