"""Training by backpropagation through the flow, over short horizons.

An update follows the policy for one rollout. It then backpropagates the mean reward through the
solver's adjoint, the sensors and the policy. The episodes continue from the rollout's end, but no
later gradient flows back past that point.
"""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import native_batch
from hydroenv.envs.vector import episodes_of
from hydroenv.runtime.arrays import beside
from hydroenv.runtime.errors import SolverError
from hydroenv.torch import DifferentiableFlow
from hydroenv.training.base import Arrays, LogStep, Training, parameter_arrays, statistics_arrays
from hydroenv.training.probing import SENSOR_CLIP
from hydroenv.training.scaling import Scaling

import torch  # isort: skip
from stable_baselines3.common.running_mean_std import RunningMeanStd  # isort: skip

_HIDDEN_WIDTH = 64
# Adam gets a short memory, as in Xu et al. (2022), because the gradients are exact and few.
_ADAM_BETAS = (0.7, 0.95)


@dataclass
class _Rollout:
    """The values at each step of a rollout. A step that failed has only its inputs.

    Attributes:
        inputs: The network's inputs, before normalisation.
        objectives: The objective's means over the step, or None if the objective is the cost.
    """

    inputs: list[torch.Tensor] = field(default_factory=list)
    rewards: list[torch.Tensor] = field(default_factory=list)
    objectives: list[np.ndarray | None] = field(default_factory=list)


