"""The C kernels, bound to a flow's geometry."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux
from hydroenv.runtime.compiler import load_library
from hydroenv.stepping.engines.compiled.cells import Cells
from hydroenv.stepping.engines.compiled.matrices import FILLING, in_blocks
from hydroenv.stepping.engines.compiled.structs import KERNELS, Build, array_of, header
from hydroenv.stepping.program.operations import (
    Blend,
    Operation,
    Product,
    Reading,
    Residual,
    Rows,
    ScalarResidual,
)
from hydroenv.stepping.program.regions import JOINING, runs_of
from hydroenv.stepping.program.slots import Slots

SOURCES = Path(__file__).with_name("kernels")
_BLENDED = 8192  # The slots in one call, so that threads can share a blend.

Arguments = dict[str, Any]
Stages = list[list[Arguments]]
"""The calls of one operation. Those within a stage may be made at once."""


class Call(NamedTuple):
    """The addresses of a kernel and of its arguments, and the arrays that must stay alive.

    Attributes:
        place: How many of the calls just before it may still be running.
    """

    kernel: int
    arguments: int
    arrays: list[Any]
    place: int = 0


class Kernel(NamedTuple):
    """An operation, ready to run.

    Attributes:
        saves: If it is nonlinear, the slots that its adjoint needs from the forward run.
    """

    forward: list[Call]
    adjoint: list[Call]
    saves: range | None


class Library:
    def __init__(self, physics: Physics, slots: Slots, build: Build) -> None:
        self._build, self._slots = build, slots
        self._functions = load_library(SOURCES, {"structs.h": header(build)}, **build.macros)
        self._cells = Cells(physics, slots.regions["nodes"], build)
        mesh, facets = physics.mesh, physics.boundary.outlet
        nodes = np.argsort(physics.operators.node_order)[mesh.facets[facets]]
        self._outlet = array_of("facet", build, node=nodes, normal=mesh.normals[facets])
        self._viscosity, self._blocks = physics.viscosity, WeakKeyDictionary[Rows, dict]()

    def kernel(self, operation: Operation) -> Kernel:
        saves = None
        match operation:
            case Product():
                name, stages = "product", self._product(operation)
            case Blend():
                name, stages = "blend", self._blend(operation)
            case Residual():
                outlet = {"num_facets": 0, "outlet": self._outlet, "nu": self._viscosity}
                name, saves = "residual", operation.velocity
                stages = self._assembly(vars(operation) | outlet)
                stages[-1][0]["num_facets"] = len(self._outlet)
            case ScalarResidual(_, velocity, scalar):
                name, saves = "scalar_residual", range(velocity.start, scalar.stop)
                stages = self._assembly(vars(operation))
            case Reading(target, Distance(reference), velocity):
                name, saves = "energy", velocity
                stages = [[self._measure(target, velocity, reference)]]
            case Reading(target, Flux(direction=direction, groups=groups), velocity, scalar):
                name, saves = "flux", range(velocity.start, scalar.stop)
                groups = self._cells.side_by_side(groups)
                stages = [[self._along(target, velocity, scalar, direction, groups)]]
        return Kernel(
            self._calls(name, stages), self._calls(f"{name}_transposed", stages[::-1]), saves
        )

    def crossing_rates(self, target: range, velocity: range, wind: np.ndarray) -> Call:
        return self.bind("crossing_rates", **self._measure(target, velocity, wind))

    def steepest_slope(self, target: range, scalar: range, direction: np.ndarray) -> Call:
        return self.bind("steepest_slope", **self._along(target, scalar, scalar, direction, []))

    def bind(self, name: str, **arguments: Any) -> Call:
        build = self._build.for_products if KERNELS[name] == "matrix" else self._build
        struct = array_of(KERNELS[name], build, **arguments)
        address = ctypes.cast(getattr(self._functions, name), ctypes.c_void_p).value or 0
        return Call(address, struct.ctypes.data, [struct, *arguments.values()])

    def runner(
        self, work: np.ndarray, calls: Sequence[Call], threads: int = 1
    ) -> Callable[..., object]:
        """A function that makes the calls on a work array. An adjoint's takes what was saved."""
        table = array_of(
            "call",
            self._build,
            kernel=[call.kernel for call in calls],
            arguments=[call.arguments for call in calls],
            after=[number - call.place for number, call in enumerate(calls)],
        )
        arguments = _pointer(work), len(table), _pointer(table), threads
        return lambda saved=None: self._functions.run(
            *arguments, None if saved is None else _pointer(saved)
        )

    def new_slots(self, count: int) -> np.ndarray:
        """[slot, lane] not yet set, and aligned for the vector instructions."""
        real, lanes = self._build.real, self._build.lanes
        memory = np.empty((size := count * lanes * real.itemsize) + 64, dtype=np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size].view(real).reshape(count, lanes)

    def _calls(self, name: str, stages: Stages) -> list[Call]:
        return [
            self.bind(name, **arguments)._replace(place=place)
            for stage in stages
            for place, arguments in enumerate(stage)
        ]

    def _product(self, product: Product) -> Stages:
        rows, target, source = product.rows, product.target, product.source
        overlaps = source.start < target.stop and target.start < source.stop
        shift = target.start - source.start if overlaps else None
        build = self._build.for_products
        # The turns of the ring share their columns, which then stay in the cache.
        if shift not in (made := self._blocks.setdefault(rows, {})):
            made[shift] = [
                (run.start, *in_blocks(rows.numbers[run], rows.matrix[run], shift, build))
                for run in runs_of(rows.regions)
            ]
        lanes = {"per_dt": self._slots.per_dt, "only_per_dt": 1 / product.dt if product.dt else 0}
        stages: Stages = []
        for first, numbered, columns in made[shift]:
            if not stages or JOINING in rows.regions[[first - 1, first]]:
                stages.append([])
            blocks, numbers = numbered.copy(), numbered["target"]
            spare = self._slots.spare.start
            blocks["target"] = np.where(numbers == FILLING, spare, target.start + numbers)
            sizes = {"num_blocks": len(blocks), "num_columns": len(columns)}
            stages[-1].append(
                {"source": source, "blocks": blocks, "columns": columns} | sizes | lanes
            )
        return stages

    def _blend(self, blend: Blend) -> Stages:
        weights, count = np.zeros((2, 2, len(blend.sources))), len(blend.targets[0])
        weights[0, : len(blend.targets)], weights[1, : len(blend.targets)] = (
            blend.fixed,
            blend.timed,
        )
        fixed, timed = weights.mT

        def part(first: int) -> Arguments:
            targets, sources = (_starts(slots) + first for slots in (blend.targets, blend.sources))
            terms = array_of("term", self._build, source=sources, fixed=fixed, timed=timed)
            sizes = {"targets": len(targets), "terms": len(terms)}
            sizes["count"] = min(_BLENDED, count - first)
            return {"target": targets, "term": terms, "per_dt": self._slots.per_dt} | sizes

        return [list(map(part, range(0, count, _BLENDED)))]

    def _assembly(self, arguments: Arguments) -> Stages:
        """Clear the target; then each region's cells add to it, and last those that join them."""
        *apart, joining = (arguments | cells | {"count": 0} for cells in self._cells.regions)
        return [[joining | {"count": len(arguments["target"]), "num_cells": 0}], apart, [joining]]

    def _measure(self, target: range, velocity: range, reference: np.ndarray) -> Arguments:
        slots = {"target": target, "velocity": velocity}
        return slots | {"reference": self._cells.nodal(reference)} | self._cells.all

    def _along(
        self, target: range, velocity: range, scalar: range, direction: np.ndarray, groups: Any
    ) -> Arguments:
        slots = {"target": target, "count": len(target), "velocity": velocity, "scalar": scalar}
        x, y = direction
        return slots | {"group": np.array(groups, np.intc), "x": x, "y": y} | self._cells.all


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    """It keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _starts(slots: Sequence[range]) -> np.ndarray:
    return np.array([part.start for part in slots], dtype=np.intc)
