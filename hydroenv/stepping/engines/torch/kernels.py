"""The kinds of change to the work tensor, each with its transpose. None scatters, so none adds in
an order that could vary."""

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
    """Attributes:
    slots: [slot, lane] the values; on the way back, the sensitivities to them. The lanes are the
        environments, for one plane after another.
    dt: The time step of every lane.
    tape: If there is to be a way back, what each nonlinear kernel has read.
    """

    slots: torch.Tensor
    environments: int
    dt: float
    tape: list[torch.Tensor] | None = None

    def __getitem__(self, which: range) -> torch.Tensor:
        """A view."""
        return self.slots[which.start : which.stop]

    def by_plane(self, which: range) -> torch.Tensor:
        """[slot, plane, environment] a view."""
        return self[which].unflatten(1, (-1, self.environments))


class Kernel(Protocol):
    def forward(self, work: Work) -> None: ...

    def backward(self, work: Work) -> None: ...


class Assignment:
    """work[targets] = matrix @ work, for all rows at once. Its transpose is one too."""

    def __init__(self, targets: np.ndarray, matrix: csr_array, place: Place) -> None:
        own = picking(targets, matrix.shape[1])
        changes = np.diff((matrix != own).indptr) > 0
        self._targets, self._matrix, self._place = targets[changes], matrix[changes], place
        self._rows, self._product = place.index(self._targets), Sparse(self._matrix, place)

    def forward(self, work: Work) -> None:
        if len(self._rows):
            work.slots.index_copy_(0, self._rows, self._product.times(work.slots))

    def backward(self, work: Work) -> None:
        self._transposed.forward(work)

    @cached_property
    def _transposed(self) -> "Assignment":
        slots = np.arange(self._matrix.shape[1])
        kept = diags_array(1.0 * ~np.isin(slots, self._targets))
        whole = csr_array(self._matrix.T @ picking(self._targets, len(slots)) + kept)
        return Assignment(slots, whole, self._place)


class Mix:
    """targets = (fixed + timed / dt) @ sources, for ranges that are the same or apart."""

    def __init__(
        self, targets: Sequence[range], sources: Sequence[range], fixed: ArrayLike, timed: ArrayLike
    ) -> None:
        self._targets, self._sources = targets, sources
        weights = np.empty((len(targets), len(sources), 2))
        weights[..., 0], weights[..., 1] = fixed, timed
        self._weights = weights.tolist()

    def forward(self, work: Work) -> None:
        sources = [work[source] for source in self._sources]
        results = [_combined(weights, sources, work.dt) for weights in self._weights]
        for target, result in zip(self._targets, results, strict=True):
            work[target].copy_(result)

    def backward(self, work: Work) -> None:
        targets = [work[target] for target in self._targets]
        results = [_combined(own, targets, work.dt) for own in zip(*self._weights, strict=True)]
        for target in targets:
            target.zero_()
        for source, result in zip(self._sources, results, strict=True):
            work[source].add_(result)


class Modal:
    """An assignment within some slots, whose rows are each for one slot of one plane."""

    def __init__(self, slots: range, assignment: Assignment) -> None:
        self._slots, self._assignment = slots, assignment

    def forward(self, work: Work) -> None:
        self._assignment.forward(self._unfolded(work))

    def backward(self, work: Work) -> None:
        self._assignment.backward(self._unfolded(work))

    def _unfolded(self, work: Work) -> Work:
        return Work(work[self._slots].view(-1, work.environments), work.environments, work.dt)


class Dense:
    """target = matrix @ source, across the planes; or with that added to it."""

    def __init__(self, target: range, matrix: torch.Tensor, source: range, adds: bool) -> None:
        self._target, self._matrix, self._source, self._adds = target, matrix, source, adds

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
    """work[writes] += weights * function(work[reads]), for what is nonlinear in a cell.

    Args:
        writes, reads: Slots, in the shapes of its result and its argument, less their lanes. None
            is in both.
    """

    def __init__(
        self,
        writes: np.ndarray,
        weights: np.ndarray,
        function: Callable[[torch.Tensor], torch.Tensor],
        reads: np.ndarray,
        place: Place,
    ) -> None:
        self._function, self._shape, self._place = function, reads.shape, place
        (targets, rows), (sources, numbers) = (
            np.unique(slots.ravel(), return_inverse=True) for slots in (writes, reads)
        )
        self._targets, self._sources, self._numbers = map(place.index, (targets, sources, numbers))
        weighing = diags_array(np.broadcast_to(weights, writes.shape).ravel())
        assembly = picking(rows, len(targets)).T @ weighing
        self._assembly = Sparse(assembly, place)
        self._matrices = assembly, picking(numbers, len(sources))

    def forward(self, work: Work) -> None:
        read = work.slots.index_select(0, self._sources)
        if work.tape is not None:
            work.tape.append(read)
        result = self._function(self._spread(read))
        _add(work, self._targets, self._assembly.times(result.flatten(end_dim=-2)))

    def backward(self, work: Work) -> None:
        assert work.tape
        from_targets, to_sources = self._transposes
        result, back = torch.func.vjp(self._function, self._spread(work.tape.pop()))[:2]
        to_result = from_targets.times(work.slots.index_select(0, self._targets))
        (to_reads,) = back(to_result.view(result.shape))
        _add(work, self._sources, to_sources.times(to_reads.flatten(end_dim=-2)))

    def _spread(self, read: torch.Tensor) -> torch.Tensor:
        return read.index_select(0, self._numbers).unflatten(0, self._shape)

    @cached_property
    def _transposes(self) -> list[Sparse]:
        return [Sparse(matrix.T, self._place) for matrix in self._matrices]


def picking(slots: np.ndarray, width: int) -> csr_array:
    """The rows that read one slot each."""
    return csr_array((np.ones(len(slots)), slots, np.arange(len(slots) + 1)), (len(slots), width))


def _add(work: Work, distinct: torch.Tensor, values: torch.Tensor) -> None:
    work.slots.index_copy_(0, distinct, work.slots.index_select(0, distinct) + values)


def _combined(
    weights: Sequence[Sequence[float]], terms: Sequence[torch.Tensor], dt: float
) -> torch.Tensor:
    # A fused multiply-add would round otherwise in the lanes that end a vector loop.
    first, *others = [
        (fixed + timed / dt) * term for (fixed, timed), term in zip(weights, terms, strict=True)
    ]
    return sum(others, first)
