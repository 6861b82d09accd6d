"""The tools that the benchmarks of speed share."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any, TypeVar, cast

import gymnasium as gym
import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.fem.physics import Physics
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.spec.flow import action_interval_of
from hydroenv.starts.transfer import interpolated
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.protocols import Attempt, Engine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

Returned = TypeVar("Returned")


def started(name: str, num_envs: int = 1, **keywords: Any) -> FlowVectorEnv:
    """Return a batch that has been reset. By default it is in single precision, and never ends."""
    keywords = {"precision": "single", "max_episode_steps": -1} | keywords
    envs = gym.make_vec(find_spec(name), num_envs=num_envs, **keywords)
    envs.reset(seed=0)
    return cast(FlowVectorEnv, envs)


def engine_of(envs: FlowVectorEnv) -> Engine:
    """Return the engine that steps a batch's first environment."""
    stepper = batch_of(envs).simulations.first.stepper()
    return stepper.engine(envs.get_state().base_flow[0])


def idle_attempts(envs: FlowVectorEnv, step_count: int, dt: float) -> list[Attempt]:
    """Return the engine's work for some time steps of a batch, without control.

    There is one attempt for each group of environments that the engine steps together. Running
    them times the kernels alone, without the rest of `step`.
    """
    fields = envs.get_state().fields
    width = engine_of(envs).width
    num_inputs = batch_of(envs).physics.num_inputs
    attempts = []
    for first in range(0, len(fields), width):
        group = list(fields[first : first + width])
        attempt = Attempt(
            fields=group,
            steps=np.full(len(group), step_count),
            dts=np.full(len(group), dt),
            inputs=np.zeros((step_count + 1, len(group), num_inputs)),
        )
        attempts.append(attempt)
    return attempts


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this process, and those that it starts, on one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def in_a_new_process(function: Callable[..., Returned], *arguments: object) -> Returned:
    """Call a function in a new process, so that earlier work adds nothing to its memory."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def in_turns(*jobs: Callable[[], object], rounds: int) -> np.ndarray:
    """Return each job's median seconds. The jobs take turns, so a busy moment slows all alike."""
    seconds = np.empty((rounds, len(jobs)))
    for round_index in range(rounds):
        for job_index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            seconds[round_index, job_index] = time.perf_counter() - start
    return np.median(seconds, axis=0)


class Transplant:
    """A batch on a mesh where a spin-up would take hours, started from the default mesh's flow.

    The developed flow and the base flow are interpolated onto the mesh. The batch then steps
    without control, under the CFL guard, as an environment does.

    Attributes:
        file: The mesh's file.
        interval: The simulated time of one `step`.
        substeps: The number of time steps in the last `step`.
    """

    def __init__(self, name: str, mesh: str, num_envs: int, precision: str = "single") -> None:
        source = batch_of(started(name, precision="double"))
        source_state = source.latest.state
        flow = source.setup.flow
        self.file = flow.meshes[mesh]
        self.interval = action_interval_of(flow)
        self.physics = Physics.of(flow, self.file)

        source_base_flow = source.physics.layout.fields(velocity=source_state.base_flow[0].velocity)
        base_flow = interpolated(source_base_flow, self.physics)["velocity"]
        # The base flow stands in for the steady flow, from which the energy is measured. That
        # changes the energy's value, but not the time that it takes.
        site = Site(flow, self.physics, lambda: base_flow)
        readout = Measurements(site, source.setup.task.reported).readout
        guard = Guard(self.interval, flow.max_dt, closed=self.physics.is_closed)
        engine = EngineChoice(precision=precision, batch_size=num_envs)
        self._stepper = Stepper(self.physics, readout, base_flow, guard, engine)

        start = self._stepper.restart(interpolated(source_state.fields[0], self.physics))
        self.state = State.join([start] * num_envs)
        self.substeps = 0

    def step(self) -> None:
        """Advance by one action interval."""
        outcome = self._stepper.step(self.state, self.state.control)
        if outcome.failed.any():
            raise SystemExit("A step failed.")
        self.state = outcome.state
        self.substeps = outcome.substeps[0]
