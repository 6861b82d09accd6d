"""Search for a task's classical controller: ./run python -m benchmarks.classical [ID[@LEVEL] ...]

A task's `classical_family` has two parameters. A batch tries 16 pairs of them from one start, and
then 16 pairs near the best. The command prints the winner, for the task's record in flows/.
"""

import argparse

import numpy as np

from benchmarks.stored_results import Task, tasks_named
from hydroenv.config.config import Config
from hydroenv.control.classical import Family
from hydroenv.envs.registry import native_batch
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.flows.registry import RECORDS

ACTIONS = 160  # The last half of them count.
DIRECTIONS = 8
TRIES = 2 * DIRECTIONS


def search(task: Task) -> None:
    """Print the best parameters that are found for a task's classical controller."""
    family = task.record.classical_family
    if family is None:
        raise SystemExit(f"{task.name} has no family of controllers to search.")
    keywords = {"level": task.level, "precision": "single", **family(0, 0).keywords}
    envs = native_batch(task.id, TRIES, Config.from_keywords(keywords))

    # A pair of parameters is held as a complex number. Each round's pairs lie on two circles.
    circle = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    first_pairs = np.concatenate([0.4 * circle, circle])
    best_so_far = first_pairs[_settled_rewards(envs, family, first_pairs).argmax()]
    second_pairs = best_so_far * (1 + np.concatenate([0.12 * circle, 0.45 * circle]))
    second_pairs[[0, DIRECTIONS]] = best_so_far  # So the second round cannot end worse.
    rewards = _settled_rewards(envs, family, second_pairs)
    best = second_pairs[rewards.argmax()]

    arguments = family(best.real, best.imag).make.keywords
    parameters = arguments.get("gains", arguments)
    rounded = {name: np.round(value, 3).tolist() for name, value in parameters.items()}
    saving = rewards.max() / abs(np.mean(envs.baseline["cost"]))
    print(f"{task.name}: {rounded} saves {saving:.1%}", flush=True)


def _settled_rewards(envs: FlowVectorEnv, family: Family, pairs: np.ndarray) -> np.ndarray:
    """Return the mean reward of each pair's controller, over the last half of a run."""
    controller = family(pairs.real, pairs.imag).make(envs)
    observations, _ = envs.reset(seed=[0] * TRIES)
    rewards_by_step = []
    for _ in range(ACTIONS):
        observations, rewards, *_ = envs.step(controller(observations))
        rewards_by_step.append(rewards)
    return np.mean(rewards_by_step[ACTIONS // 2 :], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="ID[@LEVEL]", help="default: all with a family")
    searchable = [record.id for record in RECORDS if record.classical_family]
    for task in tasks_named(parser.parse_args().tasks or searchable):
        search(task)


if __name__ == "__main__":
    main()
