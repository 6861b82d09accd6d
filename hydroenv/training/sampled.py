"""What the methods from Stable-Baselines3 share: the probing, a scaled batch, and the loop."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import h5py
import numpy as np

from hydroenv.envs.base import batch_of, unwrap_flow
from hydroenv.envs.registry import native_batch
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.io import hdf5
from hydroenv.io.training_file import as_datasets, read_like
from hydroenv.runtime.devices import torch_threads
from hydroenv.runtime.progress import announce
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.sb3 import make_vec_env
from hydroenv.training.base import Arrays, LogStep, Training, statistics_arrays
from hydroenv.training.defaults import for_scales
from hydroenv.training.probing import SENSOR_CLIP, TaskScales, probe_task
from hydroenv.training.runner import Runner
from hydroenv.training.scaled_env import ScaledEnv
from hydroenv.training.scaling import Scaling
from hydroenv.wrappers import AgentsAsEnvs

from stable_baselines3.common.base_class import BaseAlgorithm  # isort: skip
from stable_baselines3.common.logger import Logger  # isort: skip
from stable_baselines3.common.running_mean_std import RunningMeanStd  # isort: skip
from stable_baselines3.common.utils import set_random_seed  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip

_PROBING_STREAM = 2**32  # The probing's generator has this in the place of an update's index.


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

    The first update probes the task, and makes the learner anew for the scales that it finds.
    With `probing_envs` 0 there is no such update. The scaling then has no memory, and running
    statistics normalise the sensors.

    Attributes:
        scaling: What lies between an agent and the network.
        env: The batch as the model sees it: scaled, and with each agent as an environment.
        model: Stable-Baselines3's algorithm.
    """

    scaling: Scaling
    env: VecNormalize
    model: ResumableModel

    @property
    def agents_per_flow(self) -> int:
        """The number of agents in each flow of the batch, or 1 if the flow has no agents."""
        return self._agents.num_envs // self.hyperparameters.num_envs

    def update(self, on_step: Callable[[], object]) -> None:
        if self.hyperparameters.probing_envs and not self.probing_steps:
            self._probe(on_step)
        else:
            super().update(on_step)

    def choices(self) -> list[str]:
        scales = self._scales
        hyperparameters = self.hyperparameters
        if scales is None:
            return ["scales: the task was not probed, so the policy has no memory"]
        return [
            f"scales: {scales}",
            f"settings: rollouts of {hyperparameters.rollout_steps} actions, a discount of "
            f"{hyperparameters.discount:.3f}, and an exploration of "
            f"{hyperparameters.exploration:.3g}",
        ]

    def load(self, path: Path) -> None:
        with hdf5.reading(path, "training") as file:
            self._make_learner_like(file)
        super().load(path)

    @abstractmethod
    def _largest_output(self) -> float:
        """Return the limit of the network's outputs, in the scaling's unit of actions."""

    @abstractmethod
    def _make_model(self, exploration: float) -> ResumableModel:
        """Make the algorithm, on `env`, with this first deviation of the network's outputs."""

    @abstractmethod
    def _model_arrays(self) -> Arrays:
        """Return writable views of the model's networks, optimisers and replay buffer, if any."""

    def _set_up(self) -> None:
        self._requested = self.hyperparameters
        self._agents = make_vec_env(
            self.env_id,
            self.hyperparameters.num_envs,
            max_episode_steps=self.hyperparameters.episode_steps,
            env_kwargs=self.config.to_keywords(),
            wrappers=[
                lambda envs: AgentsAsEnvs(envs) if batch_of(envs).setup.flow.agents else envs
            ],
        )
        unwrapped = self._agents.get_attr("unwrapped")[0]
        self.sim = cast(FlowVectorEnv, unwrap_flow(unwrapped))
        self._reward_unit = batch_of(self.sim).simulations.first.task.cost_unit
        self._outputs = batch_of(self.sim).physics.num_actions // self.agents_per_flow
        self._scales: TaskScales | None = None
        if self.hyperparameters.probing_envs:
            self._adopt(TaskScales.unknown(len(self.input_units), self._outputs))
        else:
            self.scaling = Scaling.of_units(self.input_units)
            self._make_learner()

    def _probe(self, on_step: Callable[[], object]) -> None:
        """Find the task's scales on a batch of its own, whose episodes have no step limit."""
        start_time = time.process_time()
        runner = Runner(native_batch(self.env_id, self.hyperparameters.probing_envs, self.config))

        def count_step() -> None:
            self.steps_done = runner.steps_done
            on_step()

        runner.on_step = count_step
        rng = np.random.default_rng([self.seed, _PROBING_STREAM])
        with single_threaded_blas():
            scales = probe_task(runner, rng)
        self.probing_steps = runner.steps_done
        self._adopt(scales)
        for choice in self.choices():
            announce(choice)
        self.seconds += time.process_time() - start_time

    def _adopt(self, scales: TaskScales) -> None:
        """Make a new learner for a task's scales, and for the steps that are left."""
        left = replace(self._requested, steps=self._requested.steps - self.probing_steps)
        self.hyperparameters = for_scales(left, self.agents_per_flow, scales)
        self._scales = scales
        self.scaling = Scaling.of_probing(scales, self._outputs)
        self._make_learner()

    def _make_learner(self) -> None:
        """Make the model for the present scaling and hyperparameters, and reset the batch."""
        hyperparameters = self.hyperparameters
        self._scaled_env = ScaledEnv(
            self._agents, self.scaling, self._reward_unit, self._largest_output()
        )
        self.env = VecNormalize(
            self._scaled_env,
            norm_obs=self._scales is None,
            clip_obs=SENSOR_CLIP,
            gamma=hyperparameters.discount,
        )
        with torch_threads(1):
            self.model = self._make_model(hyperparameters.exploration / self.scaling.action_unit)
        self.model.set_logger(Logger(None, []))  # This logger writes nothing.
        self.model.start_from(cast(np.ndarray, self.env.reset()))

    def _make_learner_like(self, file: h5py.File) -> None:
        """Give the learner the scales and the shapes of the one in a training's file."""
        if self._scales is not None:
            self.probing_steps = read_like(0, file, "training/probing_steps")
            self._adopt(read_like(self._scales, file, "training/scales"))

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

    def _policy_scaling(self) -> Scaling:
        if not self.env.norm_obs:
            return self.scaling
        statistics = self._observation_statistics
        deviation = np.sqrt(statistics.var + self.env.epsilon)
        return self.scaling.renormalised(statistics.mean, deviation)

    def _scaling_arrays(self) -> Arrays:
        """Return the sensors' running statistics, or else the probed scales and the memory."""
        if self._scales is None:
            return statistics_arrays("observations", self._observation_statistics)
        return {
            **as_datasets(self._scales, "scales"),
            "probing_steps": np.array(self.probing_steps),
            "memory": self._scaled_env.memory_state,
        }

    def _learner_arrays(self) -> Arrays:
        return {
            **self.model.rollout_state(),
            "discounted_returns": self.env.returns,
            **self._scaling_arrays(),
            **statistics_arrays("returns", self.env.ret_rms),
            **self._model_arrays(),
        }
