"""A million steps of random actions: no NaN, no failure, flat memory and a steady pace.

./run python -m benchmarks.soak

The flows share one process and take turns, so that each tenth of the run holds the same work.
Each first runs one episode that is not measured, in which it factors the matrices of its rungs.
"""

import argparse
import sys
import time
from math import ceil

import gymnasium as gym
import numpy as np
import psutil

from hydroenv.envs.registry import find_spec, short_name, two_dimensional

BATCH, LEAST, CHEAPEST = 64, 12_800, "CylinderRotary"


def shake(envs: gym.vector.VectorEnv, steps: int) -> np.ndarray:
    """The steps, the substeps, and the NaNs and failures, over all of a batch."""
    counts = np.zeros(3, int)
    for _ in range(steps):
        observations, rewards, *_, info = envs.step(envs.action_space.sample())
        nans = np.sum(~np.isfinite(np.append(observations, rewards)))
        counts += BATCH, info["substeps"].sum(), nans + info["solver_failed"].sum()
    return counts


def soak(shares: dict[str, int]) -> bool:
    turns, faults, measures = [], 0, []
    for name, steps in shares.items():
        envs = gym.make_vec(find_spec(name), num_envs=BATCH, precision="single")
        envs.reset(seed=0)
        envs.action_space.seed(0)
        faults += shake(envs, envs.spec.max_episode_steps)[-1]
        turns.append((envs, ceil(steps / BATCH / 10)))

    print("| Tenth | Steps | NaNs and failures | Minutes | Microseconds a substep | MB |")
    print("|---" * 6 + "|")
    for tenth in range(1, 11):
        started = time.process_time()
        steps, substeps, new_faults = sum(shake(*turn) for turn in turns)
        seconds, memory = time.process_time() - started, psutil.Process().memory_info().rss / 1e6
        faults += new_faults
        measures.append((seconds / substeps, memory))
        print(
            f"| {tenth} | {steps:,} | {new_faults} | {seconds / 60:.1f} "
            f"| {1e6 * seconds / substeps:.0f} | {memory:.0f} |",
            flush=True,
        )
    pace, memory = np.divide(measures[-1], measures[0]) - 1
    print(f"{faults} faults; first tenth to last: time a substep {pace:+.1%}, memory {memory:+.1%}")
    return not faults and abs(memory) < 0.02 and abs(pace) < 0.1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    others = {name: LEAST for name in map(short_name, two_dimensional()) if name != CHEAPEST}
    sys.exit(not soak(others | {CHEAPEST: parser.parse_args().steps - sum(others.values())}))
