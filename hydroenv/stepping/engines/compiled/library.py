"""The C kernels, bound to a problem's geometry."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.runtime.compiler import load_library
from hydroenv.stepping.engines.compiled.operations import (
    Blend,
    Energy,
    Imbalance,
    Operation,
    Product,
)

SOURCES = Path(__file__).with_name("kernels")

Argument = range | np.ndarray | int | float


class Call:
    """A kernel, and its arguments packed as its struct. It keeps their arrays alive."""

    def __init__(self, function: Any, *arguments: Argument) -> None:
        self._arguments = arguments
        self._struct = np.array([_word(argument) for argument in arguments], dtype=np.int64)
        self.words = ctypes.cast(function, ctypes.c_void_p).value, self._struct.ctypes.data


class Kernel(NamedTuple):
    """An operation, ready to run.

    Attributes:
        saves: If it is nonlinear, the slots that its adjoint needs from the forward run.
    """

    forward: Call
    adjoint: Call
    saves: range | None


class Library:
    def __init__(
        self,
        problem: Problem,
        operators: Operators,
        steady: np.ndarray,
        dtype: np.dtype,
        width: int,
        per_dt: range,
    ) -> None:
        self._per_dt = per_dt
        self.dtype, self.width, self._viscosity = dtype, width, problem.viscosity
        real = {4: "float", 8: "double"}[dtype.itemsize]
        self._functions = load_library(SOURCES, REAL=real, LANES=width)

        mesh, self._node_order = problem.mesh, operators.node_order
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
        self._steady = self._nodal(steady)

    def kernel(self, operation: Operation) -> Kernel:
        arguments: tuple[Argument, ...]
        match operation:
            case Product(target, rows, source, dt):
                name, saves = "product", None
                arguments = target, source, rows.values.shape[1], len(rows.numbers), rows.numbers
                arguments += rows.starts, rows.columns, rows.values
                arguments += self._per_dt, 1 / dt if dt else 0.0
            case Blend(targets, sources, fixed, timed):
                name, saves = "blend", None
                weights = np.zeros((2, 2, len(sources)), dtype=self.dtype)
                weights[0, : len(targets)], weights[1, : len(targets)] = fixed, timed
                terms = _structs(source=_starts(sources), fixed=weights[0].T, timed=weights[1].T)
                arguments = len(targets), _starts(targets), len(terms), terms
                arguments += len(targets[0]), self._per_dt
            case Imbalance(target, velocity, acceleration, pressure):
                name, saves = "imbalance", velocity
                slots = target, len(target), velocity, acceleration, pressure
                arguments = *slots, *self._cells, *self._outlet, self._viscosity
            case Energy(target, velocity):
                name, saves = "energy", velocity
                arguments = target, velocity, self._steady, *self._cells
        return Kernel(
            self.bind(name, *arguments), self.bind(f"{name}_transposed", *arguments), saves
        )

    def crossing_rates(self, target: range, velocity: range, wind: np.ndarray) -> Call:
        return self.bind("crossing_rates", target, velocity, self._nodal(wind), *self._cells)

    def bind(self, name: str, *arguments: Argument) -> Call:
        return Call(getattr(self._functions, name), *arguments)

    def runner(self, work: np.ndarray, calls: Sequence[Call]) -> Callable[..., object]:
        """A function that makes the calls on a work array. An adjoint's takes what was saved."""
        table = np.array([call.words for call in calls], dtype=np.int64)
        arguments = _pointer(work), len(table), _pointer(table)
        return lambda saved=None: self._functions.run(
            *arguments, None if saved is None else _pointer(saved)
        )

    def new_slots(self, count: int) -> np.ndarray:
        """[slot, lane] not yet set, and aligned for the vector instructions."""
        size = count * self.width * self.dtype.itemsize
        memory = np.empty(size + 64, dtype=np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size].view(self.dtype).reshape(count, self.width)

    def _nodal(self, velocity: np.ndarray) -> np.ndarray:
        return velocity[self._node_order].astype(self.dtype)


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    """It keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _word(argument: Argument) -> int:
    match argument:
        case range():
            return argument.start
        case np.ndarray():
            assert argument.flags.c_contiguous
            return argument.ctypes.data
        case int():
            return argument
        case float():
            return int(np.float64(argument).view(np.int64))


def _starts(slots: Sequence[range]) -> np.ndarray:
    return np.array([part.start for part in slots], dtype=np.int32)


def _structs(**members: np.ndarray) -> np.ndarray:
    """An array of C structs."""
    dtype = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in members.items()], align=True)
    return np.rec.fromarrays(list(members.values()), dtype=dtype)
