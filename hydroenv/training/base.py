"""The base class of the methods that train a network with PyTorch, a rollout at a time."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of, save_checkpoint_with
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.io import hdf5
from hydroenv.io.training_file import EPISODE_COLUMNS
from hydroenv.policies.policy import Policy
from hydroenv.runtime.arrays import Array, beside, on_host
from hydroenv.runtime.devices import torch_threads
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.tasks.windows import Windows
from hydroenv.training.agents import AgentLayout
from hydroenv.training.method import Method
from hydroenv.training.returns import Returns
from hydroenv.training.scaling import Scaling

import torch  # isort: skip

if TYPE_CHECKING:
    from stable_baselines3.common.running_mean_std import RunningMeanStd

Arrays = dict[str, Array]
"""Arrays or tensors, by their names in the training's file."""

LogStep = Callable[[np.ndarray, np.ndarray | None, np.ndarray], None]
"""A function that logs one step of the batch.

Its arguments are the rewards, the objective's means over the step, and a mask of the episodes that
ended. Without the means, the cost is logged in their place.
"""

_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")  # What Adam keeps for each parameter.


class Training(Method):
    """The training of one network on a batch of environments. A flow's agents share the network.

    The objective is the flow's own quantity, or "cost" if the task has a cost of its own.

    Attributes:
        sim: The native batch.
        device: The device of the batch and of the networks. No file stores it.
        history: The batch's mean of the objective, at each step so far.
        probing_steps: The actions that were simulated before the first rollout.
    """

    sim: FlowVectorEnv

    def __init__(
        self, env_id: str, config: Config, hyperparameters: Hyperparameters, seed: int
    ) -> None:
        self.env_id = env_id
        self.config = config
        self.hyperparameters = hyperparameters
        self.seed = seed
        self.device = config.device or "cpu"
        self.history: tuple[float, ...] = ()
        self.returns = Returns(hyperparameters.num_envs)
        self.steps_done = 0
        self.probing_steps = 0
        self.seconds = 0.0
        self.fresh_seed = seed + hyperparameters.num_envs
        with torch_threads(1):  # The network is too small to gain from more threads.
            self._set_up()
        task = batch_of(self.sim).setup.task
        self.objective = "cost" if task.has_own_cost else task.objective.quantity

    @property
    def updates(self) -> range:
        """The indices of the updates that remain. The range's `stop` is the total number."""
        rollout_steps = self.hyperparameters.rollout_steps
        total = ceil(self.hyperparameters.steps / rollout_steps / self.hyperparameters.num_envs)
        return range(len(self.history) // rollout_steps, total)

    @property
    def total_steps(self) -> int:
        hyperparameters = self.hyperparameters
        steps_of_rollout = hyperparameters.rollout_steps * hyperparameters.num_envs
        return self.probing_steps + self.updates.stop * steps_of_rollout

    @property
    def is_finished(self) -> bool:
        return not self.updates

    @property
    def status(self) -> str:
        if not self.history:
            return "probed"
        recent_mean = np.mean(self.history[-self.hyperparameters.episode_steps :])
        return f"{self.objective} {recent_mean:.4g}"

    @property
    def learning_rate(self) -> float:
        """The learning rate of the next update.

        It falls to a twentieth over the second half of the training, which lets the policy settle.
        """
        factor = min(1, 0.05 + 2 * len(self.updates) / self.updates.stop)
        return self.hyperparameters.learning_rate * factor

    @property
    def windows(self) -> Windows | None:
        """The part of the observation that each agent sees, or None if the flow has no agents."""
        return AgentLayout.of(batch_of(self.sim)).windows

    @cached_property
    def input_units(self) -> np.ndarray:
        """The unit of each of an agent's sensors, by which it is divided before normalisation."""
        units = np.array(batch_of(self.sim).simulations.first.sensors.units, np.float32)
        return self.windows(units).max(axis=0) if self.windows else units

    def update(self, on_step: Callable[[], object]) -> None:
        """Collect one rollout, and learn from it. `on_step` is called once for each step."""
        start_time = time.process_time()
        rollout_history: list[float] = []

        def log_step(rewards: np.ndarray, objectives: np.ndarray | None, ended: np.ndarray) -> None:
            if objectives is None:  # A reward is the uncontrolled flow's cost minus the cost.
                objectives = self.sim.baseline["cost"] - rewards
            rollout_history.append(np.mean(objectives))
            self.steps_done += len(ended)
            self.returns.add(self.steps_done, rewards, ended)
            on_step()

        # Each update seeds every generator anew, so no generator needs to be saved.
        rng = np.random.default_rng([self.seed, self.updates.start])
        episodes_of(self.sim).rngs = rng.spawn(self.hyperparameters.num_envs)
        with torch_threads(1):
            self._learn(int(rng.integers(2**32)), log_step)
        self.history += tuple(rollout_history)
        self.seconds += time.process_time() - start_time

    def policy(self) -> Policy:
        """Return the deterministic policy that gives the current network's mean action."""
        modules = self._policy_modules()
        layers = [
            (module.weight.numpy(force=True), module.bias.numpy(force=True))
            for module in modules
            if isinstance(module, torch.nn.Linear)
        ]
        # A `Policy` applies tanh only between two layers, so a final tanh needs an identity layer.
        if isinstance(modules[-1], torch.nn.Tanh):
            _, last_biases = layers[-1]
            num_outputs = len(last_biases)
            layers.append((np.eye(num_outputs), np.zeros(num_outputs)))
        config_as_stored = Config.from_json(self.config.to_json())
        return self._policy_scaling().policy(self.env_id, config_as_stored, layers, self.windows)

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        steps = self.hyperparameters.num_envs * np.arange(1, len(self.history) + 1)
        return self.probing_steps + steps, np.array(self.history)

    def save(self, path: Path) -> None:
        arrays: Arrays = {name: on_host(values) for name, values in self._state_arrays().items()}
        arrays["history"] = self.history
        arrays["seconds"] = self.seconds
        arrays["episodes"] = self.returns.ended
        arrays["running"] = self.returns.running
        save_checkpoint_with(
            self.sim, path, {f"training/{name}": values for name, values in arrays.items()}
        )

    def load(self, path: Path) -> None:
        """Restore the batch and the learner from a file that `save` wrote."""
        self.sim.reset(options={"start": path, "perturbation": 0})
        with hdf5.reading(path, "training") as file:
            for name, target in self._state_arrays().items():
                dtype = on_host(target).dtype
                stored = hdf5.array(file, f"training/{name}", tuple(target.shape), dtype)
                target[...] = beside(target, stored)
            self._load_progress(file)

    def _load_progress(self, file: h5py.File) -> None:
        """Read the history, the episodes' returns and the CPU time."""
        num_envs = self.hyperparameters.num_envs
        max_steps = self.updates.stop * self.hyperparameters.rollout_steps
        self.history = tuple(hdf5.rows(file, "training/history", max_steps))
        self.steps_done = self.probing_steps + len(self.history) * num_envs
        if "training/episodes" not in file:
            # The first release stored no returns, so those of the episodes under way are unknown.
            self.returns.running[episodes_of(self.sim).elapsed > 0] = np.nan
            return
        self.returns.ended = hdf5.rows(
            file, "training/episodes", max_steps * num_envs, row_shape=(len(EPISODE_COLUMNS),)
        )
        self.returns.running = hdf5.array(file, "training/running", (num_envs, 2), float)
        self.seconds = hdf5.array(file, "training/seconds", (), float).item()

    def _state_arrays(self) -> Arrays:
        """Return writable views of the learner's state and of the episodes' step counts."""
        return self._learner_arrays() | {"elapsed": episodes_of(self.sim).elapsed}

    @abstractmethod
    def _set_up(self) -> None:
        """Make the batch, reset it, and make the learner."""

    @abstractmethod
    def _learn(self, seed: int, log_step: LogStep) -> None:
        """Take the steps of one rollout, log each step, and update the networks."""

    @abstractmethod
    def _policy_modules(self) -> list[torch.nn.Module]:
        """Return the modules that give the mean action, in the order in which they are applied."""

    @abstractmethod
    def _policy_scaling(self) -> Scaling:
        """Return the scaling with which a `Policy` applies the present network."""

    @abstractmethod
    def _learner_arrays(self) -> Arrays:
        """Return the learner's whole state, as views that `load` can write to."""


def parameter_arrays(
    parameters: Iterable[tuple[str, torch.Tensor]], optimiser: torch.optim.Optimizer | None = None
) -> Arrays:
    """Return writable views of named parameters, and of Adam's state for each parameter.

    Adam creates its state at its first step. Before that step, the state is created here as zeros.
    """
    arrays = {}
    for name, parameter in parameters:
        if optimiser is not None:
            for key in _ADAM_STATE:
                zero = torch.zeros(()) if key == "step" else torch.zeros_like(parameter)
                arrays[f"{name}/{key}"] = optimiser.state[parameter].setdefault(key, zero)
        arrays[f"{name}/value"] = parameter.detach()
    return arrays


def statistics_arrays(name: str, statistics: "RunningMeanStd") -> Arrays:
    """Return writable views of a running mean, variance and count."""
    arrays = {}
    for attribute in ("mean", "var", "count"):
        # A scalar is replaced by an array without axes, which can be written in place.
        values = np.asarray(getattr(statistics, attribute))
        setattr(statistics, attribute, values)
        arrays[f"{name}/{attribute}"] = values
    return arrays
