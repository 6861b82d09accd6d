"""Linear solves as two sparse products in place."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, tril, triu
from scipy.sparse.linalg import splu

from hydroenv.stepping.engines.compiled.operations import Rows


def sweeps(
    matrix: csr_array, fixed: np.ndarray, tolerance: float, dtype: np.dtype
) -> tuple[Rows, Rows]:
    """The forward and backward sweeps that turn b into x, where `matrix @ x = b`.

    Args:
        matrix: In the order of elimination. It must need no pivoting.
        fixed: [row, part] where the equation is `x = b` instead.
        tolerance: Entries of the factors that pass on less than this share of x are dropped.
    """
    forward, backward = zip(*(_factor(matrix, part, tolerance) for part in fixed.T), strict=True)
    rows = np.arange(matrix.shape[0])
    return Rows.of(forward, rows, dtype), Rows.of(backward, rows[::-1], dtype)


def _factor(matrix: csr_array, fixed: np.ndarray, tolerance: float) -> tuple[csr_array, csr_array]:
    system = diags_array(1.0 * ~fixed) @ matrix + diags_array(1.0 * fixed)
    lu = splu(
        system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    # Scaled by the pivots, both factors have a unit diagonal and act on values the size of x.
    pivots = lu.U.diagonal()
    lower = tril(diags_array(1 / pivots) @ lu.L @ diags_array(pivots), -1, format="csr")
    upper = triu(diags_array(1 / pivots) @ lu.U, 1, format="csr")
    for factor in (lower, upper):
        factor.data[np.abs(factor.data) < tolerance] = 0
    return diags_array(1 / pivots) - lower, eye_array(len(pivots)) - upper
