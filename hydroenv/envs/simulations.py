"""One flow and task at every Reynolds number, for a state whose environments may differ in that."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from hydroenv.envs.advice import warn_of_rough_mesh, warn_of_short_steps
from hydroenv.envs.memory import check_memory
from hydroenv.envs.settings import Settings
from hydroenv.envs.simulation import Simulation, Transition
from hydroenv.envs.trees import Tree, gather
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.threads import one_core, share
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State


class Simulations(PickledByValue):
    """Attributes:
    physics: At the first of the settings' Reynolds numbers.
    """

    def __init__(self, settings: Settings, size: int) -> None:
        self.settings = settings
        self.physics = Physics.of(settings.flow, settings.mesh, settings.reynolds[0])
        if self.physics.span and not settings.engine.entry.spans:
            raise InputError(
                f"The {settings.engine.name} engine steps two dimensions only, and this flow has a "
                "span: leave out `engine`."
            )
        limits = settings.max_dt, settings.max_substeps, self.physics.is_closed
        self.guard = Guard(settings.action_interval, *limits)
        # Each Reynolds number has lanes of its own, with room for a little more than its share.
        sharing = min(size, ceil(1.25 * size / len(set(settings.reynolds))))
        threads = max(settings.num_threads // len(set(settings.reynolds)), 1)
        self.engine = replace(settings.engine, batch_size=sharing, num_threads=threads)
        check_memory(self.physics, self.engine, size, settings)
        self._made: dict[float, Simulation] = {}
        self.first  # noqa: B018  A bad cost or probe is refused now, before any work.
        warn_of_rough_mesh(settings, self.physics.at(max(settings.reynolds)))
        warn_of_short_steps(settings)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made": {}}  # They hold compiled code, and are made again.

    def __getitem__(self, reynolds: float) -> Simulation:
        if reynolds not in self._made:
            physics = self.physics.at(reynolds)
            if reynolds > max(self.settings.reynolds):
                warn_of_rough_mesh(self.settings, physics)
            self._made[reynolds] = Simulation(self.settings, physics, self.guard, self.engine)
        return self._made[reynolds]

    @property
    def first(self) -> Simulation:
        return self[self.physics.reynolds]

    def keep(self, in_use: Collection[float]) -> None:
        """Let go of those that are neither in use nor among the settings'."""
        wanted = {*in_use, *self.settings.reynolds}
        self._made = {reynolds: made for reynolds, made in self._made.items() if reynolds in wanted}

    def step(
        self, state: State, actions: np.ndarray, engine: EngineChoice | None = None
    ) -> Transition:
        with one_core():
            return self.each(
                state, lambda sim, own, threads: sim.step(state[own], actions[own], threads, engine)
            )

    def observe(self, state: State) -> np.ndarray:
        """[environment, entry] in double precision."""
        return self.each(state, lambda sim, own, _: sim.sensors.read(state[own]))

    def each(self, state: State, work: Callable[[Simulation, Any, int], Tree], /) -> Tree:
        """Work at each Reynolds number, on its environments and with its share of the threads."""
        threads, distinct = self.settings.num_threads, set(state.reynolds.tolist())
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
