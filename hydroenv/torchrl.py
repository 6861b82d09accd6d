"""A batch as an environment of TorchRL's."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.envs.vector import episodes_of
from hydroenv.runtime.errors import InputError, KeywordError, require

require("torchrl", extra="torchrl")

import torch  # noqa: E402
from tensordict import TensorDict, TensorDictBase  # noqa: E402
from torchrl.data import Bounded, Categorical, Composite, Unbounded  # noqa: E402
from torchrl.envs import EnvBase  # noqa: E402

from hydroenv.runtime.devices import find_device  # noqa: E402

__all__ = ["make_env"]


def make_env(id: str, num_envs: int = 1, **keywords: Any) -> EnvBase:
    """An `EnvBase` with the batch size `[num_envs]`, whose `sim` is the native batch.

    It gives "observation", "reward", "done", "terminated", "truncated" and, under "info", the
    entries of `info`. With a `device` its tensors stay there, and gradients flow through its steps.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        keywords: Those of the batch, such as `device` or `max_episode_steps`.
    """
    if "autoreset_mode" in keywords:
        raise KeywordError("make_env takes no autoreset_mode: TorchRL makes the resets itself.")
    keywords["autoreset_mode"] = AutoresetMode.DISABLED
    return _BatchedFlow(gym.make_vec(find_spec(id), num_envs=num_envs, **keywords))


class _BatchedFlow(EnvBase):
    def __init__(self, sim: Any) -> None:
        engine, size = batch_of(sim).setup.engine, sim.num_envs
        super().__init__(device=find_device(engine.device or "cpu"), batch_size=[size])
        self.sim, self._takes_tensors = sim, engine.entry.on_device
        self._next_seed: int | None = None
        episodes_of(sim).holds_ended = True  # `FrameSkipTransform` steps past an episode's end.
        self.observation_spec = _spec_of(self._seen(*sim.reset()))  # That shows `info`'s shapes.
        self.action_spec = Bounded(-1, 1, sim.action_space.shape, device=self.device)
        self.reward_spec = Unbounded((size, 1), device=self.device)
        flag = Categorical(2, (size, 1), self.device, torch.bool)
        flags = {name: flag.clone() for name in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flags, shape=[size], device=self.device)

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = seed

    def _reset(self, tensordict: TensorDictBase | None, **options: Any) -> TensorDict:
        if tensordict is not None and "_reset" in tensordict:
            options["reset_mask"] = tensordict["_reset"].numpy(force=True).ravel()
        seen = self._seen(*self.sim.reset(seed=self._next_seed, options=options))
        self._next_seed = None
        return seen

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        if "_step" in tensordict and not tensordict["_step"].all():
            raise InputError("A step takes every environment, so '_step' must be all true.")
        action = tensordict["action"]
        observation, reward, terminated, truncated, info = self.sim.step(
            action if self._takes_tensors else action.numpy(force=True)
        )
        columns = {"reward": reward, "terminated": terminated, "truncated": truncated}
        columns = {name: torch.as_tensor(x)[:, None] for name, x in columns.items()}
        columns |= {"reward": columns["reward"].float(), "done": columns["truncated"].clone()}
        return self._seen(observation, info).update(columns)

    def _seen(self, observation: Any, info: Mapping[str, Any]) -> TensorDict:
        entries = {"observation": observation, "info": _without_masks(info)}
        return TensorDict(entries, self.batch_size, self.device)


def _without_masks(info: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_masks(value) if isinstance(value, Mapping) else value
        for key, value in info.items()
        if not key.startswith("_")
    }


def _spec_of(values: Any) -> Any:
    if isinstance(values, TensorDictBase):
        specs = {key: _spec_of(value) for key, value in values.items()}
        return Composite(specs, shape=values.batch_size, device=values.device)
    if values.dtype == torch.bool:
        return Categorical(2, values.shape, values.device, torch.bool)
    return Unbounded(values.shape, device=values.device, dtype=values.dtype)
