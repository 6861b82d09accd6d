"""From the program's operations to kernels."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import assert_never

import numpy as np
from scipy.sparse import csr_array, eye_array, kron, vstack
from torch import Tensor

from hydroenv.fem.openings import Opening
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Square
from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines.torch.cells import Cells
from hydroenv.stepping.engines.torch.kernels import (
    Assignment,
    Dense,
    Kernel,
    Local,
    Mix,
    Modal,
    picking,
)
from hydroenv.stepping.engines.torch.openings import OpeningTerms
from hydroenv.stepping.engines.torch.stages import stages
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


class Interpreter:
    """A residual is a sparse product for its linear terms, and then its nonlinear ones."""

    def __init__(self, physics: Physics, slots: Slots, place: Place) -> None:
        mesh, operators = physics.mesh, physics.operators
        self._at, self._place, self._viscosity = slots, place, physics.viscosity
        self.cells, self._areas = Cells(mesh, place), mesh.areas
        self._outlet = physics.boundary.opening
        nodes = operators.node_order
        self._rank = np.argsort(nodes)
        self._nodes = mesh.cells.T
        self._mass, self._stiffness = (
            matrix[nodes][:, nodes] for matrix in (operators.mass, operators.stiffness)
        )
        self._divergence = operators.divergence[slots.order["pressure"]][:, slots.order["velocity"]]

    def kernels(self, operations: Iterable[Operation]) -> list[Kernel]:
        return [kernel for operation in operations for kernel in self._kernels(operation)]

    def slots_of(self, *fields: range, nodes: np.ndarray | None = None) -> np.ndarray:
        """[node, component, cell] those of some fields, at each cell's nodes or at others."""
        ranks = self._rank[self._nodes if nodes is None else nodes]
        components = [np.reshape(field, (len(self._rank), -1)) for field in fields]
        return np.hstack(components)[ranks].transpose(0, 2, 1)

    def _kernels(self, operation: Operation) -> list[Kernel]:
        match operation:
            case Product(target, rows, source):
                picks = picking(np.array(source), self._at.size)
                return [*self._in_stages(rows.numbers + target.start, rows.matrix @ picks)]
            case ModalProduct(target, modes):
                return [Modal(target, stage) for stage in self._in_stages(*_interleaved(modes))]
            case Across(target, matrix, source, adds):
                return [Dense(target, self._place.real(matrix), source, adds)]
            case SpanTerms():
                return [
                    *self._cleared(operation.fluxes, operation.imbalances),
                    self._span_terms(operation),
                ]
            case Blend(targets, sources, fixed, timed):
                return [Mix(targets, sources, fixed, timed)]
            case Residual(target, velocity, acceleration, pressure):
                terms = self._linear(velocity, acceleration, self._viscosity)
                return [
                    *self.kernels(self._at.sum(target, terms | {pressure: self._divergence.T})),
                    self._convection(target, slice(2), velocity),
                    *self._outlet_terms(operation),
                ]
            case ScalarResidual(target, velocity, scalar, change, diffusivity):
                return [
                    *self.kernels(self._at.sum(target, self._linear(scalar, change, diffusivity))),
                    self._convection(target, slice(2, 3), velocity, scalar),
                    *self._scalar_opening(operation),
                ]
            case Reading():
                return [*self._cleared(operation.target), self._form(operation)]
            case _:
                assert_never(operation)

    def _in_stages(self, targets: np.ndarray, matrix: csr_array) -> list[Assignment]:
        negligible = float(np.finfo(self._at.dtype).eps) / 16
        return [Assignment(*stage, self._place) for stage in stages(targets, matrix, negligible)]

    def _cleared(self, *targets: range) -> list[Kernel]:
        return self.kernels(product for target in targets for product in self._at.sum(target, {}))

    def _linear(self, field: range, change: range, diffusivity: float) -> dict[range, csr_array]:
        each = eye_array(len(field) // len(self._rank))
        return {
            change: -kron(self._mass, each, format="csr"),
            field: -diffusivity * kron(self._stiffness, each, format="csr"),
        }

    def _convection(self, target: range, carried: slice, *fields: range) -> Local:
        function, writes = partial(self.cells.convection, carried), self.slots_of(target)
        return Local(writes, -self._areas, function, self.slots_of(*fields), self._place)

    def _outlet_terms(self, residual: Residual) -> list[Local]:
        if not len(self._outlet):
            return []
        ambient = self._place.real(residual.ambient[:, None])
        function = partial(OpeningTerms(self._outlet, self._place).momentum, ambient)
        return [self._on_opening(self._outlet, function, residual.target, residual.velocity)]

    def _scalar_opening(self, residual: ScalarResidual) -> list[Local]:
        if not len(residual.opening):
            return []
        ambient = self._place.real(residual.ambient[:, None])
        function = partial(OpeningTerms(residual.opening, self._place).scalar, ambient)
        fields = residual.velocity, residual.scalar
        return [self._on_opening(residual.opening, function, residual.target, *fields)]

    def _on_opening(
        self, opening: Opening, function: Callable[[Tensor], Tensor], target: range, *fields: range
    ) -> Local:
        writes = self.slots_of(target, nodes=opening.cell_nodes.T)
        reads = self.slots_of(*fields, nodes=opening.cell_nodes.T)
        return Local(writes, -opening.weight, function, reads, self._place)

    def _span_terms(self, terms: SpanTerms) -> Local:
        ends = np.cumsum([0, *map(len, terms.residuals)])
        departures, slopes, fluxes, imbalances = (
            [stack[part] for part in map(slice, ends, ends[1:])]
            for stack in (terms.departures, terms.slopes, terms.fluxes, terms.imbalances)
        )
        each = np.repeat(terms.diffusivities, np.diff(ends) // len(self._rank))
        function = partial(self.cells.span_terms, self._place.real(each[:, None, None]))
        reads = self.slots_of(terms.velocity, terms.spanwise, *departures, *slopes)
        writes = self.slots_of(*terms.residuals, *fluxes, *imbalances)
        return Local(writes, self._areas, function, reads, self._place)

    def _form(self, reading: Reading) -> Local:
        cells, (u, f) = self.cells, (reading.velocity, reading.scalar)
        match reading.form:
            case Distance(reference):
                function, reads = partial(cells.energy, cells.constant(reference)), self.slots_of(u)
                groups = np.zeros_like(reads[0])
            case Square():
                function, reads = partial(cells.energy, 0.0), self.slots_of(f)
                groups = np.zeros_like(reads[0])
            case Flux(_, direction, groups):
                function, reads = partial(cells.flux, *direction.tolist()), self.slots_of(u, f)
            case GradientForm(weights):
                function = partial(cells.gradient_form, self._place.real(weights))
                reads = self.slots_of(u)
                groups = np.zeros_like(self._areas, dtype=int)
            case _:
                assert_never(reading.form)
        return Local(reading.target.start + groups, self._areas, function, reads, self._place)


def _interleaved(modes: Sequence[Rows]) -> tuple[np.ndarray, csr_array]:
    """The targets and the rows of all the planes, on `slot * planes + plane`."""
    count, size = len(modes), modes[0].matrix.shape[1]
    own = [
        rows.matrix @ picking(count * np.arange(size) + plane, count * size)
        for plane, rows in enumerate(modes)
    ]
    targets = count * modes[0].numbers[:, None] + np.arange(count)
    turns = np.arange(targets.size).reshape(count, -1).T
    return targets.ravel(), vstack(own, "csr")[turns.ravel()]
