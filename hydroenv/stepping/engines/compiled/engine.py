"""Running the program's operations: forwards, and for the adjoint transposed and backwards."""

from collections.abc import Sequence
from threading import Lock

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.runtime.compiler import vector_bytes
from hydroenv.stepping.engines.compiled.library import Kernel, Library, to_c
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
        self.library = Library(problem, operators, steady, dtype, self.width)
        self._program = Program(problem, operators, wind, dtype)
        self.layout = at = self._program.layout
        self.measure_rates = [
            self.library.crossing_rates(at.rates, at.history(turn)[0][0], wind)
            for turn in range(LEVELS)
        ]
        self.idle_work: list[np.ndarray] = []
        self._rungs: dict[float, list[list[Kernel]]] = {}
        self._building = Lock()

    def begin(self, fields: Sequence[Fields], dt: float, taped: bool = False) -> "CompiledRun":
        """A taped run keeps each step's velocity, for `pull_back`."""
        with self._building:
            if dt not in self._rungs:
                steps = self._program.steps(dt)
                self._rungs[dt] = [list(map(self.library.kernel, step)) for step in steps]
            work = (
                self.idle_work.pop() if self.idle_work else self.library.new_slots(self.layout.size)
            )
        return CompiledRun(self, self._rungs[dt], work, fields, taped)


class CompiledRun:
    """Environments in the lanes of a work array. Spare lanes repeat the first environment."""

    def __init__(
        self,
        engine: CompiledEngine,
        steps: list[list[Kernel]],
        work: np.ndarray,
        fields: Sequence[Fields],
        taped: bool,
    ) -> None:
        self._engine, self._at, self._steps = engine, engine.layout, steps
        self._work, self._address = work, to_c(work)
        self._count, self._turn, self._taped = len(fields), 0, taped
        self._tape: list[np.ndarray] = []
        self._lanes = np.append(np.arange(self._count), np.zeros(engine.width - self._count, int))
        self._slots(self._at.one)[:] = 1
        self._load([f.values for f in fields])

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        self._slots(self._at.inputs)[:] = inputs[self._lanes]
        for kernel in self._steps[self._turn]:
            if self._taped and kernel.saves:
                self._tape.append(self._engine.library.new_slots(len(kernel.saves)))
                self._tape[-1][:] = self._slots(kernel.saves).T
            kernel.forward(self._address)
        self._turn = (self._turn + 1) % LEVELS
        return self._read(self._at.readings)

    def crossing_rates(self) -> np.ndarray:
        self._engine.measure_rates[self._turn](self._address)
        return self._read(self._at.rates)[:, 0]

    def finish(self) -> list[Fields]:
        return [Fields(values, len(self._at.pressure)) for values in self._unload()]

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
            for kernel in reversed(self._steps[self._turn]):
                saved = [to_c(self._tape.pop())] if kernel.saves else []
                kernel.adjoint(self._address, *saved)
            to_inputs.append(self._read(self._at.inputs))
        return self._unload(), np.array(to_inputs[::-1])

    def _slots(self, slots: range) -> np.ndarray:
        """[lane, slot] a view."""
        return self._work[slots.start : slots.stop].T

    def _read(self, slots: range) -> np.ndarray:
        return self._slots(slots)[: self._count].astype(float)

    def _load(self, arrays: list[np.ndarray]) -> None:
        self._transfer("load", [np.ascontiguousarray(a, dtype=self._work.dtype) for a in arrays])

    def _unload(self) -> list[np.ndarray]:
        size = len(self._at.field_orders[0])
        arrays = [np.empty(size, dtype=self._work.dtype) for _ in range(self._count)]
        self._transfer("store", arrays)
        self._engine.idle_work.append(self._work)
        return arrays

    def _transfer(self, kernel: str, arrays: list[np.ndarray]) -> None:
        order = self._at.field_orders[self._turn]
        addresses = np.array([array.ctypes.data for array in arrays], dtype=np.uintp)
        self._engine.library.bind(kernel, len(order), order, addresses[self._lanes])(self._address)
