"""A batch in scaled units, for Stable-Baselines3.

Its normalisation takes a variance under 1e-8 for none, and a pressure in metres and seconds may be
far smaller than that.
"""

import numpy as np

from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper  # isort: skip
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn  # isort: skip


class InScaledUnits(VecEnvWrapper):
    """A wrapper that divides the observations and the rewards by their units.

    Args:
        observation_units: [entry] the units, as `float32`.
    """

    def __init__(self, envs: VecEnv, observation_units: np.ndarray, reward_unit: float) -> None:
        super().__init__(envs)
        self._observation_units = observation_units
        self._reward_unit = reward_unit

    def reset(self) -> np.ndarray:
        return np.asarray(self.venv.reset()) / self._observation_units

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        for info in infos:
            if "terminal_observation" in info:
                info["terminal_observation"] = (
                    info["terminal_observation"] / self._observation_units
                )
        scaled_observations = np.asarray(observations) / self._observation_units
        return scaled_observations, rewards / self._reward_unit, ended, infos
