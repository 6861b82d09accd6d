"""Running the program's operations: forwards, and for the adjoint transposed and backwards."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from math import ceil, gcd
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spanwise import SpanwiseVelocity
from hydroenv.runtime.compiler import vector_bytes
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.compiled.lanes import Environments, OneSpan
from hydroenv.stepping.engines.compiled.library import Call, Kernel, Library
from hydroenv.stepping.engines.compiled.structs import Build
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.step import Program

_KEPT_STEPS = 48  # Tables of calls, each for one turn and one set of rungs.


class CompiledEngine:
    """Steps up to `width` environments for the price of about one. Threads may share it.

    The width is fixed by the size of the batch, and not by how many lanes a run fills, so that an
    environment always meets the same machine code and gets the same bits. A span fills the lanes
    with its planes, and so has a width of 1.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        dtype = np.dtype(choice.precision)
        room = vector_bytes() // dtype.itemsize
        if span := physics.span:
            self.width, lanes = 1, gcd(span.count, room)
        else:
            self.width = lanes = min(room, 1 << (choice.batch_size - 1).bit_length())
        build = Build(dtype, lanes, room // lanes, span.count // lanes if span else 1, bool(span))
        # Those that the batch's groups leave over.
        self.threads = max(choice.num_threads // ceil(choice.batch_size / self.width), 1)
        self.program = program = Program(physics, readout, base_flow, dtype)
        self.physics, self.library = physics, Library(physics, program.slots, build)
        self.predict, self.correct, self.read = (
            [self._kernels(part(turn)) for turn in range(LEVELS)]
            for part in (program.predict, program.correct, program.read)
        )
        self.measure_rates = [self._rates(physics, base_flow, turn) for turn in range(LEVELS)]
        self.solves: dict[float, list[Kernel]] = {}
        self.amends: dict[float, list[list[Kernel]]] = {}
        self.idle: list[Workspace] = []
        self._building = Lock()

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> "CompiledRun":
        return CompiledRun(self, self._workspace_for(dt), fields, dt)

    def begin_taped(self, fields: Sequence[Fields], dt: float) -> "TapedRun":
        return TapedRun(self, self._workspace_for(dt), fields, dt)

    def step(self, turn: int, dts: Collection[float]) -> list[Kernel]:
        """Those of one step, with a solve for each time step."""
        solves = [kernel for dt in dts for kernel in self.solves[dt]]
        amends = [kernel for dt in dts for kernel in self.amends[dt][turn]]
        read = self.read[(turn + 1) % LEVELS]
        return [*self.predict[turn], *solves, *self.correct[turn], *amends, *read]

    def _workspace_for(self, dt: ArrayLike) -> "Workspace":
        with self._building:
            for new in set(np.ravel(dt).tolist()) - set(self.solves):
                self.amends[new] = list(map(self._kernels, self.program.amend(new)))
                self.solves[new] = self._kernels(self.program.solve(new))
            return self.idle.pop() if self.idle else Workspace(self)

    def _rates(self, physics: Physics, base_flow: np.ndarray, turn: int) -> list[Call]:
        """The velocity's crossing rate, and that of fluid which enters; and then w's greatest
        size, or for another scalar the steepest slope of its buoyancy."""
        at, library = self.program.slots, self.library
        operations, carrier = self.program.carrier(turn)
        calls = [
            *_forward(self._kernels(operations)),
            library.crossing_rates(at.rates, carrier, base_flow),
            library.entering_rate(at.rates[1:], carrier, physics.any_opening, base_flow),
        ]
        for k, scalar in enumerate(physics.scalars, start=2):
            slots = at.rates[k : k + 1], at.history(scalar.name, turn)[0]
            if isinstance(scalar, SpanwiseVelocity):
                calls.append(library.largest(*slots))
            else:
                calls.append(library.steepest_slope(*slots, scalar.buoyancy))
        return calls

    def _kernels(self, operations: list[Operation]) -> list[Kernel]:
        return list(map(self.library.kernel, operations))


class _Stretch(NamedTuple):
    """Kernels of which only the first may be nonlinear, and need some slots saved."""

    saves: Sequence[range]
    forward: Callable[..., object]
    adjoint: Callable[..., object]


class Workspace:
    """A work array, which one run after another uses, and the calls that every run makes on it."""

    def __init__(self, engine: CompiledEngine) -> None:
        library, physics = engine.library, engine.physics
        self.lanes = (OneSpan if physics.span else Environments)(
            library, engine.program.slots, physics
        )
        self.work = self.lanes.work
        self.measure_rates = [
            library.runner(self.work, calls, engine.threads if physics.span else 1)
            for calls in engine.measure_rates
        ]
        self.read = library.runner(self.work, _forward(engine.read[0]))

        @lru_cache(maxsize=_KEPT_STEPS)
        def step(turn: int, dts: frozenset[float]) -> Callable[[], object]:
            return library.runner(self.work, _forward(engine.step(turn, dts)), engine.threads)

        @lru_cache(maxsize=_KEPT_STEPS)
        def taped_step(turn: int, dts: frozenset[float]) -> list[_Stretch]:
            return _stretches(engine.step(turn, dts), library, self.work)

        self.step, self.taped_step = step, taped_step
        self.taped_read = _stretches(engine.read[0], library, self.work)


class CompiledRun:
    """Some environments in a work array."""

    def __init__(
        self, engine: CompiledEngine, space: Workspace, fields: Sequence[Fields], dt: ArrayLike
    ) -> None:
        self._engine, self._space, self._lanes = engine, space, space.lanes
        self._at, self._readings, self._turn = engine.program.slots, engine.program.readings, 0
        self._dts, self._running = np.broadcast_to(dt, len(fields)), np.ones(len(fields), bool)
        self._in_use = frozenset(self._dts.tolist())
        self._lanes.load([f.values for f in fields], self._dts, self._turn)

    def read(self) -> np.ndarray:
        self._space.read()
        return self._lanes.get_readings(self._readings)

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        self._lanes.put_inputs(self._at.inputs, inputs)
        self._step()
        self._turn = (self._turn + 1) % LEVELS
        return self._lanes.get_readings(self._readings)

    def crossing_rates(self) -> np.ndarray:
        self._space.measure_rates[self._turn]()
        rates, physics = self._lanes.greatest(self._at.rates).T, self._engine.physics
        for k, scalar in enumerate(physics.scalars, start=2):
            rates[k] = scalar.rate_at(rates[k])
        return physics.span.overall_rate(rates)

    def finish(self, which: np.ndarray) -> list[Fields]:
        return [Fields(values, self._engine.physics.layout) for values in self._unload(which)]

    def _step(self) -> None:
        self._space.step(self._turn, self._in_use)()

    def _unload(self, which: np.ndarray) -> list[np.ndarray]:
        arrays = self._lanes.store(which, self._turn)
        self._running[which] = False
        self._in_use = frozenset(self._dts[self._running].tolist())
        if not self._running.any():
            self._engine.idle.append(self._space)
        return arrays


class TapedRun(CompiledRun):
    """It keeps the fields at each nonlinear operation, and has one time step for all."""

    def __init__(
        self, engine: CompiledEngine, space: Workspace, fields: Sequence[Fields], dt: float
    ) -> None:
        super().__init__(engine, space, fields, dt)
        self._tape: list[np.ndarray] = []

    def read(self) -> np.ndarray:
        self._forwards(self._space.taped_read)
        return self._lanes.get_readings(self._readings)

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        work, inputs, to_inputs = self._space.work, self._at.inputs, []
        work[:] = 0
        self._lanes.load(list(to_fields), self._dts, self._turn)
        for seed in to_readings[:0:-1]:
            self._turn = (self._turn - 1) % LEVELS
            work[:, inputs.start : inputs.stop] = 0
            self._backwards(self._space.taped_step(self._turn, self._in_use), seed)
            to_inputs.append(self._lanes.get_inputs(inputs))
        self._backwards(self._space.taped_read, to_readings[0])
        return self._unload(np.arange(len(to_fields))), np.array(to_inputs[::-1])

    def _step(self) -> None:
        self._forwards(self._space.taped_step(self._turn, self._in_use))

    def _forwards(self, stretches: list[_Stretch]) -> None:
        for saves, forward, _ in stretches:
            if saves:
                self._tape.append(self._engine.library.new_slots(sum(map(len, saves))))
                parts = [self._space.work[:, slots.start : slots.stop] for slots in saves]
                np.concatenate(parts, axis=1, out=self._tape[-1])
            forward()

    def _backwards(self, stretches: list[_Stretch], to_readings: np.ndarray) -> None:
        self._lanes.put_readings(self._readings, to_readings)
        for saves, _, adjoint in reversed(stretches):
            adjoint(self._tape.pop() if saves else None)


def _stretches(kernels: list[Kernel], library: Library, work: np.ndarray) -> list[_Stretch]:
    """On one thread: transposed, every region adds to the slots that join them."""
    firsts = [i for i, kernel in enumerate(kernels) if kernel.saves or not i]
    return [
        _Stretch(
            saves := kernels[first].saves,
            library.runner(work, _forward(kernels[first:end])),
            library.runner(
                work,
                [call for kernel in kernels[first:end][::-1] for call in kernel.adjoint],
                saves=sum(map(len, saves)),
            ),
        )
        for first, end in pairwise([*firsts, len(kernels)])
    ]


def _forward(kernels: list[Kernel]) -> list[Call]:
    return [call for kernel in kernels for call in kernel.forward]
