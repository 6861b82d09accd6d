"""Speed, accuracy, memory and start-up of every id, beside HydroGym 1.0 (see peer.py).

./run python -m benchmarks.speed
./run python -m benchmarks.speed --device cuda    # The torch engine alone, on tensors.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.arithmetic import least_seconds, peak
from benchmarks.timing import (
    Transplant,
    engine_of,
    in_a_new_process,
    in_turns,
    on_one_core,
    started,
)
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, short_name, two_dimensional
from hydroenv.runtime.machine import processor
from hydroenv.runtime.threads import share
from hydroenv.starts.oscillation import over_whole_periods

CYLINDER, PERIOD = "CylinderRotary", 1 / 0.1791
PEERS = {  # It has no channel.
    "CylinderRotary": "RotaryCylinder",
    "CylinderJets": "Cylinder",
    "Cavity": "Cavity",
    "Pinball-v0": "Pinball",
    "BackwardStep": "Step",
}


class Case(NamedTuple):
    name: str
    num_envs: int
    random: bool = False
    timed: int = 46  # Actions, after a third as many that are not.
    keywords: tuple[tuple[str, str], ...] = ()


class Result(NamedTuple):
    """Seconds are for each time unit and environment; the series are the first environment's."""

    seconds: float
    share_of_limit: float
    megabytes: float
    substeps: np.ndarray
    rewards: np.ndarray
    observations: np.ndarray


def actions_of(case: Case, envs: Any) -> np.ndarray:
    shape = case.timed // 3 + case.timed, case.num_envs, *envs.single_action_space.shape
    return case.random * np.random.default_rng(0).uniform(-1, 1, shape)


def measure(case: Case) -> Result:
    """Through the whole of `step`."""
    envs = started(case.name, case.num_envs, **dict(case.keywords))
    steps, clock = [], []
    for action in actions_of(case, envs):
        clock.append(time.perf_counter())
        steps.append(envs.step(action))
    seconds, memory = time.perf_counter() - clock[-case.timed], psutil.Process().memory_info().rss
    substeps = np.array([info["substeps"] for *_, info in steps])[-case.timed :]
    is_compiled = ("engine", "firedrake") not in case.keywords
    return Result(
        seconds / (case.timed * envs.action_interval * case.num_envs),
        substeps.sum() * least_seconds(envs) / seconds if is_compiled else np.nan,
        memory / 1e6,
        substeps,
        np.array([rewards[0] for _, rewards, *_ in steps]),
        np.array([observations[0] for observations, *_ in steps[-case.timed :]]),
    )


def error_of(case: Case, result: Result) -> float:
    """The rewards' RMS distance from those of double precision and half the shortest step, as a
    share of the uncontrolled cost."""
    longest = started(case.name).action_interval / result.substeps[:, 0].max()
    exact = started(case.name, precision="double", max_dt=longest / 2)
    rewards = [exact.step(action[:1])[1][0] for action in actions_of(case, exact)]
    return np.sqrt(np.mean((rewards - result.rewards) ** 2)) / abs(exact.baseline["cost"])


def start_up(name: str) -> float:
    """A warm process, from its launch to the end of its first step."""
    code = f"""
import sys, gymnasium, hydroenv
env = gymnasium.make("{find_spec(name).id}")
env.reset(seed=0)
env.step(0 * env.action_space.sample())
assert "firedrake" not in sys.modules
"""
    return in_turns(partial(subprocess.run, [sys.executable, "-c", code], check=True), rounds=5)[0]


def hydrogym(name: str, mesh: str, steps: int, dt: float | None = None) -> tuple[Any, ...]:
    from benchmarks import peer

    batch = batch_of(started(name, mesh=mesh, precision="double"))
    start = batch.setup.mesh.source, batch.physics.mesh, batch.latest.state.fields[0]
    return *peer.run(PEERS[name], *start, steps, dt), psutil.Process().memory_info().rss / 1e6


def wake(drag: np.ndarray, lift: np.ndarray, spacing: float) -> str:
    """The mean drag and the lift's amplitude."""
    if len(drag) * spacing < PERIOD:
        return " | "
    drag, lift = over_whole_periods(np.column_stack([drag, lift]), spacing, PERIOD).T
    return f"{drag.mean():.4f} | {np.ptp(lift) / 2:.4f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)).replace("nan%", ""), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def the_cylinder() -> None:
    table("Solver", "Mesh", "Batch", "Actions", "Seconds", "Times as fast", "Of the limit", "MB",
          "Mean drag", "Lift amplitude")  # fmt: skip
    default = 0.0
    for dt, steps in [(0.01, 570), (0.1, 115)]:
        seconds, forces, memory = in_a_new_process(hydrogym, CYLINDER, "medium", steps, dt)
        default = default or seconds
        figures = f"{seconds:.3g}", f"{default / seconds:.2g}", "", f"{memory:.0f}"
        row(f"HydroGym, dt {dt}", "medium", 1, "none", *figures, wake(*forces.T[::-1], dt))

    medium, double = ("mesh", "medium"), ("precision", "double")
    for solver, case in [
        ("single", Case(CYLINDER, 1, keywords=(medium,))),
        ("single", Case(CYLINDER, 16, keywords=(medium,))),
        ("Firedrake engine", Case(CYLINDER, 1, False, 12, (double, ("engine", "firedrake")))),
        ("double", Case(CYLINDER, 1, False, 180, (double,))),
        ("single", Case(CYLINDER, 1, False, 180)),
        ("double", Case(CYLINDER, 16, False, 180, (double,))),
        ("single", Case(CYLINDER, 16, False, 180)),
        ("single", Case(CYLINDER, 64, True, 60)),
    ]:
        result = in_a_new_process(measure, case)
        row(
            solver,
            dict(case.keywords).get("mesh", "coarse"),
            case.num_envs,
            "random" if case.random else "none",
            f"{result.seconds:.3g}",
            f"{default / result.seconds:,.0f}",
            f"{result.share_of_limit:.0%}",
            f"{result.megabytes:.0f}",
            " | " if case.random else wake(*result.observations.T, 0.25),
        )


