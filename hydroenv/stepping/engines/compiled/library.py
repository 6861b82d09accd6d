"""The C kernels, bound to a flow's geometry."""

import ctypes
from collections.abc import Callable, Sequence
from itertools import groupby
from math import prod
from pathlib import Path
from typing import NamedTuple, assert_never
from weakref import WeakKeyDictionary

import numpy as np

from hydroenv.fem.openings import SLOPE_DAMPING, STILL, Opening
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Square
from hydroenv.runtime.compiler import load_library
from hydroenv.stepping.engines.compiled.cells import Cells
from hydroenv.stepping.engines.compiled.matrices import FILLING, in_blocks, lane_by_lane
from hydroenv.stepping.engines.compiled.structs import (
    KERNELS,
    Arguments,
    Build,
    Member,
    array_of,
    header,
)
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
from hydroenv.stepping.program.regions import JOINING, region_runs
from hydroenv.stepping.program.slots import Slots

SOURCES = Path(__file__).with_name("kernels")
# The greatest number of slots in one call. Threads share an operation by taking different calls.
_SLOTS_PER_BLEND_CALL = 8192
_SLOTS_PER_ACROSS_CALL = 1024

Stages = list[list[Arguments]]
"""The arguments of one operation's calls, by stage. The calls of a stage may run concurrently."""


class Call(NamedTuple):
    """One call of a C kernel.

    Attributes:
        kernel: The address of the C function.
        arguments: The address of the structure that the function takes.
        keep_alive: The objects that own the memory to which the call refers.
        overlap: The number of calls just before this one that may still be running when it starts.
        blocks: The blocks of the work array on which the call is made. None means each block. An
            empty tuple means that one call acts across all blocks.
    """

    kernel: int
    arguments: int
    keep_alive: list[object]
    overlap: int = 0
    blocks: tuple[int, ...] | None = None


class Kernel(NamedTuple):
    """An operation that is ready to run.

    Attributes:
        forward: The calls that perform the operation.
        adjoint: The calls that perform its transpose.
        saves: The slots whose forward values the adjoint needs. A linear operation has none.
    """

    forward: list[Call]
    adjoint: list[Call]
    saves: Sequence[range]


class _RegionRows(NamedTuple):
    """Consecutive rows of a product that belong to one region, as `in_blocks` lays them out."""

    first_row: int
    blocks: np.ndarray
    columns: np.ndarray


