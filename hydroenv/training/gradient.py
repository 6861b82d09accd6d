"""Backpropagation through the flow, over short horizons.

An update follows the policy for a rollout, and goes back through the solver's adjoint, the sensors
and the policy itself. The episodes go on from where it ended, with the graph cut there.
"""

from contextlib import suppress

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import native_batch
from hydroenv.envs.vector import episodes_of
from hydroenv.runtime.arrays import beside
from hydroenv.runtime.errors import SolverError
from hydroenv.torch import DifferentiableFlow
from hydroenv.training.base import Arrays, Record, Training, learnt, moments

import torch  # isort: skip
from stable_baselines3.common.running_mean_std import RunningMeanStd  # isort: skip

_WIDTH, _CLIP = 64, 10.0
_BETAS = 0.7, 0.95  # A short memory, as in Xu et al. (2022): the gradients are exact, and few.


class GradientTraining(Training):
    def _set_up(self) -> None:
        self.sim = native_batch(self.env_id, self.tuning.num_envs, self.config)
        observations, _ = self.sim.reset(seed=self.seed)
        inputs = self._seen(torch.tensor(observations)).shape[-1]
        outputs = 1 if self.windows else batch_of(self.sim).physics.num_actions
        torch.manual_seed(self.seed)
        linear, tanh = torch.nn.Linear, torch.nn.Tanh()
        last = linear(_WIDTH, outputs)
        self._network = torch.nn.Sequential(
            linear(inputs, _WIDTH), tanh, linear(_WIDTH, _WIDTH), tanh, last, tanh
        ).to(self.device, torch.float64)
        for parameter in last.parameters():  # It starts as no control.
            torch.nn.init.zeros_(parameter)
        self._optimiser = torch.optim.Adam(self._network.parameters(), betas=_BETAS)
        self._statistics = RunningMeanStd(shape=(inputs,))

    def _learn(self, seed: int, record: Record) -> None:
        tuning, episodes = self.tuning, episodes_of(self.sim)
        flow = DifferentiableFlow(self.sim, precision=batch_of(self.sim).setup.engine.precision)
        episodes.elapsed = episodes.elapsed + tuning.rollout_steps
        ends, generator = episodes.elapsed >= tuning.episode_steps, torch.Generator()
        generator.manual_seed(seed)
        seen, rewards, objectives = [], [], []
        with suppress(SolverError):
            for _ in range(tuning.rollout_steps):
                seen.append(self._seen(flow.observation))
                actions = self._actions(seen[-1])
                noise = torch.randn(actions.shape, generator=generator, dtype=actions.dtype)
                rewards.append(flow.step(actions + tuning.exploration * noise.to(self.device))[1])
                objectives.append(flow.means.get(self.objective))

        if len(rewards) < tuning.rollout_steps:  # A step failed, which has no gradient.
            penalty = batch_of(self.sim).simulations.first.task.penalty
            rewards.append(torch.full([tuning.num_envs], penalty))
            ends[:] = True
        elif self.history:  # The first rollout only shows the sensors' scales.
            self._climb(torch.stack(rewards).mean())
        self._statistics.update(torch.stack(seen).flatten(end_dim=-2).numpy(force=True))
        for step in range(tuning.rollout_steps):
            reward = rewards[step].numpy(force=True) if step < len(rewards) else 0.0 * ends
            means = objectives[step] if step < len(objectives) else None
            totals = None if means is None else means.reshape(len(ends), -1).sum(axis=1)
            record(reward, totals, ends & (step == tuning.rollout_steps - 1))
        self.sim.set_state(flow.get_state())
        if ends.any():
            self.sim.reset(options={"reset_mask": ends})

    def _climb(self, reward: torch.Tensor) -> None:
        self._optimiser.zero_grad()
        (-reward).backward()
        # In a chaotic flow, one gradient may be a thousand times the next. Its direction will do.
        gradients = [p.grad for p in self._network.parameters() if p.grad is not None]
        if 0 < (size := torch.nn.utils.get_total_norm(gradients)) < torch.inf:
            for gradient in gradients:
                gradient /= size
            self._optimiser.param_groups[0]["lr"] = self.learning_rate
            self._optimiser.step()

    def _seen(self, observations: torch.Tensor) -> torch.Tensor:
        if self.windows is None:
            return observations
        return torch.nn.functional.pad(observations, (0, 1))[:, self.windows.entries]

    def _actions(self, seen: torch.Tensor) -> torch.Tensor:
        mean, scale, clip = self._normalisation()
        inputs = ((seen - beside(seen, mean)) / beside(seen, scale)).clip(-clip, clip)
        return self._network(inputs).reshape(self.tuning.num_envs, -1)

    def _modules(self) -> list[torch.nn.Module]:
        return list(self._network)

    def _normalisation(self) -> tuple[np.ndarray, np.ndarray, float]:
        return self._statistics.mean, np.sqrt(self._statistics.var + 1e-8), _CLIP

    def _arrays(self) -> Arrays:
        return learnt(self._network.named_parameters(), self._optimiser) | moments(
            "observations", self._statistics
        )
