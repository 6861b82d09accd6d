"""The coefficients of the scheme: incremental pressure correction on BDF2.

With D(u) = (3/2 u - 2 u0 + 1/2 u1) / dt, a fixed base flow U and the past levels u0, u1, u2, a
step is

    u* = 8/3 u0 - 7/3 u1 + 2/3 u2
    p* = p + (2 psi0 - 1/2 psi1) / dt
    D(u) + U . grad u + (u* - U) . grad u* - nu lap u + grad p* = 0
    lap psi = div u
    p += 3/2 psi / dt - chi nu div u

The divergence-free velocity, u - grad psi, is never formed: the past potentials in p* stand for
it. Every matrix depends on dt alone. See docs/numerics.md.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import LEVELS, Fields

BDF2 = (3 / 2, -2, 1 / 2)
# Of second order like (2, -1), but unlike (2, -1) it is stable for pure convection.
EXTRAPOLATION = (8 / 3, -7 / 3, 2 / 3)
# The weight of the rotational term, which thins the layer of pressure error at walls. A weight of 1
# would need a shorter dt.
CHI = 0.5


def lagrange_weights(known: ArrayLike, wanted: ArrayLike) -> np.ndarray:
    """Return [wanted, known] the weights of polynomial interpolation from the known times."""
    known = np.asarray(known, dtype=float)
    wanted = np.asarray(wanted, dtype=float)
    weights = np.ones((len(wanted), len(known)))
    for j, time in enumerate(known):
        for other in np.delete(known, j):
            weights[:, j] *= (wanted - other) / (time - other)
    return weights


@lru_cache(maxsize=256)
def respacing(ratio: float) -> np.ndarray:
    """Return [new level, old level] weights that interpolate a history to `ratio` times its dt."""
    return lagrange_weights(np.arange(LEVELS), np.arange(LEVELS) * ratio)


def respaced(fields: Fields, ratio: float, transposed: bool = False) -> Fields:
    """Return the fields with their history interpolated to `ratio` times its dt.

    Args:
        transposed: Whether to apply the adjoint of the interpolation instead.
    """
    if ratio == 1:
        return fields
    weights = respacing(ratio).T if transposed else respacing(ratio)
    values = np.empty(fields.values.size)
    history, instant = np.split(values, [fields.history.size])
    np.matmul(weights, fields.history, out=history.reshape(LEVELS, -1))
    instant[:] = fields.instant
    return Fields(values.reshape(fields.values.shape), fields.layout)
