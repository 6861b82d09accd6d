"""Classical controllers of a batch, beside `PDController`. Each is made for one episode."""

from collections.abc import Callable

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

Controller = Callable[[np.ndarray], np.ndarray]
"""Returns the action for an observation."""


class Steady:
    def __init__(self, envs: VectorEnv, action: ArrayLike) -> None:
        self._actions = np.broadcast_to(action, envs.action_space.shape or ())

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self._actions


class FeedForward:
    """One action, as a weighted sum of the last few observations' departures from the steady flow.

    Args:
        taps: [age, sensor], newest first.
    """

    def __init__(self, envs: VectorEnv, taps: ArrayLike) -> None:
        self._taps, (self._steady, _) = np.array(taps), envs.reset(options={"start": "steady"})
        self._past = np.zeros((envs.num_envs, *self._taps.shape))

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        self._past = np.roll(self._past, 1, axis=1)
        self._past[:, 0] = observations - self._steady
        return (self._past * self._taps).sum(axis=(1, 2))[:, None]


class Merging:
    """Opposes the vertical velocity above each heater. But while shorter waves outweigh the
    longest, it feeds that one, so that the rolls merge into the pair that carries least heat."""

    def __init__(self, envs: VectorEnv, opposing: ArrayLike, feeding: ArrayLike) -> None:
        self._opposing = np.asarray(opposing)
        self._feeding = np.asarray(feeding)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        v = observations[:, 1::2].astype(float)
        waves = np.fft.rfft(v)
        longest = np.fft.irfft(waves * (np.arange(waves.shape[1]) == 1), v.shape[1])
        is_merged = np.abs(waves[:, 1:]).argmax(axis=1, keepdims=True) == 0
        return np.where(is_merged, -self._opposing * v, self._feeding * longest)
