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
from stable_baselines3.common.vec_env.base_vec_env import (  # noqa: E402
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

__all__ = ["make_vec_env"]


def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[Callable[[VectorEnv], VectorEnv]] = (),
    **keywords: Any,
) -> VecEnv:
    """Return the batch that `gymnasium.make_vec` gives, as a `VecEnv` with episode statistics.

    Args:
        env_id: As for `gymnasium.make`; the namespace and the version may be left out.
        n_envs: The size of the batch.
        seed: Environment i gets seed + i at the first reset.
        env_kwargs: The environment's keywords, as Stable-Baselines3's own function takes them.
        wrappers: Gymnasium vector wrappers to put around the batch, innermost first.
        keywords: The environment's keywords, given directly.
    """
    # Gymnasium's observation wrappers accept no other autoreset mode. That autoreset never happens,
    # because the adapter resets an ended episode before the next step.
    batch = gym.make_vec(
        find_spec(env_id),
        num_envs=n_envs,
        autoreset_mode=AutoresetMode.NEXT_STEP,
        **(env_kwargs or {}),
        **keywords,
    )
    for wrap in wrappers:
        batch = _apply_wrapper(batch, wrap)
    vec_env = _BatchVecEnv(batch)
    if seed is not None:
        vec_env.seed(seed)
    monitor = VecMonitor(vec_env)
    monitor.reset_infos = vec_env.reset_infos  # The monitor's own list would stay empty.
    return monitor


def _apply_wrapper(batch: VectorEnv, wrap: Callable[[VectorEnv], VectorEnv]) -> VectorEnv:
    """Return the wrapped batch, or raise if the wrapper cannot work under the adapter."""
    if gym.Wrapper in getattr(wrap, "__mro__", ()):
        raise InputError(
            f"{wrap.__name__} wraps a single environment. A batch takes vector wrappers, such as "
            "those of gymnasium.wrappers.vector."
        )
    wrapped = wrap(batch)
    old_layers = list(_layers(batch))
    new_layers = [layer for layer in _layers(wrapped) if layer not in old_layers]
    # `_PartialResets` can be put only around the outermost of the new layers.
    if any(isinstance(layer, NormalizeObservation) for layer in new_layers[1:]):
        raise InputError("NormalizeObservation must be an entry of its own in `wrappers`.")
    if isinstance(wrapped, NormalizeObservation):
        return _PartialResets(wrapped)
    return wrapped


def _layers(batch: VectorEnv) -> Iterator[VectorEnv]:
    """Yield the wrappers from the outermost inwards, and then the batch itself."""
    yield batch
    if isinstance(batch, VectorWrapper):
        yield from _layers(batch.env)


