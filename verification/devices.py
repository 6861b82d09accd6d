"""The torch engine beside the compiled one on every id: under random actions, through a rollback,
and in its gradients.

python -m verification.devices [--device cuda] [ID ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, get_flow, registered, short_name
from hydroenv.spec.flow import action_interval_of
from hydroenv.stepping.state import State

ROUND_OFF = {"double": 1e-9, "single": 1e-3}
_ACTIONS = 3


class Differences(NamedTuple):
    """The greatest, as shares of the compiled engine's largest value.

    Attributes:
        rewards: As a share of the uncontrolled cost, if that is larger.
    """

    fields: float
    rewards: float
    gradient: float


def careless_start(envs: Any, actions: np.ndarray) -> State:
    """One whose first environment is stirred behind the guard's back, and so is rolled back. The
    second is left as it is."""
    longest = envs.action_interval / batch_of(envs).simulations.guard.substep_counts[0]
    for size in (0.3, 1, 3, 10):
        envs.reset(seed=0)
        envs.reset(options={"perturbation": size, "reset_mask": np.array([True, False])})
        state = envs.get_state()
        dt = np.array([longest, state.dt[1]])
        start = state.changed(dt=dt, rate=state.rate * [0, 1], fields=state.fields_for(dt))
        envs.set_state(start)
        envs.step(actions[0])
        if envs.get_state().rolled_back[0]:
            return start
    raise AssertionError("No perturbation was rolled back.")


def compare(make: Callable[..., Any], device: str, precision: str = "double") -> Differences:
    """For batches of two that `make(**keywords)` gives. The guards must choose alike."""
    plain, ours = make(precision=precision), make(precision=precision, device=device)
    actions = np.random.default_rng(0).uniform(-1, 1, (_ACTIONS, *plain.action_space.shape))
    actions[0, 0] *= 0.01  # The guard would foresee a violent one.
    start = careless_start(plain, actions)
    for envs in (plain, ours):
        envs.reset(options={"start": start, "perturbation": 0})
    _, gradient = plain.gradient(actions)

    taped, rewards, expected = torch.tensor(actions, device=device, requires_grad=True), [], []
    for action, tensor in zip(actions, taped, strict=True):
        expected.append(plain.step(action)[1])
        rewards.append(ours.step(tensor)[1])
        for name in ("time", "dt", "safe_steps", "rolled_back"):
            np.testing.assert_equal(*(getattr(envs.get_state(), name) for envs in (ours, plain)))
    torch.stack(rewards).sum().backward()

    def share(found: Any, wanted: Any, least: float = 0) -> float:
        return np.abs(np.subtract(found, wanted)).max() / max(np.abs(wanted).max(), least)

    cost = np.abs(plain.baseline["cost"]).max()
    return Differences(
        share(*([fields.values for fields in envs.get_state().fields] for envs in (ours, plain))),
        share(torch.stack(rewards).numpy(force=True), expected, cost),
        share(taped.grad.numpy(force=True), gradient),
    )


def main(command: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=list(map(short_name, registered())))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args(command)
    failed = []
    print("| Flow | Precision | Fields | Rewards | Gradient |\n|---|---|---|---|---|")
    for name in arguments.ids:
        flow = get_flow(name)
        keywords: dict[str, Any] = {"action_interval": action_interval_of(flow) / 2}
        if flow.span:  # A disturbed steady flow serves as well, and needs no spin-up.
            keywords |= {"spin_up": False, "perturbation": 0.1}
        if name == "CylinderJets3D":
            keywords["planes"] = 8  # A quarter of the cost.
        make = partial(gym.make_vec, find_spec(name), 2, **keywords)
        for precision, bound in ROUND_OFF.items():
            found = compare(make, arguments.device, precision)
            print("|", " | ".join([name, precision, *(f"{x:.0e}" for x in found)]), "|", flush=True)
            failed += [] if np.max(found) < bound else [f"{name} in {precision} precision"]
    if failed:
        raise SystemExit(f"Past round-off: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
