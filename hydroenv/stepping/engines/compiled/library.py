"""The C kernels, bound to a flow's geometry."""

import ctypes
from collections.abc import Callable, Sequence
from itertools import groupby
from math import prod
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hydroenv.fem.openings import SLOPE_DAMPING, STILL, Opening
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Square
from hydroenv.runtime.compiler import load_library
from hydroenv.stepping.engines.compiled.cells import Cells
from hydroenv.stepping.engines.compiled.matrices import FILLING, in_blocks, lane_by_lane
from hydroenv.stepping.engines.compiled.structs import KERNELS, Build, array_of, header
from hydroenv.stepping.program.operations import (
    Across,
    Blend,
    ModalProduct,
    Operation,
    Product,
    Reading,
    Residual,
    Rows,
    ScalarResidual,
    SpanTerms,
)
from hydroenv.stepping.program.regions import JOINING, runs_of
from hydroenv.stepping.program.slots import Slots

SOURCES = Path(__file__).with_name("kernels")
_BLENDED = 8192  # The slots in one call, so that threads can share a blend.
_MIXED = 1024  # The same across the planes.

Arguments = dict[str, Any]
Stages = list[list[Arguments]]
"""The calls of one operation. Those within a stage may be made at once."""


class Call(NamedTuple):
    """The addresses of a kernel and of its arguments, and the arrays that must stay alive.

    Attributes:
        place: How many of the calls just before it may still be running.
        blocks: Those of the work array that it is for, if not for each; none, if for all at once.
    """

    kernel: int
    arguments: int
    arrays: list[Any]
    place: int = 0
    blocks: tuple[int, ...] | None = None


class Kernel(NamedTuple):
    """An operation, ready to run.

    Attributes:
        saves: If it is nonlinear, the slots that its adjoint needs from the forward run.
    """

    forward: list[Call]
    adjoint: list[Call]
    saves: Sequence[range]


