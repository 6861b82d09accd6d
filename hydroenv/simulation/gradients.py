"""Derivatives of a run by its actions or by its start. Computing them changes no state.

A variable named `to_x` holds a sensitivity: the derivative of the differentiated number by x.
"""

import gc
import weakref
from collections.abc import Iterator
from math import ceil, sqrt
from typing import TYPE_CHECKING

import numpy as np

from hydroenv.fem.fields import Layout
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.simulation.simulation import Simulation, Transition
from hydroenv.simulation.simulations import Members, Simulations
from hydroenv.spec.scales import Scales
from hydroenv.stepping.adjoint import Sensitivity, Trace
from hydroenv.stepping.state import State

if TYPE_CHECKING:
    from pyadjoint import ReducedFunctional

# The memory for a run's states and tapes. An interval without a tape is run a second time. If even
# the states need more than this, only some are stored, which costs a third run.
MAX_STORED_BYTES = 500_000_000
MAX_TAPED_STEPS = 2000
# Where the run's length is not known, half of the memory is left for the states.
_ROOM_BESIDE_A_GRAPH = MAX_STORED_BYTES / 2


def require_gradient(transition: Transition, scales: Scales) -> None:
    """Raise unless a step can be differentiated.

    Raises:
        SolverError: If the step ran out of substeps.
        InputError: If the step took more substeps than a tape may hold.
    """
    if transition.failed.any():
        time = transition.state.time[transition.failed][0] * scales.time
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
        self._bytes_on_tapes = 0

    def step(
        self, state: State, actions: np.ndarray, room_for_tapes: float = _ROOM_BESIDE_A_GRAPH
    ) -> Transition:
        """Apply actions for one interval, on the engine that `step_back` transposes.

        Args:
            room_for_tapes: The step keeps a tape unless those of earlier steps that are still in
                use hold this many bytes.
        """
        max_taped_steps = MAX_TAPED_STEPS if self._bytes_on_tapes < room_for_tapes else 0
        transition = self._simulations.step(state, actions, self._engine, max_taped_steps)
        require_gradient(transition, self._simulations.setup.scales)
        for tape in {lane.group.result.tape for lane in transition.taped_lanes if lane}:
            self._count_bytes(tape.nbytes)
            weakref.finalize(tape, self._count_bytes, -tape.nbytes)
        return transition

    def step_back(
        self,
        state: State,
        actions: np.ndarray,
        trace: Trace,
        to_rewards: np.ndarray,
        to_end: Sensitivity,
    ) -> tuple[Sensitivity, np.ndarray]:
        """Apply the adjoint of `step`, and return the sensitivities to its state and its actions.

        Args:
            state, actions: The arguments of the step.
            trace: What the step left for its adjoint.
            to_rewards, to_end: The sensitivities to the step's rewards and to its last state.
        """

        def step_group_back(
            simulation: Simulation, members: Members, threads: int
        ) -> tuple[Sensitivity, np.ndarray]:
            return simulation.step_back(
                state[members],
                actions[members],
                Trace(trace.substeps[members], trace.taped_lanes[members]),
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
            return simulation.sensors.pull_back(state[members], to_observations[members])

        return self._simulations.map_by_reynolds(state, observe_group_back)

    def of_summed_reward(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each environment's summed reward, and the gradients of those sums.

        Args:
            actions: [interval, environment, actuator], which is also the shape of the gradients.
        """
        if self._simulations.engine.entry.adjoint == "tape":
            return self._by_tape(start, actions)
        totals, to_actions, _ = self._by_transpose(start, actions)
        return totals, to_actions

    def by_start(self, start: State, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each environment's summed reward, and its derivatives by the initial velocity.

        The derivatives are [environment, point, component], by the values of the field "velocity"
        at the points of `MeshData`, in the user's units.
        """
        totals, _, to_start = self._by_transpose(start, actions)
        gradients = []
        for i, reynolds in enumerate(start.reynolds.tolist()):
            simulation = self._simulations[reynolds]
            with single_threaded_blas():
                stepper = simulation.stepper(self._engine)
                to_velocity = simulation.starts.velocity_sensitivity(
                    start[i], to_start.fields[i], stepper
                )
            gradients.append(_shared_among_copies(to_velocity, simulation.physics.layout))
        return totals, np.array(gradients) / self._simulations.setup.scales.speed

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

    def _count_bytes(self, change: int) -> None:
        self._bytes_on_tapes += change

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

    def _by_transpose(
        self, start: State, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Sensitivity]:
        """Sweep forward and back. Return the summed rewards, and their derivatives.

        The derivatives are by the actions, and then by the first state.
        """
        interval_count = len(actions)
        sensitivity = Sensitivity.zero(start)
        room_for_tapes = MAX_STORED_BYTES - interval_count * sensitivity.fields.nbytes
        stride = 1 if room_for_tapes >= 0 else ceil(sqrt(interval_count))

        states = {0: start}  # The state at the start of an interval, by the interval's number.
        traces = []
        totals = np.zeros(len(start))
        run = self._run(start, actions, room_for_tapes)
        for next_interval, transition in enumerate(run, start=1):
            totals += transition.reward
            traces.append(transition.trace)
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
                states.pop(t), actions[t], traces.pop(), np.ones(len(start)), sensitivity
            )
        return totals, gradients, sensitivity

    def _run(
        self, state: State, actions: np.ndarray, room_for_tapes: float = 0
    ) -> Iterator[Transition]:
        """Yield the transition of each interval of `actions[interval, environment, actuator]`."""
        for action in actions:
            transition = self.step(state, action, room_for_tapes)
            state = transition.state
            yield transition


def _shared_among_copies(to_velocity: np.ndarray, layout: Layout) -> np.ndarray:
    """Return a sensitivity [node, component, ...] as [point, component], for `MeshData`.

    A node on a periodic side is several points there, and so is one in a span's first plane. The
    copies share the node's sensitivity equally, so that a sum over the points counts it once.
    """
    nodes = layout.mesh.node_of_cut_node
    planes = np.arange(layout.span.count + bool(layout.span)) % layout.span.count
    by_plane = np.moveaxis(np.atleast_3d(to_velocity), -1, 0)
    copies = np.outer(np.bincount(planes), np.bincount(nodes))
    shares = by_plane / copies[..., None]
    return shares[np.ix_(planes, nodes)].reshape(-1, to_velocity.shape[1])
