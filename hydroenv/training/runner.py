"""The method's batch, which counts every action that it simulates."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.evaluation.runs import PERTURBATION
from hydroenv.runtime.errors import SolverWarning

# Above the seeds of the evaluation's protocol, and of the open-loop search.
_SEED_RANGE = (2**42, 2**43)


class Runner:
    """A batch that runs episodes from given seeds.

    Attributes:
        steps_done: The actions so far, summed over the environments.
        on_step: A function that is called after each step of the batch.
    """

    def __init__(self, envs: FlowVectorEnv) -> None:
        self.envs = envs
        self.batch = batch_of(envs)
        self.size = envs.num_envs
        self.steps_done = 0
        self.on_step: Callable[[], object] = lambda: None

    def draw_seeds(self, rng: np.random.Generator) -> list[int]:
        """Return a seed for each environment. No evaluation uses such seeds."""
        return rng.integers(*_SEED_RANGE, self.size).tolist()

    def count_step(self, num_envs: int | None = None) -> None:
        """Count one step of the batch, or of another batch of some size."""
        self.steps_done += num_envs or self.size
        self.on_step()

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        """Start episodes that are perturbed as an evaluation's, and return the observations."""
        setup = self.batch.setup
        perturbation = setup.config.perturbation
        if perturbation is None:
            perturbation = PERTURBATION * setup.scales.speed
        options = {"perturbation": perturbation}
        observations, _ = self.envs.reset(seed=seeds, options=options)
        return observations

    def costs(self, controller: Controller, seeds: Sequence[int], steps: int) -> np.ndarray:
        """Return [environment, action] the costs under a controller; NaN from a failed step on."""
        observations = self.reset(seeds)
        costs = np.full((self.size, steps), np.nan)
        is_running = np.ones(self.size, dtype=bool)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SolverWarning)  # A policy that fails is just a bad one.
            for step in range(steps):
                actions = controller(observations) * is_running[:, None]
                observations, *_, info = self.envs.step(actions)
                is_running &= ~info["solver_failed"]
                costs[is_running, step] = info["cost"][is_running]
                self.count_step()
        return costs
