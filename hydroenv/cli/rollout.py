"""Running a controller on one environment."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np

from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress
from hydroenv.spec.objective import Objective
from hydroenv.viz.traces import Curves

_BYTES_PER_ACTION = 500


@dataclass(frozen=True)
class Trace:
    """A run, with one entry for each action.

    Attributes:
        names: Those of the objective and the signal.
        objective: The total drag or the energy, averaged over the action.
        signal: The total lift or the shear, at its end.
        further: The other quantities that were asked for, and a cost that is not the built-in
            one: each summed over bodies, and averaged over the action.
    """

    names: Objective
    time: np.ndarray
    objective: np.ndarray
    signal: np.ndarray
    control: np.ndarray
    further: dict[str, np.ndarray]

    def last_half(self) -> Self:
        """The part in which the start has been forgotten."""
        half = len(self.time) // 2
        series = {name: x[half:] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        further = {name: values[half:] for name, values in self.further.items()}
        return replace(self, **series, further=further)  # type: ignore[arg-type]

    def curves(self) -> Curves:
        """Return what a plot shows of the run."""
        quantities = [(self.names.quantity, self.objective), (self.names.signal, self.signal)]
        return Curves(self.time, quantities, self.control)


def actions_in(duration: float, interval: float) -> int:
    """Return the actions that a run takes, unless their trace would not fit in memory."""
    steps = ceil(duration / interval * (1 - 1e-12))
    require_memory(steps * _BYTES_PER_ACTION, f"A run of {steps:.3g} actions", "shorten it")
    return steps


def roll_out(
    env: Any,
    controller: Controller,
    duration: float,
    seed: int,
    title: str,
    on_step: Callable[[int, int], object] | None = None,
) -> Trace:
    """One episode. `on_step` is told each step's number, from 0, and how many there will be."""
    steps = actions_in(duration, env.unwrapped.action_interval)
    # As an option, the perturbation is added to a checkpoint too.
    options = {"perturbation": batch_of(env).setup.perturbation}
    observation, info = env.reset(seed=seed, options=options)
    names, rows, baseline = batch_of(env).setup.task.objective, [], env.unwrapped.baseline["cost"]
    further: dict[str, list[float]] = {
        name: [] for name in info["mean"] if name not in (*names, "wall_nusselt")
    }
    further |= {"cost": []} if batch_of(env).setup.task.has_own_cost else {}
    with progress(title, "actions", total=steps) as bar:
        for step in range(steps):
            observation, reward, _, failed, info = env.step(controller(observation))
            if failed:
                raise SolverError(f"The run ran out of substeps at time {info['time']:g}.")
            objective, signal = np.sum(info["mean"][names[0]]), np.sum(info[names[1]])
            rows.append((info["time"], objective, signal, info["control"]))
            for name, values in further.items():
                values.append(baseline - reward if name == "cost" else np.sum(info["mean"][name]))
            bar.update()
            if on_step:
                on_step(step, steps)
    time, objective, signal, control = map(np.array, zip(*rows, strict=True))
    arrays = {name: np.array(values) for name, values in further.items()}
    return Trace(names, time, objective, signal, control, arrays)


def no_control(env: FlowEnv) -> Controller:
    return lambda observation: np.zeros(env.action_space.shape or ())


def random_control(env: FlowEnv, seed: int) -> Controller:
    rng = np.random.default_rng(seed).spawn(1)[0]  # Apart from the stream that draws the start.
    return lambda observation: rng.uniform(-1, 1, env.action_space.shape or ())
