"""A batch as Stable-Baselines3's networks see it: with scaled inputs, actions and rewards."""

import numpy as np
from gymnasium.spaces import Box

from hydroenv.training.scaling import Scaling

from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper  # isort: skip
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn  # isort: skip


class ScaledEnv(VecEnvWrapper):
    """A wrapper that applies a `Scaling`, and holds each agent's memory.

    Args:
        envs: A batch in which each agent is an environment.
        reward_unit: The divisor of the rewards. Stable-Baselines3's normalisation takes a variance
            under 1e-8 for none, and a cost in metres and seconds may be far smaller than that.
        largest_output: The limit of the network's outputs, in the scaling's unit of actions.

    Attributes:
        memory_state: [agent, value] the flattened states of the memories, written in place.
    """

    def __init__(
        self, envs: VecEnv, scaling: Scaling, reward_unit: float, largest_output: float
    ) -> None:
        inputs = Box(-np.inf, np.inf, (scaling.input_count,), np.float32)
        outputs = Box(-largest_output, largest_output, envs.action_space.shape, np.float32)
        super().__init__(envs, inputs, outputs)
        self._scaling = scaling
        self._reward_unit = reward_unit
        self._actions = np.zeros((envs.num_envs, *outputs.shape))
        self.memory_state = np.zeros((envs.num_envs, scaling.state_size))

    def reset(self) -> np.ndarray:
        has_begun = np.ones(self.num_envs, dtype=bool)
        return self._observe(np.asarray(self.venv.reset()), has_begun)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = (self._scaling.action_unit * actions).clip(-1, 1)
        self.venv.step_async(self._actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        for agent in np.flatnonzero(ended):
            info = infos[agent]
            info["terminal_observation"], _ = self._scaling.inputs(
                info["terminal_observation"], self._actions[agent], self.memory_state[agent]
            )
        inputs = self._observe(np.asarray(observations), has_begun=ended)
        return inputs, rewards / self._reward_unit, ended, infos

    def _observe(self, observations: np.ndarray, has_begun: np.ndarray) -> np.ndarray:
        """Return the network's inputs, and remember them. A new episode's memory starts empty."""
        last_actions = np.where(has_begun[:, None], 0, self._actions)
        state = np.where(has_begun[:, None], 0, self.memory_state)
        inputs, self.memory_state[:] = self._scaling.inputs(observations, last_actions, state)
        return inputs
