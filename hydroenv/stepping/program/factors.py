"""Linear solves, written as two sparse products in place: a forward and a backward sweep."""

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array, vstack
from scipy.sparse.linalg import splu

from hydroenv.stepping.program.operations import Rows
from hydroenv.stepping.program.regions import order_with_joining_last

# The factors solve only for a correction to an extrapolation, and that correction is a thousand
# times smaller than the field. So the factors may be that much less precise. Their entries decay
# fast, so most are dropped.
DROP_TOLERANCE = {"float32": 1e-4, "float64": 1e-12}


def sweeps(system: csr_array, tolerance: float, regions: np.ndarray) -> tuple[Rows, Rows]:
    """Return the forward and backward sweeps that turn b into x, where `system @ x = b`.

    Args:
        system: The matrix, in the order of elimination. It must need no pivoting.
        tolerance: An entry of a factor is dropped if it passes on less than this fraction of x.
        regions: [point] the region of each point. A point has one unknown, or a velocity's two.
    """
    components = system.shape[0] // len(regions)
    if components == 2 and not system[::2, 1::2].count_nonzero():
        # Unless a slip wall couples them, u and v are factored separately.
        u_forward, u_backward = _factor(system[0::2, 0::2], tolerance)
        v_forward, v_backward = _factor(system[1::2, 1::2], tolerance)
        forward = _interleave(u_forward, v_forward, tolerance)
        backward = _interleave(u_backward, v_backward, tolerance)
    else:
        forward, backward = _factor(system, tolerance)
    row_regions = regions.repeat(components)
    order = order_with_joining_last(row_regions)
    return Rows.of(forward, order, row_regions), Rows.of(backward, order[::-1], row_regions)


def triangular_inverse(earlier: csr_array) -> csr_array:
    """Return the inverse of I - E, for a strictly triangular matrix E = `earlier`.

    The inverse is the product (I + E) (I + E^2) (I + E^4) ..., which ends as the powers reach 0.
    """
    inverse = eye_array(earlier.shape[0], format="csr")
    power = earlier
    while power.nnz:
        inverse = inverse + power @ inverse
        power = power @ power
    return inverse


def _factor(system: csr_array, tolerance: float) -> tuple[csr_array, csr_array]:
    """Return the matrices of the forward and the backward sweep, from an LU factorisation."""
    lu = splu(
        system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    lower = lu.L.tocoo()
    upper = lu.U.tocoo()
    # Scaled by the pivots, both factors have a unit diagonal and act on values the size of x.
    pivots = upper.diagonal()
    lower.data *= pivots[lower.col] / pivots[lower.row]
    upper.data /= pivots[upper.row]
    forward = _sweep_matrix(lower, 1 / pivots, tolerance)
    backward = _sweep_matrix(upper, np.ones_like(pivots), tolerance)
    return forward, backward


def _sweep_matrix(factor: coo_array, diagonal: np.ndarray, tolerance: float) -> csr_array:
    """Return the matrix whose product in place solves with a triangular factor of unit diagonal.

    Args:
        diagonal: The scale of each entry of the right-hand side.
    """
    is_large = np.abs(factor.data) >= tolerance
    rows = factor.row[is_large]
    columns = factor.col[is_large]
    values = np.where(rows == columns, diagonal[rows], -factor.data[is_large])
    return csr_array((values, (rows, columns)), shape=factor.shape)


def _interleave(u_sweep: csr_array, v_sweep: csr_array, tolerance: float) -> csr_array:
    """Return one sweep on the unknowns (u0, v0, u1, v1, ...), from a sweep on each component.

    Where a row of v's sweep is within the tolerance of u's, it is replaced by u's. An engine then
    reads one row for both components.
    """
    size = u_sweep.shape[0]
    difference = (v_sweep - u_sweep).tocoo()
    scales = np.where(difference.row == difference.col, u_sweep.diagonal()[difference.row], 1)
    entry_differs = np.abs(difference.data / scales) > tolerance
    row_differs = np.bincount(difference.row, entry_differs, size) > 0

    blocks = [_on_component(u_sweep, 0), _on_component(u_sweep, 1), _on_component(v_sweep, 1)]
    # A point's row for u comes from block 0. Its row for v comes from block 1, or if it differs, 2.
    block_of_row = np.column_stack([np.zeros(size, int), 1 + row_differs])
    rows = size * block_of_row + np.arange(size)[:, None]
    return vstack(blocks, "csr")[rows.ravel()]


def _on_component(sweep: csr_array, component: int) -> csr_array:
    """Return a scalar sweep with its columns moved to one component of (u0, v0, u1, v1, ...)."""
    size = sweep.shape[0]
    columns = 2 * sweep.indices + component
    return csr_array((sweep.data, columns, sweep.indptr), shape=(size, 2 * size))
