"""Stable-Baselines3's SAC."""

from math import log
from pathlib import Path
from typing import Any

from hydroenv.io import hdf5
from hydroenv.training.base import Arrays, Record, learnt
from hydroenv.training.defaults import replayed_steps
from hydroenv.training.sampled import SampledTraining

import torch  # isort: skip
from stable_baselines3 import SAC  # isort: skip

_REPLAYED = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class _ResumableSAC(SAC):
    def begin(self, observations: Any) -> None:
        self._last_obs = observations
        self._last_original_obs = self.get_vec_normalize_env().get_original_obs()  # type: ignore[union-attr]

    def carried_over(self) -> dict[str, Any]:
        return {"last_observations": self._last_obs, "last_readings": self._last_original_obs}


class SACTraining(SampledTraining):
    def make_model(self) -> SAC:
        tuning, env = self.tuning, self.env
        (inputs,), (outputs,) = env.observation_space.shape or (), env.action_space.shape or ()
        agents = env.num_envs // tuning.num_envs
        model = _ResumableSAC(
            "MlpPolicy",
            env,
            buffer_size=replayed_steps(tuning, agents * inputs) * env.num_envs,
            learning_starts=0,
            batch_size=tuning.minibatch,
            gradient_steps=tuning.epochs,
            gamma=tuning.discount,
            learning_rate=lambda _: self.learning_rate,
            # The usual target would stir the flow at full scale to the end.
            ent_coef="auto_0.02",
            target_entropy=outputs * log(2 * tuning.exploration),
            policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.Tanh},
            seed=self.seed,
            device=self.device,
        )
        torch.nn.init.constant_(model.actor.log_std.bias, log(tuning.exploration))  # type: ignore[attr-defined]
        return model

    def load(self, path: Path) -> None:
        """A training goes on with the buffer that it had, which in older files is shorter."""
        buffer = self.model.replay_buffer
        with hdf5.reading(path, "training") as file:
            stored = len(hdf5.dataset(file, "training/replay/rewards"))
        if 0 < stored < buffer.buffer_size:
            buffer.buffer_size = stored
            for name in _REPLAYED:
                setattr(buffer, name, getattr(buffer, name)[:stored])
        super().load(path)

    def model_arrays(self) -> Arrays:
        model = self.model
        return {
            **learnt(model.actor.named_parameters("actor"), model.actor.optimizer),
            **learnt(model.critic.named_parameters("critic"), model.critic.optimizer),
            **learnt(model.critic_target.named_parameters("target")),
            **learnt([("entropy", model.log_ent_coef)], model.ent_coef_optimizer),
            **{f"replay/{name}": getattr(model.replay_buffer, name) for name in _REPLAYED},
        }

    def _learn(self, seed: int, record: Record) -> None:
        buffer = self.model.replay_buffer
        laps, buffer.pos = divmod(len(self.history), buffer.buffer_size)
        buffer.full = laps > 0
        super()._learn(seed, record)

    def _modules(self) -> list[torch.nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu, torch.nn.Tanh()]
