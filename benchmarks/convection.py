"""Rayleigh-Benard convection: what a batch costs, whether it survives, and what controllers save.

./run python -m benchmarks.convection cost | survival | controllers [TRAINING ...]
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import psutil

import hydroenv
from benchmarks import survival
from benchmarks.timing import in_a_new_process, in_turns, on_one_core, started
from hydroenv.runtime.machine import processor

NAME, ID = "RayleighBenard", "hydroenv/RayleighBenard-v0"
ABOVE = [((i + 0.5) * np.pi / 12, 0.5) for i in range(12)]
STARTS, FIRST_SEED = 4, 10**6  # Of each state of rolls. A training's seeds are below a hundred.
ACTIONS = 10**5
# The best of examples/convection_pd.py's sweeps, in which kd changes nothing.
PD = {
    "velocity": {"sensor": "v", "kp": 2},
    "temperature": {"sensor": "T", "kp": 16, "setpoint": 0.5},
}


@on_one_core()
def cost() -> None:
    rng, pair = np.random.default_rng(0), [started(name, 16) for name in (NAME, "CylinderRotary")]
    steps = [lambda e=e: e.step(rng.uniform(-1, 1, e.action_space.shape)) for e in pair]
    ours, cylinder = in_turns(*steps, rounds=101)
    print(f"{processor()}: an action costs {ours / cylinder:.2f} of the cylinder's")
    few, many = (in_a_new_process(megabytes, size) for size in (16, 272))
    print(f"a further environment: {(many - few) / 256:.2f} MB")


def megabytes(num_envs: int) -> float:
    envs = started(NAME, num_envs)
    for step in range(3):
        envs.step(survival.random(step, envs.action_space.shape))
    return psutil.Process().memory_info().rss / 1e6


def survive() -> None:
    """The actions are shared out evenly over the Rayleigh numbers and the two kinds."""
    print("| Ra | Actions | Failures | Mean substeps | Most substeps | Worst reward |")
    print("|---" * 6 + "|")
    failures = [
        survival.survive(f"{rayleigh:g}", kind, gym.spec(ID), {"rayleigh": rayleigh}, ACTIONS // 6)
        for rayleigh in (8e4, 4e5, 8e5)
        for kind in (survival.random, survival.alternating)
    ]
    sys.exit(int(any(failures)))


def nusselt(controller_for: Callable[[Any], Callable], **keywords: Any) -> np.ndarray:
    """[state of rolls, start] the mean over the last half of an episode on `medium`."""
    keywords |= {"mesh": "medium", "precision": "single"}
    envs, starts = gym.make_vec(ID, 2 * STARTS, **keywords), []
    for rolls in (1, 2):
        own = gym.make_vec(ID, STARTS, **keywords | {"rolls": rolls})
        own.reset(seed=FIRST_SEED)
        starts.append(own.get_state())
    observations, _ = envs.reset(options={"start": starts[0].join(starts)})
    controller, means = controller_for(envs), []
    for _ in range(envs.spec.max_episode_steps):
        observations, *_, info = envs.step(controller(observations))
        means.append(info["mean"]["nusselt"])
    return np.mean(means[len(means) // 2 :], axis=0).reshape(2, STARTS)


def controllers(*trainings: str) -> None:
    def row(name: str, found: np.ndarray) -> None:
        one, two = found.mean(axis=1)
        saving = 100 * (1 - found.mean() / without.mean())
        figures = f"{one:.3f} | {two:.3f} | {found.mean():.3f} | {found.max():.3f} | {saving:.1f} %"
        print(f"| {name} | {figures} |", flush=True)

    print("| Controller | One pair | Two pairs | Mean | Worst | Saving |\n" + "|---" * 6 + "|")
    row("none", without := nusselt(lambda envs: lambda _: np.zeros(envs.action_space.shape)))
    for name, gains in PD.items():
        pd, title = partial(hydroenv.PDController, **gains), f"PD on {name}, kp {gains['kp']}"
        row(title, nusselt(pd, observation=name, probes=ABOVE))
    for folder in trainings:
        policy = hydroenv.load_policy(folder)
        row(folder, nusselt(lambda _, policy=policy: policy.fresh(), **policy.keywords))


if __name__ == "__main__":
    parts = {"cost": cost, "survival": survive, "controllers": controllers}
    if not sys.argv[1:] or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
