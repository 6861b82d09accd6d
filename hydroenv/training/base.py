"""What every method of training shares."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of, save_with
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.io import hdf5
from hydroenv.io.training_file import EPISODE_COLUMNS
from hydroenv.policies.policy import Policy
from hydroenv.runtime.arrays import Array, beside, on_host
from hydroenv.runtime.devices import torch_threads
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training.returns import Returns

import torch  # isort: skip

Arrays = dict[str, Array]
Record = Callable[[np.ndarray, Any, np.ndarray], None]
"""Takes a step's rewards, its means of the objective, and which episodes it ended."""

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")  # Adam's state for each parameter.


class Training(ABC):
    """Each update depends only on the seed and on what `save` keeps. So a training that is
    resumed gives the bits of an unbroken one. A flow's agents share one policy.

    Attributes:
        sim: The native batch.
        device: That of the batch and of the networks. No file names it.
        history: The batch's mean objective at each of its steps so far.
        objective: That quantity's name.
        seconds: The processor's time in all of its updates.
    """

    sim: FlowVectorEnv

    def __init__(self, env_id: str, config: Config, tuning: Hyperparameters, seed: int) -> None:
        self.env_id = env_id
        self.config = config
        self.tuning = tuning
        self.seed = seed
        self.device = config.device or "cpu"
        self.history: tuple[float, ...] = ()
        self.returns, self.seconds = Returns(tuning.num_envs), 0.0
        with torch_threads(1):  # The network is too small to gain from more.
            self._set_up()
        task = batch_of(self.sim).setup.task
        self.objective = "cost" if task.has_own_cost else task.objective.quantity

    @property
    def updates(self) -> range:
        """Those that are still to be made."""
        tuning = self.tuning
        total = ceil(tuning.steps / tuning.rollout_steps / tuning.num_envs)
        return range(len(self.history) // tuning.rollout_steps, total)

    def update(self, on_step: Callable[[], object]) -> None:
        """Gather one rollout, and learn from it."""
        means, began = list[float](), time.process_time()

        def record(rewards: np.ndarray, objectives: Any, ends: np.ndarray) -> None:
            costs = self.sim.baseline["cost"] - rewards if objectives is None else objectives
            means.append(np.mean(costs))
            self.returns.add((len(self.history) + len(means)) * len(ends), rewards, ends)
            on_step()

        # Every generator starts afresh, and so need not be saved.
        rng = np.random.default_rng([self.seed, self.updates.start])
        episodes_of(self.sim).rngs = rng.spawn(self.tuning.num_envs)
        with torch_threads(1):
            self._learn(int(rng.integers(2**32)), record)
        self.history += tuple(means)
        self.seconds += time.process_time() - began

    def policy(self) -> Policy:
        """The mean action of the present one."""
        (mean, scale, clip), modules = self._normalisation(), self._modules()
        layers = [
            (module.weight.numpy(force=True), module.bias.numpy(force=True))
            for module in modules
            if isinstance(module, torch.nn.Linear)
        ]
        if isinstance(modules[-1], torch.nn.Tanh):  # A file has one only between two layers.
            layers.append((np.eye(len(layers[-1][1])), np.zeros(len(layers[-1][1]))))
        stored = Config.from_json(self.config.to_json())
        return Policy(self.env_id, stored, mean, scale, clip, layers, self.windows)

    def save(self, path: Path) -> None:
        """A checkpoint of the batch, with the learner beside it."""
        arrays: Arrays = {name: on_host(values) for name, values in self._all_arrays().items()}
        arrays |= {"history": self.history, "seconds": self.seconds}
        arrays |= {"episodes": self.returns.ended, "running": self.returns.running}
        save_with(self.sim, path, {f"training/{name}": values for name, values in arrays.items()})

    def load(self, path: Path) -> None:
        self.sim.reset(options={"start": path, "perturbation": 0})
        with hdf5.reading(path, "training") as file:

            def rows(name: str, most: int, *shape: int) -> np.ndarray:
                length = min(len(hdf5.dataset(file, f"training/{name}")), most)
                return hdf5.array(file, f"training/{name}", (length, *shape), float)

            for name, values in self._all_arrays().items():
                form = tuple(values.shape), on_host(values).dtype
                values[...] = beside(values, hdf5.array(file, f"training/{name}", *form))
            most, num_envs = self.updates.stop * self.tuning.rollout_steps, self.tuning.num_envs
            self.history = tuple(rows("history", most))
            if "training/episodes" in file:
                self.returns.ended = rows("episodes", most * num_envs, len(EPISODE_COLUMNS))
                self.returns.running = hdf5.array(file, "training/running", (num_envs, 2), float)
                self.seconds = hdf5.array(file, "training/seconds", (), float).item()
            else:  # The first release kept none of those.
                self.returns.running[episodes_of(self.sim).elapsed > 0] = np.nan

    @abstractmethod
    def _set_up(self) -> None:
        """Make the batch, reset it, and make the learner."""

    @abstractmethod
    def _learn(self, seed: int, record: Record) -> None:
        """Take a rollout's steps, and record each."""

    @abstractmethod
    def _modules(self) -> list[torch.nn.Module]:
        """Those that give the mean action, in turn."""

    @abstractmethod
    def _normalisation(self) -> tuple[np.ndarray, np.ndarray, float]:
        """As in a `Policy`."""

    @abstractmethod
    def _arrays(self) -> Arrays:
        """All that the learner remembers, as views that `load` can write to."""

    @property
    def windows(self) -> Any:
        """Those of the flow's agents, if it has any."""
        batch = batch_of(self.sim)
        return batch.simulations.first.sensors.windows if batch.setup.flow.agents else None

    @property
    def learning_rate(self) -> float:
        """It falls to a twentieth in the second half, which lets the policy settle."""
        return self.tuning.learning_rate * min(1, 0.05 + 2 * len(self.updates) / self.updates.stop)

    def _all_arrays(self) -> Arrays:
        return self._arrays() | {"elapsed": episodes_of(self.sim).elapsed}


def learnt(parameters: Iterable[tuple[str, torch.Tensor]], optimiser: Any = None) -> Arrays:
    """Views of some parameters, and of Adam's state for each."""
    arrays = {}
    for name, parameter in parameters:
        for part in _MOMENTS if optimiser else ():
            zero = torch.zeros(()) if part == "step" else torch.zeros_like(parameter)
            arrays[f"{name}/{part}"] = optimiser.state[parameter].setdefault(part, zero)
        arrays[f"{name}/value"] = parameter.detach()
    return arrays


def moments(name: str, statistics: Any) -> Arrays:
    """Views of a running mean and variance."""
    parts = {part: np.asarray(getattr(statistics, part)) for part in ("mean", "var", "count")}
    vars(statistics).update(parts)
    return {f"{name}/{part}": values for part, values in parts.items()}
