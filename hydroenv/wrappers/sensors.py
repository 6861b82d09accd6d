"""Imperfect sensors, for one environment or a batch: noise and delay.

Environment i of a wrapped batch observes what the same environment would if it were wrapped alone.
"""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import ArrayLike

from hydroenv.envs.episodes import seeds_for_batch
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError

_NOISE_STREAM = 0x5E4503  # Keeps the noise apart from all that the environment draws from a seed.


class _Channel(Protocol):
    """The path of observations from one environment's sensors to its agent."""

    def reset(self, seed: int | None) -> None:
        """Begin an episode."""

    def transmit(self, observation: np.ndarray) -> np.ndarray:
        """Return what the agent receives when the sensors read `observation`."""


class _NoisyChannel:
    """A channel that adds white Gaussian noise.

    Args:
        std: The noise's standard deviation.
        space: The space of one environment's observations.
        depth: The number of noise wrappers inside this one. Each depth draws different noise.
    """

    def __init__(self, std: ArrayLike, space: gym.Space, depth: int) -> None:
        box = _require_box(space)
        self._std = np.array(std)
        self._depth = depth
        # Finite bounds keep a noisy observation finite.
        self._low = np.nan_to_num(box.low)
        self._high = np.nan_to_num(box.high)
        has_valid_form = self._std.dtype.kind in "fiu" and self._std.shape in ((), box.shape)
        if not has_valid_form or not np.all(np.isfinite(self._std) & (self._std >= 0)):
            raise InputError(
                f"std must be a positive number or 0, or {box.shape[0]} of them, not {std!r}."
            )
        self._rng = np.random.default_rng()

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng([seed, _NOISE_STREAM, self._depth])

    def transmit(self, observation: np.ndarray) -> np.ndarray:
        noisy = observation + self._std * self._rng.standard_normal(observation.shape)
        return noisy.clip(self._low, self._high).astype(observation.dtype)


class _DelayedChannel:
    """A channel that gives the observation of `steps` steps ago, or else the episode's first."""

    def __init__(self, steps: int) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=count("steps", steps, least=0) + 1)

    def reset(self, seed: int | None) -> None:
        self._recent.clear()

    def transmit(self, observation: np.ndarray) -> np.ndarray:
        self._recent.append(deepcopy(observation))
        return deepcopy(self._recent[0])


class _ChannelWrapper(gym.ObservationWrapper):
    """A wrapper that passes one environment's observations through a channel."""

    def __init__(self, env: gym.Env, channel: _Channel) -> None:
        if not isinstance(env, gym.Env):
            raise InputError(f"To wrap a batch, use Vector{type(self).__name__}.")
        super().__init__(env)
        self._channel = channel

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._channel.reset(seed)
        return self.observation(observation), info

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self._channel.transmit(observation)


class _VectorChannelWrapper(VectorWrapper):
    """A wrapper that passes the observations of each environment through its own channel."""

    def __init__(self, env: VectorEnv, new_channel: Callable[[], _Channel]) -> None:
        if not isinstance(env, VectorEnv):
            name = type(self).__name__.removeprefix("Vector")
            raise InputError(f"To wrap a single environment, use {name}.")
        _require_box(env.single_observation_space)
        super().__init__(env)
        self._channels = [new_channel() for _ in range(self.num_envs)]
        self._autoreset_mode = env.metadata["autoreset_mode"]
        self._ended = np.zeros(self.num_envs, dtype=bool)
        self._latest = list(np.zeros_like(self.observation_space.low))  # type: ignore[attr-defined]

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        all_envs = np.ones(self.num_envs, dtype=bool)
        mask = np.asarray((options or {}).get("reset_mask", all_envs))
        observations, info = self.env.reset(seed=seed, options=options)
        seeds = seeds_for_batch(seed, self.num_envs)
        for i in np.flatnonzero(mask).tolist():
            self._channels[i].reset(seeds[i])
            self._latest[i] = self._channels[i].transmit(observations[i])
        self._ended = self._ended & ~mask
        return np.array(self._latest), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = terminated | truncated
        resets_in_same_step = self._autoreset_mode is AutoresetMode.SAME_STEP
        was_reset = ended if resets_in_same_step else self._ended
        for i, channel in enumerate(self._channels):
            if resets_in_same_step and ended[i]:
                if isinstance(info, dict):
                    info["final_obs"][i] = channel.transmit(info["final_obs"][i])
                else:  # `DictInfoToList` has made `info` a list, with a dictionary for each.
                    info[i]["final_obs"] = channel.transmit(info[i]["final_obs"])
            if was_reset[i]:
                channel.reset(None)
            self._latest[i] = channel.transmit(observations[i])
        self._ended = ended
        return np.array(self._latest), rewards, terminated, truncated, info


class SensorNoise(_ChannelWrapper, RecordConstructorArgs):
    """A wrapper that adds white Gaussian noise to observations. The seed of `reset` sets the noise.

    Args:
        std: The noise's standard deviation: one number, or one for each entry of the observation.
    """

    def __init__(self, env: gym.Env, std: ArrayLike) -> None:
        RecordConstructorArgs.__init__(self, std=std)
        space = getattr(env, "single_observation_space", env.observation_space)
        super().__init__(env, _NoisyChannel(std, space, _count_noise_wrappers(env)))


class SensorDelay(_ChannelWrapper, RecordConstructorArgs):
    """A wrapper that gives the observation of `steps` steps ago.

    In an episode's first steps, the wrapper gives the episode's first observation. Gymnasium's
    `DelayObservation` gives zeros then, which no sensor in a flow would read.
    """

    def __init__(self, env: gym.Env, steps: int) -> None:
        RecordConstructorArgs.__init__(self, steps=steps)
        super().__init__(env, _DelayedChannel(steps))


class VectorSensorNoise(_VectorChannelWrapper):
    """A `SensorNoise` for a batch."""

    def __init__(self, env: VectorEnv, std: ArrayLike) -> None:
        def new_channel() -> _Channel:
            return _NoisyChannel(std, env.single_observation_space, _count_noise_wrappers(env))

        super().__init__(env, new_channel)


class VectorSensorDelay(_VectorChannelWrapper):
    """A `SensorDelay` for a batch."""

    def __init__(self, env: VectorEnv, steps: int) -> None:
        super().__init__(env, lambda: _DelayedChannel(steps))


def _require_box(space: gym.Space) -> Box:
    """Return an observation space, which must be a `Box`."""
    if not isinstance(space, Box):
        raise InputError(
            f"This wrapper needs observations in a Box, not a {type(space).__name__}: put it "
            "inside the wrapper that changes them."
        )
    return space


def _count_noise_wrappers(env: gym.Env | VectorEnv) -> int:
    """Return the number of noise wrappers among `env` and the wrappers inside it."""
    inner = getattr(env, "env", None)
    inner_count = _count_noise_wrappers(inner) if inner else 0
    return inner_count + isinstance(env, SensorNoise | VectorSensorNoise)
