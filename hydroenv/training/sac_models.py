"""Stable-Baselines3's SAC, as it is and as it suits a flow whose period is known."""

from collections.abc import Iterator
from math import exp, log, sqrt
from typing import Any, cast

import numpy as np

from hydroenv.training.base import Arrays
from hydroenv.training.sampled import ResumableModel

import torch  # isort: skip
from stable_baselines3 import SAC  # isort: skip
from stable_baselines3.common.buffers import ReplayBuffer  # isort: skip
from stable_baselines3.common.policies import ContinuousCritic  # isort: skip
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor  # isort: skip
from stable_baselines3.common.utils import update_learning_rate  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip
from stable_baselines3.sac.policies import Actor, SACPolicy  # isort: skip

_NOISE_PERIODS = 0.07  # The correlation time of the exploration.
# The learning rates, as multiples of the training's.
_CRITIC_RATE = 2
_ACTOR_RATE = 0.05
_QUIET_OUTPUT = 0.01  # The factor on the first weights of a network's last layer.
# The exploration is small beside the critic's other inputs, so its first weights get this factor.
_LOUD_ACTIONS = 4
# The actor's loss has these weights on the squares of its outputs, and of their change in a step.
_SIZE_WEIGHT = 0.1
_CHANGE_WEIGHT = 0.5


class ResumableSAC(SAC, ResumableModel):
    """SAC with a learned weight of the entropy, and with two layers of 64 units.

    Args:
        exploration: The first deviation of the actor's outputs.
        settings: Those of Stable-Baselines3's `SAC`.
    """

    networks: type[SACPolicy] = SACPolicy
    first_entropy_weight = 0.02

    # Stable-Baselines3 declares both as optional. With the settings below, neither is None.
    replay_buffer: ReplayBuffer
    log_ent_coef: torch.Tensor

    def __init__(self, env: VecNormalize, exploration: float, **settings: Any) -> None:
        (num_outputs,) = env.action_space.shape or ()
        super().__init__(
            self.networks,
            env,
            learning_starts=0,
            ent_coef=f"auto_{self.first_entropy_weight}",
            # The target is the entropy of uniform noise from -exploration to exploration. SAC's
            # default target would keep stirring the flow at full scale to the end.
            target_entropy=num_outputs * log(2 * exploration),
            policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.Tanh},
            **settings,
        )
        log_std_layer = cast(torch.nn.Linear, self.actor.log_std)
        torch.nn.init.constant_(log_std_layer.bias, log(exploration))

    def start_from(self, observations: np.ndarray) -> None:
        normaliser = cast(VecNormalize, self.get_vec_normalize_env())
        self._last_obs = observations
        self._last_original_obs = normaliser.get_original_obs()

    def rollout_state(self) -> Arrays:
        return {"last_observations": self._last_obs, "last_readings": self._last_original_obs}


class _QuietNetworks(SACPolicy):
    """An actor that starts near no control, and critics that start near the value 0."""

    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Actor:
        actor = super().make_actor(features_extractor)
        _quieten(cast(torch.nn.Linear, actor.mu))
        _quieten(cast(torch.nn.Linear, actor.log_std))
        return actor

    def make_critic(
        self, features_extractor: BaseFeaturesExtractor | None = None
    ) -> ContinuousCritic:
        # Feedback pays by the product of a sensor and an action, which tanh units are slow to form.
        self.critic_kwargs["activation_fn"] = torch.nn.ReLU
        critic = super().make_critic(features_extractor)
        (num_actions,) = self.action_space.shape or ()
        for network in critic.q_networks:
            first_layer, *_, last_layer = cast(Iterator[torch.nn.Linear], network.children())
            first_layer.weight.detach()[:, -num_actions:] *= _LOUD_ACTIONS
            _quieten(last_layer)
        return critic


class FlowSAC(ResumableSAC):
    """SAC for a flow, in which one action changes the return very little, and late.

    The errors of a young critic are then larger than the action's true effect, and an actor that
    follows them may run to its limits and stay there. So the actor learns far more slowly than the
    critic, whose target sums the rewards of a whole period. The exploration is correlated in time,
    as in Eberhard et al. (2023), because a flow hardly answers white noise.

    The critic hardly sees an action that flips at every step, nor a slow drift. The actor's loss
    therefore also weighs the change of its outputs, as in Mysore et al. (2021), and their size.

    Args:
        period: The actions in a period of the flow.

    Attributes:
        actor_waits: Whether only the critic learns for now.
    """

    networks = _QuietNetworks
    first_entropy_weight = 0.001

    def __init__(
        self, env: VecNormalize, exploration: float, period: float, **settings: Any
    ) -> None:
        super().__init__(env, exploration, n_steps=round(period), **settings)
        self.actor_waits = False
        self._kept_noise = exp(-1 / (_NOISE_PERIODS * period))
        (num_outputs,) = env.action_space.shape or ()
        self._noise = torch.zeros(env.num_envs, num_outputs, device=self.device)
        self.actor.optimizer.register_step_pre_hook(self._add_gradient_of_penalties)
        for optimiser in (self.actor.optimizer, self.critic.optimizer):
            # On a CPU, Adam's many small operations would take a fifth of the training's time.
            optimiser.param_groups[0]["fused"] = self.device.type == "cpu"

    def rollout_state(self) -> Arrays:
        return super().rollout_state() | {"noise": self._noise}

    def _sample_action(self, *unused: Any, **also_unused: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the next actions twice: for the batch, and for the replay buffer."""
        new_noise = sqrt(1 - self._kept_noise**2) * torch.randn_like(self._noise)
        self._noise[:] = self._kept_noise * self._noise + new_noise
        observations = torch.as_tensor(self._last_obs, device=self.device)
        with torch.no_grad():
            mean, log_deviation, _ = self.actor.get_action_dist_params(observations)
        actions = torch.tanh(mean + log_deviation.exp() * self._noise).numpy(force=True)
        return actions, actions

    def _add_gradient_of_penalties(self, *unused: Any) -> None:
        """Add the gradient of the weighted size and change of the outputs to the actor's."""
        buffer = self.replay_buffer
        num_pairs = max(self.batch_size // 2, 1)
        # Like the buffer's own samples, these come from the generator that each update seeds.
        steps = np.random.randint(buffer.size(), size=num_pairs)  # noqa: NPY002
        envs = np.random.randint(buffer.n_envs, size=num_pairs)  # noqa: NPY002
        pairs = np.stack([buffer.observations[steps, envs], buffer.next_observations[steps, envs]])
        outputs = self.actor.mu(self.actor.latent_pi(buffer.to_torch(pairs)))
        before, after = outputs
        size = outputs.square().mean()
        change = (after - before).square().mean()
        penalty = _SIZE_WEIGHT * size + _CHANGE_WEIGHT * change
        penalty.backward()

    def _update_learning_rate(self, optimizers: object) -> None:
        rate = self.lr_schedule(self._current_progress_remaining)
        update_learning_rate(self.critic.optimizer, _CRITIC_RATE * rate)
        if self.actor_waits:
            rate = 0.0
        update_learning_rate(self.actor.optimizer, _ACTOR_RATE * rate)
        update_learning_rate(cast(torch.optim.Adam, self.ent_coef_optimizer), rate)


def _quieten(layer: torch.nn.Linear) -> None:
    """Make the outputs of a layer nearly 0."""
    layer.weight.detach().mul_(_QUIET_OUTPUT)
    layer.bias.detach().zero_()
