"""A product in place, as a few stages in each of which no row waits for another.

Taken level by level, a triangular solve has hundreds of them. So levels are joined into bands, and
each band's own triangle is inverted. After nested dissection, a band that is as deep as all those
below it falls into small separate blocks, whose inverses are about as large as the factor.
"""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.stepping.program.factors import passed_on

_FIRST_BAND = 16  # Levels.

Stage = tuple[np.ndarray, csr_array]
"""Some slots, and the rows on all slots that give their new values."""


def stages(targets: np.ndarray, matrix: csr_array, negligible: float) -> list[Stage]:
    """Those of `work[targets[i]] = matrix[i] @ work`, for one row after another.

    Args:
        negligible: Entries of an inverse that are smaller than this are dropped.
    """
    entries, writers = matrix.tocoo(), np.full(matrix.shape[1], -1)
    writers[targets] = np.arange(len(targets))
    rows, writer = entries.row, writers[entries.col]
    waits = (writer >= 0) & (writer < rows)
    if not waits.any():
        return [(targets, matrix)]
    assert (writer <= rows).all(), "A row that reads a later one's target must keep its turn."

    def part(kept: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        return csr_array((entries.data[kept], (rows[kept], columns[kept])), (len(targets), width))

    bands = _bands(part(waits, writer, len(targets)), from_end=targets[0] > targets[-1])
    within = waits & (bands[writer] == bands[rows])
    given = part(~within, entries.col, matrix.shape[1])
    inverse = _inverse(part(within, writer, len(targets)), negligible)
    inverse = csr_array((inverse.data, targets[inverse.indices], inverse.indptr), matrix.shape)
    found = []
    for band in np.unique(bands):
        own = np.flatnonzero(bands == band)
        found += [(targets[own], given[own]), (targets[own], inverse[own])]
    return found


def _bands(waits: csr_array, from_end: bool) -> np.ndarray:
    """[row] ascending in the order of work. Levels count from the leaves of the elimination tree,
    at which a backward sweep ends."""
    if from_end:
        return -_bands(csr_array(waits.T)[::-1][:, ::-1], from_end=False)[::-1]
    levels = np.zeros(waits.shape[0], dtype=int)
    for row, earlier in enumerate(np.split(waits.indices, waits.indptr[1:-1])):
        levels[row] = levels[earlier].max(initial=-1) + 1
    return np.frexp(levels // _FIRST_BAND)[1]


def _inverse(earlier: csr_array, negligible: float) -> csr_array:
    inverse = passed_on(earlier)
    inverse.data[np.abs(inverse.data) < negligible] = 0
    inverse.eliminate_zeros()
    return csr_array(inverse)
