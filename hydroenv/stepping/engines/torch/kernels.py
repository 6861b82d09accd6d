"""The kernels that change the work tensor, each with its transpose.

No kernel uses a scattering sum, whose order of additions could vary from run to run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array

from hydroenv.runtime.devices import Place, Sparse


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
        self._device_targets = place.index(self._targets)
        self._device_matrix = Sparse(self._matrix, place)

    def forward(self, work: Work) -> None:
        if len(self._device_targets):
            work.slots.index_copy_(0, self._device_targets, self._device_matrix.times(work.slots))

    def backward(self, work: Work) -> None:
        self._transposed.forward(work)

    @cached_property
    def _transposed(self) -> "Assignment":
        all_slots = np.arange(self._matrix.shape[1])
        from_targets = self._matrix.T @ picking(self._targets, len(all_slots))
        identity_off_targets = diags_array(1.0 * ~np.isin(all_slots, self._targets))
        return Assignment(all_slots, csr_array(from_targets + identity_off_targets), self._place)


class Mix:
    """The kernel targets = (fixed + timed / dt) @ sources.

    Any two of the ranges of slots must be either equal or disjoint.
    """

    def __init__(
        self, targets: Sequence[range], sources: Sequence[range], fixed: ArrayLike, timed: ArrayLike
    ) -> None:
        self._targets = targets
        self._sources = sources
        weights = np.empty((len(targets), len(sources), 2))
        weights[..., 0] = fixed
        weights[..., 1] = timed
        self._weights = weights.tolist()

    def forward(self, work: Work) -> None:
        sources = [work[source] for source in self._sources]
        results = [_weighted_sum(row, sources, work.dt) for row in self._weights]
        for target, result in zip(self._targets, results, strict=True):
            work[target].copy_(result)

    def backward(self, work: Work) -> None:
        targets = [work[target] for target in self._targets]
        columns = zip(*self._weights, strict=True)
        results = [_weighted_sum(column, targets, work.dt) for column in columns]
        for target in targets:
            target.zero_()
        for source, result in zip(self._sources, results, strict=True):
            work[source].add_(result)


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

    def __init__(self, target: range, matrix: torch.Tensor, source: range, adds: bool) -> None:
        self._target = target
        self._matrix = matrix
        self._source = source
        self._adds = adds

    def forward(self, work: Work) -> None:
        result = torch.einsum("pq,sqe->spe", self._matrix, work.by_plane(self._source))
        target = work.by_plane(self._target)
        target.copy_(target + result if self._adds else result)

    def backward(self, work: Work) -> None:
        result = torch.einsum("pq,spe->sqe", self._matrix, work.by_plane(self._target))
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
        self._argument_shape = reads.shape
        self._place = place
        targets, target_of_write = np.unique(writes.ravel(), return_inverse=True)
        sources, source_of_read = np.unique(reads.ravel(), return_inverse=True)
        self._targets = place.index(targets)
        self._sources = place.index(sources)
        self._source_of_read = place.index(source_of_read)

        weighting = diags_array(np.broadcast_to(weights, writes.shape).ravel())
        self._assembly_matrix = picking(target_of_write, len(targets)).T @ weighting
        self._gathering_matrix = picking(source_of_read, len(sources))
        self._assembly = Sparse(self._assembly_matrix, place)

    def forward(self, work: Work) -> None:
        source_values = work.slots.index_select(0, self._sources)
        if work.tape is not None:
            work.tape.append(source_values)
        result = self._function(self._argument(source_values))
        _add(work, self._targets, self._assembly.times(result.flatten(end_dim=-2)))

    def backward(self, work: Work) -> None:
        assert work.tape
        assembly_transposed, gathering_transposed = self._transposes
        argument = self._argument(work.tape.pop())
        result, pull_back = torch.func.vjp(self._function, argument)[:2]
        to_result = assembly_transposed.times(work.slots.index_select(0, self._targets))
        (to_argument,) = pull_back(to_result.view(result.shape))
        _add(work, self._sources, gathering_transposed.times(to_argument.flatten(end_dim=-2)))

    def _argument(self, source_values: torch.Tensor) -> torch.Tensor:
        """Return the function's argument, from the values of the distinct slots that it reads."""
        gathered = source_values.index_select(0, self._source_of_read)
        return gathered.unflatten(0, self._argument_shape)

    @cached_property
    def _transposes(self) -> list[Sparse]:
        matrices = [self._assembly_matrix, self._gathering_matrix]
        return [Sparse(matrix.T, self._place) for matrix in matrices]


def picking(slots: np.ndarray, width: int) -> csr_array:
    """Return a matrix of `width` columns, whose row i picks the entry `slots[i]` of a vector."""
    return csr_array((np.ones(len(slots)), slots, np.arange(len(slots) + 1)), (len(slots), width))


def _add(work: Work, slots: torch.Tensor, values: torch.Tensor) -> None:
    """Add values to some slots, which must be distinct."""
    work.slots.index_copy_(0, slots, work.slots.index_select(0, slots) + values)


def _weighted_sum(
    weights: Sequence[Sequence[float]], terms: Sequence[torch.Tensor], dt: float
) -> torch.Tensor:
    """Return the sum of (fixed + timed / dt) * term, given a pair (fixed, timed) for each term."""
    # A fused multiply-add would round differently in the lanes that end a vector loop.
    first, *others = [
        (fixed + timed / dt) * term for (fixed, timed), term in zip(weights, terms, strict=True)
    ]
    return sum(others, first)
