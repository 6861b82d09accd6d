"""Batches of 16 under violent actions, in which no step may fail.

./run python -m benchmarks.survival [NAME[@LEVEL | @RE] ...]

At its default level, a flow in two dimensions gets 10,000 actions, half random and half
alternating; any other 2,000.
"""

import sys
from collections.abc import Callable
from math import ceil

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.envs.registry import find_spec, get_flow, registered, short_name
from hydroenv.flows.levels import LEVELS

NAMES = list(map(short_name, registered()))
CASES = NAMES + [f"{n}@{level}" for level in LEVELS[1:] for n in NAMES if not get_flow(n).span]


def random(step: int, shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(step).uniform(-1, 1, shape)


def alternating(step: int, shape: tuple[int, int]) -> np.ndarray:
    """Full scale, turning every 1, 2, 4 or 11 steps, in several patterns across actuators."""
    env, actuator = np.indices(shape)
    turns = step // np.array([1, 2, 4, 11])[env % 4]
    return (-1.0) ** (turns + (env // 4 >> actuator % 3) + env // 8 * (actuator // 3))


def survive(
    case: str, actions: Callable[..., np.ndarray], spec: EnvSpec, keywords: dict, count: int
) -> int:
    """The failures in so many actions of all the environments."""
    envs = gym.make_vec(spec, num_envs=16, precision="single", start="developed", **keywords)
    envs.reset(seed=0)
    # The step after an episode's last only resets.
    rounds = ceil(count / 16 * (1 + 1 / spec.max_episode_steps))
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
        name, _, harder = case.partition("@")
        keywords = (
            {"reynolds": float(harder)} if harder[:1].isdigit() else {"level": harder or "easy"}
        )
        count = 1_000 if harder or get_flow(name).span else 5_000
        failures += [
            survive(case, kind, find_spec(name), keywords, count) for kind in (random, alternating)
        ]
    sys.exit(int(any(failures)))
