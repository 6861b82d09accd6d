"""The test episodes of one controller."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from hydroenv.control.laws import Controller
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress
from hydroenv.simulation.trees import gather

FIRST_SEED = 2**40  # Far above any seed that a training uses.
# A training draws its starts from the attractor. This perturbation puts a test's start off it.
PERTURBATION = 0.01

# The approximate memory that each step takes until the runs are assembled.
_BYTES_PER_BATCH = 5000
_BYTES_PER_ENVIRONMENT = 200
# The Reynolds number is not a result, and the walls' heat fluxes add up to zero.
_NOT_REPORTED = ("wall_nusselt", "reynolds")
_OSCILLATING = ("lift", "shear", "displacement")

MakeController = Callable[[FlowVectorEnv], Controller]
"""A function that returns a batch's controller for one episode. It is called before the reset."""


@dataclass(frozen=True, kw_only=True)
class TestEpisodes:
    """The episodes to run. The defaults are those of the benchmark's protocol.

    Attributes:
        count: The number of episodes.
        steps: The number of actions in each episode.
        first_seed: Episode i has the seed `first_seed + i`.
        perturbation: The size of the perturbation that is added to each start.
        reynolds: The Reynolds number of every episode, or None to let each reset draw one.
    """

    count: int
    steps: int
    first_seed: int = FIRST_SEED
    perturbation: float = PERTURBATION
    reynolds: float | None = None


class Runs(NamedTuple):
    """What a controller did in each test episode.

    Attributes:
        means: [episode, action] the reward, the cost and each quantity, summed over the bodies.
        signals: [episode, action] the lift, the shear or the displacement at each action's end.
        time, control: [episode, action, ...] the time and the controls at each action's end.
        failed: [episode] whether a step ran out of substeps. If so, the episode's values are void.
        frames: [episode, row, column, 3] a picture of the last state, if the batch renders.
    """

    means: dict[str, np.ndarray]
    signals: dict[str, np.ndarray]
    time: np.ndarray
    control: np.ndarray
    failed: np.ndarray
    frames: np.ndarray

    def first_curve(self, name: str) -> np.ndarray:
        """Return a quantity over the first episode, for a plot."""
        return (self.means | self.signals)[name][0]


def run_episodes(
    envs: FlowVectorEnv, make_controller: MakeController, episodes: TestEpisodes, title: str
) -> Runs:
    """Run the episodes, as many at a time as the batch has environments."""
    batches = np.arange(episodes.count).reshape(-1, envs.num_envs)  # The episodes' indices.
    bytes_per_step = episodes.count * _BYTES_PER_ENVIRONMENT + len(batches) * _BYTES_PER_BATCH
    job = f"{episodes.count:,} episodes of {episodes.steps:,} actions"
    require_memory(episodes.steps * bytes_per_step, job, "use fewer episodes or steps")

    runs_by_batch = []
    with progress(title, "actions", episodes.count * episodes.steps) as bar:
        for indices in batches:
            seed = episodes.first_seed + int(indices[0])
            runs_by_batch.append(_run_batch(envs, make_controller(envs), episodes, seed, bar))
    return gather(runs_by_batch, list(batches))


def _run_batch(
    envs: FlowVectorEnv, controller: Controller, episodes: TestEpisodes, seed: int, bar: tqdm
) -> Runs:
    """Run one episode in each environment of a batch. Environment i gets `seed + i`."""
    options = {"perturbation": episodes.perturbation, "reynolds": episodes.reynolds}
    observations, _ = envs.reset(seed=seed, options=options)
    baseline_cost = envs.baseline["cost"]  # A reward is this uncontrolled cost minus the cost.
    infos = []
    means = []
    for _ in range(episodes.steps):
        observations, rewards, _, _, info = envs.step(controller(observations))
        infos.append(info)
        means.append({"reward": rewards, "cost": baseline_cost - rewards} | info["mean"])
        bar.update(envs.num_envs)

    def over_time(values: Iterable[np.ndarray]) -> np.ndarray:
        """Stack one array for each step into [environment, action, ...]."""
        return np.stack(list(values), axis=1)

    def summed_over_bodies(name: str, steps: list[dict[str, np.ndarray]]) -> np.ndarray:
        return over_time(step[name].reshape(envs.num_envs, -1).sum(axis=1) for step in steps)

    # Names that start with an underscore are Gymnasium's masks.
    names = [name for name in means[0] if name not in _NOT_REPORTED and not name.startswith("_")]
    # Without a render mode, each frame is empty.
    frames = envs.render() or [np.empty(0)] * envs.num_envs
    return Runs(
        means={name: summed_over_bodies(name, means) for name in names},
        signals={name: summed_over_bodies(name, infos) for name in _OSCILLATING if name in names},
        time=over_time(info["time"] for info in infos),
        control=over_time(info["control"] for info in infos),
        failed=np.any([info["solver_failed"] for info in infos], axis=0),
        frames=np.array(frames),
    )
