"""Running the program's operations with the C kernels."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.runtime.compiler import load_library, vector_bytes
from hydroenv.stepping.engines.compiled.operations import (
    Blend,
    Energy,
    Imbalance,
    Operation,
    Product,
)
from hydroenv.stepping.engines.compiled.program import Program
from hydroenv.stepping.ipcs import LEVELS
from hydroenv.stepping.state import Fields

Call = Callable[[ctypes.c_void_p], object]
"""A kernel with all of its arguments but the work array."""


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
        self.dtype, self.num_vertices = dtype, problem.mesh.num_vertices
        self.width = min(vector_bytes() // dtype.itemsize, 1 << (batch_size - 1).bit_length())
        real = {4: "float", 8: "double"}[dtype.itemsize]
        self._library = load_library(
            Path(__file__).with_name("kernels.c"), REAL=real, LANES=self.width
        )
        self._program = Program(problem, operators, wind, dtype)
        self.layout = self._program.layout
        self._rungs: dict[float, list[list[Call]]] = {}
        self._building = Lock()
        self.idle_work: list[np.ndarray] = []

        mesh = problem.mesh
        node, vertex = np.argsort(operators.node_order), np.argsort(operators.vertex_order)
        order = np.argsort(node[mesh.cells].min(axis=1), kind="stable")  # Walk memory in order.
        cells = _structs(
            node=node[mesh.cells[order]].astype(np.int32),
            vertex=vertex[mesh.cells[order, :3]].astype(np.int32),
            gradient=mesh.gradients[order].astype(dtype),
            area=mesh.areas[order].astype(dtype),
        )
        outlet = _structs(
            node=node[mesh.facets[problem.outlet]].astype(np.int32),
            normal=mesh.normals[problem.outlet].astype(dtype),
        )
        self._cells, self._outlet = (len(cells), cells), (len(outlet), outlet)
        self._viscosity = problem.viscosity
        self._steady, wind = (u[operators.node_order].astype(dtype) for u in (steady, wind))
        self.measure_rates = [
            self.bind("crossing_rates", self.layout.rates, newest, wind, *self._cells)
            for newest in (self.layout.history(turn)[0][0] for turn in range(LEVELS))
        ]

    def begin(self, fields: Sequence[Fields], dt: float) -> "CompiledRun":
        with self._building:
            if dt not in self._rungs:
                steps = self._program.steps(dt)
                self._rungs[dt] = [[self._translate(op) for op in step] for step in steps]
            work = self.idle_work.pop() if self.idle_work else self._new_work()
        return CompiledRun(self, self._rungs[dt], work, fields)

    def bind(self, kernel: str, *arguments: range | np.ndarray | int | float) -> Call:
        """A kernel's call, with its arguments converted once. The pointers keep arrays alive."""
        function, converted = getattr(self._library, kernel), [_to_c(a) for a in arguments]
        return lambda work: function(work, *converted)

    def _translate(self, operation: Operation) -> Call:
        match operation:
            case Product(target, rows, source):
                kernel = {1: "product", 2: "product_of_pairs"}[rows.values.shape[1]]
                matrix = len(rows.numbers), rows.numbers, rows.starts, rows.columns, rows.values
                return self.bind(kernel, target, source, *matrix)
            case Blend(target, terms):
                weights = np.array([weight for weight, _ in terms], dtype=self.dtype)
                sources = np.array([source.start for _, source in terms], dtype=np.int32)
                return self.bind("blend", target, len(target), len(terms), weights, sources)
            case Imbalance(target, velocity, acceleration, pressure):
                slots = target, len(target), velocity, acceleration, pressure
                return self.bind("imbalance", *slots, *self._cells, *self._outlet, self._viscosity)
            case Energy(target, velocity):
                return self.bind("energy", target, velocity, self._steady, *self._cells)

    def _new_work(self) -> np.ndarray:
        """Zeros, aligned for the vector instructions."""
        size = self.layout.size * self.width * self.dtype.itemsize
        memory = np.zeros(size + 64, dtype=np.uint8)
        aligned = memory[-memory.ctypes.data % 64 :][:size]
        work = aligned.view(self.dtype).reshape(-1, self.width)
        work[self.layout.one] = 1
        return work


class CompiledRun:
    """Environments in the lanes of a work array. Spare lanes repeat the first environment."""

    def __init__(
        self,
        engine: CompiledEngine,
        steps: list[list[Call]],
        work: np.ndarray,
        fields: Sequence[Fields],
    ) -> None:
        self._engine, self._steps, self._work = engine, steps, work
        self._address = _to_c(work)
        self._count, self._turn = len(fields), 0
        self._lanes = np.append(np.arange(self._count), np.zeros(engine.width - self._count, int))
        self._transfer("load", [np.asarray(f.values, dtype=engine.dtype) for f in fields])

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        self._slots(self._engine.layout.inputs)[:] = inputs[self._lanes]
        for call in self._steps[self._turn]:
            call(self._address)
        self._turn = (self._turn + 1) % LEVELS
        return self._slots(self._engine.layout.readings)[: self._count].astype(float)

    def crossing_rates(self) -> np.ndarray:
        self._engine.measure_rates[self._turn](self._address)
        return self._slots(self._engine.layout.rates)[: self._count, 0].astype(float)

    def finish(self) -> list[Fields]:
        engine = self._engine
        size = len(engine.layout.field_orders[0])
        arrays = [np.empty(size, dtype=engine.dtype) for _ in range(self._count)]
        self._transfer("store", arrays)
        engine.idle_work.append(self._work)
        return [Fields(values, engine.num_vertices) for values in arrays]

    def _slots(self, slots: range) -> np.ndarray:
        """[lane, slot] a view."""
        return self._work[slots.start : slots.stop].T

    def _transfer(self, kernel: str, arrays: list[np.ndarray]) -> None:
        order = self._engine.layout.field_orders[self._turn]
        addresses = np.array([array.ctypes.data for array in arrays], dtype=np.uintp)
        self._engine.bind(kernel, len(order), order, addresses[self._lanes])(self._address)


def _structs(**members: np.ndarray) -> np.ndarray:
    """An array of C structs."""
    dtype = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in members.items()], align=True)
    return np.rec.fromarrays(list(members.values()), dtype=dtype)


def _to_c(argument: range | np.ndarray | int | float) -> Any:
    match argument:
        case range():
            return ctypes.c_int(argument.start)
        case np.ndarray():
            return np.ascontiguousarray(argument).ctypes.data_as(ctypes.c_void_p)
        case int():
            return ctypes.c_int(argument)
        case float():
            return ctypes.c_double(argument)
