"""Runs of open-loop signals on a batch, with an account of the work that they take."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.open_loop.signal import NO_CONTROL, Signal
from hydroenv.runtime.errors import SolverWarning

# As in the evaluation's protocol. It also breaks a symmetry that a signal would otherwise keep.
PERTURBATION = 0.01

_SEEDS_PER_PATTERN = 8  # The seeds that are drawn at a time, to find starts on every attractor.
_SAMPLED_VALUES = 500  # The values of the velocity whose spectra give the flow's frequency.


class Trial(NamedTuple):
    """A signal, run from the start that a seed gives."""

    signal: Signal
    seed: int


class Trials:
    """A batch that runs trials, as many at a time as it has environments.

    Work is counted in time steps of one cell, so it is the same on any machine and under any load.

    Args:
        envs: A batch whose episodes have no step limit, and are reset automatically.
        on_work: A function that is told the work of each step.

    Attributes:
        work: The work so far.
        actions: The actions so far, summed over the environments.
    """

    def __init__(self, envs: FlowVectorEnv, on_work: Callable[[float], object]) -> None:
        self._envs = envs
        self._on_work = on_work
        self._batch = batch_of(envs)
        self._flow = self._batch.setup.flow
        self._costs: dict[Trial, np.ndarray] = {}
        self.work = 0.0
        self.actions = 0

    def costs(self, signals: Sequence[Signal], seeds: Sequence[int], steps: int) -> np.ndarray:
        """Return the cost of every action as [signal, seed, action]. It is NaN after a failure.

        A trial that has already run for as long is not repeated.
        """
        trials = [Trial(signal, seed) for signal in signals for seed in seeds]
        missing = [trial for trial in dict.fromkeys(trials) if not self.has_run(trial, steps)]
        for first in range(0, len(missing), self._envs.num_envs):
            self._run(missing[first : first + self._envs.num_envs], steps)
        costs = [self._costs[trial][:steps] for trial in trials]
        return np.reshape(costs, (len(signals), len(seeds), steps))

    def has_run(self, trial: Trial, steps: int) -> bool:
        """Return whether a trial's costs are known for this many actions."""
        return len(self._costs.get(trial, ())) >= steps

    def flow_frequency(self, seed: int, steps: int) -> float | None:
        """Run the uncontrolled flow, and return the frequency of its strongest oscillation.

        The result is None if the flow is steady, or has fewer than two periods in the run.
        """
        samples = []

        def sample_velocity() -> None:
            velocity = self._envs.get_state().fields[0]["velocity"].ravel()
            stride = len(velocity) // _SAMPLED_VALUES | 1  # An odd stride meets both components.
            samples.append(np.array(velocity[::stride], dtype=float))

        self._run([Trial(NO_CONTROL, seed)], steps, after_step=sample_velocity)
        cycles_per_action = _strongest_frequency(np.array(samples))
        if cycles_per_action * steps < 2:
            return None
        return cycles_per_action / self._batch.setup.action_interval

    def _run(
        self, trials: list[Trial], steps: int, after_step: Callable[[], None] = lambda: None
    ) -> None:
        """Run at most one batch of trials, and keep their costs."""
        envs = self._envs
        idle = [Trial(NO_CONTROL, trials[0].seed)] * (envs.num_envs - len(trials))
        trials = trials + idle
        times = self._batch.setup.action_interval * np.arange(steps)
        layout = (len(self._flow.actuators), self._flow.segments)
        actions = np.stack([trial.signal.action(times, *layout) for trial in trials], axis=1)

        options = {"perturbation": PERTURBATION * self._batch.setup.scales.speed}
        envs.reset(seed=[trial.seed for trial in trials], options=options)
        costs = np.full((envs.num_envs, steps), np.nan)
        is_running = np.ones(envs.num_envs, dtype=bool)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SolverWarning)  # A signal that fails is just a bad one.
            for step in range(steps):
                *_, info = envs.step(actions[step] * is_running[:, None])
                is_running &= ~info["solver_failed"]
                costs[is_running, step] = info["cost"][is_running]
                self._count(info["substeps"])
                after_step()
        for trial, trial_costs in zip(trials, costs, strict=True):
            if not self.has_run(trial, steps):
                self._costs[trial] = trial_costs

    def _count(self, substeps: np.ndarray) -> None:
        work = work_of_step(self._envs, substeps)
        self.work += work
        self.actions += len(substeps)
        self._on_work(work)


def work_of_step(envs: FlowVectorEnv, substeps: np.ndarray) -> float:
    """Return the time steps of one cell that a batch's step took, from its `info["substeps"]`."""
    batch = batch_of(envs)
    cells = len(batch.physics.mesh.cells)
    span = batch.setup.flow.span
    if span:
        return float(substeps.sum() * cells * span.planes)
    # In two dimensions the environments are stepped together, so all wait for the slowest.
    return float(substeps.max() * len(substeps) * cells)


def seeds_by_attractor(envs: FlowVectorEnv, first_seed: int, each: int) -> np.ndarray:
    """Return [attractor, start] seeds from `first_seed` on, as many for every attractor.

    The attractors are told apart by the baselines of their episodes. This resets the batch.
    """
    attractors = len(batch_of(envs).setup.flow.patterns)
    if attractors < 2:
        return first_seed + np.arange(each)[None]
    pool = first_seed + np.arange(attractors * max(_SEEDS_PER_PATTERN, 4 * each))
    baselines: list[float] = []
    for seed in pool[:: envs.num_envs].tolist():
        envs.reset(seed=seed)
        baselines.extend(np.broadcast_to(envs.baseline["cost"], envs.num_envs))
    groups = clusters(np.array(baselines[: len(pool)]), attractors)
    if min(map(len, groups)) < each:  # Some patterns lead to the same cost.
        groups = np.array_split(np.concatenate(groups), attractors)
    return np.array([np.sort(pool[group])[:each] for group in groups])


def clusters(values: np.ndarray, count: int) -> list[np.ndarray]:
    """Split values at their widest gaps, and return each group's indices, the lowest first."""
    order = np.argsort(values, kind="stable")
    widest_gaps = np.argsort(-np.diff(values[order]), kind="stable")[: count - 1]
    return np.split(order, np.sort(widest_gaps) + 1)


def _strongest_frequency(samples: np.ndarray) -> float:
    """Return the cycles per sample at the peak of the summed spectra of [sample, value]."""
    windowed = (samples - samples.mean(axis=0)) * np.hanning(len(samples))[:, None]
    padded_length = 16 * len(samples)  # Padding locates the peak between the plain frequencies.
    power = np.square(np.abs(np.fft.rfft(windowed, padded_length, axis=0))).sum(axis=1)
    return float(power.argmax() / padded_length)
