"""Linear solves as two sparse products in place."""

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array, vstack
from scipy.sparse.linalg import splu

from hydroenv.stepping.program.operations import Rows
from hydroenv.stepping.program.regions import joining_last

# Factors solve only for a correction to an extrapolation, which is a thousand times smaller than
# the field. So they may be that much less precise, and as they decay fast, most entries go.
DROP_TOLERANCE = {"float32": 1e-4, "float64": 1e-12}


def sweeps(system: csr_array, tolerance: float, regions: np.ndarray) -> tuple[Rows, Rows]:
    """The forward and backward sweeps that turn b into x, where `system @ x = b`.

    Args:
        system: In the order of elimination. It must need no pivoting.
        tolerance: Entries of the factors that pass on less than this share of x are dropped.
        regions: That of each point, which has one unknown, or a velocity's two.
    """
    components = system.shape[0] // len(regions)
    if components == 2 and not system[::2, 1::2].count_nonzero():
        # Unless a slip wall ties them, u and v are factored apart.
        u, v = (_factor(system[c::2, c::2], tolerance) for c in range(2))
        factors = _interleaved(u, v, tolerance)
    else:
        factors = _factor(system, tolerance)
    (forward, backward), regions = factors, regions.repeat(components)
    rows = joining_last(regions)
    return Rows.of(forward, rows, regions), Rows.of(backward, rows[::-1], regions)


def passed_on(earlier: csr_array) -> csr_array:
    """1 / (1 - E) = (1 + E) (1 + E^2) (1 + E^4) ..., which ends as E is strictly triangular."""
    inverse = eye_array(earlier.shape[0], format="csr")
    while earlier.nnz:
        inverse, earlier = inverse + earlier @ inverse, earlier @ earlier
    return inverse


def _factor(system: csr_array, tolerance: float) -> list[csr_array]:
    lu = splu(
        system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    # Scaled by the pivots, both factors have a unit diagonal and act on values the size of x.
    lower, upper = lu.L.tocoo(), lu.U.tocoo()
    pivots = upper.diagonal()
    lower.data *= pivots[lower.col] / pivots[lower.row]
    upper.data /= pivots[upper.row]
    return [_sweep(lower, 1 / pivots, tolerance), _sweep(upper, np.ones_like(pivots), tolerance)]


def _sweep(factor: coo_array, diagonal: np.ndarray, tolerance: float) -> csr_array:
    kept = np.abs(factor.data) >= tolerance
    rows, columns = factor.row[kept], factor.col[kept]
    values = np.where(rows == columns, diagonal[rows], -factor.data[kept])
    return csr_array((values, (rows, columns)), shape=factor.shape)


def _interleaved(u: list[csr_array], v: list[csr_array], tolerance: float) -> list[csr_array]:
    """Where a row of v is within the tolerance of u's, it becomes that: one then serves both."""
    both, size = [], u[0].shape[0]
    for of_u, of_v in zip(u, v, strict=True):
        change = (of_v - of_u).tocoo()
        scales = np.where(change.row == change.col, of_u.diagonal()[change.row], 1)
        is_own = np.bincount(change.row, np.abs(change.data / scales) > tolerance, size) > 0
        choices = [
            csr_array((f.data, 2 * f.indices + component, f.indptr), shape=(size, 2 * size))
            for f, component in [(of_u, 0), (of_u, 1), (of_v, 1)]
        ]
        chosen = np.column_stack([np.zeros(size, int), 1 + is_own])
        both.append(vstack(choices, "csr")[(size * chosen + np.arange(size)[:, None]).ravel()])
    return both
