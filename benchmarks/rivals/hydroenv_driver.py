"""hydroenv as a driver: single precision, through `step`, without control."""

import argparse

import numpy as np

import hydroenv
from benchmarks.rivals.flows import PROBLEMS
from benchmarks.rivals.process import serve
from benchmarks.timing import started

WARM_UP = 4  # Actions in which it loads its kernels and factorises.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flow", choices=PROBLEMS)
    parser.add_argument("mesh")
    parser.add_argument("num_envs", type=int)
    options = parser.parse_args()
    problem = PROBLEMS[options.flow]
    envs = started(problem.id, options.num_envs, mesh=options.mesh, **problem.keywords)
    idle = np.zeros(envs.action_space.shape)

    def step() -> list[float]:
        *_, info = envs.step(idle)
        return [info[quantity][0] for quantity in problem.sampled]

    for _ in range(WARM_UP):
        *_, info = envs.step(idle)
    steps_per_time_unit = info["substeps"][0] / envs.action_interval
    resolution = f"`{options.mesh}`, {len(envs.mesh.cells):,} cells, dt 1/{steps_per_time_unit:g}"
    solver = f"hydroenv {hydroenv.__version__}"
    if options.num_envs > 1:
        solver += f", batch of {options.num_envs}"
    serve(solver, resolution, envs.action_interval, step, options.num_envs)


if __name__ == "__main__":
    main()
