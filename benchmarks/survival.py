"""Batches of 16 whole episodes of violent actions, in which no step may fail.

./run python -m benchmarks.survival [NAME[@RE] ...]
"""

import sys
from collections.abc import Callable
from math import ceil

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.envs.registry import find_spec, registered

CYLINDERS = ["CylinderRotary", "CylinderJets", "ChannelCylinderJets"]
CASES = [spec.name for spec in registered()] + [f"{n}@{re}" for n in CYLINDERS for re in (250, 500)]


def random(step: int, shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(step).uniform(-1, 1, shape)


def alternating(step: int, shape: tuple[int, int]) -> np.ndarray:
    """Full scale, turning every 1, 2, 4 or 11 steps, in several patterns across actuators."""
    env, actuator = np.indices(shape)
    turns = step // np.array([1, 2, 4, 11])[env % 4]
    return (-1.0) ** (turns + (env // 4 >> actuator % 3) + env // 8 * (actuator // 3))


def survive(
    case: str, actions: Callable[..., np.ndarray], spec: EnvSpec, keywords: dict, count: int = 0
) -> int:
    """The failures in one episode of each environment, or in so many actions of them all."""
    envs = gym.make_vec(spec, num_envs=16, precision="single", **keywords)
    envs.reset(seed=0)
    # The step after an episode's last only resets.
    rounds = ceil(count / 16 * (1 + 1 / spec.max_episode_steps)) or spec.max_episode_steps
    steps = [envs.step(actions(i, envs.action_space.shape)) for i in range(rounds)]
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
    failures = []
    for case in sys.argv[1:] or CASES:
        name, _, reynolds = case.partition("@")
        keywords = {"reynolds": float(reynolds)} if reynolds else {}
        failures += [
            survive(case, kind, find_spec(name), keywords) for kind in (random, alternating)
        ]
    sys.exit(int(any(failures)))
