"""The torch engine's speed on a GPU, beside the compiled engine's on one core of the same host.

python -m benchmarks.device                     # Every row of the manual's table.
python -m benchmarks.device Cavity --num-envs 256 --precision double
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.tables import print_header, print_row
from benchmarks.timing import on_one_core, started
from hydroenv.envs.registry import get_flow
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.runtime.machine import processor


class Case(NamedTuple):
    """A batch to time."""

    name: str
    num_envs: int
    precision: str = "single"


CASES = [
    Case("CylinderRotary", 16),
    Case("CylinderRotary", 256),
    Case("CylinderRotary", 4096),
    Case("CylinderRotary", 4096, "double"),
    Case("CylinderJets", 4096),
    Case("Pinball", 4096),
    Case("Cavity", 1024),
    Case("RayleighBenard", 1024),
    Case("TurbulentChannel", 64),
    Case("CylinderJets3D", 32),
]
UNTIMED_ACTIONS = 8  # These factor the matrices, and compile and record the kernels.
TIMED_ACTIONS = 12
GRADIENT_ACTIONS = 2
HOST_BATCH = 64  # It fills the compiled engine's lanes. A span's planes fill them alone.


def random_actions(envs: FlowVectorEnv) -> np.ndarray:
    """Return [step, environment, actuator] actions that are uniform over their range."""
    shape = (UNTIMED_ACTIONS + TIMED_ACTIONS, *envs.action_space.shape)
    return np.random.default_rng(0).uniform(-1, 1, shape)


def time_steps(envs: FlowVectorEnv, actions: np.ndarray | torch.Tensor) -> tuple[float, float]:
    """Return the median seconds of a timed `step`, and the mean substep count."""
    seconds = []
    substeps = []
    for action in actions:
        start = time.perf_counter()
        *_, info = envs.step(action)
        substeps.append(int(info["substeps"].sum()) / envs.num_envs)  # This waits for the device.
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[UNTIMED_ACTIONS:])), float(np.mean(substeps[UNTIMED_ACTIONS:]))


def gradient_cost(envs: FlowVectorEnv, actions: torch.Tensor) -> float:
    """Return the time of some steps and their backward pass, over that of the steps alone."""
    state = envs.get_state()

    def seconds(with_gradient: bool) -> float:
        envs.set_state(state)
        taped = actions.clone().requires_grad_(with_gradient)
        envs.step(actions[0])  # This uploads the state, and is not timed.
        start = time.perf_counter()
        total = torch.stack([envs.step(action)[1] for action in taped]).sum()
        if with_gradient:
            total.backward()
        (total if taped.grad is None else taped.grad).cpu()  # This waits for the device.
        return time.perf_counter() - start

    seconds(with_gradient=True)  # The first backward pass builds the transposed kernels.
    return seconds(with_gradient=True) / seconds(with_gradient=False)


def reset_cost(envs: FlowVectorEnv, action: torch.Tensor, step_seconds: float) -> float:
    """Return the time that a reset of the whole batch adds, over the time of a step.

    The step after the reset is timed too, as that copies the new fields to the device.
    """
    start = time.perf_counter()
    envs.reset(seed=1)
    envs.step(action)[1].cpu()
    return (time.perf_counter() - start) / step_seconds - 1


def host_steps_per_second(case: Case, has_span: bool) -> float:
    """Return the steps of one environment that the compiled engine takes in a second."""
    num_envs = 1 if has_span else min(case.num_envs, HOST_BATCH)
    with on_one_core():
        envs = started(case.name, num_envs, precision=case.precision, num_threads=1)
        seconds, _ = time_steps(envs, random_actions(envs))
    return num_envs / seconds


def print_case(case: Case, device: str) -> None:
    """Time a batch on the device, and print its row."""
    envs = started(case.name, case.num_envs, precision=case.precision, device=device)
    actions = torch.tensor(random_actions(envs), device=device)
    seconds, substeps = time_steps(envs, actions)
    gigabytes = torch.cuda.max_memory_reserved(device) / 1e9
    steps_per_second = case.num_envs / seconds
    cores = steps_per_second / host_steps_per_second(case, bool(get_flow(case.name).span))
    print_row(
        f"`{case.name}`",
        f"{case.num_envs:,}",
        case.precision,
        f"{substeps:.0f}",
        f"{float(f'{steps_per_second:.3g}'):,g}",
        f"{cores:.1f}",
        f"{gradient_cost(envs, actions[:GRADIENT_ACTIONS]):.1f}",
        f"{reset_cost(envs, actions[0], seconds):.0f}",
        f"{gigabytes:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ids", nargs="*", help="by default, the manual's cases")
    parser.add_argument("--device", default="cuda", help="a CUDA device")
    parser.add_argument("--num-envs", type=int, help="in place of each case's own")
    parser.add_argument("--precision", help="in place of each case's own")
    options = parser.parse_args()
    cases = [Case(name, 1024) for name in options.ids] or CASES
    if options.num_envs:
        cases = [case._replace(num_envs=options.num_envs) for case in cases]
    if options.precision:
        cases = [case._replace(precision=options.precision) for case in cases]

    device_name = torch.cuda.get_device_name(options.device)
    print(f"{device_name}, with PyTorch {torch.__version__}. The host is {processor()}.")
    print_header(
        "Flow",
        "Batch",
        "Precision",
        "Substeps",
        "Steps a second",
        "Cores",
        "Gradient",
        "Reset",
        "GB",
    )
    for case in dict.fromkeys(cases):
        print_case(case, options.device)
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(options.device)


if __name__ == "__main__":
    main()
