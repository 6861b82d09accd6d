"""What a gradient costs, in forward runs and in memory.

./run python -m benchmarks.gradient
"""

import resource
import time

import gymnasium as gym
import numpy as np
import psutil

from benchmarks.timing import on_one_core
from hydroenv.runtime.machine import processor

ID = "hydroenv/CylinderRotary-v0"


def compare(engine: str, num_envs: int, count: int, rounds: int = 5) -> None:
    """Print the cost of the gradient of gentle random actions, beside a plain run of them.

    The two take turns, after a first round in which every matrix is factored.
    """
    envs = gym.make_vec(ID, num_envs=num_envs, engine=engine, max_episode_steps=-1)
    actions = np.random.default_rng(0).uniform(-0.5, 0.5, (count, num_envs))
    gradient_seconds = []
    forward_seconds = []
    for _ in range(1 + rounds):
        envs.reset(seed=0)
        start = time.perf_counter()
        envs.gradient(actions)
        middle = time.perf_counter()
        for action in actions:
            envs.step(action)
        gradient_seconds.append(middle - start)
        forward_seconds.append(time.perf_counter() - middle)
    ratio = np.median(np.divide(gradient_seconds, forward_seconds)[1:])
    forward = np.median(forward_seconds[1:]) / (count * envs.action_interval * num_envs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"| {engine} | {num_envs} | {count} | {forward:.3g} | {ratio:.2f} | {peak:,.0f} |",
        flush=True,
    )


def repeat(engine: str) -> None:
    """Thirty gradients in a row and then a thousand steps must keep memory flat."""
    sim = gym.make(ID, engine=engine, action_interval=0.01).unwrapped
    sim.reset(seed=0)
    memory = []
    for action in np.linspace(0, 0.3, 33):
        sim.gradient([action])
        memory.append(psutil.Process().memory_info().rss / 1e6)
    for _ in range(1000):
        sim.step(0.1)
    steps = psutil.Process().memory_info().rss / 1e6 - memory[-1]
    print(f"{engine}: 30 gradients add {memory[-1] - memory[2]:.1f} MB; 1,000 steps {steps:.1f} MB")


@on_one_core()
def main() -> None:
    print(processor())
    interval = gym.make(ID).unwrapped.action_interval
    print(f"The action interval is {interval:g}. Seconds are for each time unit and environment.")
    print("| Engine | Batch | Actions | Forward, seconds | Gradient, in runs | Peak MB so far |")
    print("|---" * 6 + "|")
    compare("compiled", 1, 100)
    compare("compiled", 4, 100, rounds=3)
    compare("compiled", 16, 100, rounds=1)
    compare("firedrake", 1, 4, rounds=1)
    for engine in ("compiled", "firedrake"):
        repeat(engine)


if __name__ == "__main__":
    main()
