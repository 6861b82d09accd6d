"""Ever-new actions must load no library and keep memory flat.

./run python -m benchmarks.endurance compiled
./run python -m benchmarks.endurance firedrake
./run mpiexec -n 2 python -m benchmarks.endurance firedrake --steps 500 --paraview FOLDER
"""

import argparse
from collections import Counter

import gymnasium as gym
import numpy as np
import psutil

from hydroenv.envs.registry import find_spec
from hydroenv.runtime.progress import progress
from hydroenv.wrappers import ParaViewWriter


def libraries() -> set[str]:
    return {m.path for m in psutil.Process().memory_maps() if ".so" in m.path}


def endure(engine: str, name: str, steps: int, paraview: str | None) -> None:
    kinds, comm = [np.float32, np.float64, float], None
    if engine == "firedrake":
        from mpi4py import MPI
        from pyadjoint import AdjFloat

        kinds, comm = [*kinds, AdjFloat], MPI.COMM_WORLD
    keywords = {"engine": engine, "comm": comm, "action_interval": 0.01, "max_episode_steps": -1}
    env = gym.make(find_spec(name).id, **keywords)
    if paraview:
        env = ParaViewWriter(env, paraview)
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    env.step([0.0])
    loaded, rungs = libraries(), Counter()

    with progress(engine, "steps", total=steps) as bar:
        for step in range(steps):
            # Noise on a slow swing: noise alone would be lost in the lag, and keep to one rung.
            action = 0.7 * np.sin(step / 80) + 0.3 * rng.uniform(-1, 1)
            *_, failed, info = env.step([kinds[step % len(kinds)](action)])
            if failed:
                raise SystemExit(f"The solver failed at step {step}.")
            if info["substeps"] not in rungs:
                built_at, memory = step, psutil.Process().memory_info().rss
            rungs[info["substeps"]] += 1
            bar.update()

    growth = (psutil.Process().memory_info().rss - memory) / 1e6
    print(f"{steps:,} steps on the {engine} engine; steps on each rung: {dict(rungs)}")
    print(f"libraries loaded after the first step: {len(libraries() - loaded)}")
    print(f"memory growth since the last rung was built, at step {built_at}: {growth:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["compiled", "firedrake"])
    parser.add_argument("--name", default="CylinderRotary")
    parser.add_argument("--steps", type=int, default=13_000)
    parser.add_argument("--paraview", metavar="FOLDER", help="write a frame there at each step")
    endure(**vars(parser.parse_args()))
