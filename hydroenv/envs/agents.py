"""The actuators of an environment or a batch, as separate agents."""

from typing import SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from hydroenv.envs.base import batch_of
from hydroenv.envs.spaces import observation_box
from hydroenv.runtime.errors import InputError


class Team:
    """The agents of one flow, one for each actuator.

    Args:
        whole_space: The space of one whole flow's observation, as any wrappers have left it.

    Attributes:
        size: The number of agents.
        windows: The function that gives each agent's observation from the whole observation.
        local_weight: The share of an agent's reward that is taken over its window alone.
        observation_space: The space of one agent's observation.
    """

    def __init__(self, env: gym.Env | VectorEnv, whole_space: gym.Space) -> None:
        batch = batch_of(env)
        simulation = batch.simulations.first
        self.size = batch.physics.num_actions
        if self.size < 2:
            amount = "one" if self.size else "none"
            raise InputError(f"Agents need a flow with several actuators, and this has {amount}.")
        if whole_space.shape != (len(simulation.sensors.names),):
            raise InputError("Agents need the flow's own observation: reshape it after them.")
        self.windows = simulation.sensors.windows
        self.local_weight = simulation.task.local_weight
        self.observation_space = observation_box(self.windows.entries.shape[1])

    def rewards(self, whole: SupportsFloat | np.ndarray, local: np.ndarray) -> np.ndarray:
        """Return the agents' rewards as [..., agent].

        Args:
            whole: [...] the rewards of the whole flow.
            local: [..., agent] the rewards over each agent's window.
        """
        weight = self.local_weight
        return weight * local + (1 - weight) * np.asarray(whole)[..., None]
