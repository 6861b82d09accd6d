"""What a third dimension costs: ./run python -m benchmarks.span"""

import dataclasses
import resource
import time
from collections.abc import Callable

import numpy as np

import hydroenv
from benchmarks.timing import (
    engine_of,
    idle_attempts,
    in_a_new_process,
    in_turns,
    on_one_core,
    started,
)
from hydroenv.envs.base import batch_of
from hydroenv.simulation.memory import needed_bytes

ACTIONS = {"CylinderJets3D": 12, "RayleighBenard3D": 60, "TurbulentChannel": 400}
STEPS = 10


def stepping(name: str, planes: int | None) -> Callable[[], object]:
    """Some time steps of a span, or of 16 environments on its mesh."""
    flow = hydroenv.get_flow(name)
    segments = min(flow.span.segments, 16)  # They must divide the planes.
    span = planes and dataclasses.replace(flow.span, planes=planes, segments=segments)
    id = f"benchmarks/{name}-{planes}-v0"
    bare = {"agents": None, "patterns": [], "cost": None, "observation": "time"}
    hydroenv.register(id, dataclasses.replace(flow, span=span, **bare))
    envs = started(id, 1 if span else 16, spin_up=False, perturbation=0.01)
    engine = engine_of(envs)
    attempts = idle_attempts(envs, STEPS, dt=envs.get_state().dt[0] / 4)
    return lambda: [engine.attempt(attempt) for attempt in attempts]


def per_action(name: str, threads: int, precision: str, size: float) -> tuple[float, ...]:
    """The median seconds, the mean substeps, and the GB that were taken and foreseen."""
    envs = started(name, num_threads=threads, precision=precision)
    actions = size * np.random.default_rng(0).uniform(
        -1, 1, (ACTIONS[name], *envs.action_space.shape)
    )
    seconds, substeps = [], []
    for action in actions:
        began = time.perf_counter()
        substeps.append(envs.step(action)[4]["substeps"])
        seconds.append(time.perf_counter() - began)
    batch, peak = batch_of(envs), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    foreseen = needed_bytes(batch.physics, batch.simulations.engine, 1, threads) / 1e9
    return np.median(seconds), np.mean(substeps), peak, foreseen


def ratios() -> None:
    print(
        "\n| Flow | ms, 16 in 2D | 16 planes, over that | 64 planes, over 16 |\n|---|---|---|---|"
    )
    with on_one_core():
        for name in ACTIONS:
            flat, few, many = in_turns(*(stepping(name, n) for n in (None, 16, 64)), rounds=9)
            print(f"| `{name}` | {1e3 * flat / STEPS:.2f} | {few / flat:.2f} | {many / few:.2f} |")


def actions() -> None:
    print("| Flow | Actions | Substeps | Single | On two threads | Double | GB | GB foreseen |")
    print("|---" * 8 + "|")
    for name in ACTIONS:
        for kind, size in {"none": 0, "random": 1}.items():
            single, shared, double = (
                in_a_new_process(per_action, name, *how, size)
                for how in [(1, "single"), (2, "single"), (1, "double")]
            )
            seconds = " | ".join(f"{each[0]:.3g}" for each in (single, shared, double))
            memory = f"{double[2]:.2f} | {double[3]:.2f}"
            print(f"| `{name}` | {kind} | {single[1]:.0f} | {seconds} | {memory} |", flush=True)


if __name__ == "__main__":
    actions()  # First, as a new process inherits this one's peak of memory.
    ratios()
