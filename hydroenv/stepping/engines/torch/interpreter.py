"""Translating the program's operations into PyTorch kernels."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import assert_never

import numpy as np
from scipy.sparse import csr_array, eye_array, kron, vstack
from torch import Tensor

from hydroenv.fem.openings import Opening
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Misfit, Square
from hydroenv.runtime.devices import Place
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
from hydroenv.stepping.engines.torch.toolkit import toolkit_for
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
    """A translator from the operations of one flow to kernels.

    A residual becomes a sparse product for its linear terms, followed by `Local` kernels for its
    nonlinear terms.

    Attributes:
        cells: The nonlinear terms of the mesh's cells.
    """

    def __init__(self, physics: Physics, slots: Slots, place: Place) -> None:
        mesh = physics.mesh
        operators = physics.operators
        self.cells = toolkit_for(place).cells(mesh, place)
        self._slots = slots
        self._place = place
        self._viscosity = physics.viscosity
        self._areas = mesh.areas
        self._outlet = physics.boundary.opening
        self._cell_nodes = mesh.cells.T
        # The slots hold the nodes in their order of elimination.
        order = operators.node_order
        self._node_rank = np.argsort(order)
        self._mass = operators.mass[order][:, order]
        self._stiffness = operators.stiffness[order][:, order]
        self._divergence = operators.divergence[slots.order["pressure"]][:, slots.order["velocity"]]

    def kernels(self, operations: Iterable[Operation]) -> list[Kernel]:
        """Return the kernels that perform some operations, in order."""
        return [kernel for operation in operations for kernel in self._kernels_of(operation)]

    def slots_of(self, *fields: range, nodes: np.ndarray | None = None) -> np.ndarray:
        """Return [node, component, cell] the slots of some fields at the nodes of each cell.

        Args:
            fields: The slots of each field. The result has their components one after another.
            nodes: [node, cell] the nodes to use in place of those of all the mesh's cells.
        """
        ranks = self._node_rank[self._cell_nodes if nodes is None else nodes]
        components = [np.reshape(field, (len(self._node_rank), -1)) for field in fields]
        return np.hstack(components)[ranks].transpose(0, 2, 1)

    def _kernels_of(self, operation: Operation) -> Sequence[Kernel]:
        match operation:
            case Product(target, rows, source):
                on_all_slots = rows.matrix @ picking(np.array(source), self._slots.size)
                return self._in_stages(rows.numbers + target.start, on_all_slots)
            case ModalProduct(target, modes):
                assignments = self._in_stages(*_interleaved(modes))
                return [Modal(target, assignment) for assignment in assignments]
            case Across(target, matrix, source, adds):
                return [Dense(target, matrix, source, adds, self._place)]
            case SpanTerms():
                return [
                    *self._clearing(operation.fluxes),
                    *self._clearing(operation.imbalances),
                    self._span_terms(operation),
                ]
            case Blend(targets, sources, fixed, timed):
                return [Mix(targets, sources, fixed, timed, self._place)]
            case Residual(target, velocity, acceleration, pressure):
                terms = self._linear_terms(velocity, acceleration, self._viscosity)
                terms[pressure] = self._divergence.T
                return [
                    *self.kernels(self._slots.sum(target, terms)),
                    self._convection(target, slice(2), velocity),
                    *self._outlet_terms(operation),
                ]
            case ScalarResidual(target, velocity, scalar, change, diffusivity):
                terms = self._linear_terms(scalar, change, diffusivity)
                return [
                    *self.kernels(self._slots.sum(target, terms)),
                    self._convection(target, slice(2, 3), velocity, scalar),
                    *self._scalar_opening_terms(operation),
                ]
            case Reading():
                return [*self._clearing(operation.target), self._reading(operation)]
            case _:
                assert_never(operation)

    def _in_stages(self, targets: np.ndarray, matrix: csr_array) -> list[Assignment]:
        """Return assignments that have the effect of applying the rows one after another."""
        negligible = float(np.finfo(self._slots.dtype).eps) / 16
        return [Assignment(*stage, self._place) for stage in stages(targets, matrix, negligible)]

    def _clearing(self, target: range) -> list[Kernel]:
        """Return the kernels that set some slots to 0."""
        return self.kernels(self._slots.sum(target, {}))

    def _linear_terms(
        self, field: range, change: range, diffusivity: float
    ) -> dict[range, csr_array]:
        """Return the matrices of -(df/dt, v) - diffusivity (grad f, grad v), by their source."""
        components = eye_array(len(field) // len(self._node_rank))
        return {
            change: -kron(self._mass, components, format="csr"),
            field: -diffusivity * kron(self._stiffness, components, format="csr"),
        }

    def _convection(self, target: range, carried: slice, *fields: range) -> Local:
        """Return the kernel that subtracts the convection of the fields' `carried` components."""
        function = partial(self.cells.convection, carried)
        writes = self.slots_of(target)
        return Local(writes, -self._areas, function, self.slots_of(*fields), self._place)

    def _outlet_terms(self, residual: Residual) -> list[Local]:
        if not len(self._outlet):
            return []
        ambient = self._place.real(residual.ambient[:, None])
        function = partial(OpeningTerms(self._outlet, self._place).momentum, ambient)
        return [self._on_opening(self._outlet, function, residual.target, residual.velocity)]

    def _scalar_opening_terms(self, residual: ScalarResidual) -> list[Local]:
        if not len(residual.opening):
            return []
        ambient = self._place.real(residual.ambient[:, None])
        function = partial(OpeningTerms(residual.opening, self._place).scalar, ambient)
        fields = (residual.velocity, residual.scalar)
        return [self._on_opening(residual.opening, function, residual.target, *fields)]

    def _on_opening(
        self, opening: Opening, function: Callable[[Tensor], Tensor], target: range, *fields: range
    ) -> Local:
        """Return the kernel that subtracts a function's integral over an opening."""
        writes = self.slots_of(target, nodes=opening.cell_nodes.T)
        reads = self.slots_of(*fields, nodes=opening.cell_nodes.T)
        return Local(writes, -opening.weight, function, reads, self._place)

    def _span_terms(self, terms: SpanTerms) -> Local:
        bounds = np.cumsum([0, *map(len, terms.residuals)])

        def by_field(stack: range) -> list[range]:
            return [stack[start:stop] for start, stop in pairwise(bounds)]

        components_per_field = np.diff(bounds) // len(self._node_rank)
        diffusivities = np.repeat(terms.diffusivities, components_per_field)
        function = partial(self.cells.span_terms, self._place.real(diffusivities[:, None, None]))
        reads = self.slots_of(
            terms.velocity, terms.spanwise, *by_field(terms.departures), *by_field(terms.slopes)
        )
        writes = self.slots_of(
            *terms.residuals, *by_field(terms.fluxes), *by_field(terms.imbalances)
        )
        return Local(writes, self._areas, function, reads, self._place)

    def _reading(self, reading: Reading) -> Local:
        """Return the kernel that adds a quadratic form to its target."""
        cells = self.cells
        # `groups` says which of the target's slots each entry of the function's result adds to.
        match reading.form:
            case Distance(reference):
                function = partial(cells.energy, cells.constant(reference))
                reads = self.slots_of(reading.velocity)
                groups = np.zeros_like(reads[0])
            case Square():
                function = partial(cells.energy, 0.0)
                reads = self.slots_of(reading.scalar)
                groups = np.zeros_like(reads[0])
            case Flux(direction=direction, groups=groups):
                function = partial(cells.flux, *direction.tolist())
                reads = self.slots_of(reading.velocity, reading.scalar)
            case GradientForm(weights):
                function = partial(cells.gradient_form, self._place.real(weights))
                reads = self.slots_of(reading.velocity)
                groups = np.zeros_like(self._areas, dtype=int)
            case Misfit():
                reads = np.array(reading.scalar)
                writes = np.full(len(reads), reading.target.start)
                return Local(writes, np.ones(len(reads)), Tensor.square, reads, self._place)
            case _:
                assert_never(reading.form)
        return Local(reading.target.start + groups, self._areas, function, reads, self._place)


def _interleaved(modes: Sequence[Rows]) -> tuple[np.ndarray, csr_array]:
    """Return the targets and the rows of all planes, in the numbering `slot * planes + plane`."""
    planes = len(modes)
    num_slots = modes[0].matrix.shape[1]
    matrices = [
        rows.matrix @ picking(planes * np.arange(num_slots) + plane, planes * num_slots)
        for plane, rows in enumerate(modes)
    ]
    targets = planes * modes[0].numbers[:, None] + np.arange(planes)
    # The stacked matrices are ordered by plane and then by row, and the targets the other way.
    row_order = np.arange(targets.size).reshape(planes, -1).T
    return targets.ravel(), vstack(matrices, "csr")[row_order.ravel()]
