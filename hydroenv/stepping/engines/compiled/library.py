"""The C kernels, bound to a flow's geometry."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux
from hydroenv.runtime.compiler import load_library
from hydroenv.stepping.engines.compiled.structs import KERNELS, array_of, header
from hydroenv.stepping.program.operations import (
    Blend,
    Operation,
    Product,
    Reading,
    Residual,
    ScalarResidual,
)

SOURCES = Path(__file__).with_name("kernels")


class Call(NamedTuple):
    """The addresses of a kernel and of its arguments, and the arrays that must stay alive."""

    kernel: int
    arguments: int
    arrays: list[Any]


class Kernel(NamedTuple):
    """An operation, ready to run.

    Attributes:
        saves: If it is nonlinear, the slots that its adjoint needs from the forward run.
    """

    forward: Call
    adjoint: Call
    saves: range | None


class Library:
    def __init__(self, physics: Physics, dtype: np.dtype, width: int, per_dt: range) -> None:
        self.dtype, self.width, self._per_dt = dtype, width, per_dt
        real = {4: "float", 8: "double"}[dtype.itemsize]
        self._functions = load_library(SOURCES, {"structs.h": header()}, REAL=real, LANES=width)

        mesh, operators, facets = physics.mesh, physics.operators, physics.boundary.outlet
        self._node_order = operators.node_order
        node, vertex = np.argsort(operators.node_order), np.argsort(operators.vertex_order)
        order = np.argsort(node[mesh.cells].min(axis=1), kind="stable")  # Walk memory in order.
        self._cell_order = order
        cells = array_of(
            "cell",
            dtype,
            node=node[mesh.cells[order]],
            vertex=vertex[mesh.cells[order, :3]],
            gradient=mesh.gradients[order],
            area=mesh.areas[order],
        )
        outlet = array_of(
            "facet", dtype, node=node[mesh.facets[facets]], normal=mesh.normals[facets]
        )
        self._cells: dict[str, Any] = {"num_cells": len(cells), "cells": cells}
        self._equation = {"num_facets": len(outlet), "outlet": outlet, "nu": physics.viscosity}

    def kernel(self, operation: Operation) -> Kernel:
        arguments: dict[str, Any]
        match operation:
            case Product(target, rows, source, dt):
                name, saves = "product", None
                arguments = {"target": target, "source": source, "parts": rows.values.shape[1]}
                arguments |= {"rows": len(rows.numbers), "number": rows.numbers}
                arguments |= {"start": rows.starts, "column": rows.columns, "value": rows.values}
                arguments |= {"per_dt": self._per_dt, "only_per_dt": 1 / dt if dt else 0}
            case Blend(targets, sources, fixed, timed):
                name, saves = "blend", None
                weights = np.zeros((2, 2, len(sources)))
                weights[0, : len(targets)], weights[1, : len(targets)] = fixed, timed
                terms = array_of(
                    "term",
                    self.dtype,
                    source=_starts(sources),
                    fixed=weights[0].T,
                    timed=weights[1].T,
                )
                arguments = {"targets": len(targets), "target": _starts(targets), "term": terms}
                arguments |= {"terms": len(terms), "count": len(targets[0]), "per_dt": self._per_dt}
            case Residual(target):
                name, saves = "residual", operation.velocity
                arguments = vars(operation) | {"count": len(target)} | self._cells | self._equation
            case ScalarResidual(target, velocity, scalar):
                name, saves = "scalar_residual", range(velocity.start, scalar.stop)
                arguments = vars(operation) | {"count": len(target)} | self._cells
            case Reading(target, Distance(reference), velocity):
                name, saves = "energy", velocity
                arguments = self._measure(target, velocity, reference)
            case Reading(target, Flux(direction=direction, groups=groups), velocity, scalar):
                name, saves = "flux", range(velocity.start, scalar.stop)
                arguments = self._along(
                    target, velocity, scalar, direction, groups[self._cell_order]
                )
        return Kernel(
            self.bind(name, **arguments), self.bind(f"{name}_transposed", **arguments), saves
        )

    def crossing_rates(self, target: range, velocity: range, wind: np.ndarray) -> Call:
        return self.bind("crossing_rates", **self._measure(target, velocity, wind))

    def steepest_slope(self, target: range, scalar: range, direction: np.ndarray) -> Call:
        return self.bind("steepest_slope", **self._along(target, scalar, scalar, direction, []))

    def bind(self, name: str, **arguments: Any) -> Call:
        struct = array_of(KERNELS[name], self.dtype, **arguments)
        address = ctypes.cast(getattr(self._functions, name), ctypes.c_void_p).value or 0
        return Call(address, struct.ctypes.data, [struct, *arguments.values()])

    def runner(self, work: np.ndarray, calls: Sequence[Call]) -> Callable[..., object]:
        """A function that makes the calls on a work array. An adjoint's takes what was saved."""
        kernels, structs = [call.kernel for call in calls], [call.arguments for call in calls]
        table = array_of("call", self.dtype, kernel=kernels, arguments=structs)
        arguments = _pointer(work), len(table), _pointer(table)
        return lambda saved=None: self._functions.run(
            *arguments, None if saved is None else _pointer(saved)
        )

    def new_slots(self, count: int) -> np.ndarray:
        """[slot, lane] not yet set, and aligned for the vector instructions."""
        size = count * self.width * self.dtype.itemsize
        memory = np.empty(size + 64, dtype=np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size].view(self.dtype).reshape(count, self.width)

    def _measure(self, target: range, velocity: range, reference: np.ndarray) -> dict[str, Any]:
        nodal = reference[self._node_order].astype(self.dtype)
        return {"target": target, "velocity": velocity, "reference": nodal} | self._cells

    def _along(
        self, target: range, velocity: range, scalar: range, direction: np.ndarray, groups: Any
    ) -> dict[str, Any]:
        slots = {"target": target, "count": len(target), "velocity": velocity, "scalar": scalar}
        x, y = direction
        return slots | {"group": np.array(groups, np.intc), "x": x, "y": y} | self._cells


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    """It keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _starts(slots: Sequence[range]) -> np.ndarray:
    return np.array([part.start for part in slots], dtype=np.intc)
