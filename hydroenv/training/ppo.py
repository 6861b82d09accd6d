"""Training with Stable-Baselines3's PPO."""

import warnings
from math import log

import numpy as np

from hydroenv.training.base import Arrays, parameter_arrays
from hydroenv.training.sampled import ResumableModel, SampledTraining

import torch  # isort: skip
from stable_baselines3 import PPO  # isort: skip


class _ResumablePPO(PPO, ResumableModel):
    def start_from(self, observations: np.ndarray) -> None:
        self._last_obs = observations
        self._last_episode_starts = np.ones(len(observations), bool)

    def rollout_state(self) -> Arrays:
        return {"last_observations": self._last_obs, "episode_starts": self._last_episode_starts}


class PPOTraining(SampledTraining):
    """Proximal policy optimisation, with Stable-Baselines3's default networks."""

    model: _ResumablePPO

    def _largest_output(self) -> float:
        return 1 / self.scaling.action_unit  # Only the actuators' own limits clip the outputs.

    def _make_model(self, exploration: float) -> _ResumablePPO:
        hyperparameters = self.hyperparameters
        with warnings.catch_warnings():
            # That advice is for environments on the host. The user has put these on the device.
            warnings.filterwarnings("ignore", "You are trying to run .* on the GPU")
            return _ResumablePPO(
                "MlpPolicy",
                self.env,
                n_steps=hyperparameters.rollout_steps,
                batch_size=hyperparameters.minibatch,
                n_epochs=hyperparameters.epochs,
                gamma=hyperparameters.discount,
                learning_rate=lambda _: self.learning_rate,
                policy_kwargs={"log_std_init": log(exploration)},
                seed=self.seed,
                device=self.device,
            )

    def _model_arrays(self) -> Arrays:
        return parameter_arrays(self.model.policy.named_parameters(), self.model.policy.optimizer)

    def _policy_modules(self) -> list[torch.nn.Module]:
        return [*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net]
