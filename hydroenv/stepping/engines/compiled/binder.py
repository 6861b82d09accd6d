"""The operations of a program as calls of the C kernels, bound to a flow's geometry."""

from collections.abc import Sequence
from typing import NamedTuple, assert_never
from weakref import WeakKeyDictionary

import numpy as np

from hydroenv.fem.openings import SLOPE_DAMPING, STILL, Opening
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Misfit, Square
from hydroenv.stepping.engines.compiled.calls import Call, Library, Stages
from hydroenv.stepping.engines.compiled.cells import Cells
from hydroenv.stepping.engines.compiled.matrices import lane_by_lane
from hydroenv.stepping.engines.compiled.products import Products
from hydroenv.stepping.engines.compiled.structs import Arguments, array_of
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
from hydroenv.stepping.program.slots import Slots

# The greatest number of slots in one call. Threads share an operation by taking different calls.
_SLOTS_PER_BLEND_CALL = 8192
_SLOTS_PER_ACROSS_CALL = 1024


class Kernel(NamedTuple):
    """An operation, or its transpose, that is ready to run.

    Attributes:
        calls: The calls that perform it.
        saves: The slots whose forward values the transpose needs. A linear operation has none.
    """

    calls: list[Call]
    saves: Sequence[range] = ()


class _Binding(NamedTuple):
    """The C kernel of an operation, with the arguments that it shares with its transpose.

    Attributes:
        blocks: For an operation of one stage, the `Call.blocks` of each call, if they are not None.
    """

    name: str
    stages: Stages
    saves: Sequence[range] = ()
    blocks: Sequence[tuple[int, ...]] = ()


class Binder:
    """The translator of one flow's operations into calls."""

    def __init__(self, physics: Physics, slots: Slots, library: Library) -> None:
        self._library = library
        self._build = library.build
        self._slots = slots
        self._products = Products(library, slots)
        self._cells = Cells(physics, slots.regions["nodes"], library.build)
        self._node_rank = np.argsort(physics.operators.node_order)
        self._num_nodes = len(physics.mesh.nodes)
        self._outlet = physics.boundary.opening
        self._viscosity = physics.viscosity
        self._modal_layouts = WeakKeyDictionary[Rows, list[dict[str, np.ndarray]]]()

    def kernel(self, operation: Operation, transposed: bool = False) -> Kernel:
        """Return the calls of an operation, or of its transpose."""
        if isinstance(operation, Product):
            bind = self._products.adjoint_calls if transposed else self._products.calls
            return Kernel(bind(operation))
        name, stages, saves, blocks = self._binding(operation)
        if transposed:
            calls = self._library.bind_stages(f"{name}_transposed", stages[::-1])
        else:
            calls = self._library.bind_stages(name, stages)
        for number, call_blocks in enumerate(blocks):
            calls[number] = calls[number]._replace(blocks=call_blocks)
        return Kernel(calls, saves)

    def crossing_rates(self, target: range, velocity: range, base_flow: np.ndarray) -> Call:
        """Return the call that finds `Triangulation.crossing_rate` of velocity - base flow."""
        return self._library.bind("crossing_rates", **self._measure(target, velocity, base_flow))

    def entering_rate(
        self, target: range, velocity: range, opening: Opening, base_flow: np.ndarray
    ) -> Call:
        """Return the call that finds `Opening.explicit_rate`."""
        points = self._points(opening, opening.entering_speed(base_flow))
        points["weight"] = opening.rate_per_speed
        return self._library.bind(
            "entering_rate", target=target, velocity=velocity, num_points=len(points), points=points
        )

    def steepest_slope(self, target: range, scalar: range, direction: np.ndarray) -> Call:
        """Return the call that finds a scalar's steepest slope along a direction."""
        arguments = self._scalar_measure(target, scalar, scalar, direction)
        return self._library.bind("steepest_slope", **arguments)

    def largest(self, target: range, source: range) -> Call:
        """Return the call that finds the greatest magnitude in the source's slots."""
        return self._library.bind("largest", target=target, source=source, count=len(source))

    def _binding(
        self,
        operation: Blend | Residual | ScalarResidual | SpanTerms | Across | ModalProduct | Reading,
    ) -> _Binding:
        match operation:
            case Blend():
                return _Binding("blend", self._blend_stages(operation))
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

    def _across(self, across: Across) -> _Binding:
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
        return _Binding(name, [stage], blocks=[()] * len(stage))

    def _modal_product(self, product: ModalProduct) -> _Binding:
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
        return _Binding("modal_product", [stage], blocks=[(block,) for block in blocks])

    def _residual(self, residual: Residual) -> _Binding:
        arguments: Arguments = {
            "velocity": residual.velocity,
            "acceleration": residual.acceleration,
            "pressure": residual.pressure,
            "nu": self._viscosity,
            "still": STILL,
        }
        points = self._points(self._outlet, residual.ambient)
        stages = self._assembly_with_opening(residual.target, arguments, points)
        return _Binding("residual", stages, saves=[residual.velocity])

    def _scalar_residual(self, residual: ScalarResidual) -> _Binding:
        arguments: Arguments = {
            "velocity": residual.velocity,
            "scalar": residual.scalar,
            "change": residual.change,
            "diffusivity": residual.diffusivity,
            "nodes": self._num_nodes,
        }
        points = self._points(residual.opening, residual.ambient)
        stages = self._assembly_with_opening(residual.target, arguments, points)
        return _Binding("scalar_residual", stages, saves=[residual.velocity, residual.scalar])

    def _span_terms(self, terms: SpanTerms) -> _Binding:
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
        return _Binding("span_terms", self._assembly(target, arguments), saves)

    def _reading(self, reading: Reading) -> _Binding:
        target = reading.target
        velocity = reading.velocity
        scalar = reading.scalar
        match reading.form:
            case Distance(reference):
                arguments = self._measure(target, velocity, reference)
                return _Binding("energy", [[arguments]], saves=[velocity])
            case Flux(direction=direction, groups=groups):
                arguments = self._scalar_measure(target, velocity, scalar, direction, groups)
                return _Binding("flux", [[arguments]], saves=[velocity, scalar])
            case Square():
                arguments = self._scalar_measure(target, scalar, scalar, direction=np.zeros(2))
                return _Binding("scalar_energy", [[arguments]], saves=[scalar])
            case GradientForm(weights):
                arguments = {"target": target, "velocity": velocity, "weights": weights}
                arguments |= self._cells.all
                return _Binding("gradient_form", [[arguments]], saves=[velocity])
            case Misfit():
                arguments = {"target": target, "source": scalar, "count": len(scalar)}
                return _Binding("sum_of_squares", [[arguments]], saves=[scalar])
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


def _starts(slots: Sequence[range]) -> np.ndarray:
    """Return the first slot of each range, as C integers."""
    return np.array([part.start for part in slots], dtype=np.intc)
