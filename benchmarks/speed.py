"""The speed, accuracy, memory and start-up time of every two-dimensional id, and how they scale.

    ./run python -m benchmarks.speed
    ./run python -m benchmarks.speed --hydrogym       # Also HydroGym's time on the same meshes.

`benchmarks.rivals` compares other solvers at equal accuracy, and `benchmarks.device` times a GPU.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.arithmetic import least_seconds, peak
from benchmarks.rivals.catalogue import HYDROGYM
from benchmarks.rivals.flows import shedding
from benchmarks.tables import print_header, print_row
from benchmarks.timing import (
    Transplant,
    engine_of,
    idle_attempts,
    in_a_new_process,
    in_turns,
    on_one_core,
    started,
)
from hydroenv.envs.registry import find_spec, short_name, two_dimensional
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.runtime.machine import processor
from hydroenv.runtime.threads import share

CYLINDER = "CylinderRotary"
HYDROGYM_NAMES = {  # The ids that HydroGym has too.
    "CylinderRotary": "RotaryCylinder",
    "CylinderJets": "Cylinder",
    "Cavity": "Cavity",
    "Pinball": "Pinball",
    "BackwardStep": "Step",
}


class Case(NamedTuple):
    """A run to time.

    Attributes:
        is_random: Whether the actions are uniform over their range. Otherwise they are zero.
        timed_actions: The number of actions that are timed. A third as many come first, untimed.
    """

    name: str
    num_envs: int
    is_random: bool = False
    timed_actions: int = 46
    mesh: str = "coarse"
    precision: str = "single"
    engine: str = "compiled"

    def actions(self, envs: FlowVectorEnv) -> np.ndarray:
        """Return [step, environment, ...] the untimed actions, and then the timed ones."""
        step_count = self.timed_actions // 3 + self.timed_actions
        shape = (step_count, self.num_envs, *envs.single_action_space.shape)
        if self.is_random:
            return np.random.default_rng(0).uniform(-1, 1, shape)
        return np.zeros(shape)

    def describe_actions(self) -> str:
        return "random" if self.is_random else "none"


class Result(NamedTuple):
    """What `measure` found.

    Attributes:
        seconds: The time for each simulated time unit and environment.
        share_of_limit: The least time that the arithmetic allows, over the time that it took. The
            Firedrake engine has none.
        megabytes: The process's memory at the end.
        interval: The simulated time of one action.
        substeps: [timed step, environment] the numbers of time steps.
        rewards: [step] the first environment's rewards, including the untimed ones.
        observations: [timed step, sensor] the first environment's observations.
    """

    seconds: float
    share_of_limit: float | None
    megabytes: float
    interval: float
    substeps: np.ndarray
    rewards: np.ndarray
    observations: np.ndarray


def measure(case: Case) -> Result:
    """Run a case, and time the whole of `step`."""
    envs = started(
        case.name, case.num_envs, mesh=case.mesh, precision=case.precision, engine=case.engine
    )
    actions = case.actions(envs)
    untimed = [envs.step(action) for action in actions[: -case.timed_actions]]
    start = time.perf_counter()
    timed = [envs.step(action) for action in actions[-case.timed_actions :]]
    seconds = time.perf_counter() - start
    megabytes = psutil.Process().memory_info().rss / 1e6

    substeps = np.array([info["substeps"] for *_, info in timed])
    share_of_limit = None
    if case.engine == "compiled":
        share_of_limit = substeps.sum() * least_seconds(envs) / seconds
    return Result(
        seconds=seconds / (case.timed_actions * envs.action_interval * case.num_envs),
        share_of_limit=share_of_limit,
        megabytes=megabytes,
        interval=envs.action_interval,
        substeps=substeps,
        rewards=np.array([rewards[0] for _, rewards, *_ in untimed + timed]),
        observations=np.array([observations[0] for observations, *_ in timed]),
    )


def reward_error(case: Case, result: Result) -> float:
    """Return the RMS error of the first environment's rewards, over the uncontrolled cost.

    The reference is a run in double precision, with half of the case's shortest time step.
    """
    shortest_dt = result.interval / result.substeps[:, 0].max()
    reference = started(case.name, mesh=case.mesh, precision="double", max_dt=shortest_dt / 2)
    errors = []
    for actions, reward in zip(case.actions(reference), result.rewards, strict=True):
        _, reference_rewards, *_ = reference.step(actions[:1])
        errors.append(reward - reference_rewards[0])
    return np.sqrt(np.mean(np.square(errors))) / np.abs(reference.baseline["cost"]).mean()


def start_up_seconds(name: str) -> float:
    """Return the time from a process's launch to the end of its first step, with full caches."""
    code = f"""
import sys, gymnasium, hydroenv
env = gymnasium.make("{find_spec(name).id}")
env.reset(seed=0)
env.step(0 * env.action_space.sample())
assert "firedrake" not in sys.modules
"""
    launch = partial(subprocess.run, [sys.executable, "-c", code], check=True)
    (seconds,) = in_turns(launch, rounds=5)
    return seconds


