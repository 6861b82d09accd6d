"""Derivatives of a run by its actions. They change no state."""

import gc
from collections.abc import Iterator
from math import ceil, sqrt
from typing import Any

import numpy as np

from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import one_core
from hydroenv.simulation.simulation import Transition
from hydroenv.simulation.simulations import Simulations
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State

KEPT_BYTES = 500_000_000  # Past this, states are kept sparsely, for one more forward run.
MAX_TAPED_STEPS = 2000


def require_gradient(transition: Transition) -> None:
    """Raise unless a step has one."""
    if transition.failed.any():
        time = transition.state.time[transition.failed][0]
        raise SolverError(f"There is no gradient: the step from time {time:g} ran out of substeps.")
    if transition.substeps.max() > MAX_TAPED_STEPS:
        raise InputError(
            f"A gradient keeps each step of an action, up to {MAX_TAPED_STEPS:,}, and this one "
            f"took {transition.substeps.max():,}: use a shorter action_interval."
        )


class Gradients:
    def __init__(self, simulations: Simulations, precision: str = "double") -> None:
        self._simulations = simulations
        self._engine = simulations.engine.for_adjoint("transpose", precision)

    def step(self, state: State, actions: np.ndarray) -> Transition:
        """One interval, on the engine that `step_back` transposes."""
        transition = self._simulations.step(state, actions, self._engine)
        require_gradient(transition)
        return transition

    def step_back(
        self,
        state: State,
        actions: np.ndarray,
        substeps: np.ndarray,
        to_rewards: np.ndarray,
        to_end: Sensitivity,
    ) -> tuple[Sensitivity, np.ndarray]:
        """The adjoint of `step`: the sensitivities to its state and to its actions."""

        def reverse(sim: Any, own: Any, threads: int) -> tuple[Sensitivity, np.ndarray]:
            end = Sensitivity(*(part[own] for part in to_end))
            return sim.step_back(
                state[own], actions[own], substeps[own], to_rewards[own], end, threads, self._engine
            )

        with one_core():
            return self._simulations.each(state, reverse)

    def observe_back(self, state: State, to_observations: np.ndarray) -> Sensitivity:
        """The adjoint of observing a state."""
        return self._simulations.each(
            state, lambda sim, own, _: sim.sensors.pull_back(to_observations[own])
        )

    def of_summed_reward(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The totals over `actions[interval, environment, actuator]`, and their gradients."""
        if self._simulations.engine.entry.adjoint != "tape":
            return self._by_transpose(start, actions)
        totals, gradients = np.empty(actions.shape[1]), np.empty_like(actions)
        for i, functional in enumerate(self.reduced_functionals(start, actions)):
            totals[i], gradients[:, i].flat = functional.functional, functional.derivative()
            functional.tape.clear_tape()
            gc.collect()  # A tape is full of cycles, and Python cannot see its solvers' weight.
        return totals, gradients

    def reduced_functionals(self, start: State, actions: np.ndarray) -> Iterator[Any]:
        """The same totals, each as pyadjoint's record of a run."""
        # The guard chooses alike on every engine, so the fast one finds the steps.
        substeps = np.array([transition.substeps for transition in self._run(start, actions)])
        for i, reynolds in enumerate(start.reynolds.tolist()):
            with one_core():
                run = start[i], actions[:, i], substeps[:, i].tolist()
                functional = self._simulations[reynolds].record(*run)
            yield functional

    def _by_transpose(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, sensitivity, gradients = (
            len(actions),
            Sensitivity.zero(start),
            np.empty_like(actions),
        )
        stride = 1 if count * sensitivity.fields.nbytes <= KEPT_BYTES else ceil(sqrt(count))
        kept, substeps, totals = {0: start}, [], np.zeros(len(start))
        for done, transition in enumerate(self._run(start, actions), start=1):
            totals += transition.reward
            substeps.append(transition.substeps)
            if done % stride == 0:
                kept[done] = transition.state

        for t in reversed(range(count)):
            if t not in kept:
                last = t - t % stride
                again = self._run(kept[last], actions[last:t])
                kept |= {last + 1 + k: transition.state for k, transition in enumerate(again)}
            sensitivity, gradients[t] = self.step_back(
                kept.pop(t), actions[t], substeps[t], np.ones(len(start)), sensitivity
            )
        return totals, gradients

    def _run(self, state: State, actions: np.ndarray) -> Iterator[Transition]:
        for action in actions:
            state = (transition := self.step(state, action)).state
            yield transition
