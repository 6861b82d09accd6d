"""Training with Stable-Baselines3's SAC."""

from math import log
from typing import cast

import h5py
import numpy as np

from hydroenv.io import hdf5
from hydroenv.training.base import Arrays, LogStep, parameter_arrays
from hydroenv.training.defaults import replayed_steps
from hydroenv.training.sampled import ResumableModel, SampledTraining

import torch  # isort: skip
from stable_baselines3 import SAC  # isort: skip
from stable_baselines3.common.buffers import ReplayBuffer  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip

_BUFFER_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
# An action pays late, so the critic's target sums the rewards of this share of a period.
_RETURN_PERIODS = 0.25


class _ResumableSAC(SAC, ResumableModel):
    # Stable-Baselines3 declares both as optional. With the settings below, neither is None.
    replay_buffer: ReplayBuffer
    log_ent_coef: torch.Tensor

    def start_from(self, observations: np.ndarray) -> None:
        normaliser = cast(VecNormalize, self.get_vec_normalize_env())
        self._last_obs = observations
        self._last_original_obs = normaliser.get_original_obs()

    def rollout_state(self) -> Arrays:
        return {"last_observations": self._last_obs, "last_readings": self._last_original_obs}


class SACTraining(SampledTraining):
    """Soft actor-critic, with a replay buffer that is saved with the training."""

    model: _ResumableSAC

    def _make_learner_like(self, file: h5py.File) -> None:
        """Also give the buffer the stored size, which is smaller in older files."""
        super()._make_learner_like(file)
        buffer = self.model.replay_buffer
        stored_size = len(hdf5.dataset(file, "training/replay/rewards"))
        if 0 < stored_size < buffer.buffer_size:
            buffer.buffer_size = stored_size
            for name in _BUFFER_ARRAYS:
                setattr(buffer, name, getattr(buffer, name)[:stored_size])

    def _largest_output(self) -> float:
        return 1.0  # The network ends in tanh.

    def _make_model(self, exploration: float) -> _ResumableSAC:
        hyperparameters = self.hyperparameters
        (num_inputs,) = self.env.observation_space.shape or ()
        (num_outputs,) = self.env.action_space.shape or ()
        buffer_steps = replayed_steps(hyperparameters, self.agents_per_flow * num_inputs)
        model = _ResumableSAC(
            "MlpPolicy",
            self.env,
            buffer_size=buffer_steps * self.env.num_envs,
            learning_starts=0,
            batch_size=hyperparameters.minibatch,
            gradient_steps=hyperparameters.epochs,  # After each step of the batch.
            n_steps=round(_RETURN_PERIODS * self._scales.period) if self._scales else 1,
            gamma=hyperparameters.discount,
            learning_rate=lambda _: self.learning_rate,
            ent_coef="auto_0.02",  # The entropy's weight is learned, and starts at 0.02.
            # The target is the entropy of uniform noise from -exploration to exploration. SAC's
            # default target would keep stirring the flow at full scale to the end.
            target_entropy=num_outputs * log(2 * exploration),
            policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.Tanh},
            seed=self.seed,
            device=self.device,
        )
        log_std_layer = cast(torch.nn.Linear, model.actor.log_std)
        torch.nn.init.constant_(log_std_layer.bias, log(exploration))
        return model

    def _model_arrays(self) -> Arrays:
        model = self.model
        return {
            **parameter_arrays(model.actor.named_parameters("actor"), model.actor.optimizer),
            **parameter_arrays(model.critic.named_parameters("critic"), model.critic.optimizer),
            **parameter_arrays(model.critic_target.named_parameters("target")),
            **parameter_arrays([("entropy", model.log_ent_coef)], model.ent_coef_optimizer),
            **{f"replay/{name}": getattr(model.replay_buffer, name) for name in _BUFFER_ARRAYS},
        }

    def _learn(self, seed: int, log_step: LogStep) -> None:
        # The position in the ring buffer is not saved, because it follows from the step count.
        buffer = self.model.replay_buffer
        steps_done = len(self.history)
        buffer.pos = steps_done % buffer.buffer_size
        buffer.full = steps_done >= buffer.buffer_size
        super()._learn(seed, log_step)

    def _policy_modules(self) -> list[torch.nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu, torch.nn.Tanh()]
