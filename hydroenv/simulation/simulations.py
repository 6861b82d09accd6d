"""One flow and task at every Reynolds number, for a state whose environments may differ in that."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import ceil

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.runtime.arrays import Array, is_tensor
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.threads import one_core, share
from hydroenv.simulation.advice import warn_of_rough_mesh, warn_of_short_steps
from hydroenv.simulation.memory import check_memory
from hydroenv.simulation.simulation import Simulation, Transition
from hydroenv.simulation.trees import Tree, gather
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State

Members = np.ndarray | slice
"""The environments of a batch that have one Reynolds number."""
Work = Callable[[Simulation, Members, int], Tree]
"""It takes a simulation, the environments that are its own, and its share of the threads."""


class Simulations(PickledByValue):
    """Attributes:
    physics: At the first of the settings' Reynolds numbers.
    """

    def __init__(self, setup: Setup, size: int) -> None:
        self.setup = setup
        self.physics = Physics.of(setup.flow, setup.mesh, setup.reynolds[0])
        if self.physics.span and not setup.engine.entry.spans:
            raise InputError(
                f"The {setup.engine.name} engine steps two dimensions only, and this flow has a "
                "span: leave out `engine`."
            )
        limits = setup.max_dt, setup.max_substeps, self.physics.is_closed
        self.guard = Guard(setup.action_interval, *limits)
        # Each Reynolds number has lanes of its own, with room for a little more than its share.
        sharing = min(size, ceil(1.25 * size / len(set(setup.reynolds))))
        threads = max(setup.num_threads // len(set(setup.reynolds)), 1)
        self.engine = replace(setup.engine, batch_size=sharing, num_threads=threads)
        check_memory(self.physics, self.engine, size, setup)
        self._made: dict[float, Simulation] = {}
        self.first  # noqa: B018  A bad cost or probe is refused now, before any work.
        warn_of_rough_mesh(setup, self.physics.at(max(setup.reynolds)))
        warn_of_short_steps(setup)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_made": {}}  # They hold compiled code, and are made again.

    def __getitem__(self, reynolds: float) -> Simulation:
        if reynolds not in self._made:
            physics = self.physics.at(reynolds)
            if reynolds > max(self.setup.reynolds):
                warn_of_rough_mesh(self.setup, physics)
            self._made[reynolds] = Simulation(self.setup, physics, self.guard, self.engine)
        return self._made[reynolds]

    @property
    def first(self) -> Simulation:
        return self[self.physics.reynolds]

    def keep(self, in_use: Collection[float]) -> None:
        """Let go of those that are neither in use nor among the settings'."""
        wanted = {*in_use, *self.setup.reynolds}
        self._made = {reynolds: made for reynolds, made in self._made.items() if reynolds in wanted}

    def step(self, state: State, actions: Array, engine: EngineChoice | None = None) -> Transition:
        """Apply actions for one interval. A tensor is stepped on the engine's device."""

        def step(simulation: Simulation, members: Members, threads: int) -> Transition:
            return simulation.step(state[members], actions[members], threads, engine)

        if is_tensor(actions):
            return self._each_on_device(state, step, engine or self.engine)
        with one_core():
            return self.each(state, step)

    def observe(self, state: State, engine: EngineChoice | None = None) -> Array:
        """Return [environment, entry] in double precision; a tensor if the engine has a device."""
        chosen = engine or self.engine

        def observe(simulation: Simulation, members: Members, threads: int) -> Array:
            return simulation.observe(state[members], chosen)

        if chosen.entry.on_device:
            return self._each_on_device(state, observe, chosen)
        return self.each(state, observe)

    def _each_on_device(self, state: State, work: Work[Tree], engine: EngineChoice) -> Tree:
        """Work in this thread alone, since PyTorch's modes belong to it and its own threads help."""
        with engine.place.working(self.setup.num_threads):
            return self.each(state, work, threads=1)

    def each(self, state: State, work: Work[Tree], threads: int | None = None) -> Tree:
        """Work at each Reynolds number, on its environments and with its share of the threads."""
        threads = threads or self.setup.num_threads
        distinct = set(state.reynolds.tolist())
        if len(distinct) == 1:
            return work(self[distinct.pop()], slice(None), threads)
        groups = {
            self[value]: np.flatnonzero(state.reynolds == value) for value in sorted(distinct)
        }
        results: dict[Simulation, Tree] = {}

        def one(sim: Simulation) -> None:
            results[sim] = work(sim, groups[sim], max(threads // len(groups), 1))

        share(one, list(groups)[::-1], threads)  # The highest takes longest.
        return gather([results[sim] for sim in groups], list(groups.values()))
