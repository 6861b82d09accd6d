"""The time of a step and of a gradient with ziglang's kernels, as a ratio to that with GCC's.

python -m benchmarks.compilers
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context

import numpy as np

from benchmarks.timing import on_one_core, started
from hydroenv.runtime.compiler import compiler_version
from hydroenv.runtime.machine import processor

COMPILERS = ("gcc", "")  # The values of CC. Without one, ziglang builds the kernels.
CASES = (
    ("CylinderRotary", 1, "double"),
    ("CylinderRotary", 1, "single"),
    ("CylinderRotary", 2, "single"),
    ("CylinderRotary", 16, "single"),
    ("CylinderJets", 16, "single"),
    ("RayleighBenard", 16, "single"),
    ("TurbulentChannel", 1, "single"),
)
ROUNDS = 11
CALLS = {"step": 6, "gradient": 1}  # In each round.

Case = tuple[str, int, str]


def choose_compiler(compiler: str) -> None:
    os.environ["CC"] = compiler


@cache
def jobs_of(case: Case) -> dict[str, Callable[[], object]]:
    """Return a step and a gradient of three actions, on a batch that this process keeps."""
    name, num_envs, precision = case
    envs = started(name, num_envs, precision=precision)
    # Each environment has another action, so that jets give a batch several time steps at once.
    action = np.ones(envs.action_space.shape) * np.linspace(0, 0.6, num_envs)[:, None]
    return {"step": lambda: envs.step(action), "gradient": lambda: envs.gradient([action] * 3)}


def cpu_seconds(case: Case, job_name: str) -> float:
    job = jobs_of(case)[job_name]
    start = time.process_time()
    for _ in range(CALLS[job_name]):
        job()
    return time.process_time() - start


def ratio(workers: list[Executor], case: Case, job_name: str) -> float:
    """Return the median ratio of the two workers' times. They take turns on one core."""
    seconds = np.empty((ROUNDS, len(workers)))
    for round_index in range(ROUNDS):
        for worker_index, worker in enumerate(workers):
            seconds[round_index, worker_index] = worker.submit(cpu_seconds, case, job_name).result()
    return float(np.median(seconds[:, 1] / seconds[:, 0]))


def main() -> None:
    with on_one_core(), ExitStack() as stack:
        workers: list[Executor] = []
        for compiler in COMPILERS:
            pool = ProcessPoolExecutor(1, get_context("spawn"), choose_compiler, (compiler,))
            workers.append(stack.enter_context(pool))
        versions = [worker.submit(compiler_version).result() for worker in workers]
        print(processor(), *versions, sep="; ")
        print("| Flow | Environments | Precision | Step | Gradient |\n|---|---|---|---|---|")
        for case in CASES:
            ratios = [f"{ratio(workers, case, job_name):.2f}" for job_name in CALLS]
            print("|", " | ".join([*map(str, case), *ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
