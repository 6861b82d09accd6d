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
        names = observation_names_of(envs)
        self._entries = [names.index(choice("sensor", sensor, names)) for sensor in sensors]
        self._taps = np.array(taps)
        self._steady_observations, _ = envs.reset(options={"start": "steady"})
        self._perturbations = np.zeros((envs.num_envs, *self._taps.shape))

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        self._perturbations = np.roll(self._perturbations, 1, axis=1)
        self._perturbations[:, 0] = (observations - self._steady_observations)[:, self._entries]
        actions = (self._perturbations * self._taps).sum(axis=(1, 2))
        return actions[:, None]


def observation_names_of(envs: VectorEnv) -> list[str]:
    """Return the name of each entry of a native batch's observation."""
    return envs.unwrapped.observation_names
