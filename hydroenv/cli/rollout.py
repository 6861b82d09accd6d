"""One episode of one environment under a controller."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import gymnasium as gym
import numpy as np

from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of, unwrap_flow
from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress
from hydroenv.spec.measure import split_vectors
from hydroenv.spec.objective import Objective
from hydroenv.viz.traces import Curves

_BYTES_PER_ACTION = 500  # About the memory that a trace takes while it is collected.


@dataclass(frozen=True)
class Trace:
    """The time series of a run. Each array has one entry for each action.

    Attributes:
        names: The names of the objective and the signal.
        time: The time at the action's end.
        objective: The objective, such as the total drag or the energy, averaged over the action.
        signal: The signal, such as the total lift or the shear, at the action's end.
        control: [action, actuator] the controls at the action's end.
        other_means: The other quantities that were asked for, and the cost if it is not the
            built-in one. Each is summed over the bodies, and averaged over the action.
    """

    names: Objective
    time: np.ndarray
    objective: np.ndarray
    signal: np.ndarray
    control: np.ndarray
    other_means: dict[str, np.ndarray]

    def last_half(self) -> Self:
        """Return the last half of the run, which leaves out the initial transient."""
        half = len(self.time) // 2
        return replace(
            self,
            time=self.time[half:],
            objective=self.objective[half:],
            signal=self.signal[half:],
            control=self.control[half:],
            other_means={name: values[half:] for name, values in self.other_means.items()},
        )

    def curves(self) -> Curves:
        """Return what a plot shows of the run."""
        quantities = [(self.names.quantity, self.objective), (self.names.signal, self.signal)]
        return Curves(self.time, quantities, self.control)


def count_actions(duration: float, interval: float) -> int:
    """Return how many actions cover a duration. Raise if their trace would not fit in memory."""
    steps = ceil(duration / interval * (1 - 1e-12))  # Round-off must not add an action.
    require_memory(steps * _BYTES_PER_ACTION, f"A run of {steps:.3g} actions", "shorten it")
    return steps


def roll_out(
    env: gym.Env,
    controller: Controller,
    duration: float,
    seed: int,
    title: str,
    on_step: Callable[[int, int], object] | None = None,
) -> Trace:
    """Reset an environment, run it under a controller, and return the time series.

    Args:
        duration: The simulated time to run for.
        title: The title of the progress bar.
        on_step: Called after each step with the step's index, from 0, and the number of steps.
    """
    sim = unwrap_flow(env)
    setup = batch_of(env).setup
    names = setup.task.objective
    steps = count_actions(duration, sim.action_interval)
    # As an option of `reset`, the perturbation is also added to a start from a checkpoint.
    observation, info = env.reset(seed=seed, options={"perturbation": setup.perturbation})

    summarised = batch_of(env).simulations.first.task.summarised
    means = split_vectors({name: info["mean"][name] for name in summarised}, setup.flow.measures)
    # The mean of a lift or a shear is printed only if it is the objective, but a measure's always.
    other_names = [
        name
        for name in means
        if name != names.quantity and (name != names.signal or name in setup.flow.measures)
    ]
    if setup.task.has_own_cost:
        other_names.append("cost")
    other_means: dict[str, list[float]] = {name: [] for name in other_names}
    times = []
    objectives = []
    signals = []
    controls = []
    with progress(title, "actions", total=steps) as bar:
        for step in range(steps):
            # The episode has no time limit, so only a failed step truncates it.
            observation, _, _, failed, info = env.step(controller(observation))
            if failed:
                raise SolverError(f"The run ran out of substeps at time {info['time']:g}.")
            times.append(info["time"])
            objectives.append(np.sum(info["mean"][names.quantity]))
            signals.append(np.sum(info[names.signal]))
            controls.append(info["control"])
            means = split_vectors(info["mean"], setup.flow.measures)
            for name, values in other_means.items():
                if name == "cost":
                    values.append(info["cost"])
                else:
                    values.append(np.sum(means[name]))
            bar.update()
            if on_step:
                on_step(step, steps)

    return Trace(
        names=names,
        time=np.array(times),
        objective=np.array(objectives),
        signal=np.array(signals),
        control=np.array(controls),
        other_means={name: np.array(values) for name, values in other_means.items()},
    )


def no_control(env: FlowEnv) -> Controller:
    """Return a controller whose action is always zero."""
    return lambda observation: np.zeros(env.action_space.shape or ())


def random_control(env: FlowEnv, seed: int) -> Controller:
    """Return a controller that draws each action uniformly from -1 to 1."""
    # A spawned generator is independent of the one that draws the start from the same seed.
    rng = np.random.default_rng(seed).spawn(1)[0]
    return lambda observation: rng.uniform(-1, 1, env.action_space.shape or ())
