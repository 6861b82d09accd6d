"""The test episodes of one controller."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hydroenv.control.rollout import Controller
from hydroenv.envs.trees import gather
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress

FIRST_SEED = 2**40  # Far past any of a training.
# Eddies of this size put a start off the attractor, from which a training draws all of its own.
PERTURBATION = 0.01
_KEPT_PER_BATCH = 5000  # About the bytes that are kept of each step.
_KEPT_PER_ENVIRONMENT = 200


class Runs(NamedTuple):
    """Attributes:
    means: [episode, action] the reward, the cost and each quantity, summed over the bodies.
    signals: The same at each action's end, for the lift, the shear or the displacement.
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


def run_episodes(
    envs: Any, controller_for: Callable[[Any], Controller], episodes: int, steps: int, title: str
) -> Runs:
    """A batch's worth at a time."""
    job = f"{episodes:,} episodes of {steps:,} actions"
    kept = episodes * _KEPT_PER_ENVIRONMENT + episodes // envs.num_envs * _KEPT_PER_BATCH
    require_memory(steps * kept, job, "use fewer episodes or steps")
    numbers = np.arange(episodes).reshape(-1, envs.num_envs)
    with progress(title, "actions", episodes * steps) as bar:
        parts = [_run(envs, controller_for(envs), int(own[0]), steps, bar) for own in numbers]
    return gather(parts, list(numbers))


def _run(envs: Any, controller: Controller, first: int, steps: int, bar: Any) -> Runs:
    observations, _ = envs.reset(seed=FIRST_SEED + first, options={"perturbation": PERTURBATION})
    baseline, count, infos = envs.baseline["cost"], envs.num_envs, []
    for _ in range(steps):
        observations, rewards, *_, info = envs.step(controller(observations))
        means = {name: x for name, x in info["mean"].items() if name[0] != "_"}
        infos.append(info | {"mean": {"reward": rewards, "cost": baseline - rewards} | means})
        bar.update(count)

    def over_time(values: Any) -> np.ndarray:
        return np.stack(list(values), axis=1)

    def totals(name: str, steps: Any) -> np.ndarray:
        return over_time(step[name].reshape(count, -1).sum(axis=1) for step in steps)

    # The walls' fluxes add up to nothing, and the rest are no results.
    names = [
        n for n in infos[0]["mean"] if n not in ("wall_nusselt", "time", "reynolds", "control")
    ]
    swinging = [name for name in ("lift", "shear", "displacement") if name in names]
    return Runs(
        means={name: totals(name, [info["mean"] for info in infos]) for name in names},
        signals={name: totals(name, infos) for name in swinging},
        time=over_time(info["time"] for info in infos),
        control=over_time(info["control"] for info in infos),
        failed=np.any([info["solver_failed"] for info in infos], axis=0),
        frames=np.array(envs.render() or [[]] * count),
    )
