"""Seconds per time unit beside HydroGym 1.0 (see peer.py) on one core, and the start-up time.

./run python -m benchmarks.speed
"""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv.runtime.compiler import vector_bytes

ID = "hydroenv/CylinderRotary-v0"
CASES = [  # Mesh, environments, engine, precision, random actions, actions timed.
    ("medium", 1, "compiled", "single", False, 45),
    ("medium", 16, "compiled", "single", False, 23),
    ("coarse", 1, "compiled", "single", False, 90),
    ("coarse", 1, "compiled", "double", False, 90),
    ("coarse", 16, "compiled", "single", False, 160),
    ("coarse", 16, "compiled", "double", False, 90),
    ("coarse", 16, "compiled", "single", True, 160),
    ("coarse", 64, "compiled", "single", True, 45),
    ("coarse", 1, "firedrake", "double", False, 10),
]
FIRST_STEP = f"""
import sys, gymnasium, hydroenv
env = gymnasium.make("{ID}", mesh=sys.argv[1], precision="single")
env.reset(seed=0)
env.step([0.0])
assert "firedrake" not in sys.modules
"""


def seconds_per_time_unit(
    mesh: str, num_envs: int, engine: str, precision: str, random: bool, actions: int
) -> float:
    """For each environment, through the whole of `step`, after a warm-up of the same kind."""
    settings = {"mesh": mesh, "engine": engine, "precision": precision}
    envs = gym.make_vec(ID, num_envs=num_envs, max_episode_steps=None, **settings)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)

    def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            envs.step(random * rng.uniform(-1, 1, num_envs))
        return time.perf_counter() - start

    run(actions // 4)
    return run(actions) / (actions * envs.action_interval * num_envs)


def seconds_to_first_step(mesh: str) -> float:
    """The median of five new processes, from launch to exit."""
    hydroenv.prepare(ID, mesh=mesh, precision="single")
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", FIRST_STEP, mesh], check=True)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def pin_to_one_core() -> None:
    """And say what kind of core it is."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    print(f"{names[0] if names else platform.machine()}, {8 * vector_bytes()}-bit vectors")


def main() -> None:
    pin_to_one_core()
    for mesh in ("coarse", "medium"):
        print(f"First step of a warm process on {mesh}: {seconds_to_first_step(mesh):.2f} s")

    import peer

    reference = {}
    for mesh in ("medium", "coarse"):
        sim = gym.make(ID, mesh=mesh).unwrapped
        sim.reset(seed=0)
        ours = sim._driver.settings.mesh, sim._driver.problem.mesh, sim.get_state().fields[0]
        reference[mesh] = peer.seconds_per_time_unit("RotaryCylinder", *ours, steps=100)
        print(f"HydroGym on {mesh}: {reference[mesh]:.1f} s per time unit")

    print("\n| Mesh | Batch | Engine | Precision | Actions | Seconds | Same mesh | Its default |")
    print("|---" * 8 + "|")
    for case in CASES:
        mesh, num_envs, engine, precision, random, _ = case
        seconds = seconds_per_time_unit(*case)
        print(
            f"| {mesh} | {num_envs} | {engine} | {precision} | {'random' if random else 'none'} "
            f"| {seconds:.3g} | {reference[mesh] / seconds:,.0f} "
            f"| {reference['medium'] / seconds:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
