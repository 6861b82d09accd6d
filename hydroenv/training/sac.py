"""Training with Stable-Baselines3's SAC."""

import h5py

from hydroenv.io import hdf5
from hydroenv.training.base import Arrays, LogStep, parameter_arrays
from hydroenv.training.defaults import replayed_steps
from hydroenv.training.sac_models import FlowSAC, ResumableSAC
from hydroenv.training.sampled import SampledTraining

import torch  # isort: skip

_BUFFER_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
_WAITING_SHARE = 1 / 8  # For this share of a probed training, only the critic learns.


class SACTraining(SampledTraining):
    """Soft actor-critic, with a replay buffer that is saved with the training."""

    model: ResumableSAC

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

    def _make_model(self, exploration: float) -> ResumableSAC:
        hyperparameters = self.hyperparameters
        (num_inputs,) = self.env.observation_space.shape or ()
        buffer_steps = replayed_steps(hyperparameters, self.agents_per_flow * num_inputs)
        settings = {
            "buffer_size": buffer_steps * self.env.num_envs,
            "batch_size": hyperparameters.minibatch,
            "gradient_steps": hyperparameters.epochs,  # After each step of the batch.
            "gamma": hyperparameters.discount,
            "learning_rate": lambda _: self.learning_rate,
            "seed": self.seed,
            "device": self.device,
        }
        if self._scales is None:
            return ResumableSAC(self.env, exploration, **settings)
        return FlowSAC(self.env, exploration, self._scales.period, **settings)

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
        if isinstance(self.model, FlowSAC):
            self.model.actor_waits = self.updates.start < int(_WAITING_SHARE * self.updates.stop)
        super()._learn(seed, log_step)

    def _policy_modules(self) -> list[torch.nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu, torch.nn.Tanh()]
