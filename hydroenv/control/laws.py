"""Control laws for a batch, other than `PDController`. An instance serves for one episode."""

from collections.abc import Callable, Sequence

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from hydroenv.runtime.checks import choice

Controller = Callable[[np.ndarray], np.ndarray]
"""A function that returns the action for an observation."""


class Steady:
    """A constant action, whatever the observation."""

    def __init__(self, envs: VectorEnv, action: ArrayLike) -> None:
        self._actions = np.broadcast_to(action, envs.action_space.shape or ())

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self._actions


class FeedForward:
    """A finite impulse response filter that drives one actuator.

    The action is a weighted sum of the last few observations, each less the steady flow's
    observation. To read the steady flow's observation, the constructor resets the batch.

    Args:
        sensors: The names of the entries of the observation to read.
        taps: The weights, as [age, sensor], with the newest observation first.
    """

    def __init__(self, envs: VectorEnv, sensors: Sequence[str], taps: ArrayLike) -> None:
        names = _observation_names(envs)
        self._entries = [names.index(choice("sensor", sensor, names)) for sensor in sensors]
        self._taps = np.array(taps)
        self._steady_observations, _ = envs.reset(options={"start": "steady"})
        self._perturbations = np.zeros((envs.num_envs, *self._taps.shape))

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        self._perturbations = np.roll(self._perturbations, 1, axis=1)
        self._perturbations[:, 0] = (observations - self._steady_observations)[:, self._entries]
        actions = (self._perturbations * self._taps).sum(axis=(1, 2))
        return actions[:, None]


class Merging:
    """Switched proportional control that merges convection rolls into one pair, and weakens it.

    A single pair of rolls carries the least heat. The controller observes the velocity above each
    heater. While a shorter Fourier mode of the vertical velocity is stronger than the longest mode,
    the heaters amplify the longest mode. Otherwise each heater opposes the vertical velocity above
    it.

    The probes must be in the heaters' order, and evenly spaced over one period. Each gain is a
    number, or [environment, 1] for gains that differ across a batch.

    Args:
        opposing: The gain on the vertical velocity, once the rolls have merged.
        feeding: The gain on the longest mode, until the rolls have merged.
    """

    def __init__(self, envs: VectorEnv, opposing: ArrayLike, feeding: ArrayLike) -> None:
        self._opposing = np.asarray(opposing)
        self._feeding = np.asarray(feeding)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """Return the actions [environment, heater] for observations [environment, 2 * heater]."""
        v = observations[:, 1::2].astype(float)  # The observation alternates between u and v.
        spectrum = np.fft.rfft(v)
        wavenumbers = np.arange(spectrum.shape[1])
        longest_mode = np.fft.irfft(spectrum * (wavenumbers == 1), v.shape[1])
        strongest_wavenumber = 1 + np.abs(spectrum[:, 1:]).argmax(axis=1, keepdims=True)
        is_merged = strongest_wavenumber == 1
        return np.where(is_merged, -self._opposing * v, self._feeding * longest_mode)


def _observation_names(envs: VectorEnv) -> list[str]:
    return envs.unwrapped.observation_names
