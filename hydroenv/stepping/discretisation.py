"""A flow's discrete problem in time: its inputs, its guard, and the engines that step it."""

from collections.abc import Callable
from itertools import product

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout, Series
from hydroenv.runtime.threads import share
from hydroenv.stepping.bounds import ScalarBounds
from hydroenv.stepping.engines import Engine, EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import BaseFlow, State


class Discretisation:
    """Everything that an attempt at an interval needs and that is the same for every interval.

    Attributes:
        base_flow: The base flow of new states. A stored state may bring another.
        least_rate: The crossing rate that the guard assumes even in a flow at rest.
        reading_count: The number of readings of one environment at one moment.
    """

    def __init__(
        self,
        physics: Physics,
        readout: Readout,
        base_flow: np.ndarray,
        guard: Guard,
        engine: EngineChoice,
    ) -> None:
        self.physics = physics
        self.guard = guard
        self.inputs = Inputs(physics, guard.interval)
        self.bounds = ScalarBounds(physics)
        self.base_flow = BaseFlow.of(base_flow)
        self.least_rate = guard.least_rate(physics.damping)
        self.reading_count = physics.segments * readout.size
        self._readout = readout
        self._engine_choice = engine
        self._engines: dict[BaseFlow, Engine] = {}
        self.engine(self.base_flow)

    def engine(self, base_flow: BaseFlow) -> Engine:
        """Return the engine whose matrices are built on a base flow. It is made at first use."""
        if base_flow not in self._engines:
            engine = self._engine_choice.build(self.physics, self._readout, base_flow.velocity)
            self._engines[base_flow] = engine
        return self._engines[base_flow]

    def is_one_group(self, state: State) -> bool:
        """Return whether all environments fit the lanes of the only engine that there is."""
        if len(self._engines) > 1 or len(state) > self._engines[self.base_flow].width:
            return False
        return all(base_flow == self.base_flow for base_flow in state.base_flow.tolist())

    def for_each_group(
        self,
        state: State,
        queues: list[np.ndarray],
        work: Callable[[np.ndarray], None],
        num_threads: int,
    ) -> None:
        """Split environments into groups that can run together, and call `work` on each group.

        A group comes from one queue, has one base flow, and is no wider than its engine.

        Args:
            state: The states of all the environments.
            queues: Arrays of environments' numbers. Each is split up in the order given.
            work: A function of one group's numbers.
        """
        in_use = sorted(set(state.base_flow))
        # Let go of the engines of base flows that no state has any more.
        self._engines = {
            base_flow: self.engine(base_flow) for base_flow in [self.base_flow, *in_use]
        }
        groups = []
        for base_flow, queue in product(in_use, queues):
            members = queue[state.base_flow[queue] == base_flow]
            width = self.engine(base_flow).width
            groups += [members[first : first + width] for first in range(0, len(members), width)]
        share(work, groups, num_threads)

    def present(self, state: State) -> Series:
        """Return a state's readings and inputs, as a series of one moment."""
        return Series.of(self.present_samples(state)[:, None], self.reading_count)

    def present_samples(self, state: State) -> np.ndarray:
        """Return [environment, ...] a state's readings, its inputs and its time."""
        readings = self._readout.read(list(state.fields), self.physics.operators)
        return np.column_stack([readings, self.inputs.at(state), state.time])
