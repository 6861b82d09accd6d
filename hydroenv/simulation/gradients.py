"""Derivatives of a run with respect to its actions. Computing them changes no state.

A variable named `to_x` holds a sensitivity: the derivative of the differentiated number by x.
"""

import gc
from collections.abc import Iterator
from math import ceil, sqrt
from typing import TYPE_CHECKING

import numpy as np

from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.simulation.simulation import Simulation, Transition
from hydroenv.simulation.simulations import Members, Simulations
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State

if TYPE_CHECKING:
    from pyadjoint import ReducedFunctional

# If a run's states need more memory than this, only some are stored. That costs a second run.
MAX_STORED_STATE_BYTES = 500_000_000
MAX_TAPED_STEPS = 2000


def require_gradient(transition: Transition) -> None:
    """Raise unless a step can be differentiated.

    Raises:
        SolverError: If the step ran out of substeps.
        InputError: If the step took more substeps than a tape may hold.
    """
    if transition.failed.any():
        time = transition.state.time[transition.failed][0]
        raise SolverError(f"There is no gradient: the step from time {time:g} ran out of substeps.")
    if transition.substeps.max() > MAX_TAPED_STEPS:
        raise InputError(
            f"A gradient keeps each step of an action, up to {MAX_TAPED_STEPS:,}, and this one "
            f"took {transition.substeps.max():,}: use a shorter action_interval."
        )


class Gradients:
    """The forward steps and the adjoint steps of a batch."""

    def __init__(self, simulations: Simulations, precision: str = "double") -> None:
        self._simulations = simulations
        self._engine = simulations.engine.for_adjoint("transpose", precision)

    def step(self, state: State, actions: np.ndarray) -> Transition:
        """Apply actions for one interval, on the engine that `step_back` transposes."""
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
        """Apply the adjoint of `step`, and return the sensitivities to its state and its actions.

        Args:
            state, actions: The arguments of the step.
            substeps: The substep count that the step took in each environment.
            to_rewards, to_end: The sensitivities to the step's rewards and to its last state.
        """

        def step_group_back(
            simulation: Simulation, members: Members, threads: int
        ) -> tuple[Sensitivity, np.ndarray]:
            return simulation.step_back(
                state[members],
                actions[members],
                substeps[members],
                to_rewards[members],
                Sensitivity(to_end.fields[members], to_end.control[members]),
                threads,
                self._engine,
            )

        with single_threaded_blas():
            return self._simulations.map_by_reynolds(state, step_group_back)

    def observe_back(self, state: State, to_observations: np.ndarray) -> Sensitivity:
        """Return the sensitivity to a state, from the sensitivity to its observations."""

        def observe_group_back(
            simulation: Simulation, members: Members, threads: int
        ) -> Sensitivity:
            return simulation.sensors.pull_back(to_observations[members])

        return self._simulations.map_by_reynolds(state, observe_group_back)

    def of_summed_reward(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each environment's summed reward, and the gradients of those sums.

        Args:
            actions: [interval, environment, actuator], which is also the shape of the gradients.
        """
        if self._simulations.engine.entry.adjoint == "tape":
            return self._by_tape(start, actions)
        return self._by_transpose(start, actions)

    def reduced_functionals(
        self, start: State, actions: np.ndarray
    ) -> Iterator["ReducedFunctional"]:
        """Yield each environment's summed reward as pyadjoint's functional of its actions."""
        # The guard chooses alike on every engine, so the fast engine can find the substep counts.
        substeps = np.array([transition.substeps for transition in self._run(start, actions)])
        for i, reynolds in enumerate(start.reynolds.tolist()):
            with single_threaded_blas():
                functional = self._simulations[reynolds].reduced_functional(
                    start[i], actions[:, i], substeps[:, i].tolist()
                )
            yield functional

    def _by_tape(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the summed rewards and their gradients from a tape for each environment."""
        totals = np.empty(actions.shape[1])
        gradients = np.empty_like(actions)
        for i, functional in enumerate(self.reduced_functionals(start, actions)):
            totals[i] = functional.functional
            gradients[:, i].flat = functional.derivative()
            functional.tape.clear_tape()
            # A tape is full of reference cycles, and Python cannot see its solvers' memory.
            gc.collect()
        return totals, gradients

    def _by_transpose(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the summed rewards and their gradients from a forward and a backward sweep."""
        interval_count = len(actions)
        sensitivity = Sensitivity.zero(start)
        all_states_fit = interval_count * sensitivity.fields.nbytes <= MAX_STORED_STATE_BYTES
        stride = 1 if all_states_fit else ceil(sqrt(interval_count))

        states = {0: start}  # The state at the start of an interval, by the interval's number.
        substeps = []
        totals = np.zeros(len(start))
        for next_interval, transition in enumerate(self._run(start, actions), start=1):
            totals += transition.reward
            substeps.append(transition.substeps)
            if next_interval % stride == 0:
                states[next_interval] = transition.state

        gradients = np.empty_like(actions)
        for t in reversed(range(interval_count)):
            if t not in states:
                last_stored = t - t % stride
                rerun = self._run(states[last_stored], actions[last_stored:t])
                for next_interval, transition in enumerate(rerun, start=last_stored + 1):
                    states[next_interval] = transition.state
            sensitivity, gradients[t] = self.step_back(
                states.pop(t), actions[t], substeps[t], np.ones(len(start)), sensitivity
            )
        return totals, gradients

    def _run(self, state: State, actions: np.ndarray) -> Iterator[Transition]:
        """Yield the transition of each interval of `actions[interval, environment, actuator]`."""
        for action in actions:
            transition = self.step(state, action)
            state = transition.state
            yield transition