class GradientTraining(Training):
    """Gradient ascent on the mean reward of each rollout, with the solver's exact gradient."""

    def _set_up(self) -> None:
        self.sim = native_batch(self.env_id, self.hyperparameters.num_envs, self.config)
        observations, _ = self.sim.reset(seed=self.seed)
        num_inputs = self._network_inputs(torch.tensor(observations)).shape[-1]
        num_outputs = 1 if self.windows else batch_of(self.sim).physics.num_actions

        torch.manual_seed(self.seed)
        # The order in which the layers are made decides which random weights each one draws.
        output_layer = torch.nn.Linear(_HIDDEN_WIDTH, num_outputs)
        self._network = torch.nn.Sequential(
            torch.nn.Linear(num_inputs, _HIDDEN_WIDTH),
            torch.nn.Tanh(),
            torch.nn.Linear(_HIDDEN_WIDTH, _HIDDEN_WIDTH),
            torch.nn.Tanh(),
            output_layer,
            torch.nn.Tanh(),
        ).to(self.device, torch.float64)
        for parameter in output_layer.parameters():  # The first policy applies no control.
            torch.nn.init.zeros_(parameter)
        self._optimiser = torch.optim.Adam(self._network.parameters(), betas=_ADAM_BETAS)
        self._input_statistics = RunningMeanStd(shape=(num_inputs,))

    def _learn(self, seed: int, log_step: LogStep) -> None:
        hyperparameters = self.hyperparameters
        batch = batch_of(self.sim)
        flow = DifferentiableFlow(self.sim, precision=batch.setup.engine.precision)
        # The rollout steps a copy of the flow, so the batch counts no steps and ends no episodes.
        # Both are done here, which means that an episode can end only where a rollout does.
        episodes = episodes_of(self.sim)
        episodes.elapsed = episodes.elapsed + hyperparameters.rollout_steps
        ended = episodes.elapsed >= hyperparameters.episode_steps

        rollout = self._roll_out(flow, seed)
        if len(rollout.rewards) < hyperparameters.rollout_steps:
            # A step failed, so there is no gradient. Every episode ends, with the penalty.
            penalty = batch.simulations.first.task.penalty
            rollout.rewards.append(torch.full([hyperparameters.num_envs], penalty))
            ended[:] = True
        elif self.history:  # The first rollout only measures the scales of the inputs.
            self._ascend(torch.stack(rollout.rewards).mean())
        inputs = torch.stack(rollout.inputs).flatten(end_dim=-2)
        self._input_statistics.update(inputs.numpy(force=True))
        self._log_rollout(rollout, ended, log_step)

        self.sim.set_state(flow.get_state())
        if ended.any():
            self.sim.reset(options={"reset_mask": ended})

    def _roll_out(self, flow: DifferentiableFlow, seed: int) -> _Rollout:
        """Follow the policy with exploration noise, until the rollout is whole or a step fails."""
        generator = torch.Generator()
        generator.manual_seed(seed)
        rollout = _Rollout()
        with suppress(SolverError):
            for _ in range(self.hyperparameters.rollout_steps):
                inputs = self._network_inputs(flow.observation)
                rollout.inputs.append(inputs)
                actions = self._mean_actions(inputs)
                noise = torch.randn(actions.shape, generator=generator, dtype=actions.dtype)
                noisy_actions = actions + self.hyperparameters.exploration * noise.to(self.device)
                _observation, reward = flow.step(noisy_actions)
                rollout.rewards.append(reward)
                rollout.objectives.append(flow.means.get(self.objective))
        return rollout

    def _log_rollout(self, rollout: _Rollout, ended: np.ndarray, log_step: LogStep) -> None:
        """Log a whole rollout. The steps after a failed one get a reward of zero.

        Args:
            ended: [environment] whether the episode ends at the rollout's last step.
        """
        num_envs = self.hyperparameters.num_envs
        num_steps = self.hyperparameters.rollout_steps
        for step in range(num_steps):
            if step < len(rollout.rewards):
                rewards = rollout.rewards[step].numpy(force=True)
            else:
                rewards = np.zeros(num_envs)
            objectives = rollout.objectives[step] if step < len(rollout.objectives) else None
            if objectives is not None:
                objectives = objectives.reshape(num_envs, -1).sum(axis=1)  # Over the bodies.
            is_last_step = step == num_steps - 1
            log_step(rewards, objectives, ended & is_last_step)

    def _ascend(self, reward: torch.Tensor) -> None:
        """Take one step of the optimiser along the reward's normalised gradient."""
        self._optimiser.zero_grad()
        (-reward).backward()
        parameters = self._network.parameters()
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        # In a chaotic flow one gradient may be a thousand times the next, so only the direction
        # is used.
        norm = torch.nn.utils.get_total_norm(gradients)
        if 0 < norm < torch.inf:
            for gradient in gradients:
                gradient /= norm
            self._optimiser.param_groups[0]["lr"] = self.learning_rate
            self._optimiser.step()

    def _network_inputs(self, observations: torch.Tensor) -> torch.Tensor:
        """Return the scaled observations, as [environment, agent, entry] if there are agents."""
        windows = self.windows
        units = torch.as_tensor(self.input_units, device=observations.device)
        if windows is None:
            return observations / units
        # The index -1 in a window reads the zero that is appended here.
        padded = torch.nn.functional.pad(observations, (0, 1))
        return padded[:, windows.entries] / units

    def _mean_actions(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return the actions [environment, actuator], without exploration noise."""
        mean, scale = self._normalisation()
        normalised = (inputs - beside(inputs, mean)) / beside(inputs, scale)
        outputs = self._network(normalised.clip(-SENSOR_CLIP, SENSOR_CLIP))
        return outputs.reshape(self.hyperparameters.num_envs, -1)

    def _policy_modules(self) -> list[torch.nn.Module]:
        return list(self._network)

    def _policy_scaling(self) -> Scaling:
        return Scaling.of_units(self.input_units).renormalised(*self._normalisation())

    def _normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and the standard deviations of the inputs so far."""
        statistics = self._input_statistics
        return statistics.mean, np.sqrt(statistics.var + 1e-8)

    def _learner_arrays(self) -> Arrays:
        return {
            **parameter_arrays(self._network.named_parameters(), self._optimiser),
            **statistics_arrays("observations", self._input_statistics),
        }
