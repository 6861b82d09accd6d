"""One flow and task at every Reynolds number that the environments of a batch may have."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import ceil

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.runtime.arrays import Array, is_tensor
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.threads import share, single_threaded_blas
from hydroenv.simulation.advice import warn_of_short_steps
from hydroenv.simulation.memory import check_memory
from hydroenv.simulation.meter import count_steps
from hydroenv.simulation.simulation import Simulation, Transition
from hydroenv.simulation.trees import Tree, gather
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State

Members = np.ndarray | slice
"""The index that selects the environments of a batch which have one Reynolds number."""
Work = Callable[[Simulation, Members, int], Tree]
"""A function of a simulation, its environments and its share of the threads."""

# Each Reynolds number has an engine of its own, with room for this times its share of the batch.
_ENGINE_HEADROOM = 1.25


class Simulations(PickledByValue):
    """A `Simulation` for each Reynolds number, which is made when it is first looked up.

    Attributes:
        physics: The flow's physics at the first of the configured Reynolds numbers.
        engine: The choice of engine, with the batch size and the threads for one Reynolds number.
    """

    def __init__(self, setup: Setup, size: int) -> None:
        self.setup = setup
        self.physics = Physics.of(setup.flow, setup.mesh, setup.reynolds[0])
        if self.physics.span and not setup.engine.entry.spans:
            raise InputError(
                f"The {setup.engine.name} engine steps two dimensions only, and this flow has a "
                "span: leave out `engine`."
            )
        self.guard = Guard(
            setup.scaled_action_interval,
            setup.scaled_max_dt,
            setup.max_substeps,
            self.physics.is_closed,
            setup.scales.time,
        )

        reynolds_count = len(set(setup.reynolds))
        self.engine = replace(
            setup.engine,
            batch_size=min(size, ceil(_ENGINE_HEADROOM * size / reynolds_count)),
            num_threads=max(setup.num_threads // reynolds_count, 1),
        )
        check_memory(self.physics, self.engine, size, setup)

        self._by_reynolds: dict[float, Simulation] = {}
        _ = self.first  # Making it refuses a bad cost or probe now, before any work.
        warn_of_short_steps(setup)

    def __getstate__(self) -> dict[str, object]:
        # The simulations hold compiled code, so a copy makes them again.
        return vars(self) | {"_by_reynolds": {}}

    def __getitem__(self, reynolds: float) -> Simulation:
        if reynolds not in self._by_reynolds:
            physics = self.physics.at(reynolds)
            self._by_reynolds[reynolds] = Simulation(self.setup, physics, self.guard, self.engine)
        return self._by_reynolds[reynolds]

    @property
    def first(self) -> Simulation:
        """The simulation at the first of the configured Reynolds numbers."""
        return self[self.physics.reynolds]

    def discard_unused(self, reynolds_in_use: Collection[float]) -> None:
        """Free the simulations whose Reynolds numbers are neither in use nor configured."""
        needed = {*reynolds_in_use, *self.setup.reynolds}
        self._by_reynolds = {
            reynolds: simulation
            for reynolds, simulation in self._by_reynolds.items()
            if reynolds in needed
        }

    def reset_transition(self, state: State) -> Transition:
        """Return the transition of a reset to a state."""

        def reset_group(simulation: Simulation, members: Members, threads: int) -> Transition:
            return simulation.reset_transition(state[members])

        return self.map_by_reynolds(state, reset_group)

    def step(
        self,
        state: State,
        actions: Array,
        engine: EngineChoice | None = None,
        max_taped_steps: int = 0,
    ) -> Transition:
        """Apply actions for one interval. A tensor is stepped on the engine's device.

        Args:
            max_taped_steps: An interval of at most this many substeps keeps a tape.
        """

        def step_group(simulation: Simulation, members: Members, threads: int) -> Transition:
            return simulation.step(
                state[members], actions[members], threads, engine, max_taped_steps
            )

        count_steps(len(state))
        if is_tensor(actions):
            return self._map_on_device(state, step_group, engine or self.engine)
        with single_threaded_blas():
            return self.map_by_reynolds(state, step_group)

    def observe(self, state: State, engine: EngineChoice | None = None) -> Array:
        """Return the observations as [environment, entry], in double precision.

        The result is a tensor if the engine has a device.
        """
        engine = engine or self.engine

        def observe_group(simulation: Simulation, members: Members, threads: int) -> Array:
            return simulation.observe(state[members], engine)

        if engine.entry.on_device:
            return self._map_on_device(state, observe_group, engine)
        return self.map_by_reynolds(state, observe_group)

    def map_by_reynolds(self, state: State, work: Work[Tree], threads: int | None = None) -> Tree:
        """Call `work` for each Reynolds number, and join the results in the environments' order.

        Args:
            threads: The threads that the calls share. By default, they are all the configured ones.
        """
        threads = threads or self.setup.num_threads
        reynolds_numbers = set(state.reynolds.tolist())
        if len(reynolds_numbers) == 1:
            return work(self[reynolds_numbers.pop()], slice(None), threads)

        groups = {
            self[reynolds]: np.flatnonzero(state.reynolds == reynolds)
            for reynolds in sorted(reynolds_numbers)
        }
        threads_per_group = max(threads // len(groups), 1)
        results: dict[Simulation, Tree] = {}

        def work_on_group(simulation: Simulation) -> None:
            results[simulation] = work(simulation, groups[simulation], threads_per_group)

        # The highest Reynolds number takes longest, so it goes first.
        share(work_on_group, list(groups)[::-1], threads)
        return gather([results[simulation] for simulation in groups], list(groups.values()))

    def _map_on_device(self, state: State, work: Work[Tree], engine: EngineChoice) -> Tree:
        """Call `map_by_reynolds` in the calling thread alone.

        PyTorch's modes belong to the calling thread, and PyTorch has worker threads of its own.
        """
        with engine.place.working(self.setup.num_threads):
            return self.map_by_reynolds(state, work, threads=1)
