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

FIRST_SEED = 2**40  # Far past any of a training.
# A perturbation of this size puts a start off the attractor, from which a training draws its own.
PERTURBATION = 0.01
_KEPT_PER_BATCH = 5000  # About the bytes that are kept of each step.
_KEPT_PER_ENVIRONMENT = 200
_NO_RESULTS = "wall_nusselt", "reynolds"  # The walls' fluxes add up to nothing.
_OSCILLATING = "lift", "shear", "displacement"

MakeController = Callable[[FlowVectorEnv], Controller]
"""Returns a controller for one episode of each environment of a batch, before their reset."""


@dataclass(frozen=True, kw_only=True)
class TestEpisodes:
    """Which episodes are run. The defaults are those of the benchmark's protocol.

    Attributes:
        steps: The actions in each episode.
        reynolds: The Reynolds number of them all, if it is not to be drawn.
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
        time, control: [episode, action, ...] at each action's end.
        failed: [episode] whether a step ran out of substeps. Its entries then mean nothing.
        frames: [episode, row, column, 3] pictures of the end, if the batch renders.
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
    numbers = np.arange(episodes.count).reshape(-1, envs.num_envs)
    bytes_per_step = episodes.count * _KEPT_PER_ENVIRONMENT + len(numbers) * _KEPT_PER_BATCH
    job = f"{episodes.count:,} episodes of {episodes.steps:,} actions"
    require_memory(episodes.steps * bytes_per_step, job, "use fewer episodes or steps")
    with progress(title, "actions", episodes.count * episodes.steps) as bar:
        parts = [
            _run_batch(envs, make_controller(envs), episodes, int(batch[0]), bar)
            for batch in numbers
        ]
    return gather(parts, list(numbers))


def _run_batch(
    envs: FlowVectorEnv, controller: Controller, episodes: TestEpisodes, first: int, bar: tqdm
) -> Runs:
    options = {"perturbation": episodes.perturbation, "reynolds": episodes.reynolds}
    observations, _ = envs.reset(seed=episodes.first_seed + first, options=options)
    baseline = envs.baseline["cost"]
    infos = []
    means = []
    for _ in range(episodes.steps):
        observations, rewards, _, _, info = envs.step(controller(observations))
        infos.append(info)
        means.append({"reward": rewards, "cost": baseline - rewards} | info["mean"])
        bar.update(envs.num_envs)

    def over_time(values: Iterable[np.ndarray]) -> np.ndarray:
        return np.stack(list(values), axis=1)

    def summed_over_bodies(name: str, steps: list[dict[str, np.ndarray]]) -> np.ndarray:
        return over_time(step[name].reshape(envs.num_envs, -1).sum(axis=1) for step in steps)

    names = [name for name in means[0] if name not in _NO_RESULTS and not name.startswith("_")]
    return Runs(
        means={name: summed_over_bodies(name, means) for name in names},
        signals={name: summed_over_bodies(name, infos) for name in _OSCILLATING if name in names},
        time=over_time(info["time"] for info in infos),
        control=over_time(info["control"] for info in infos),
        failed=np.any([info["solver_failed"] for info in infos], axis=0),
        frames=np.array(envs.render() or [[]] * envs.num_envs),
    )
