"""A batch as a TorchRL environment."""

from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.runtime.arrays import Array
from hydroenv.runtime.errors import InputError, KeywordError, require

require("torchrl", extra="torchrl")

import torch  # noqa: E402
from tensordict import TensorDict, TensorDictBase  # noqa: E402
from torchrl.data import Bounded, Categorical, Composite, TensorSpec, Unbounded  # noqa: E402
from torchrl.envs import EnvBase  # noqa: E402

from hydroenv.runtime.devices import find_device  # noqa: E402

__all__ = ["make_env"]


def make_env(id: str, num_envs: int = 1, **keywords: Any) -> EnvBase:
    """Return an `EnvBase` with the batch size `[num_envs]`, whose `sim` is the native batch.

    A step gives "observation", "reward", "done", "terminated" and "truncated", and the entries of
    `info` under "info". With a `device`, the tensors stay on that device, and gradients flow
    through the steps.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        num_envs: The size of the batch.
        keywords: The batch's keywords, such as `device` or `max_episode_steps`.
    """
    if "autoreset_mode" in keywords:
        raise KeywordError("make_env takes no autoreset_mode: TorchRL makes the resets itself.")
    keywords["autoreset_mode"] = AutoresetMode.DISABLED
    sim = gym.make_vec(find_spec(id), num_envs=num_envs, **keywords)
    return _BatchedFlow(cast(FlowVectorEnv, sim))


class _BatchedFlow(EnvBase):
    """The adapter from a native batch to TorchRL's `EnvBase`."""

    def __init__(self, sim: FlowVectorEnv) -> None:
        engine = batch_of(sim).setup.engine
        num_envs = sim.num_envs
        super().__init__(device=find_device(engine.device or "cpu"), batch_size=[num_envs])
        self.sim = sim
        self._takes_tensors = engine.entry.on_device
        self._next_seed: int | None = None
        # `FrameSkipTransform` steps past an episode's end.
        episodes_of(sim).pauses_ended_episodes = True

        observation, info = sim.reset()  # Only a reset shows the shapes in `info`.
        self.observation_spec = _spec_of(self._to_tensordict(observation, info))
        self.action_spec = Bounded(-1, 1, sim.action_space.shape, device=self.device)
        self.reward_spec = Unbounded((num_envs, 1), device=self.device)
        flag_spec = Categorical(2, (num_envs, 1), self.device, torch.bool)
        flag_specs = {name: flag_spec.clone() for name in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flag_specs, shape=[num_envs], device=self.device)

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = seed

    def _reset(self, tensordict: TensorDictBase | None, **options: object) -> TensorDict:
        if tensordict is not None and "_reset" in tensordict:
            options["reset_mask"] = tensordict["_reset"].numpy(force=True).ravel()
        observation, info = self.sim.reset(seed=self._next_seed, options=options)
        self._next_seed = None
        return self._to_tensordict(observation, info)

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        if "_step" in tensordict and not tensordict["_step"].all():
            raise InputError("A step takes every environment, so '_step' must be all true.")
        action = tensordict["action"]
        if not self._takes_tensors:
            action = action.numpy(force=True)
        observation, reward, terminated, truncated, info = self.sim.step(action)
        outcome = {
            "reward": _as_column(reward).float(),
            "terminated": _as_column(terminated),
            "truncated": _as_column(truncated),
            "done": _as_column(truncated).clone(),  # An episode ends only by truncation.
        }
        return self._to_tensordict(observation, info).update(outcome)

    def _to_tensordict(self, observation: Array, info: Mapping[str, object]) -> TensorDict:
        entries = {"observation": observation, "info": _without_masks(info)}
        return TensorDict(entries, self.batch_size, self.device)


def _as_column(values: Array) -> torch.Tensor:
    """Return a value for each environment as a tensor [environment, 1]."""
    return torch.as_tensor(values)[:, None]


def _without_masks(info: Mapping[str, object]) -> dict[str, object]:
    """Return `info` without the masks that Gymnasium puts beside each key, as `_key`."""
    return {
        key: _without_masks(value) if isinstance(value, Mapping) else value
        for key, value in info.items()
        if not key.startswith("_")
    }


def _spec_of(values: object) -> TensorSpec:
    """Return an unbounded spec with the shapes and types of a tensor or a `TensorDict`."""
    if isinstance(values, TensorDictBase):
        specs = {key: _spec_of(value) for key, value in values.items()}
        return Composite(specs, shape=values.batch_size, device=values.device)
    tensor = cast(torch.Tensor, values)
    if tensor.dtype == torch.bool:
        return Categorical(2, tensor.shape, tensor.device, torch.bool)
    return Unbounded(tensor.shape, device=tensor.device, dtype=tensor.dtype)
