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
from hydroenv.io.episodes_record import EpisodesRecord
from hydroenv.runtime.arrays import Array, is_tensor
from hydroenv.runtime.checks import choice, count
from hydroenv.simulation.batch import Batch
from hydroenv.spec.source import FlowSource, flow_maker
from hydroenv.stepping.state import State

_BATCH_KEYWORDS = ("max_episode_steps", "autoreset_mode")  # `Config` does not hold these.


class FlowVectorEnv(FlowBase, VectorEnv):
    """Many environments of one flow in one process. Each behaves as it would alone.

    Args:
        max_episode_steps: The steps after which an episode is truncated. None stands for the flow's
            default, and -1 for no limit.
        autoreset_mode: What happens when an episode ends, as in Gymnasium.
        keywords: The keywords of a single environment.
    """

    def __init__(
        self,
        flow: FlowSource,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: object,
    ) -> None:
        self.num_envs = count("num_envs", num_envs)
        if max_episode_steps is None:
            max_episode_steps = flow_maker(flow)().episode_steps
        limit = None if max_episode_steps == -1 else count("max_episode_steps", max_episode_steps)
        mode = _as_autoreset_mode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": mode}
        batch = Batch.of(
            flow, keywords, (self.num_envs,), also_known=["num_envs", *_BATCH_KEYWORDS]
        )
        super().__init__(batch, also_read_only=_BATCH_KEYWORDS)
        self._episodes = Episodes(self._batch, limit, mode)

        self.single_observation_space = self._single_observation_space()
        self.single_action_space = self._single_action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "spec" and value is not None:
            # Gymnasium's spec has the registered step limit, which may not be this batch's.
            limit = self._episodes.limit
            value = replace(
                value,
                max_episode_steps=limit,
                kwargs=value.kwargs | {"max_episode_steps": limit or -1},
            )
        super().__setattr__(name, value)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """The rule for what happens when an episode ends, as on Gymnasium's own batches."""
        return self.metadata["autoreset_mode"]

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode in every environment, or in those of the option `reset_mask`.

        With one seed, environment i gets seed + i.
        """
        with self._lock:
            mask, seeds = self._episodes.reset(seed, options)
            super().reset(seed=seeds[0])  # Wrappers draw from the batch's own generator.
            return self._batch.observe(), with_masks(self._batch.info(), mask)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Apply `actions[num_envs, n]`, each for one action interval.

        With `engine="torch"`, a tensor on the batch's device gives tensors on that device.
        Gradients flow from the observations and the rewards to all the actions since a reset or a
        `detach`.
        """
        with self._lock:
            batch = self._batch
            if not (is_tensor(actions) and batch.is_on_device):
                return self._step(self._check_step_actions(actions), batch.observe)
            observations, rewards, terminated, truncated, info = self._step(
                batch.check_tensor(actions), batch.observe_on_device
            )
            return (
                observations,
                rewards,
                self._to_device(terminated),
                self._to_device(truncated),
                self._to_device(info),
            )

    def detach(self) -> None:
        """Let no gradient of a later `step` on tensors flow back past this moment."""
        with self._lock:
            self._batch.detach()

    def set_state(self, state: State) -> None:
        """Go to a snapshot from `get_state`, which must be of the same domain.

        A snapshot of one environment serves for all. A pending autoreset is called off, and that
        environment's step count restarts. The other step counts go on.
        """
        with self._lock:
            self._episodes.restore(state)

    def render(self) -> tuple[np.ndarray, ...] | None:  # type: ignore[override]
        """Return a frame for each environment, if `render_mode` is "rgb_array"."""
        return self._views.frames() if self.render_mode else None

    def _episodes_record(self) -> EpisodesRecord:
        return self._episodes.record()

    def _step(
        self, actions: Array, observe: Callable[[], Array]
    ) -> tuple[Array, Array, np.ndarray, np.ndarray, dict[str, Any]]:
        """Apply checked actions, and return Gymnasium's five results."""
        rewards, truncated, final_info = self._episodes.step(actions, observe)
        terminated = np.zeros_like(truncated)  # A flow has no terminal state.
        info = with_masks(self._batch.info(), np.ones_like(truncated)) | final_info
        return observe(), rewards, terminated, truncated, info

    def _to_device(self, values: Array | dict[str, Array]) -> Array:
        """Return an array of numbers as a tensor, or do so throughout nested dictionaries."""
        if isinstance(values, dict):
            return {key: self._to_device(value) for key, value in values.items()}
        return values if values.dtype == object else self._batch.setup.engine.place.copy(values)


def episodes_of(envs: FlowVectorEnv) -> Episodes:
    """Return a batch's `Episodes`, for the package's own wrappers and trainers."""
    return envs._episodes


def _as_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """Return the autoreset mode for a member of the enumeration, or for a member's value."""
    name = getattr(mode, "value", mode)
    names = [member.value for member in AutoresetMode]
    return AutoresetMode(choice("autoreset_mode", name, names))
