"""The kernels that change the work tensor, each with its transpose.

No kernel uses a scattering sum, whose order of additions could vary from run to run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array, eye_array, kron, sparray

from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines.torch.products import Product
from hydroenv.stepping.engines.torch.toolkit import toolkit_for


@dataclass
class Work:
    """The work tensor of a run, with what the kernels need beside it.

    Attributes:
        slots: [slot, lane] the values, or in the adjoint the sensitivities to them. The lanes are
            the environments, for one plane after another.
        environments: The number of environments.
        dt: The time step of every lane.
        tape: The values that each nonlinear kernel has read, or None if no adjoint will follow.
    """

    slots: torch.Tensor
    environments: int
    dt: float
    tape: list[torch.Tensor] | None = None

    def __getitem__(self, which: range) -> torch.Tensor:
        """Return [slot, lane] a view of some slots."""
        return self.slots[which.start : which.stop]

    def by_plane(self, which: range) -> torch.Tensor:
        """Return [slot, plane, environment] a view of some slots."""
        return self[which].unflatten(1, (-1, self.environments))


class Kernel(Protocol):
    """A change to the work tensor, with its adjoint."""

    def forward(self, work: Work) -> None:
        """Apply the change to the values."""

    def backward(self, work: Work) -> None:
        """Apply the transposed change to the sensitivities."""


class Assignment:
    """The kernel work[targets] = matrix @ work, for all rows at once.

    Its transpose is an assignment too.
    """

    def __init__(self, targets: np.ndarray, matrix: csr_array, place: Place) -> None:
        # A row that only copies its target onto itself is left out.
        identity_rows = picking(targets, matrix.shape[1])
        changes_target = np.diff((matrix != identity_rows).indptr) > 0
        self._targets = targets[changes_target]
        self._matrix = matrix[changes_target]
        self._place = place
        self._product = _product(self._targets, self._matrix, place, adds=False)

    def forward(self, work: Work) -> None:
        if len(self._targets):
            self._product.write(work.slots, work.slots)

    def backward(self, work: Work) -> None:
        self._transposed.forward(work)

    @cached_property
    def _transposed(self) -> "Assignment":
        all_slots = np.arange(self._matrix.shape[1])
        from_targets = self._matrix.T @ picking(self._targets, len(all_slots))
        identity_off_targets = diags_array(1.0 * ~np.isin(all_slots, self._targets))
        return Assignment(all_slots, csr_array(from_targets + identity_off_targets), self._place)


class Mix:
    """The kernel targets = (fixed + timed / dt) @ sources, for ranges of slots of one length."""

    def __init__(
        self,
        targets: Sequence[range],
        sources: Sequence[range],
        fixed: ArrayLike,
        timed: ArrayLike,
        place: Place,
    ) -> None:
        shape = (len(targets), len(sources))
        self._targets = np.concatenate(targets)
        self._sources = np.concatenate(sources)
        self._fixed = np.broadcast_to(fixed, shape)
        self._timed = np.broadcast_to(timed, shape)
        self._slot_by_slot = eye_array(len(targets[0]))
        self._place = place
        self._assignments: dict[float, Assignment] = {}  # By the time step.

    def forward(self, work: Work) -> None:
        self._assignment(work).forward(work)

    def backward(self, work: Work) -> None:
        self._assignment(work).backward(work)

    def _assignment(self, work: Work) -> Assignment:
        if work.dt not in self._assignments:
            weights = csr_array(self._fixed + self._timed / work.dt)
            on_sources = kron(weights, self._slot_by_slot, format="csr")
            matrix = on_sources @ picking(self._sources, len(work.slots))
            self._assignments[work.dt] = Assignment(self._targets, matrix, self._place)
        return self._assignments[work.dt]


class Modal:
    """An assignment within a range of slots, with a separate row for each slot of each plane."""

    def __init__(self, slots: range, assignment: Assignment) -> None:
        self._slots = slots
        self._assignment = assignment

    def forward(self, work: Work) -> None:
        self._assignment.forward(self._planes_as_slots(work))

    def backward(self, work: Work) -> None:
        self._assignment.backward(self._planes_as_slots(work))

    def _planes_as_slots(self, work: Work) -> Work:
        """Return a view of the range of slots as [slot * planes + plane, environment]."""
        return Work(work[self._slots].view(-1, work.environments), work.environments, work.dt)


class Dense:
    """The kernel target = matrix @ source, across the planes. With `adds`, it adds to target."""

    def __init__(
        self, target: range, matrix: np.ndarray, source: range, adds: bool, place: Place
    ) -> None:
        self._target = target
        self._matrix = place.real(matrix)
        self._matmul = toolkit_for(place).matmul
        self._source = source
        self._adds = adds

    def forward(self, work: Work) -> None:
        result = self._matmul(self._matrix, work.by_plane(self._source))
        target = work.by_plane(self._target)
        if self._adds:
            target.add_(result)
        else:
            target.copy_(result)

    def backward(self, work: Work) -> None:
        result = self._matmul(self._matrix.T, work.by_plane(self._target))
        if not self._adds:
            work[self._target].zero_()
        work.by_plane(self._source).add_(result)


class Local:
    """The kernel work[writes] += weights * function(work[reads]), for a cell's nonlinear terms.

    No slot may be in both `writes` and `reads`.

    Args:
        writes: The slots of the function's result, in its shape without the lanes.
        weights: The factors of the result, which broadcast to the shape of `writes`.
        function: A function of tensors that autograd can differentiate.
        reads: The slots of the function's argument, in its shape without the lanes.
    """

    def __init__(
        self,
        writes: np.ndarray,
        weights: np.ndarray,
        function: Callable[[torch.Tensor], torch.Tensor],
        reads: np.ndarray,
        place: Place,
    ) -> None:
        self._function = function
        self._place = place
        self._argument_shape = reads.shape
        self._writes = writes.ravel()
        self._weights = np.broadcast_to(weights, writes.shape).ravel()
        self._reads = reads.ravel()
        self._device_reads = place.index(self._reads)
        self._assembly = _assembly(self._writes, self._weights, place)

    def forward(self, work: Work) -> None:
        if work.tape is not None:
            work.tape.append(work.slots.index_select(0, self._adjoint.sources))
        argument = work.slots.index_select(0, self._device_reads)
        result = self._function(argument.unflatten(0, self._argument_shape))
        self._assembly.write(result.flatten(end_dim=-2), work.slots)

    def backward(self, work: Work) -> None:
        assert work.tape
        adjoint = self._adjoint
        argument = work.tape.pop().index_select(0, adjoint.source_of_read)
        with torch.enable_grad():
            argument.requires_grad_()
            result = self._function(argument.unflatten(0, self._argument_shape))
            result = result.flatten(end_dim=-2)
        to_result = adjoint.weights * work.slots.index_select(0, adjoint.writes)
        (to_argument,) = torch.autograd.grad(result, argument, to_result)
        adjoint.to_sources.write(to_argument, work.slots)

    @cached_property
    def _adjoint(self) -> "_LocalAdjoint":
        place = self._place
        sources, source_of_read = np.unique(self._reads, return_inverse=True)
        return _LocalAdjoint(
            sources=place.index(sources),
            source_of_read=place.index(source_of_read),
            writes=place.index(self._writes),
            weights=place.real(self._weights[:, None]),
            to_sources=_assembly(self._reads, np.ones(len(self._reads)), place),
        )


class _LocalAdjoint(NamedTuple):
    """What only the adjoint of a `Local` kernel needs.

    Attributes:
        sources: The distinct slots that the function reads. The tape keeps their values.
        source_of_read: For each entry of the function's argument, its position in `sources`.
        writes, weights: The slot and the factor of each entry of the function's result.
        to_sources: Adds the sensitivities to the function's argument to those of the slots.
    """

    sources: torch.Tensor
    source_of_read: torch.Tensor
    writes: torch.Tensor
    weights: torch.Tensor
    to_sources: Product


def picking(slots: np.ndarray, width: int) -> csr_array:
    """Return a matrix of `width` columns, whose row i picks the entry `slots[i]` of a vector."""
    return csr_array((np.ones(len(slots)), slots, np.arange(len(slots) + 1)), (len(slots), width))


def _product(targets: np.ndarray, matrix: sparray, place: Place, adds: bool) -> Product:
    return toolkit_for(place).product(targets, csr_array(matrix), place, adds)


def _assembly(slots: np.ndarray, weights: np.ndarray, place: Place) -> Product:
    """Return the product that adds `weights[i] * source[i]` to `slots[i]`. Slots may repeat."""
    targets, target_of_entry = np.unique(slots, return_inverse=True)
    matrix = picking(target_of_entry, len(targets)).T @ diags_array(weights)
    return _product(targets, matrix, place, adds=True)
