"""A flow of 32 cells with a trivial method, so that a study's own work shows."""

from collections.abc import Callable

import numpy as np

import hydroenv
from hydroenv.geometry.rectangle import rectangle

ID = "benchmarks/SmallBox-v0"
# The arguments of `study` that make an evaluation take a few milliseconds.
BRIEF = {"episodes": 2, "evaluation_steps": 4}


def shear(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    return np.sin(y), 0.0


def small_box(*, strength: float = 1.0) -> hydroenv.Flow:
    """Lower the dissipation of a periodic shear flow. An action of -1 / `strength` stops it."""
    lines = np.linspace(0, 2 * np.pi, 5)
    return hydroenv.Flow(
        meshes={"default": rectangle(lines, lines, alternating=False)},
        reynolds=1,
        periodic=[("left", "right"), ("bottom", "top")],
        force=shear,
        actuators=[hydroenv.Actuator(boundary=None, profile=shear, limit=strength, lag=0.2)],
        probes=[(1, 1.5)],
        objective="dissipation",
        action_interval=0.2,
        max_dt=0.1,
        episode_steps=4,
        settling_time=2,
        start="steady",
    )


def guess(make_envs: Callable, steps: int, seed: int, report: Callable) -> Callable:
    """Return a constant action that depends on the seed, and simulate nothing."""
    action = np.random.default_rng(seed).uniform(-1, 0, 1)
    return lambda observation: action


def search(make_envs: Callable, steps: int, seed: int, report: Callable) -> Callable:
    """Return the best of as many random actions as the budget pays for."""
    envs = make_envs(2)
    best_reward = -np.inf
    for _ in range(steps // envs.num_envs):
        envs.reset()
        actions = envs.action_space.sample()
        rewards = envs.step(actions)[1]
        if rewards.max() > best_reward:
            best_reward = rewards.max()
            best_action = actions[rewards.argmax()]
    return lambda observation: best_action
