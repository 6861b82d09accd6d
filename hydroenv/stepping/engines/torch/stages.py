"""Splitting a product in place into a few stages, in each of which no row waits for another.

A row's level is the length of the longest chain of rows that it waits for. A triangular solve has
hundreds of levels, too many for a stage each. So levels are joined into bands, and each band's own
triangle is inverted. After nested dissection, a band that is as deep as all the bands below it
falls into small separate blocks, whose inverses are about as large as the factor.
"""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.stepping.program.factors import triangular_inverse

_LEVELS_IN_FIRST_BAND = 16

Stage = tuple[np.ndarray, csr_array]
"""Some target slots, and the matrix rows that give their new values from all slots."""


def stages(targets: np.ndarray, matrix: csr_array, negligible: float) -> list[Stage]:
    """Return the stages of `work[targets[i]] = matrix[i] @ work`, taken one row after another.

    Args:
        negligible: Entries of an inverse that are smaller than this are dropped.
    """
    num_rows = len(targets)
    entries = matrix.tocoo()
    rows = entries.row
    writer_of_slot = np.full(matrix.shape[1], -1)
    writer_of_slot[targets] = np.arange(num_rows)
    # For each entry, the row that writes the slot which the entry reads.
    writer = writer_of_slot[entries.col]
    waits = (writer >= 0) & (writer < rows)
    if not waits.any():
        return [(targets, matrix)]
    assert (writer <= rows).all(), "A row that reads a later one's target must keep its turn."

    def submatrix(is_kept: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        positions = (rows[is_kept], columns[is_kept])
        return csr_array((entries.data[is_kept], positions), (num_rows, width))

    bands = _bands(submatrix(waits, writer, num_rows), from_end=targets[0] > targets[-1])
    waits_in_band = waits & (bands[writer] == bands[rows])
    known_terms = submatrix(~waits_in_band, entries.col, matrix.shape[1])
    inverse = _inverse(submatrix(waits_in_band, writer, num_rows), negligible)
    # The inverse's columns are rows so far, and must be slots.
    inverse = csr_array((inverse.data, targets[inverse.indices], inverse.indptr), matrix.shape)

    # A band first sums the terms that are already known, and then applies its triangle's inverse.
    all_stages = []
    for band in np.unique(bands):
        band_rows = np.flatnonzero(bands == band)
        all_stages.append((targets[band_rows], known_terms[band_rows]))
        all_stages.append((targets[band_rows], inverse[band_rows]))
    return all_stages


def _bands(waits: csr_array, from_end: bool) -> np.ndarray:
    """Return [row] the band of each row. Bands are to be applied in ascending order.

    Args:
        waits: [row, row] a matrix with an entry where a row waits for an earlier row.
        from_end: Whether the rows are a backward sweep. Levels count from the leaves of the
            elimination tree, at which a backward sweep ends.
    """
    if from_end:
        reversed_waits = csr_array(waits.T)[::-1][:, ::-1]
        return -_bands(reversed_waits, from_end=False)[::-1]
    levels = np.zeros(waits.shape[0], dtype=int)
    for row, earlier_rows in enumerate(np.split(waits.indices, waits.indptr[1:-1])):
        levels[row] = levels[earlier_rows].max(initial=-1) + 1
    # With the binary exponent as the band, each band is as deep as all those before it.
    _, exponents = np.frexp(levels // _LEVELS_IN_FIRST_BAND)
    return exponents


def _inverse(triangle: csr_array, negligible: float) -> csr_array:
    """Return the inverse of 1 - triangle, without its negligible entries."""
    inverse = triangular_inverse(triangle)
    inverse.data[np.abs(inverse.data) < negligible] = 0
    inverse.eliminate_zeros()
    return csr_array(inverse)
