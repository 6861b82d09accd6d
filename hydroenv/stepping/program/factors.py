"""Linear solves as two sparse products in place."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron, tril, triu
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


def _factor(system: csr_array, tolerance: float) -> list[csr_array]:
    lu = splu(
        system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    # Scaled by the pivots, both factors have a unit diagonal and act on values the size of x.
    pivots = lu.U.diagonal()
    lower = tril(diags_array(1 / pivots) @ lu.L @ diags_array(pivots), -1, format="csr")
    upper = triu(diags_array(1 / pivots) @ lu.U, 1, format="csr")
    for factor in (lower, upper):
        factor.data[np.abs(factor.data) < tolerance] = 0
    return [csr_array(diags_array(1 / pivots) - lower), csr_array(eye_array(len(pivots)) - upper)]


def _interleaved(u: list[csr_array], v: list[csr_array], tolerance: float) -> list[csr_array]:
    """Where a row of v is within the tolerance of u's, it becomes that: one then serves both."""
    both = []
    for of_u, of_v in zip(u, v, strict=True):
        change, diagonal = of_v - of_u, of_u.diagonal()
        change.setdiag(change.diagonal() / diagonal)
        is_own = abs(change).max(axis=1).toarray().ravel() > tolerance
        of_v = diags_array(1.0 * is_own) @ of_v + diags_array(1.0 * ~is_own) @ of_u
        pair = (kron(f, csr_array(np.diag(c)), "csr") for f, c in [(of_u, [1, 0]), (of_v, [0, 1])])
        both.append(csr_array(sum(pair)))
    return both