def frame_cost(name: str) -> float:
    """Return the time of `render`, over the time of one environment's `step`."""
    env = started(name, precision="double", render_mode="rgb_array")
    idle_step = partial(env.step, np.zeros(env.action_space.shape))
    render_seconds, step_seconds = in_turns(env.render, idle_step, rounds=21)
    return render_seconds / step_seconds


def hydrogym_seconds(name: str) -> float:
    """Return HydroGym's seconds for each time unit, on an id's default mesh at its own step."""
    from benchmarks.rivals.hydrogym_driver import from_developed_flow  # HydroGym is optional.

    flow = from_developed_flow(name, HYDROGYM_NAMES[name], "coarse")
    return flow.seconds_per_time_unit(step_count=30)


def print_cylinder_table() -> None:
    """Print the cylinder's speed for each engine, precision, mesh and size of batch."""
    cases = [
        Case(CYLINDER, 1, mesh="medium"),
        Case(CYLINDER, 16, mesh="medium"),
        Case(CYLINDER, 1, timed_actions=12, precision="double", engine="firedrake"),
        Case(CYLINDER, 1, timed_actions=180, precision="double"),
        Case(CYLINDER, 1, timed_actions=180),
        Case(CYLINDER, 16, timed_actions=180, precision="double"),
        Case(CYLINDER, 16, timed_actions=180),
        Case(CYLINDER, 64, is_random=True, timed_actions=60),
    ]
    headings = ["Engine", "Precision", "Mesh", "Batch", "Actions", "Seconds", "Of the limit", "MB"]
    print_header(*headings, "Mean drag", "Lift amplitude")
    for case in cases:
        result = in_a_new_process(measure, case)
        drag, lift_amplitude, _ = shedding(result.observations, result.interval)
        is_periodic = not case.is_random and np.isfinite(drag)
        print_row(
            case.engine,
            case.precision,
            case.mesh,
            case.num_envs,
            case.describe_actions(),
            f"{result.seconds:.3g}",
            "" if result.share_of_limit is None else f"{result.share_of_limit:.0%}",
            f"{result.megabytes:.0f}",
            f"{drag:.4f}" if is_periodic else "",
            f"{lift_amplitude:.4f}" if is_periodic else "",
        )


def print_table_of_ids(names: list[str], with_hydrogym: bool) -> None:
    """Print two rows for each id: a batch of 16 without control, and under random actions."""
    headings = ["Flow", "Actions", "Substeps", "Seconds", "Of the limit", "Error", "MB"]
    headings += ["Start-up, s", "Frame"]
    if with_hydrogym:
        headings += ["HydroGym's seconds", "Times as fast"]
    print_header(*headings)
    for name in names:
        rival_seconds = None
        if with_hydrogym and name in HYDROGYM_NAMES:
            rival_seconds = in_a_new_process(hydrogym_seconds, name)
        idle_case = Case(name, 16, timed_actions=45)
        random_case = Case(name, 16, is_random=True, timed_actions=18)
        for case in (idle_case, random_case):
            result = in_a_new_process(measure, case)
            cells = [
                name,
                case.describe_actions(),
                f"{result.substeps.mean():.0f}",
                f"{result.seconds:.3g}",
                f"{result.share_of_limit:.0%}",
                f"{reward_error(case, result):.0e}",
                f"{result.megabytes:.0f}",
                "" if case.is_random else f"{start_up_seconds(name):.2f}",
                "" if case.is_random else f"{frame_cost(name):.2f}",
            ]
            if rival_seconds:
                cells += [f"{rival_seconds:.3g}", f"{rival_seconds / result.seconds:,.0f}"]
            elif with_hydrogym:
                cells += ["", ""]
            print_row(*cells)


