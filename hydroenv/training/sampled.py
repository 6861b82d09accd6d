"""What the methods from Stable-Baselines3 share: a normalised batch, and the learning loop."""

from abc import abstractmethod
from typing import Any, cast

import numpy as np

from hydroenv.envs.base import batch_of, unwrap_flow
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.sb3 import make_vec_env
from hydroenv.training.base import Arrays, LogStep, Training, statistics_arrays
from hydroenv.training.units import InScaledUnits
from hydroenv.wrappers import AgentsAsEnvs

from stable_baselines3.common.base_class import BaseAlgorithm  # isort: skip
from stable_baselines3.common.logger import Logger  # isort: skip
from stable_baselines3.common.running_mean_std import RunningMeanStd  # isort: skip
from stable_baselines3.common.utils import set_random_seed  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip


class ResumableModel(BaseAlgorithm):
    """A Stable-Baselines3 algorithm that exposes what one rollout hands on to the next."""

    @abstractmethod
    def start_from(self, observations: np.ndarray) -> None:
        """Start the first rollout from the normalised observations of a reset."""

    @abstractmethod
    def rollout_state(self) -> Arrays:
        """Return writable views of what the next rollout starts from."""


class SampledTraining(Training):
    """A training by a model-free method of Stable-Baselines3.

    Attributes:
        env: The batch as the model sees it: normalised, and with each agent as an environment.
        model: Stable-Baselines3's algorithm.
    """

    env: VecNormalize
    model: ResumableModel

    @property
    def agents_per_flow(self) -> int:
        """The number of agents in each flow of the batch, or 1 if the flow has no agents."""
        return self.env.num_envs // self.hyperparameters.num_envs

    @abstractmethod
    def _make_model(self) -> ResumableModel:
        """Make the algorithm, on `env`."""

    @abstractmethod
    def _model_arrays(self) -> Arrays:
        """Return writable views of the model's networks, optimisers and replay buffer, if any."""

    def _set_up(self) -> None:
        vec_env = make_vec_env(
            self.env_id,
            self.hyperparameters.num_envs,
            max_episode_steps=self.hyperparameters.episode_steps,
            env_kwargs=self.config.to_keywords(),
            wrappers=[
                lambda envs: AgentsAsEnvs(envs) if batch_of(envs).setup.flow.agents else envs
            ],
        )
        unwrapped = vec_env.get_attr("unwrapped")[0]
        self.sim = cast(FlowVectorEnv, unwrap_flow(unwrapped))
        self._reward_unit = batch_of(self.sim).simulations.first.task.cost_unit
        scaled_env = InScaledUnits(vec_env, self.input_units, self._reward_unit)
        self.env = VecNormalize(scaled_env, gamma=self.hyperparameters.discount)
        self.model = self._make_model()
        self.model.set_logger(Logger(None, []))  # This logger writes nothing.
        self.model.start_from(cast(np.ndarray, self.env.reset()))

    def _learn(self, seed: int, log_step: LogStep) -> None:
        num_agents = self.agents_per_flow

        def callback(model_locals: dict[str, Any], model_globals: object) -> bool:
            """Log a step for each flow, and tell Stable-Baselines3 to continue."""
            agent_rewards = self.env.get_original_reward().reshape(-1, num_agents)
            infos = model_locals["infos"]
            if self.objective == "cost":
                objectives = np.array([info["cost"] for info in infos])
            else:
                objectives = np.array([np.sum(info["mean"][self.objective]) for info in infos])
            ended = model_locals["dones"][::num_agents]  # A flow's agents all end together.
            log_step(self._reward_unit * agent_rewards.mean(axis=1), objectives, ended)
            return True

        set_random_seed(seed)
        steps_per_update = self.hyperparameters.rollout_steps * self.env.num_envs
        self.model.num_timesteps = self.updates.start * steps_per_update
        self.model.learn(steps_per_update, callback, reset_num_timesteps=False)

    @property
    def _observation_statistics(self) -> RunningMeanStd:
        return cast(RunningMeanStd, self.env.obs_rms)  # The observation is not a dictionary.

    def _normalisation(self) -> tuple[np.ndarray, np.ndarray, float]:
        statistics = self._observation_statistics
        return statistics.mean, np.sqrt(statistics.var + self.env.epsilon), self.env.clip_obs

    def _learner_arrays(self) -> Arrays:
        return {
            **self.model.rollout_state(),
            "discounted_returns": self.env.returns,
            **statistics_arrays("observations", self._observation_statistics),
            **statistics_arrays("returns", self.env.ret_rms),
            **self._model_arrays(),
        }
