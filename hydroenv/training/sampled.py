"""What Stable-Baselines3's methods share: its normalised view of the batch, and its loop."""

from abc import abstractmethod
from typing import Any, cast

import numpy as np

from hydroenv.envs.base import batch_of, flow_under
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.sb3 import make_vec_env
from hydroenv.training.base import Arrays, Record, Training, moments
from hydroenv.wrappers import AgentsAsEnvs

from stable_baselines3.common.logger import Logger  # isort: skip
from stable_baselines3.common.utils import set_random_seed  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip


class SampledTraining(Training):
    """Attributes:
    env, model: Stable-Baselines3's. The model shows what one rollout hands on to the next.
    """

    @abstractmethod
    def make_model(self) -> Any: ...

    @abstractmethod
    def model_arrays(self) -> Arrays: ...

    def _set_up(self) -> None:
        batch = make_vec_env(
            self.env_id,
            self.tuning.num_envs,
            max_episode_steps=self.tuning.episode_steps,
            env_kwargs=self.config.to_keywords(),
            wrappers=[lambda e: AgentsAsEnvs(e) if batch_of(e).setup.flow.agents else e],
        )
        self.sim = cast(FlowVectorEnv, flow_under(batch.get_attr("unwrapped")[0]))
        self.env = VecNormalize(batch, gamma=self.tuning.discount)
        self.model = self.make_model()
        self.model.set_logger(Logger(None, []))
        self.model.begin(self.env.reset())

    def _learn(self, seed: int, record: Record) -> None:
        agents = self.env.num_envs // self.tuning.num_envs

        def on_step(variables: dict[str, Any], _: object) -> bool:
            rewards, objectives = self.env.get_original_reward().reshape(-1, agents), None
            if self.objective != "cost":
                objectives = [np.sum(i["mean"][self.objective]) for i in variables["infos"]]
            record(rewards.mean(axis=1), objectives, variables["dones"][::agents])
            return True

        set_random_seed(seed)
        steps = self.tuning.rollout_steps * self.env.num_envs
        self.model.num_timesteps = self.updates.start * steps
        self.model.learn(steps, on_step, reset_num_timesteps=False)

    def _normalisation(self) -> tuple[np.ndarray, np.ndarray, float]:
        statistics: Any = self.env.obs_rms
        return statistics.mean, np.sqrt(statistics.var + self.env.epsilon), self.env.clip_obs

    def _arrays(self) -> Arrays:
        return {
            **self.model.carried_over(),
            "discounted_returns": self.env.returns,
            **moments("observations", self.env.obs_rms),
            **moments("returns", self.env.ret_rms),
            **self.model_arrays(),
        }