def every_id() -> None:
    table("Flow", "Actions", "Substeps", "Seconds", "HydroGym's", "Times as fast", "Of the limit",
          "Error", "MB", "Start-up, s", "Frame")  # fmt: skip
    for name in map(short_name, two_dimensional()):
        theirs = in_a_new_process(hydrogym, name, "coarse", 30)[0] if name in PEERS else None
        env = started(name, precision="double", render_mode="rgb_array")
        idle = partial(env.step, np.zeros(env.action_space.shape))
        frame = np.divide(*in_turns(env.render, idle, rounds=21))
        for case in (Case(name, 16, timed=45), Case(name, 16, random=True, timed=18)):
            result = in_a_new_process(measure, case)
            row(
                name,
                "random" if case.random else "none",
                f"{result.substeps.mean():.0f}",
                f"{result.seconds:.3g}",
                *((f"{theirs:.3g}", f"{theirs / result.seconds:,.0f}") if theirs else ("", "")),
                f"{result.share_of_limit:.0%}",
                f"{error_of(case, result):.0e}",
                f"{result.megabytes:.0f}",
                *(("", "") if case.random else (f"{start_up(name):.2f}", f"{frame:.2f}")),
            )


def ratio_of_steps(first: Any, second: Any) -> float:
    steps = (partial(envs.step, np.zeros(envs.num_envs)) for envs in (first, second))
    return np.divide(*in_turns(*steps, rounds=41))


def second_thread(num_envs: int) -> np.ndarray:
    """What it gains in a step; and in the bare kernels, which is all that the machine allows."""
    one, two = (started(CYLINDER, num_envs, num_threads=threads) for threads in (1, 2))
    state, idle = one.get_state(), np.zeros((num_envs, 1))
    engine = engine_of(one)
    groups = [state[first : first + engine.width] for first in range(0, num_envs, engine.width)]
    runs = [engine.begin(group.fields, group.dt) for group in groups]

    def advance(run: Any) -> None:
        for _ in range(10):
            run.advance(idle)

    steps = [partial(envs.step, idle) for envs in (one, two)]
    kernels = [partial(share, advance, runs, threads) for threads in (1, 2)]
    seconds = in_turns(*steps, *kernels, rounds=61)
    return seconds[::2] / seconds[1::2]


def scaling() -> None:
    table("Change", "Effect")
    pair = (started(CYLINDER, mesh="medium", num_threads=threads) for threads in (1, 2))
    row("a second thread, for one on `medium`", f"{ratio_of_steps(*pair):.2f} times as fast")
    for num_envs in (64, 256):
        row(
            f"a second thread, for {num_envs} environments",
            "{:.2f} times as fast; the bare kernels {:.2f}".format(*second_thread(num_envs)),
        )
    with on_one_core():
        cost = ratio_of_steps(started(CYLINDER, 160), started(CYLINDER, 16))
        row("160 environments, from 16", f"{cost:.1f} times the cost")
        for num_envs in (1, 16):
            flows = [Transplant(CYLINDER, mesh, num_envs) for mesh in ("fine", "coarse")]
            seconds = in_turns(*(flow.step for flow in flows), rounds=7)
            cost = np.divide(*(seconds / [flow.substeps for flow in flows]))
            cells = np.divide(*(len(flow.physics.mesh.cells) for flow in flows))
            row(
                f"{cells:.0f} times the cells, for a batch of {num_envs}",
                f"{cost:.1f} times the cost of a time step: "
                f"{cost ** (1 / np.log10(cells)):.1f} for ten times",
            )
    for precision in ("single", "double"):
        few, many = (
            in_a_new_process(measure, Case(CYLINDER, size, False, 3, (("precision", precision),)))
            for size in (16, 272)
        )
        growth = (many.megabytes - few.megabytes) / 256
        row(f"a further environment in {precision} precision", f"{growth:.2f} MB")


def on_a_device(device: str, num_envs: int, timed: int) -> None:
    """The cylinder under random actions, through the whole of `step`."""
    import torch

    table("Device", "Precision", "Batch", "Substeps", "Time units a second")
    for precision in ("single", "double"):
        envs = started(CYLINDER, num_envs, device=device, precision=precision)
        actions = torch.tensor(
            actions_of(Case(CYLINDER, num_envs, True, timed), envs), device=device
        )
        substeps, clock = [], []
        for action in actions:
            clock.append(time.perf_counter())
            substeps.append(envs.step(action)[4]["substeps"].sum().item())  # It waits for all.
        rate = timed * envs.action_interval * num_envs / (time.perf_counter() - clock[-timed])
        name = torch.cuda.get_device_name(device) if actions.is_cuda else device
        row(
            name, precision, num_envs, f"{np.mean(substeps[-timed:]) / num_envs:.0f}", f"{rate:.4g}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="PyTorch's, such as cuda")
    parser.add_argument("--num-envs", type=int, default=4096, help="with --device")
    parser.add_argument("--actions", type=int, default=30, help="to time, with --device")
    arguments = parser.parse_args()
    if arguments.device:
        return on_a_device(arguments.device, arguments.num_envs, arguments.actions)
    with on_one_core():
        print(f"{processor()}: at most {peak() / 1e9:.0f} billion multiply-adds a second")
        the_cylinder()
        every_id()
    scaling()


if __name__ == "__main__":
    main()
