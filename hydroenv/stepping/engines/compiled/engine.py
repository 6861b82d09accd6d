"""Running the program's operations: forwards, and for the adjoint transposed and backwards."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from math import ceil
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.scalars import BUOYANCY_SHARE
from hydroenv.runtime.compiler import vector_bytes
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.compiled.library import Call, Kernel, Library
from hydroenv.stepping.engines.compiled.structs import Build
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.step import Program

_KEPT_STEPS = 48  # Tables of calls, each for one turn and one set of rungs.


class CompiledEngine:
    """Steps up to `width` environments for the price of about one. Threads may share it.

    The width is fixed by the size of the batch, and not by how many lanes a run fills, so that an
    environment always meets the same machine code and gets the same bits.
    """

    def __init__(
        self, physics: Physics, readout: Readout, wind: np.ndarray, choice: EngineChoice
    ) -> None:
        dtype = np.dtype(choice.precision)
        room = vector_bytes() // dtype.itemsize
        self.width = min(room, 1 << (choice.batch_size - 1).bit_length())
        # Those that the batch's groups leave over.
        self.threads = max(choice.num_threads // ceil(choice.batch_size / self.width), 1)
        self.program = program = Program(physics, readout, wind, dtype)
        self.layout, at = physics.layout, program.slots
        self.library = Library(physics, at, Build(dtype, self.width, room // self.width))
        self.predict, self.correct, self.read = (
            [self._kernels(part(turn)) for turn in range(LEVELS)]
            for part in (program.predict, program.correct, program.read)
        )
        self.measure_rates = [self._rates(physics, wind, turn) for turn in range(LEVELS)]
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

    def _rates(self, physics: Physics, wind: np.ndarray, turn: int) -> list[Call]:
        """The velocity's crossing rate, and then the steepest slope of each scalar's buoyancy."""
        at, library = self.program.slots, self.library
        operations, carrier = self.program.carrier(turn)
        return [
            *_forward(self._kernels(operations)),
            library.crossing_rates(at.rates, carrier, wind),
            *(
                library.steepest_slope(at.rates[k : k + 1], at.history(s.name, turn)[0], s.buoyancy)
                for k, s in enumerate(physics.scalars, start=1)
            ),
        ]

    def _kernels(self, operations: list[Operation]) -> list[Kernel]:
        return list(map(self.library.kernel, operations))


class _Stretch(NamedTuple):
    """Kernels of which only the first may be nonlinear, and need some slots saved."""

    saves: range | None
    forward: Callable[..., object]
    adjoint: Callable[..., object]


class Workspace:
    """A work array, which one run after another uses, and the calls that every run makes on it."""

    def __init__(self, engine: CompiledEngine) -> None:
        library, at = engine.library, engine.program.slots
        self.work, self.addresses = library.new_slots(at.size), np.zeros(engine.width, np.long)
        self._calls = [
            [
                library.bind(kernel, count=len(places), place=places, arrays=self.addresses)
                for places in at.places
            ]
            for kernel in ("load", "store")
        ]
        self.load, self.store = (
            [library.runner(self.work, [call]) for call in calls] for calls in self._calls
        )
        self.measure_rates = [library.runner(self.work, calls) for calls in engine.measure_rates]
        self.read = library.runner(self.work, _forward(engine.read[0]))
        self.inputs, self.readings = (
            self.work[slots.start : slots.stop].T for slots in (at.inputs, engine.program.readings)
        )

        @lru_cache(maxsize=_KEPT_STEPS)
        def step(turn: int, dts: frozenset[float]) -> Callable[[], object]:
            return library.runner(self.work, _forward(engine.step(turn, dts)), engine.threads)

        @lru_cache(maxsize=_KEPT_STEPS)
        def taped_step(turn: int, dts: frozenset[float]) -> list[_Stretch]:
            return _stretches(engine.step(turn, dts), library, self.work)

        self.step, self.taped_step = step, taped_step
        self.taped_read = _stretches(engine.read[0], library, self.work)


class CompiledRun:
    """Environments in the lanes of a work array. Spare lanes repeat the first environment."""

    def __init__(
        self, engine: CompiledEngine, space: Workspace, fields: Sequence[Fields], dt: ArrayLike
    ) -> None:
        self._engine, self._space, self._at = engine, space, engine.program.slots
        self._count, self._turn = len(fields), 0
        self._lanes = np.arange(engine.width) * (np.arange(engine.width) < self._count)
        self._dts = np.broadcast_to(dt, self._count)[self._lanes]
        self._running = np.ones(self._count, dtype=bool)
        self._in_use = frozenset(self._dts.tolist())
        self._load([f.values for f in fields])

    def read(self) -> np.ndarray:
        self._space.read()
        return self._get(self._engine.program.readings)

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        self._space.inputs[:] = inputs.take(self._lanes, axis=0)
        self._step()
        self._turn = (self._turn + 1) % LEVELS
        return self._space.readings[: self._count].astype(float)

    def crossing_rates(self) -> np.ndarray:
        self._space.measure_rates[self._turn]()
        rates = self._get(self._at.rates)
        rates[:, 1:] = BUOYANCY_SHARE * np.sqrt(rates[:, 1:])
        return rates.max(axis=1)

    def finish(self, which: np.ndarray) -> list[Fields]:
        return [Fields(values, self._engine.layout) for values in self._unload(which)]

    def _step(self) -> None:
        self._space.step(self._turn, self._in_use)()

    def _slots(self, slots: range) -> np.ndarray:
        """[lane, slot] a view."""
        return self._space.work[slots.start : slots.stop].T

    def _get(self, slots: range) -> np.ndarray:
        return self._slots(slots)[: self._count].astype(float)

    def _load(self, arrays: list[np.ndarray]) -> None:
        work = self._space.work
        work[self._at.one.start], work[self._at.per_dt.start] = 1, 1 / self._dts
        arrays = [np.ascontiguousarray(array, dtype=work.dtype) for array in arrays]
        self._space.addresses[:] = np.array([array.ctypes.data for array in arrays])[self._lanes]
        self._space.load[self._turn]()

    def _unload(self, which: np.ndarray) -> list[np.ndarray]:
        space = self._space
        arrays = [np.empty(self._engine.layout.size, dtype=space.work.dtype) for _ in which]
        space.addresses[:] = 0
        space.addresses[which] = [array.ctypes.data for array in arrays]
        space.store[self._turn]()
        self._running[which] = False
        self._in_use = frozenset(self._dts[: self._count][self._running].tolist())
        if not self._running.any():
            self._engine.idle.append(space)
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
        return self._get(self._engine.program.readings)

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        self._space.work[:] = 0
        self._load(list(to_fields))
        to_inputs = []
        for seed in to_readings[:0:-1]:
            self._turn = (self._turn - 1) % LEVELS
            self._slots(self._at.inputs)[:] = 0
            self._backwards(self._space.taped_step(self._turn, self._in_use), seed)
            to_inputs.append(self._get(self._at.inputs))
        self._backwards(self._space.taped_read, to_readings[0])
        return self._unload(np.arange(self._count)), np.array(to_inputs[::-1])

    def _step(self) -> None:
        self._forwards(self._space.taped_step(self._turn, self._in_use))

    def _forwards(self, stretches: list[_Stretch]) -> None:
        for saves, forward, _ in stretches:
            if saves:
                self._tape.append(self._engine.library.new_slots(len(saves)))
                self._tape[-1][:] = self._slots(saves).T
            forward()

    def _backwards(self, stretches: list[_Stretch], to_readings: np.ndarray) -> None:
        self._slots(self._engine.program.readings)[:] = to_readings[self._lanes]
        for saves, _, adjoint in reversed(stretches):
            adjoint(self._tape.pop() if saves else None)


def _stretches(kernels: list[Kernel], library: Library, work: np.ndarray) -> list[_Stretch]:
    """On one thread: transposed, every region adds to the slots that join them."""
    firsts = [i for i, kernel in enumerate(kernels) if kernel.saves or not i]
    return [
        _Stretch(
            kernels[first].saves,
            library.runner(work, _forward(kernels[first:end])),
            library.runner(work, [c for k in kernels[first:end][::-1] for c in k.adjoint]),
        )
        for first, end in pairwise([*firsts, len(kernels)])
    ]


def _forward(kernels: list[Kernel]) -> list[Call]:
    return [call for kernel in kernels for call in kernel.forward]
