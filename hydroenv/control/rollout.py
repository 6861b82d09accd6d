"""Running a controller on one environment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np

from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress

Controller = Callable[[np.ndarray], np.ndarray]
"""The action for an observation."""


@dataclass(frozen=True)
class Trace:
    """A run, with one entry for each action.

    Attributes:
        names: Those of the objective and the signal.
        objective: The total drag or the energy, averaged over the action.
        signal: The total lift or the shear, at its end.
    """

    names: tuple[str, str]
    time: np.ndarray
    objective: np.ndarray
    signal: np.ndarray
    control: np.ndarray

    def last_half(self) -> Self:
        """The part in which the start has been forgotten."""
        series = self.time, self.objective, self.signal, self.control
        return type(self)(self.names, *(values[len(values) // 2 :] for values in series))


def quantity_names(info: Mapping[str, Any]) -> tuple[str, str]:
    """What a flow's control should lower, and what shows its oscillation."""
    if "drag" in info:
        return "drag", "lift"
    return "energy", "shear" if "shear" in info else "energy"


def roll_out(
    env: Any,
    controller: Controller,
    duration: float,
    seed: int,
    title: str,
    on_step: Callable[[int, int], object] | None = None,
) -> Trace:
    """One episode. `on_step` is told each step's number, from 0, and how many there will be."""
    observation, info = env.reset(seed=seed)
    names, rows = quantity_names(info), []
    steps = ceil(duration / env.unwrapped.action_interval * (1 - 1e-12))
    with progress(title, "actions", total=steps) as bar:
        for step in range(steps):
            observation, _, _, failed, info = env.step(controller(observation))
            if failed:
                raise SolverError(f"The run ran out of substeps at time {info['time']:g}.")
            objective, signal = np.sum(info["mean"][names[0]]), np.sum(info[names[1]])
            rows.append((info["time"], objective, signal, info["control"]))
            bar.update()
            if on_step:
                on_step(step, steps)
    return Trace(names, *map(np.array, zip(*rows, strict=True)))


def no_control(env: FlowEnv) -> Controller:
    return lambda observation: np.zeros(env.action_space.shape or ())


def random_control(env: FlowEnv, seed: int) -> Controller:
    rng = np.random.default_rng(seed).spawn(1)[0]  # Apart from the stream that draws the start.
    return lambda observation: rng.uniform(-1, 1, env.action_space.shape or ())
