"""Imperfect sensors, for one environment or a batch: noise and delay.

Environment i of a wrapped batch observes what the same environment would, wrapped alone.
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

from hydroenv.envs.episodes import spread_seed
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError

_NOISE_STREAM = 0x5E4503  # Keeps the noise apart from all that the environment draws from a seed.


class _Channel(Protocol):
    """The way from one environment's sensors to its agent."""

    def reset(self, seed: int | None) -> None: ...
    def transmit(self, observation: np.ndarray) -> np.ndarray: ...


class _Noisy:
    def __init__(self, std: ArrayLike, space: Any, depth: int) -> None:
        _require_box(space)
        self._std, self._depth = np.array(std), depth
        self._bounds = np.nan_to_num(space.low), np.nan_to_num(space.high)  # Noise stays finite.
        is_real = self._std.dtype.kind in "fiu" and self._std.shape in ((), space.shape)
        if not is_real or not np.all(np.isfinite(self._std) & (self._std >= 0)):
            raise InputError(
                f"std must be a positive number or 0, or {space.shape[0]} of them, not {std!r}."
            )
        self._rng = np.random.default_rng()

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng([seed, _NOISE_STREAM, self._depth])

    def transmit(self, observation: np.ndarray) -> np.ndarray:
        noisy = observation + self._std * self._rng.standard_normal(observation.shape)
        return noisy.clip(*self._bounds).astype(observation.dtype)


class _Delayed:
    def __init__(self, steps: int) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=count("steps", steps, least=0) + 1)

    def reset(self, seed: int | None) -> None:
        self._recent.clear()

    def transmit(self, observation: np.ndarray) -> np.ndarray:
        self._recent.append(deepcopy(observation))
        return deepcopy(self._recent[0])


class _Single(gym.ObservationWrapper):
    def __init__(self, env: gym.Env, channel: _Channel) -> None:
        if not isinstance(env, gym.Env):
            raise InputError(f"To wrap a batch, use Vector{type(self).__name__}.")
        super().__init__(env)
        self._channel = channel

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._channel.reset(seed)
        return self.observation(observation), info

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self._channel.transmit(observation)


class _Batched(VectorWrapper):
    def __init__(self, env: VectorEnv, new_channel: Callable[[], _Channel]) -> None:
        if not isinstance(env, VectorEnv):
            name = type(self).__name__.removeprefix("Vector")
            raise InputError(f"To wrap a single environment, use {name}.")
        _require_box(env.single_observation_space)
        super().__init__(env)
        self._channels = [new_channel() for _ in range(self.num_envs)]
        self._mode = env.metadata["autoreset_mode"]
        self._ended = np.zeros(self.num_envs, dtype=bool)
        self._latest = list(np.zeros_like(self.observation_space.low))  # type: ignore[attr-defined]

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        observations, info = self.env.reset(seed=seed, options=options)
        seeds = spread_seed(seed, self.num_envs)
        for i in np.flatnonzero(mask).tolist():
            self._channels[i].reset(seeds[i])
            self._latest[i] = self._channels[i].transmit(observations[i])
        self._ended = self._ended & ~mask
        return np.array(self._latest), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        same_step, ended = self._mode is AutoresetMode.SAME_STEP, terminated | truncated
        for i, channel in enumerate(self._channels):
            if same_step and ended[i]:
                # `DictInfoToList` turns `info` inside out.
                holder, key = (
                    (info["final_obs"], i) if isinstance(info, dict) else (info[i], "final_obs")
                )
                holder[key] = channel.transmit(holder[key])
            if ended[i] if same_step else self._ended[i]:
                channel.reset(None)
            self._latest[i] = channel.transmit(observations[i])
        self._ended = ended
        return np.array(self._latest), rewards, terminated, truncated, info


class SensorNoise(_Single, RecordConstructorArgs):
    """Adds white Gaussian noise, which follows the seed of `reset`.

    Args:
        std: Its standard deviation: one number, or one for each entry of the observation.
    """

    def __init__(self, env: gym.Env, std: ArrayLike) -> None:
        RecordConstructorArgs.__init__(self, std=std)
        space = getattr(env, "single_observation_space", env.observation_space)
        super().__init__(env, _Noisy(std, space, _noises_under(env)))


class SensorDelay(_Single, RecordConstructorArgs):
    """Shows the observation of some steps ago, or the episode's first until there is one.

    Gymnasium's `DelayObservation` shows zeros at first, which no sensor in a flow would read.
    """

    def __init__(self, env: gym.Env, steps: int) -> None:
        RecordConstructorArgs.__init__(self, steps=steps)
        super().__init__(env, _Delayed(steps))


class VectorSensorNoise(_Batched):
    """`SensorNoise` for a batch."""

    def __init__(self, env: VectorEnv, std: ArrayLike) -> None:
        super().__init__(env, lambda: _Noisy(std, env.single_observation_space, _noises_under(env)))


class VectorSensorDelay(_Batched):
    """`SensorDelay` for a batch."""

    def __init__(self, env: VectorEnv, steps: int) -> None:
        super().__init__(env, lambda: _Delayed(steps))


def _require_box(space: gym.Space) -> None:
    if not isinstance(space, Box):
        raise InputError(
            f"This wrapper needs observations in a Box, not a {type(space).__name__}: put it "
            "inside the wrapper that changes them."
        )


def _noises_under(env: Any) -> int:
    """The noise wrappers already around an environment, from whose noise the next must differ."""
    inner = getattr(env, "env", None)
    return isinstance(env, SensorNoise | VectorSensorNoise) + (_noises_under(inner) if inner else 0)
