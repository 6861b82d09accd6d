"""The native batch as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import NormalizeObservation

from hydroenv.envs.info import split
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
    # Gymnasium's observation wrappers take no other mode. The adapter resets before it acts.
    batch = gym.make_vec(
        find_spec(env_id),
        num_envs=n_envs,
        autoreset_mode=AutoresetMode.NEXT_STEP,
        **(env_kwargs or {}),
        **keywords,
    )
    for wrap in wrappers:
        batch = _wrapped(batch, wrap)
    venv = _BatchVecEnv(batch)
    if seed is not None:
        venv.seed(seed)
    monitor = VecMonitor(venv)
    monitor.reset_infos = venv.reset_infos  # Its own list would stay empty.
    return monitor


def _wrapped(batch: VectorEnv, wrap: Callable[[VectorEnv], VectorEnv]) -> VectorEnv:
    if gym.Wrapper in getattr(wrap, "__mro__", ()):
        raise InputError(
            f"{wrap.__name__} wraps a single environment. A batch takes vector wrappers, such as "
            "those of gymnasium.wrappers.vector."
        )
    outer, inner = wrap(batch), list(_layers(batch))
    added = [layer for layer in _layers(outer) if layer not in inner]
    if any(isinstance(layer, NormalizeObservation) for layer in added[1:]):
        raise InputError("NormalizeObservation must be an entry of its own in `wrappers`.")
    return _PartialResets(outer) if isinstance(outer, NormalizeObservation) else outer


def _layers(batch: VectorEnv) -> Iterator[VectorEnv]:
    """The wrappers from the outermost, and then the batch itself."""
    yield batch
    if isinstance(batch, VectorWrapper):
        yield from _layers(batch.env)


class _PartialResets(VectorWrapper):
    """Around `NormalizeObservation`, which refuses to reset only some environments."""

    env: NormalizeObservation

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.env.reset(seed=seed, options=options)
        return self.env.observations(observations), info


class _BatchVecEnv(VecEnv):
    """The environments share one object, so an attribute or a method is that of the whole batch."""

    def __init__(self, batch: VectorEnv) -> None:
        self._batch = batch
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self.metadata["render_fps"] = batch.metadata["render_fps"]
        self._latest: list[Any] = []  # Each environment's observation.

    def reset(self) -> Any:
        waiting = np.ones(self.num_envs, dtype=bool)
        while waiting.any():
            options = self._options[waiting.argmax()]
            alike = waiting & [data_equivalence(own, options, exact=True) for own in self._options]
            # A batch's very first reset must be of every environment.
            self._restart(alike if self._latest else waiting, self._seeds, options)
            waiting = waiting & ~alike
        self._reset_seeds()
        self._reset_options()
        return self._observations()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._batch.step(self._actions)
        self._latest, infos = self._each(observations), split(info, self.num_envs)
        ended = np.logical_or(terminated, truncated)
        for i, own in enumerate(infos):
            own["TimeLimit.truncated"] = bool(truncated[i] and not terminated[i])
            if ended[i]:
                own["terminal_observation"] = deepcopy(self._latest[i])
        if ended.any():
            self._restart(ended, None, {})
        return self._observations(), np.array(rewards, np.float32), ended, infos

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames: Any = self._batch.render()
        return frames or [None] * self.num_envs

    def close(self) -> None:
        self._batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        is_space = attr_name in ("observation_space", "action_space")
        owner = self if is_space else self._owner(attr_name)
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        if hasattr(sim := self._batch.unwrapped, attr_name) or self._owner(attr_name) is sim:
            raise InputError(f"{attr_name!r} cannot be set: a batch's settings are its keywords.")
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        self._require_all(indices)
        method = getattr(self._owner(method_name), method_name)
        return [method(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        is_wrapped = any(isinstance(layer, wrapper_class) for layer in _layers(self._batch))
        return [is_wrapped for _ in self._get_indices(indices)]

    def _restart(self, mask: np.ndarray, seeds: Any, options: dict[str, Any]) -> None:
        chosen = {} if mask.all() else {"reset_mask": mask.copy()}
        others = deepcopy(self._latest)  # A wrapper may write into the array that they lie in.
        observations, info = self._batch.reset(seed=seeds, options=options | chosen or None)
        self._latest = self._each(observations)
        for i, own in enumerate(split(info, self.num_envs)):
            if mask[i]:
                self.reset_infos[i] = own
            else:
                self._latest[i] = others[i]

    def _each(self, observations: Any) -> list[Any]:
        return list(iterate(self._batch.observation_space, observations))

    def _observations(self) -> Any:
        space = self.observation_space
        return concatenate(space, self._latest, create_empty_array(space, self.num_envs))

    def _owner(self, name: str) -> VectorEnv:
        """The outermost wrapper that has an attribute, or else the batch itself."""
        owners = (layer for layer in _layers(self._batch) if hasattr(layer, name))
        return next(owners, self._batch.unwrapped)

    def _require_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("The native batch is one object: leave out `indices` to act on it.")
