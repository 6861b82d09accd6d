"""Sparse products as Triton kernels, which write each row straight into its target."""

import numpy as np
import torch
import triton
import triton.language as tl
from scipy.sparse import csr_array

from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines.torch.cuda.dense import multiply_add

# A block of threads works on this many rows and lanes. Neighbouring rows read many of the same
# slots, which they then find in the block's cache.
_ROWS_IN_BLOCK = 4
_LANES_IN_BLOCK = 128
_ENTRIES_AT_ONCE = 8  # The loads of this many entries of a row are in flight together.
# One thread adds up a row's entries one after another. A longer row, such as an integral over the
# domain, would keep the whole device waiting, so it is cut into pieces.
_LONGEST_PIECE = 128


class TritonProduct:
    """A `Product` in one kernel, or in two if it needs a tensor between them."""

    def __init__(self, targets: np.ndarray, matrix: csr_array, place: Place, adds: bool) -> None:
        self._adds = adds
        self._pieces: _Rows | None = None
        is_long = np.diff(matrix.indptr).max(initial=0) > _LONGEST_PIECE
        if is_long or (not adds and _reads_another_rows_target(targets, matrix)):
            pieces, sum_of_pieces = _cut_into_pieces(matrix)
            self._pieces = _Rows(np.arange(pieces.shape[0]), pieces, place)
            matrix = sum_of_pieces
        self._rows = _Rows(targets, matrix, place)

    def write(self, source: torch.Tensor, destination: torch.Tensor) -> None:
        """Put the product with `source` into the target rows of `destination`, or add it."""
        source = source.contiguous()
        if self._pieces is not None:
            partial_sums = source.new_empty(self._pieces.count, source.shape[1])
            self._pieces.launch(source, partial_sums, adds=False)
            source = partial_sums
        self._rows.launch(source, destination, self._adds)


class _Rows:
    """A sparse matrix on the device, with the row of the destination that each row writes."""

    def __init__(self, targets: np.ndarray, matrix: csr_array, place: Place) -> None:
        self.count = len(targets)
        self._targets = place.index(targets)
        self._offsets = place.copy(matrix.indptr, torch.int32)
        self._columns = place.copy(matrix.indices, torch.int32)
        self._values = place.real(matrix.data)

    def launch(self, source: torch.Tensor, destination: torch.Tensor, adds: bool) -> None:
        lanes = source.shape[1]
        lanes_in_block = min(_LANES_IN_BLOCK, triton.next_power_of_2(lanes))
        blocks = (triton.cdiv(self.count, _ROWS_IN_BLOCK), triton.cdiv(lanes, lanes_in_block))
        _product[blocks](
            self._targets,
            self._offsets,
            self._columns,
            self._values,
            source,
            destination,
            self.count,
            lanes,
            ADDS=adds,
            ROWS=_ROWS_IN_BLOCK,
            LANES=lanes_in_block,
            ENTRIES=_ENTRIES_AT_ONCE,
        )


def _reads_another_rows_target(targets: np.ndarray, matrix: csr_array) -> bool:
    """Return whether a product in place could read a value that it has already overwritten."""
    own_targets = np.repeat(targets, np.diff(matrix.indptr))
    other_columns = matrix.indices[matrix.indices != own_targets]
    return bool(np.isin(other_columns, targets).any())


def _cut_into_pieces(matrix: csr_array) -> tuple[csr_array, csr_array]:
    """Return a matrix of short pieces of the rows, and the matrix that adds the pieces up."""
    piece_starts = np.union1d(matrix.indptr, _cuts_within_rows(matrix.indptr))
    count = len(piece_starts) - 1
    pieces = csr_array((matrix.data, matrix.indices, piece_starts), (count, matrix.shape[1]))
    first_pieces = np.searchsorted(piece_starts, matrix.indptr)
    sums = csr_array((np.ones(count), np.arange(count), first_pieces), (matrix.shape[0], count))
    return pieces, sums


def _cuts_within_rows(offsets: np.ndarray) -> np.ndarray:
    """Return the entries whose position in their row is a multiple of `_LONGEST_PIECE`."""
    entries = np.arange(offsets[-1])
    row_starts = np.repeat(offsets[:-1], np.diff(offsets))
    return entries[(entries - row_starts) % _LONGEST_PIECE == 0]


@triton.jit(do_not_specialize=["num_rows"])
def _product(
    targets: tl.tensor,
    offsets: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    source: tl.tensor,
    destination: tl.tensor,
    num_rows: int,
    num_lanes: int,
    ADDS: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    ENTRIES: tl.constexpr,
) -> None:
    """Compute a block of [row, lane] results. Every lane adds a row's entries in the same order."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    lane = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    is_row = row < num_rows
    is_lane = lane < num_lanes
    start = tl.load(offsets + row, is_row, 0)
    length = tl.load(offsets + row + 1, is_row, 0) - start

    total = tl.zeros([ROWS, LANES], destination.dtype.element_ty)
    for first in range(0, tl.max(length), ENTRIES):
        for following in tl.static_range(ENTRIES):
            entry = first + following
            is_entry = entry < length
            column = tl.load(columns + start + entry, is_entry, 0).to(tl.int64)
            value = tl.load(values + start + entry, is_entry, 0)
            by_lane = tl.load(source + column * num_lanes + lane, is_entry & is_lane, 0)
            total = multiply_add(value, by_lane, total)

    results = destination + tl.load(targets + row, is_row, 0) * num_lanes + lane
    if ADDS:
        total += tl.load(results, is_row & is_lane, 0)
    tl.store(results, total, is_row & is_lane)