class Library:
    def __init__(self, physics: Physics, slots: Slots, build: Build) -> None:
        self._build, self._slots = build, slots
        self._functions = load_library(SOURCES, {"structs.h": header(build)}, **build.macros)
        self._cells = Cells(physics, slots.regions["nodes"], build)
        self._rank = np.argsort(physics.operators.node_order)
        self._outlet = physics.boundary.opening
        self._viscosity, self._blocks = physics.viscosity, WeakKeyDictionary[Rows, dict]()
        self._nodes = {"nodes": len(physics.mesh.nodes)}

    def kernel(self, operation: Operation) -> Kernel:
        saves: list[range] = []
        match operation:
            case Product():
                name, stages = "product", self._product(operation)
            case Blend():
                name, stages = "blend", self._blend(operation)
            case Residual():
                name, saves = "residual", [operation.velocity]
                arguments = vars(operation) | {"nu": self._viscosity, "still": STILL}
                del arguments["ambient"]
                points = self._points(self._outlet, operation.ambient)
                stages = self._assembly_with_opening(arguments, points)
            case ScalarResidual(_, velocity, scalar):
                name, saves = "scalar_residual", [velocity, scalar]
                arguments = vars(operation) | self._nodes
                del arguments["opening"], arguments["ambient"]
                points = self._points(operation.opening, operation.ambient)
                stages = self._assembly_with_opening(arguments, points)
            case SpanTerms(_, velocity, spanwise, departures, slopes):
                name, saves = "span_terms", [velocity, spanwise, departures, slopes]
                stages = self._span_terms(operation)
            case Across():
                name, stages = self._across(operation)
            case ModalProduct():
                name, stages = "modal_product", self._modal_product(operation)
            case Reading(target, Distance(reference), velocity):
                name, saves = "energy", [velocity]
                stages = [[self._measure(target, velocity, reference)]]
            case Reading(target, Flux(direction=direction, groups=groups), velocity, scalar):
                name, saves = "flux", [velocity, scalar]
                groups = self._cells.side_by_side(groups)
                stages = [[self._along(target, velocity, scalar, direction, groups)]]
            case Reading(target, Square(), _, scalar):
                name, saves = "scalar_energy", [scalar]
                stages = [[self._along(target, scalar, scalar, np.zeros(2), [])]]
            case Reading(target, GradientForm(weights), velocity):
                name, saves = "gradient_form", [velocity]
                arguments = {"target": target, "velocity": velocity, "weights": weights}
                stages = [[arguments | self._cells.all]]
        return Kernel(
            self._calls(name, stages), self._calls(f"{name}_transposed", stages[::-1]), saves
        )

    def crossing_rates(self, target: range, velocity: range, base_flow: np.ndarray) -> Call:
        return self.bind("crossing_rates", **self._measure(target, velocity, base_flow))

    def entering_rate(
        self, target: range, velocity: range, opening: Opening, base_flow: np.ndarray
    ) -> Call:
        points = self._points(opening, opening.entering_speed(base_flow))
        points["weight"] = opening.rate_per_speed
        return self.bind(
            "entering_rate", target=target, velocity=velocity, num_points=len(points), points=points
        )

    def steepest_slope(self, target: range, scalar: range, direction: np.ndarray) -> Call:
        return self.bind("steepest_slope", **self._along(target, scalar, scalar, direction, []))

    def largest(self, target: range, source: range) -> Call:
        return self.bind("largest", target=target, source=source, count=len(source))

    def bind(self, name: str, only: tuple[int, ...] | None = None, **arguments: Any) -> Call:
        build = self._build.for_products if KERNELS[name] == "matrix" else self._build
        struct = array_of(KERNELS[name], build, **arguments)
        address = ctypes.cast(getattr(self._functions, name), ctypes.c_void_p).value or 0
        return Call(address, struct.ctypes.data, [struct, *arguments.values()], 0, only)

    def runner(
        self, work: np.ndarray, calls: Sequence[Call], threads: int = 1, saves: int = 0
    ) -> Callable[..., object]:
        """A function that makes the calls on a work array. An adjoint's takes what was saved, of
        so many slots."""
        calls = calls if self._build.blocks == 1 else self._block_by_block(calls, saves)
        arguments = _pointer(work), len(calls), _pointer(self._table(calls)), threads
        return lambda saved=None, _alive=calls: self._functions.run(
            *arguments, None if saved is None else _pointer(saved)
        )

    def new_slots(self, count: int) -> np.ndarray:
        """[block, slot, lane] not yet set, and aligned for the vector instructions."""
        real, shape = self._build.real, (self._build.blocks, count, self._build.lanes)
        memory = np.empty((size := prod(shape) * real.itemsize) + 64, dtype=np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size].view(real).reshape(shape)

    def _table(self, calls: Sequence[Call]) -> np.ndarray:
        return array_of(
            "call",
            self._build,
            kernel=[call.kernel for call in calls],
            arguments=[call.arguments for call in calls],
            after=[number - call.place for number, call in enumerate(calls)],
        )

    def _block_by_block(self, calls: Sequence[Call], saves: int) -> list[Call]:
        """Between two calls that cross the planes, each block goes its own way."""

        def chain(block: int, calls: list[Call]) -> Call:
            own = [call for call in calls if call.blocks in (None, (block,))]
            firsts: Arguments = {"first": block * self._slots.size, "saved": block * saves}
            call = self.bind("in_block", **firsts, count=len(own), calls=self._table(own))
            return call._replace(arrays=[*call.arrays, own], place=block)

        chained: list[Call] = []
        for crosses, group in groupby(calls, lambda call: call.blocks == ()):
            run = list(group)
            chained += run if crosses else [chain(k, run) for k in range(self._build.blocks)]
        return chained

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

    def _across(self, across: Across) -> tuple[str, Stages]:
        blocks, lanes, real = self._build.blocks, self._build.lanes, self._build.real
        shared = {"adds": across.adds, "blocks": blocks, "stride": self._slots.size, "only": ()}
        first, other = across.matrix[0, :2]
        if np.array_equal(across.matrix, np.where(np.eye(blocks * lanes), first, other)):
            name, shared["own"], shared["all"] = "across_alike", first - other, other
        else:
            name = "across"
            for key, matrix in {"matrix": across.matrix, "transposed": across.matrix.T}.items():
                shared[key] = matrix.reshape(blocks, lanes, -1).mT.astype(real, order="C")

        def part(first: int) -> Arguments:
            target, source = (slots[first:][:_MIXED] for slots in (across.target, across.source))
            return shared | {"target": target, "source": source, "count": len(target)}

        return name, [list(map(part, range(0, len(across.target), _MIXED)))]

    def _modal_product(self, product: ModalProduct) -> Stages:
        modes, lanes = product.rows, self._build.lanes
        if not (made := self._blocks.setdefault(modes[0], {})):
            for block in range(self._build.blocks):
                made[block] = lane_by_lane(modes[block * lanes :][:lanes], self._build)
        slots = {"target": product.target, "count": len(product.target)}
        return [[slots | arrays | {"only": (block,)} for block, arrays in made.items()]]

    def _span_terms(self, terms: SpanTerms) -> Stages:
        arguments: Arguments = vars(terms) | self._nodes | {"fields": len(terms.residuals)}
        arguments["target"] = range(arguments.pop("fluxes").start, terms.imbalances.stop)
        arguments["residuals"] = _starts(terms.residuals)
        arguments["diffusivities"] = np.array(terms.diffusivities, self._build.real)
        return self._assembly(arguments)

    def _assembly(self, arguments: Arguments) -> Stages:
        """Clear the target; then each region's cells add to it, and last those that join them."""
        *apart, joining = (arguments | cells | {"count": 0} for cells in self._cells.regions)
        return [[joining | {"count": len(arguments["target"]), "num_cells": 0}], apart, [joining]]

    def _assembly_with_opening(self, arguments: Arguments, points: np.ndarray) -> Stages:
        """An assembly whose last call also adds the terms of an opening's points."""
        stages = self._assembly(arguments | {"num_points": 0, "points": points})
        stages[-1][0]["num_points"] = len(points)
        return stages

    def _points(self, opening: Opening, ambient: np.ndarray | float) -> np.ndarray:
        ends_of_sides = np.searchsorted(opening.side, opening.side, side="right")
        return array_of(
            "point",
            self._build,
            node=self._rank[opening.cell_nodes],
            on_side=ends_of_sides - np.arange(len(opening)),
            value=opening.in_cells(opening.value),
            across=opening.in_cells(opening.across),
            normal=opening.normal,
            weight=opening.weight,
            slope_damping=SLOPE_DAMPING * opening.height,
            ambient=ambient,
        )

    def _measure(self, target: range, velocity: range, reference: np.ndarray) -> Arguments:
        slots = {"target": target, "velocity": velocity}
        return slots | {"reference": self._cells.nodal(reference)} | self._cells.all

    def _along(
        self, target: range, velocity: range, scalar: range, direction: np.ndarray, groups: Any
    ) -> Arguments:
        slots = {"target": target, "count": len(target), "velocity": velocity, "scalar": scalar}
        x, y = direction
        return (
            slots
            | {"group": np.array(groups, np.intc), "x": x, "y": y}
            | self._cells.all
            | self._nodes
        )


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    """It keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _starts(slots: Sequence[range]) -> np.ndarray:
    return np.array([part.start for part in slots], dtype=np.intc)
