"""A million steps of random actions: no NaN, no failure, flat memory and a steady pace.

./run python -m benchmarks.soak
"""

import argparse
import sys
import time

import gymnasium as gym
import numpy as np
import psutil

from hydroenv.envs.registry import find_spec, registered

BATCH, LEAST, CHEAPEST = 64, 2560, "CylinderRotary"
WARM_UP = 40  # Steps of the batch, in which it builds its rungs.


def soak(name: str, steps: int) -> bool:
    envs = gym.make_vec(find_spec(name), num_envs=BATCH, precision="single")
    envs.reset(seed=0)
    envs.action_space.seed(0)
    rows, faults = np.ones((WARM_UP + -(-steps // BATCH), 3)), 0
    for row in rows:
        started = time.process_time()
        observations, rewards, *_, info = envs.step(envs.action_space.sample())
        row[:] = (
            time.process_time() - started,
            info["substeps"].sum(),
            psutil.Process().memory_info().rss,
        )
        faults += (
            info["solver_failed"].sum() + (~np.isfinite(np.append(observations, rewards))).sum()
        )
    first, *_, last = np.array_split(rows[WARM_UP:], 10)
    paces = [tenth[:, 0].sum() / tenth[:, 1].sum() for tenth in (first, last)]
    pace, memory = paces[1] / paces[0] - 1, last[:, 2].max() / first[:, 2].max() - 1
    print(
        f"| {name} | {BATCH * len(rows):,} | {rows[:, 0].sum() / 60:.1f} | {faults} "
        f"| {memory:+.1%} | {pace:+.1%} |",
        flush=True,
    )
    return not faults and abs(memory) < 0.02 and abs(pace) < 0.1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    names = [spec.name for spec in registered() if spec.name != CHEAPEST]
    shares = dict.fromkeys(names, LEAST) | {
        CHEAPEST: parser.parse_args().steps - LEAST * len(names)
    }
    print("| Flow | Steps | Minutes | NaNs and failures | Memory | Time per substep |")
    print("|---" * 6 + "|")
    passed = [soak(name, steps) for name, steps in shares.items()]
    sys.exit(not all(passed))
