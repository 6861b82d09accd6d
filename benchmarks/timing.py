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

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.fem.physics import Physics
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.starts.transfer import interpolated
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper


def started(name: str, num_envs: int = 1, **keywords: Any) -> Any:
    """A batch without episodes, after its reset; in single precision unless told otherwise."""
    keywords = {"precision": "single", "max_episode_steps": -1} | keywords
    envs = gym.make_vec(find_spec(name), num_envs=num_envs, **keywords)
    envs.reset(seed=0)
    return envs


def engine_of(envs: Any) -> Any:
    return batch_of(envs).simulations.first.stepper().engine(envs.get_state().base_flow[0])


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
    """A coarse mesh's developed flow and base flow on a mesh where a spin-up would take hours.

    It steps
    under the guard without control, as in an environment."""

    def __init__(self, name: str, mesh: str, num_envs: int, precision: str = "single") -> None:
        coarse = batch_of(started(name, precision="double"))
        flow, state = coarse.setup.flow, coarse.latest.state
        self.file, self.interval = flow.meshes[mesh], flow.action_interval
        self.physics = physics = Physics.of(flow, self.file)
        mean = coarse.physics.layout.fields(velocity=state.base_flow[0].velocity)
        base_flow = interpolated(mean, physics)["velocity"]
        # The energy costs as much whatever it is the distance from.
        measured = Measurements(Site(flow, physics, lambda: base_flow), coarse.setup.task.reported)
        engine = EngineChoice(precision=precision, batch_size=num_envs)
        guard = Guard(flow.action_interval, flow.max_dt, closed=physics.is_closed)
        self._stepper = Stepper(physics, measured.readout, base_flow, guard, engine)
        start = self._stepper.restart(interpolated(state.fields[0], physics))
        self.state, self.substeps = State.join([start] * num_envs), 0

    def step(self) -> None:
        outcome = self._stepper.step(self.state, self.state.control)
        if outcome.failed.any():
            raise SystemExit("A step failed.")
        self.state, self.substeps = outcome.state, outcome.substeps[0]
