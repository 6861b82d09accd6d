"""Stable-Baselines3's PPO."""

from math import log
from typing import Any

import numpy as np

from hydroenv.training.base import Arrays, learnt
from hydroenv.training.sampled import SampledTraining

import torch  # isort: skip
from stable_baselines3 import PPO  # isort: skip


class _ResumablePPO(PPO):
    def begin(self, observations: Any) -> None:
        self._last_obs, self._last_episode_starts = observations, np.ones(len(observations), bool)

    def carried_over(self) -> dict[str, Any]:
        return {"last_observations": self._last_obs, "episode_starts": self._last_episode_starts}


class PPOTraining(SampledTraining):
    def make_model(self) -> PPO:
        tuning = self.tuning
        return _ResumablePPO(
            "MlpPolicy",
            self.env,
            n_steps=tuning.rollout_steps,
            batch_size=tuning.minibatch,
            n_epochs=tuning.epochs,
            gamma=tuning.discount,
            learning_rate=lambda _: self.learning_rate,
            policy_kwargs={"log_std_init": log(tuning.exploration)},
            seed=self.seed,
            device=self.device,
        )

    def model_arrays(self) -> Arrays:
        return learnt(self.model.policy.named_parameters(), self.model.policy.optimizer)

    def _modules(self) -> list[torch.nn.Module]:
        return [*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net]
