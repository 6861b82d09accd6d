"""Running a controller on one environment."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress

Controller = Callable[[np.ndarray], np.ndarray]
"""The action for an observation."""


@dataclass(frozen=True)
class Trace:
    """A run, with one entry for each action: the drag's mean over it, and the rest at its end."""

    time: np.ndarray
    drag: np.ndarray
    lift: np.ndarray
    control: np.ndarray

    def last_half(self) -> Self:
        """The part in which the start has been forgotten."""
        return type(self)(*(series[len(series) // 2 :] for series in vars(self).values()))


def roll_out(env: FlowEnv, controller: Controller, duration: float, seed: int, title: str) -> Trace:
    observation, _ = env.reset(seed=seed)
    rows = []
    steps = ceil(duration / env.action_interval * (1 - 1e-12))
    with progress(title, "actions", total=steps) as bar:
        for _ in range(steps):
            observation, _, _, failed, info = env.step(controller(observation))
            if failed:
                raise SolverError(f"The run ran out of substeps at time {info['time']:g}.")
            rows.append((info["time"], info["mean"]["drag"], info["lift"], info["control"]))
            bar.update()
    return Trace(*map(np.array, zip(*rows, strict=True)))


def no_control(env: FlowEnv) -> Controller:
    return lambda observation: np.zeros(env.action_space.shape or ())


def random_control(env: FlowEnv, seed: int) -> Controller:
    rng = np.random.default_rng(seed).spawn(1)[0]  # Apart from the stream that draws the start.
    return lambda observation: rng.uniform(-1, 1, env.action_space.shape or ())