class Library:
    """The compiled kernels for one flow. It turns the program's operations into calls of them."""

    def __init__(self, physics: Physics, slots: Slots, build: Build) -> None:
        self._build = build
        self._slots = slots
        self._functions = load_library(SOURCES, {"structs.h": header(build)}, **build.macros)
        self._cells = Cells(physics, slots.regions["nodes"], build)
        self._node_rank = np.argsort(physics.operators.node_order)
        self._num_nodes = len(physics.mesh.nodes)
        self._outlet = physics.boundary.opening
        self._viscosity = physics.viscosity
        # Each matrix is laid out once. All turns of the history's ring share its columns, which
        # then stay in the processor's cache.
        self._product_layouts = WeakKeyDictionary[Rows, dict[int | None, list[_RegionRows]]]()
        self._modal_layouts = WeakKeyDictionary[Rows, list[dict[str, np.ndarray]]]()

    def kernel(self, operation: Operation) -> Kernel:
        """Return the calls of an operation and of its adjoint."""
        match operation:
            case Product():
                return self._staged("product", self._product_stages(operation))
            case Blend():
                return self._staged("blend", self._blend_stages(operation))
            case Residual():
                return self._residual(operation)
            case ScalarResidual():
                return self._scalar_residual(operation)
            case SpanTerms():
                return self._span_terms(operation)
            case Across():
                return self._across(operation)
            case ModalProduct():
                return self._modal_product(operation)
            case Reading():
                return self._reading(operation)
            case _:
                assert_never(operation)

    def crossing_rates(self, target: range, velocity: range, base_flow: np.ndarray) -> Call:
        """Return the call that finds `Triangulation.crossing_rate` of velocity - base flow."""
        return self.bind("crossing_rates", **self._measure(target, velocity, base_flow))

    def entering_rate(
        self, target: range, velocity: range, opening: Opening, base_flow: np.ndarray
    ) -> Call:
        """Return the call that finds `Opening.explicit_rate`."""
        points = self._points(opening, opening.entering_speed(base_flow))
        points["weight"] = opening.rate_per_speed
        return self.bind(
            "entering_rate", target=target, velocity=velocity, num_points=len(points), points=points
        )

    def steepest_slope(self, target: range, scalar: range, direction: np.ndarray) -> Call:
        """Return the call that finds a scalar's steepest slope along a direction."""
        arguments = self._scalar_measure(target, scalar, scalar, direction)
        return self.bind("steepest_slope", **arguments)

    def largest(self, target: range, source: range) -> Call:
        """Return the call that finds the greatest magnitude in the source's slots."""
        return self.bind("largest", target=target, source=source, count=len(source))

    def bind(self, name: str, **arguments: Member) -> Call:
        """Return a call of the named C kernel, given the members of the structure that it takes."""
        build = self._build.for_products if KERNELS[name] == "matrix" else self._build
        struct = array_of(KERNELS[name], build, **arguments)
        address = ctypes.cast(getattr(self._functions, name), ctypes.c_void_p).value or 0
        return Call(address, struct.ctypes.data, keep_alive=[struct, *arguments.values()])

    def runner(
        self, work: np.ndarray, calls: Sequence[Call], threads: int = 1, num_saved: int = 0
    ) -> Callable[..., object]:
        """Return a function that makes some calls on a work array, in one entry into C.

        For an adjoint, the function takes the saved values: an array of `num_saved` slots.
        """
        if self._build.blocks > 1:
            calls = self._block_by_block(calls, num_saved)
        work_pointer = _pointer(work)
        table_pointer = _pointer(self._table(calls))

        # The table holds only addresses. This function's reference to `calls` keeps them valid.
        def run(saved: np.ndarray | None = None) -> None:
            saved_pointer = None if saved is None else _pointer(saved)
            self._functions.run(work_pointer, len(calls), table_pointer, threads, saved_pointer)

        return run

    def new_slots(self, count: int) -> np.ndarray:
        """Return [block, slot, lane] an uninitialised array, aligned for vector instructions."""
        alignment = 64
        shape = (self._build.blocks, count, self._build.lanes)
        num_bytes = prod(shape) * self._build.real.itemsize
        memory = np.empty(num_bytes + alignment, dtype=np.uint8)
        start = -memory.ctypes.data % alignment
        return memory[start : start + num_bytes].view(self._build.real).reshape(shape)

    def _table(self, calls: Sequence[Call]) -> np.ndarray:
        """Return the calls as an array of C structures `call`."""
        return array_of(
            "call",
            self._build,
            kernel=[call.kernel for call in calls],
            arguments=[call.arguments for call in calls],
            after=[number - call.overlap for number, call in enumerate(calls)],
        )

    def _block_by_block(self, calls: Sequence[Call], num_saved: int) -> list[Call]:
        """Return the calls for a work array of several blocks.

        Between two calls that act across the blocks, each block runs an independent chain of calls.
        """
        chained: list[Call] = []
        for is_across_blocks, group in groupby(calls, lambda call: call.blocks == ()):
            consecutive = list(group)
            if is_across_blocks:
                chained += consecutive
            else:
                for block in range(self._build.blocks):
                    chained.append(self._chain(block, consecutive, num_saved))
        return chained

    def _chain(self, block: int, calls: list[Call], num_saved: int) -> Call:
        """Return one call that makes, in order, all of the calls that apply to a block."""
        block_calls = [call for call in calls if call.blocks in (None, (block,))]
        chain = self.bind(
            "in_block",
            first=block * self._slots.size,
            saved=block * num_saved,
            count=len(block_calls),
            calls=self._table(block_calls),
        )
        # The chain need not wait for those of the earlier blocks, which come just before it.
        return chain._replace(keep_alive=[*chain.keep_alive, block_calls], overlap=block)

    def _staged(self, name: str, stages: Stages, saves: Sequence[range] = ()) -> Kernel:
        """Return the named kernel, whose adjoint takes the stages in reverse order."""
        forward = self._calls(name, stages)
        adjoint = self._calls(f"{name}_transposed", stages[::-1])
        return Kernel(forward, adjoint, saves)

    def _calls(self, name: str, stages: Stages) -> list[Call]:
        calls = []
        for stage in stages:
            for position, arguments in enumerate(stage):
                calls.append(self.bind(name, **arguments)._replace(overlap=position))
        return calls

    def _product_stages(self, product: Product) -> Stages:
        """Return a call for each region's rows. Rows that join regions get a stage of their own."""
        regions = product.rows.regions
        stages: Stages = []
        for first_row, numbered_blocks, columns in self._product_layout(product):
            if not stages or JOINING in regions[[first_row - 1, first_row]]:
                stages.append([])
            row_numbers = numbered_blocks["target"]
            blocks = numbered_blocks.copy()
            blocks["target"] = np.where(
                row_numbers == FILLING, self._slots.spare.start, product.target.start + row_numbers
            )
            arguments: Arguments = {
                "source": product.source,
                "num_blocks": len(blocks),
                "blocks": blocks,
                "num_columns": len(columns),
                "columns": columns,
                "per_dt": self._slots.per_dt,
                "only_per_dt": 1 / product.dt if product.dt else 0,
            }
            stages[-1].append(arguments)
        return stages

    def _product_layout(self, product: Product) -> list[_RegionRows]:
        """Return a product's rows in dense blocks, region by region."""
        rows = product.rows
        target = product.target
        source = product.source
        overlaps = source.start < target.stop and target.start < source.stop
        shift = target.start - source.start if overlaps else None
        layouts = self._product_layouts.setdefault(rows, {})
        if shift not in layouts:
            build = self._build.for_products
            layout = []
            for run in region_runs(rows.regions):
                blocks, columns = in_blocks(rows.numbers[run], rows.matrix[run], shift, build)
                layout.append(_RegionRows(run.start, blocks, columns))
            layouts[shift] = layout
        return layouts[shift]

    def _blend_stages(self, blend: Blend) -> Stages:
        # The structure `term` always has weights for two targets.
        fixed = np.zeros((2, len(blend.sources)))
        timed = np.zeros((2, len(blend.sources)))
        fixed[: len(blend.targets)] = blend.fixed
        timed[: len(blend.targets)] = blend.timed

        num_slots = len(blend.targets[0])
        stage: list[Arguments] = []
        for offset in range(0, num_slots, _SLOTS_PER_BLEND_CALL):
            targets = _starts(blend.targets) + offset
            sources = _starts(blend.sources) + offset
            terms = array_of("term", self._build, source=sources, fixed=fixed.T, timed=timed.T)
            arguments: Arguments = {
                "targets": len(targets),
                "target": targets,
                "terms": len(terms),
                "term": terms,
                "count": min(_SLOTS_PER_BLEND_CALL, num_slots - offset),
                "per_dt": self._slots.per_dt,
            }
            stage.append(arguments)
        return [stage]

    def _across(self, across: Across) -> Kernel:
        """Return the kernel of a product across the planes. Each call acts on all the blocks.

        A mean over the span, or a departure from it, has one value on its matrix's diagonal and
        another everywhere else. It needs only a sum over the planes, which "across_alike" takes.
        Any other matrix is applied as a dense product.
        """
        build = self._build
        common: Arguments = {
            "adds": across.adds,
            "blocks": build.blocks,
            "stride": self._slots.size,
        }
        diagonal, off_diagonal = across.matrix[0, :2]
        uniform_matrix = np.where(np.eye(build.blocks * build.lanes), diagonal, off_diagonal)
        if np.array_equal(across.matrix, uniform_matrix):
            name = "across_alike"
            common["own"] = diagonal - off_diagonal
            common["all"] = off_diagonal
        else:
            name = "across"
            for member, matrix in [("matrix", across.matrix), ("transposed", across.matrix.T)]:
                by_block = matrix.reshape(build.blocks, build.lanes, -1).mT
                common[member] = by_block.astype(build.real, order="C")

        stage: list[Arguments] = []
        for offset in range(0, len(across.target), _SLOTS_PER_ACROSS_CALL):
            part = slice(offset, offset + _SLOTS_PER_ACROSS_CALL)
            target = across.target[part]
            source = across.source[part]
            stage.append(common | {"target": target, "source": source, "count": len(target)})
        kernel = self._staged(name, [stage])
        return _on_blocks(kernel, [()] * len(stage))

    def _modal_product(self, product: ModalProduct) -> Kernel:
        modes = product.rows
        lanes = self._build.lanes
        blocks = range(self._build.blocks)
        if modes[0] not in self._modal_layouts:
            self._modal_layouts[modes[0]] = [
                lane_by_lane(modes[block * lanes : (block + 1) * lanes], self._build)
                for block in blocks
            ]
        stage: list[Arguments] = [
            {"target": product.target, "count": len(product.target), **arrays}
            for arrays in self._modal_layouts[modes[0]]
        ]
        kernel = self._staged("modal_product", [stage])
        return _on_blocks(kernel, [(block,) for block in blocks])

    def _residual(self, residual: Residual) -> Kernel:
        arguments: Arguments = {
            "velocity": residual.velocity,
            "acceleration": residual.acceleration,
            "pressure": residual.pressure,
            "nu": self._viscosity,
            "still": STILL,
        }
        points = self._points(self._outlet, residual.ambient)
        stages = self._assembly_with_opening(residual.target, arguments, points)
        return self._staged("residual", stages, saves=[residual.velocity])

    def _scalar_residual(self, residual: ScalarResidual) -> Kernel:
        arguments: Arguments = {
            "velocity": residual.velocity,
            "scalar": residual.scalar,
            "change": residual.change,
            "diffusivity": residual.diffusivity,
            "nodes": self._num_nodes,
        }
        points = self._points(residual.opening, residual.ambient)
        stages = self._assembly_with_opening(residual.target, arguments, points)
        return self._staged("scalar_residual", stages, saves=[residual.velocity, residual.scalar])

    def _span_terms(self, terms: SpanTerms) -> Kernel:
        arguments: Arguments = {
            "velocity": terms.velocity,
            "spanwise": terms.spanwise,
            "departures": terms.departures,
            "slopes": terms.slopes,
            "imbalances": terms.imbalances,
            "nodes": self._num_nodes,
            "fields": len(terms.residuals),
            "residuals": _starts(terms.residuals),
            "diffusivities": np.array(terms.diffusivities, self._build.real),
        }
        target = range(terms.fluxes.start, terms.imbalances.stop)
        saves = [terms.velocity, terms.spanwise, terms.departures, terms.slopes]
        return self._staged("span_terms", self._assembly(target, arguments), saves)

    def _reading(self, reading: Reading) -> Kernel:
        target = reading.target
        velocity = reading.velocity
        scalar = reading.scalar
        match reading.form:
            case Distance(reference):
                arguments = self._measure(target, velocity, reference)
                return self._staged("energy", [[arguments]], saves=[velocity])
            case Flux(direction=direction, groups=groups):
                arguments = self._scalar_measure(target, velocity, scalar, direction, groups)
                return self._staged("flux", [[arguments]], saves=[velocity, scalar])
            case Square():
                arguments = self._scalar_measure(target, scalar, scalar, direction=np.zeros(2))
                return self._staged("scalar_energy", [[arguments]], saves=[scalar])
            case GradientForm(weights):
                arguments = {"target": target, "velocity": velocity, "weights": weights}
                arguments |= self._cells.all
                return self._staged("gradient_form", [[arguments]], saves=[velocity])
            case _:
                assert_never(reading.form)

    def _assembly(self, target: range, arguments: Arguments) -> Stages:
        """Return the three stages of a sum over the cells.

        The first stage clears the target: `count` is the number of slots that a call clears. Then
        all regions add their cells concurrently. The cells that join the regions come last.
        """
        calls: list[Arguments] = [
            arguments | cells | {"target": target, "count": 0} for cells in self._cells.regions
        ]
        *separate_regions, joining = calls
        clearing: Arguments = joining | {"count": len(target), "num_cells": 0}
        return [[clearing], separate_regions, [joining]]

    def _assembly_with_opening(
        self, target: range, arguments: Arguments, points: np.ndarray
    ) -> Stages:
        """Return an assembly whose last call also adds the terms at an opening's points."""
        stages = self._assembly(target, arguments | {"num_points": 0, "points": points})
        stages[-1][0]["num_points"] = len(points)
        return stages

    def _points(self, opening: Opening, ambient: np.ndarray | float) -> np.ndarray:
        """Return an opening's quadrature points as C structures `point`."""
        ends_of_sides = np.searchsorted(opening.side, opening.side, side="right")
        return array_of(
            "point",
            self._build,
            node=self._node_rank[opening.cell_nodes],
            on_side=ends_of_sides - np.arange(len(opening)),
            value=opening.in_cells(opening.value),
            across=opening.in_cells(opening.across),
            normal=opening.normal,
            weight=opening.weight,
            slope_damping=SLOPE_DAMPING * opening.height,
            ambient=ambient,
        )

    def _measure(self, target: range, velocity: range, reference: np.ndarray) -> Arguments:
        """Return the members of the structure `measure`."""
        return {
            "target": target,
            "velocity": velocity,
            "reference": self._cells.nodal(reference),
            **self._cells.all,
        }

    def _scalar_measure(
        self,
        target: range,
        velocity: range,
        scalar: range,
        direction: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> Arguments:
        """Return the members of the structure `scalar_measure`.

        Only the kernel "flux" reads the velocity and `groups[cell]`.
        """
        x, y = direction
        cell_groups = np.empty(0) if groups is None else self._cells.side_by_side(groups)
        return {
            "target": target,
            "count": len(target),
            "velocity": velocity,
            "scalar": scalar,
            "nodes": self._num_nodes,
            "group": np.array(cell_groups, np.intc),
            "x": x,
            "y": y,
            **self._cells.all,
        }


def _on_blocks(kernel: Kernel, blocks: Sequence[tuple[int, ...]]) -> Kernel:
    """Return a kernel of one stage, with `Call.blocks` set for each of its calls in turn."""

    def assigned(calls: list[Call]) -> list[Call]:
        pairs = zip(calls, blocks, strict=True)
        return [call._replace(blocks=call_blocks) for call, call_blocks in pairs]

    return Kernel(assigned(kernel.forward), assigned(kernel.adjoint), kernel.saves)


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    """Return a pointer to an array's data. The pointer keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _starts(slots: Sequence[range]) -> np.ndarray:
    """Return the first slot of each range, as C integers."""
    return np.array([part.start for part in slots], dtype=np.intc)
