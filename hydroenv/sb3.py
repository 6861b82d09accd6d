"""The native batch as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from hydroenv.envs.info import entry
from hydroenv.envs.registry import find_spec
from hydroenv.runtime.errors import InputError, require

require("stable_baselines3", extra="train")

from stable_baselines3.common.vec_env import VecEnv, VecMonitor  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn  # noqa: E402

__all__ = ["make_vec_env"]


def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[Callable[[VectorEnv], VectorEnv]] = (),
    **keywords: Any,
) -> VecEnv:
    """The batch that `gymnasium.make_vec` gives, with episode statistics.

    Args:
        env_id: As for `gymnasium.make`; the namespace and the version may be left out.
        n_envs: The size of the batch.
        seed: Environment i gets seed + i at the first reset.
        env_kwargs: The environment's keywords, as Stable-Baselines3's own function takes them.
        wrappers: Gymnasium vector wrappers to put around the batch, innermost first.
        keywords: The environment's keywords, given directly.
    """
    batch = gym.make_vec(
        find_spec(env_id),
        num_envs=n_envs,
        autoreset_mode=AutoresetMode.SAME_STEP,
        **(env_kwargs or {}),
        **keywords,
    )
    for wrap in wrappers:
        batch = wrap(batch)
    venv = _BatchVecEnv(batch)
    if seed is not None:
        venv.seed(seed)
    return VecMonitor(venv)


class _BatchVecEnv(VecEnv):
    """The environments share one object, so an attribute or a method is that of the whole batch."""

    def __init__(self, batch: VectorEnv) -> None:
        self._batch = batch
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self.metadata["render_fps"] = batch.metadata["render_fps"]

    def reset(self) -> np.ndarray:
        seeds: Any = self._seeds
        observations, info = self._batch.reset(seed=seeds, options=self._options[0])
        for i, options in enumerate(self._options):
            if options != self._options[0]:
                mask = np.arange(self.num_envs) == i
                observations, info = self._batch.reset(
                    seed=seeds, options=options | {"reset_mask": mask}
                )
        self.reset_infos = [entry(info, i) for i in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, truncated, info = self._batch.step(self._actions)
        final_observations, final_info = info.pop("final_obs", None), info.pop("final_info", None)
        infos = [entry(info, i) for i in range(self.num_envs)]
        for i in np.flatnonzero(truncated).tolist():
            self.reset_infos[i] = infos[i]
            infos[i] = entry(final_info, i) | {"terminal_observation": final_observations[i]}
        for own, ended in zip(infos, truncated.tolist(), strict=True):
            own["TimeLimit.truncated"] = ended
        return observations, rewards.astype(np.float32), truncated, infos

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames: Any = self._batch.render()
        return frames or [None] * self.num_envs

    def close(self) -> None:
        self._batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        owner = (
            self if attr_name in ("observation_space", "action_space") else self._batch.unwrapped
        )
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(f"{attr_name!r} cannot be set: a batch's settings are its keywords.")

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("The native batch is one object: leave out `indices` to act on it.")
        return [
            getattr(self._batch.unwrapped, method_name)(*method_args, **method_kwargs)
        ] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
