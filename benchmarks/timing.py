"""What the benchmarks of speed share."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

import gymnasium as gym
import numpy as np

from hydroenv.envs.registry import find_spec
from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.starts.steady import steady_flow
from hydroenv.stepping.engines.compiled import CompiledEngine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import Fields, State
from hydroenv.stepping.stepper import Stepper


def started(name: str, num_envs: int = 1, **keywords: Any) -> Any:
    """A batch without episodes, after its reset; in single precision unless told otherwise."""
    keywords = {"precision": "single", "max_episode_steps": None} | keywords
    envs = gym.make_vec(find_spec(name), num_envs=num_envs, **keywords)
    envs.reset(seed=0)
    return envs


@contextmanager
def on_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def in_a_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def in_turns(*works: Callable[[], object], rounds: int) -> np.ndarray:
    """The median seconds of each. They take turns, so that a busy moment slows all alike."""
    seconds = np.empty((rounds, len(works)))
    for turn, which in np.ndindex(seconds.shape):
        start = time.perf_counter()
        works[which]()
        seconds[turn, which] = time.perf_counter() - start
    return np.median(seconds, axis=0)


class Transplant:
    """A coarse mesh's developed flow and wind on a mesh where a spin-up would take hours. It steps
    under the guard without control, as in an environment."""

    def __init__(self, name: str, mesh: str, num_envs: int, precision: str = "single") -> None:
        coarse = started(name, precision="double")._driver
        flow = coarse.settings.flow
        self.file, self.interval = flow.meshes[mesh], flow.action_interval
        self.problem = problem = Problem(flow, self.file, flow.reynolds)
        refine = Points(coarse.problem.mesh, problem.mesh.nodes).velocity()
        (fields,), (wind,) = coarse.latest.state.fields, coarse.latest.state.wind
        velocity, wind = (
            (refine @ u.ravel()).reshape(-1, 2) for u in (fields.velocity[0], wind.velocity)
        )
        steady, operators = steady_flow(problem), Operators(problem)
        self._stepper = Stepper(
            problem,
            wind,
            lambda wind: CompiledEngine(
                problem, operators, steady.velocity[0], wind, np.dtype(precision), num_envs
            ),
            Guard(flow.action_interval, flow.max_dt),
        )
        start = self._stepper.restart(Fields.still(velocity, steady.pressure))
        self.state, self.substeps = State.join([start] * num_envs), 0

    def step(self) -> None:
        outcome = self._stepper.step(self.state, self.state.control, lambda now, _: now.copy())
        if outcome.failed.any():
            raise SystemExit("A step failed.")
        self.state, self.substeps = outcome.state, outcome.substeps[0]
