"""An environment's or a batch's actuators, as agents."""

from typing import Any

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.spaces import observation_box
from hydroenv.runtime.errors import InputError


class Team:
    """Attributes:
    windows: Gives each agent's observation from the whole.
    local_weight: The share of an agent's reward that is over its window alone.
    """

    def __init__(self, env: Any, whole_space: Any) -> None:
        batch = batch_of(env)
        simulation, self.size = batch.simulations.first, batch.physics.num_actions
        if self.size < 2:
            raise InputError("Agents need a flow with several actuators, and this has one.")
        if whole_space.shape != (len(simulation.sensors.names),):
            raise InputError("Agents need the flow's own observation: reshape it after them.")
        self.windows, self.local_weight = simulation.sensors.windows, simulation.task.local_weight
        self.observation_space = observation_box(self.windows.entries.shape[1])

    def rewards(self, whole: Any, local: np.ndarray) -> np.ndarray:
        """[..., agent] from the whole flow's rewards, and those over each agent's window."""
        weight = self.local_weight
        return weight * local + (1 - weight) * np.asarray(whole)[..., None]