class _PartialResets(VectorWrapper):
    """A wrapper around `NormalizeObservation`, which refuses to reset only some environments."""

    env: NormalizeObservation

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the batch under the normaliser, and normalise the observations."""
        normaliser = self.env
        observations, info = normaliser.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        return normaliser.observations(observations), info


class _BatchVecEnv(VecEnv):
    """The adapter from a Gymnasium batch to Stable-Baselines3's `VecEnv`.

    The environments share one object, so an attribute or a method belongs to the whole batch.
    """

    def __init__(self, batch: VectorEnv) -> None:
        self._batch = batch
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self.metadata["render_fps"] = batch.metadata["render_fps"]
        self._observations: list[object] = []  # The latest observation of each environment.

    def reset(self) -> VecEnvObs:
        """Reset every environment, with one reset of the batch for each distinct set of options.

        `VecEnv` holds each environment's options and seed for this reset in `_options` and
        `_seeds`. Its methods `set_options` and `seed` fill them.
        """
        pending = np.ones(self.num_envs, dtype=bool)
        while pending.any():
            options = self._options[pending.argmax()]
            is_equal = [data_equivalence(other, options, exact=True) for other in self._options]
            group = pending & is_equal
            # A batch's very first reset must include every environment. Those with other options
            # stay pending, and are reset again.
            is_first_reset = not self._observations
            self._reset_some(pending if is_first_reset else group, self._seeds, options)
            pending = pending & ~group
        self._reset_seeds()
        self._reset_options()
        return self._stacked_observations()

    def step_async(self, actions: np.ndarray) -> None:
        """Store the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Step the batch, and at once reset each environment whose episode has ended."""
        observations, rewards, terminated, truncated, batch_info = self._batch.step(self._actions)
        self._observations = self._split_observations(observations)
        infos = split(batch_info, self.num_envs)
        ended = np.logical_or(terminated, truncated)
        for i, info in enumerate(infos):
            info["TimeLimit.truncated"] = bool(truncated[i] and not terminated[i])
            if ended[i]:
                info["terminal_observation"] = deepcopy(self._observations[i])
        if ended.any():
            self._reset_some(ended, seeds=None, options={})
        return self._stacked_observations(), np.array(rewards, np.float32), ended, infos

    def get_images(self) -> Sequence[np.ndarray | None]:
        """Return a frame of each environment, or None for each if the batch does not render."""
        frames: Sequence[np.ndarray] | None = self._batch.render()
        if not frames:
            return [None] * self.num_envs
        return frames

    def close(self) -> None:
        """Close the batch."""
        self._batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return the batch's attribute once for each index. A space is that of one environment."""
        is_space = attr_name in ("observation_space", "action_space")
        owner = self if is_space else self._owner_of(attr_name)
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Set an attribute of a wrapper. The attributes of the native batch cannot be set."""
        self._require_all_indices(indices)
        sim = self._batch.unwrapped
        if hasattr(sim, attr_name) or self._owner_of(attr_name) is sim:
            raise InputError(f"{attr_name!r} cannot be set: a batch's settings are its keywords.")
        setattr(self._owner_of(attr_name), attr_name, value)

    def env_method(
        self,
        method_name: str,
        *method_args: object,
        indices: VecEnvIndices = None,
        **method_kwargs: object,
    ) -> list[Any]:
        """Call a method of the batch once, and return its result once for each environment."""
        self._require_all_indices(indices)
        method = getattr(self._owner_of(method_name), method_name)
        return [method(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Return, once for each index, whether the batch has a wrapper of this class."""
        is_wrapped = any(isinstance(layer, wrapper_class) for layer in _layers(self._batch))
        return [is_wrapped for _ in self._get_indices(indices)]

    def _reset_some(
        self, mask: np.ndarray, seeds: Sequence[int | None] | None, options: dict[str, Any]
    ) -> None:
        """Reset the environments in the mask. The others keep their latest observations."""
        options = dict(options)
        if not mask.all():
            options["reset_mask"] = mask.copy()
        # The observations are views of an array that a wrapper may overwrite during the reset.
        previous_observations = deepcopy(self._observations)
        observations, batch_info = self._batch.reset(
            seed=seeds,  # type: ignore[arg-type]  # A native batch also takes a list of seeds.
            options=options or None,
        )
        self._observations = self._split_observations(observations)
        for i, info in enumerate(split(batch_info, self.num_envs)):
            if mask[i]:
                self.reset_infos[i] = info
            else:
                self._observations[i] = previous_observations[i]

    def _split_observations(self, observations: object) -> list[object]:
        return list(iterate(self._batch.observation_space, observations))

    def _stacked_observations(self) -> VecEnvObs:
        space = self.observation_space
        return concatenate(space, self._observations, create_empty_array(space, self.num_envs))

    def _owner_of(self, name: str) -> VectorEnv:
        """Return the outermost wrapper that has an attribute, or else the native batch."""
        for layer in _layers(self._batch):
            if hasattr(layer, name):
                return layer
        return self._batch.unwrapped

    def _require_all_indices(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("The native batch is one object: leave out `indices` to act on it.")
