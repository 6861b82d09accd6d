"""The C kernels, bound to a problem's geometry."""

import ctypes
from collections.abc import Callable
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
Call = Callable[..., object]
"""A kernel that lacks only the address of a work array, and of any velocity that it saved."""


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
    ) -> None:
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
            case Product(target, rows, source):
                name, saves = {1: "product", 2: "product_of_pairs"}[rows.values.shape[1]], None
                matrix = len(rows.numbers), rows.numbers, rows.starts, rows.columns, rows.values
                arguments = target, source, *matrix
            case Blend(target, terms):
                name, saves = "blend", None
                weights = np.array([weight for weight, _ in terms], dtype=self.dtype)
                sources = np.array([source.start for _, source in terms], dtype=np.int32)
                arguments = target, len(target), len(terms), weights, sources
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
        """A kernel's call, with its arguments converted once. The pointers keep arrays alive."""
        function, converted = getattr(self._functions, name), [to_c(a) for a in arguments]
        return lambda *addresses: function(*addresses, *converted)

    def new_slots(self, count: int) -> np.ndarray:
        """[slot, lane] not yet set, and aligned for the vector instructions."""
        size = count * self.width * self.dtype.itemsize
        memory = np.empty(size + 64, dtype=np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size].view(self.dtype).reshape(count, self.width)

    def _nodal(self, velocity: np.ndarray) -> np.ndarray:
        return velocity[self._node_order].astype(self.dtype)


def to_c(argument: Argument) -> Any:
    match argument:
        case range():
            return ctypes.c_int(argument.start)
        case np.ndarray():
            return np.ascontiguousarray(argument).ctypes.data_as(ctypes.c_void_p)
        case int():
            return ctypes.c_int(argument)
        case float():
            return ctypes.c_double(argument)


def _structs(**members: np.ndarray) -> np.ndarray:
    """An array of C structs."""
    dtype = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in members.items()], align=True)
    return np.rec.fromarrays(list(members.values()), dtype=dtype)
