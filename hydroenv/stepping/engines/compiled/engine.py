"""Running the program's operations: forwards, and for the adjoint transposed and backwards."""

from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.runtime.compiler import vector_bytes
from hydroenv.stepping.engines.compiled.library import Call, Kernel, Library
from hydroenv.stepping.engines.compiled.operations import Operation
from hydroenv.stepping.engines.compiled.program import Program
from hydroenv.stepping.ipcs import LEVELS
from hydroenv.stepping.state import Fields


class CompiledEngine:
    """Steps up to `width` environments for the price of about one. Threads may share it.

    The width is fixed by the size of the batch, and not by how many lanes a run fills, so that an
    environment always meets the same machine code and gets the same bits.
    """

    def __init__(
        self,
        problem: Problem,
        operators: Operators,
        steady: np.ndarray,
        wind: np.ndarray,
        dtype: np.dtype,
        batch_size: int,
    ) -> None:
        self.width = min(vector_bytes() // dtype.itemsize, 1 << (batch_size - 1).bit_length())
        self._program = program = Program(problem, operators, wind, dtype)
        self.layout = at = program.layout
        self.library = Library(problem, operators, steady, dtype, self.width, at.per_dt)
        self.predict, self.correct = (
            [self._kernels(part(turn)) for turn in range(LEVELS)]
            for part in (program.predict, program.correct)
        )
        self.measure_rates = [
            self.library.crossing_rates(at.rates, at.history(turn)[0][0], wind)
            for turn in range(LEVELS)
        ]
        self.solves: dict[float, list[Kernel]] = {}
        self.idle_work: list[np.ndarray] = []
        self._building = Lock()

    def begin(self, fields: Sequence[Fields], dt: ArrayLike, taped: bool = False) -> "CompiledRun":
        """A taped run keeps each step's velocity, for `pull_back`, and must have one time step."""
        dts = np.broadcast_to(dt, len(fields))
        with self._building:
            for new in set(dts.tolist()) - set(self.solves):
                self.solves[new] = self._kernels(self._program.solve(new))
            size = self.layout.size
            work = self.idle_work.pop() if self.idle_work else self.library.new_slots(size)
        return CompiledRun(self, work, fields, dts, taped)

    def _kernels(self, operations: list[Operation]) -> list[Kernel]:
        return list(map(self.library.kernel, operations))


class CompiledRun:
    """Environments in the lanes of a work array. Spare lanes repeat the first environment."""

    def __init__(
        self,
        engine: CompiledEngine,
        work: np.ndarray,
        fields: Sequence[Fields],
        dts: np.ndarray,
        taped: bool,
    ) -> None:
        self._engine, self._at, self._work = engine, engine.layout, work
        self._count, self._turn, self._taped = len(fields), 0, taped
        self._tape: list[np.ndarray] = []
        self._lanes = np.append(np.arange(self._count), np.zeros(engine.width - self._count, int))
        self._dts, self._running = dts[self._lanes], np.ones(self._count, dtype=bool)
        self._steps: dict[int, Callable[[], object]] = {}
        self._load([f.values for f in fields])

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        self._slots(self._at.inputs)[:] = inputs[self._lanes]
        if self._taped:
            self._advance_taped()
        else:
            if self._turn not in self._steps:
                self._steps[self._turn] = self._runner(*(k.forward for k in self._kernels()))
            self._steps[self._turn]()
        self._turn = (self._turn + 1) % LEVELS
        return self._read(self._at.readings)

    def crossing_rates(self) -> np.ndarray:
        self._runner(self._engine.measure_rates[self._turn])()
        return self._read(self._at.rates)[:, 0]

    def finish(self, which: np.ndarray) -> list[Fields]:
        return [Fields(values, len(self._at.pressure)) for values in self._unload(which)]

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """End a taped run by going back through its steps.

        Args:
            to_fields: [environment, value] some number's sensitivity to the last fields' values.
            to_readings: [step, environment, reading] its direct sensitivity to each step's.

        Returns:
            Its sensitivity to each environment's first fields, and to [step, environment, input].
        """
        self._work[:] = 0
        self._load(list(to_fields))
        to_inputs = []
        for seed in to_readings[::-1]:
            self._turn = (self._turn - 1) % LEVELS
            self._slots(self._at.readings)[:] = seed[self._lanes]
            self._slots(self._at.inputs)[:] = 0
            for kernel in reversed(self._kernels()):
                self._runner(kernel.adjoint)(self._tape.pop() if kernel.saves else None)
            to_inputs.append(self._read(self._at.inputs))
        return self._unload(np.arange(self._count)), np.array(to_inputs[::-1])

    def _kernels(self) -> list[Kernel]:
        """Those of the coming step, with a solve for each time step that is still in use."""
        engine, dts = self._engine, set(self._dts[: self._count][self._running].tolist())
        solves = [kernel for dt in dts for kernel in engine.solves[dt]]
        return [*engine.predict[self._turn], *solves, *engine.correct[self._turn]]

    def _advance_taped(self) -> None:
        for kernel in self._kernels():
            if kernel.saves:
                self._tape.append(self._engine.library.new_slots(len(kernel.saves)))
                self._tape[-1][:] = self._slots(kernel.saves).T
            self._runner(kernel.forward)()

    def _runner(self, *calls: Call) -> Callable[..., object]:
        return self._engine.library.runner(self._work, calls)

    def _slots(self, slots: range) -> np.ndarray:
        """[lane, slot] a view."""
        return self._work[slots.start : slots.stop].T

    def _read(self, slots: range) -> np.ndarray:
        return self._slots(slots)[: self._count].astype(float)

    def _load(self, arrays: list[np.ndarray]) -> None:
        self._work[self._at.one.start], self._work[self._at.per_dt.start] = 1, 1 / self._dts
        arrays = [np.ascontiguousarray(array, dtype=self._work.dtype) for array in arrays]
        self._transfer("load", np.array([array.ctypes.data for array in arrays])[self._lanes])

    def _unload(self, which: np.ndarray) -> list[np.ndarray]:
        arrays = [np.empty(len(self._at.places[0]), dtype=self._work.dtype) for _ in which]
        addresses = np.zeros(len(self._lanes), dtype=int)
        addresses[which] = [array.ctypes.data for array in arrays]
        self._transfer("store", addresses)
        self._running[which], self._steps = False, {}
        if not self._running.any():
            self._engine.idle_work.append(self._work)
        return arrays

    def _transfer(self, kernel: str, addresses: np.ndarray) -> None:
        places = self._at.places[self._turn]
        call = self._engine.library.bind(kernel, len(places), places, addresses)
        self._runner(call)()