def step_time_ratio(first: FlowVectorEnv, second: FlowVectorEnv) -> float:
    """Return the time of the first batch's `step` over that of the second's, without control."""
    steps = [partial(envs.step, np.zeros(envs.action_space.shape)) for envs in (first, second)]
    first_seconds, second_seconds = in_turns(*steps, rounds=41)
    return first_seconds / second_seconds


def second_thread_gains(num_envs: int) -> tuple[float, float]:
    """Return a second thread's speed-up of `step`, and its speed-up of the kernels alone.

    The kernels' speed-up is the most that the machine allows.
    """
    unthreaded = started(CYLINDER, num_envs, num_threads=1)
    threaded = started(CYLINDER, num_envs, num_threads=2)
    idle = np.zeros(unthreaded.action_space.shape)
    engine = engine_of(unthreaded)
    attempts = idle_attempts(unthreaded, step_count=10, dt=unthreaded.get_state().dt[0])
    step_on_one, step_on_two, kernels_on_one, kernels_on_two = in_turns(
        partial(unthreaded.step, idle),
        partial(threaded.step, idle),
        partial(share, engine.attempt, attempts, num_threads=1),
        partial(share, engine.attempt, attempts, num_threads=2),
        rounds=61,
    )
    return step_on_one / step_on_two, kernels_on_one / kernels_on_two


def print_cost_of_cells(num_envs: int) -> None:
    """Print how the cost of a time step grows from the coarse mesh to the fine one."""
    fine = Transplant(CYLINDER, "fine", num_envs)
    coarse = Transplant(CYLINDER, "coarse", num_envs)
    fine_seconds, coarse_seconds = in_turns(fine.step, coarse.step, rounds=7)
    cost_ratio = (fine_seconds / fine.substeps) / (coarse_seconds / coarse.substeps)
    cell_ratio = len(fine.physics.mesh.cells) / len(coarse.physics.mesh.cells)
    ratio_for_ten = cost_ratio ** (1 / np.log10(cell_ratio))
    print_row(
        f"{cell_ratio:.0f} times the cells, for a batch of {num_envs}",
        f"{cost_ratio:.1f} times the cost of a time step: {ratio_for_ten:.1f} for ten times",
    )


def megabytes_per_environment(precision: str) -> float:
    """Return the memory that one more environment adds to a batch."""
    small = Case(CYLINDER, 16, timed_actions=3, precision=precision)
    large = small._replace(num_envs=272)
    growth = in_a_new_process(measure, large).megabytes - in_a_new_process(measure, small).megabytes
    return growth / (large.num_envs - small.num_envs)


def print_scaling_table() -> None:
    """Print how the cylinder's time and memory change with threads, environments and cells."""
    print_header("Change", "Effect")
    unthreaded = started(CYLINDER, mesh="medium", num_threads=1)
    threaded = started(CYLINDER, mesh="medium", num_threads=2)
    gain = step_time_ratio(unthreaded, threaded)
    print_row("a second thread, for one on `medium`", f"{gain:.2f} times as fast")
    for num_envs in (64, 256):
        step_gain, kernel_gain = second_thread_gains(num_envs)
        print_row(
            f"a second thread, for {num_envs} environments",
            f"{step_gain:.2f} times as fast; the bare kernels {kernel_gain:.2f}",
        )
    with on_one_core():
        cost_ratio = step_time_ratio(started(CYLINDER, 160), started(CYLINDER, 16))
        print_row("160 environments, from 16", f"{cost_ratio:.1f} times the cost")
        for num_envs in (1, 16):
            print_cost_of_cells(num_envs)
    for precision in ("single", "double"):
        megabytes = megabytes_per_environment(precision)
        print_row(f"a further environment in {precision} precision", f"{megabytes:.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--hydrogym", action="store_true", help="time HydroGym 1.0 too")
    options = parser.parse_args()
    if options.hydrogym:
        HYDROGYM.require(sys.executable)
    with on_one_core():
        print(f"{processor()}: at most {peak() / 1e9:.0f} billion multiply-adds a second")
        print_cylinder_table()
        print_table_of_ids([short_name(spec) for spec in two_dimensional()], options.hydrogym)
    print_scaling_table()


if __name__ == "__main__":
    main()
