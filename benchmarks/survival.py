"""Batches of 16 whole episodes of violent actions, in which no step may fail.

./run python -m benchmarks.survival [NAME[@RE] ...]
"""

import sys
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from hydroenv.envs.registry import find_spec, registered

CYLINDERS = ["CylinderRotary", "CylinderJets", "ChannelCylinderJets"]
CASES = [spec.name for spec in registered()] + [f"{n}@{re}" for n in CYLINDERS for re in (250, 500)]


def random(step: int, shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(step).uniform(-1, 1, shape)


def alternating(step: int, shape: tuple[int, int]) -> np.ndarray:
    """Full scale, turning every 1, 2, 4 or 11 steps, in each pattern of signs across actuators."""
    env, actuator = np.indices(shape)
    turns = step // np.array([1, 2, 4, 11])[env % 4]
    return (-1.0) ** (turns + (env // 4 >> actuator))


def survive(case: str, actions: Callable[[int, tuple[int, int]], np.ndarray]) -> int:
    name, _, reynolds = case.partition("@")
    spec, keywords = find_spec(name), {"reynolds": float(reynolds)} if reynolds else {}
    envs = gym.make_vec(spec, num_envs=16, precision="single", **keywords)
    envs.reset(seed=0)
    steps = [envs.step(actions(i, envs.action_space.shape)) for i in range(spec.max_episode_steps)]
    failures = sum(step[4]["solver_failed"].sum() for step in steps)
    substeps = np.array([step[4]["substeps"] for step in steps])
    worst = min(step[1].min() for step in steps)
    print(
        f"| {case} | {actions.__name__} | {failures} | {substeps.mean():.0f} | {substeps.max()} "
        f"| {worst:.3g} |",
        flush=True,
    )
    return failures


if __name__ == "__main__":
    print("| Flow | Actions | Failures | Mean substeps | Most substeps | Worst reward |")
    print("|---" * 6 + "|")
    failures = [
        survive(case, kind) for case in sys.argv[1:] or CASES for kind in (random, alternating)
    ]
    sys.exit(int(any(failures)))
