"""Linear solves as two sparse products in place."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, tril, triu
from scipy.sparse.linalg import splu

from hydroenv.stepping.program.operations import Rows

# Factors solve only for a correction to an extrapolation, which is a thousand times smaller than
# the field. So they may be that much less precise, and as they decay fast, most entries go.
DROP_TOLERANCE = {"float32": 1e-4, "float64": 1e-12}


def sweeps(parts: Sequence[csr_array], tolerance: float, dtype: np.dtype) -> tuple[Rows, Rows]:
    """The forward and backward sweeps that turn b into x, where `matrix @ x = b`.

    Args:
        parts: The matrix, or two that act on alternate slots, in the order of elimination. They
            must need no pivoting.
        tolerance: Entries of the factors that pass on less than this share of x are dropped.
    """
    forward, backward = zip(*(_factor(part, tolerance) for part in parts), strict=True)
    rows = np.arange(parts[0].shape[0])
    return Rows.of(forward, rows, dtype), Rows.of(backward, rows[::-1], dtype)


def _factor(system: csr_array, tolerance: float) -> tuple[csr_array, csr_array]:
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
