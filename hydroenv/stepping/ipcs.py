"""The coefficients of the scheme: incremental pressure correction on BDF2.

With D(u) = (3/2 u - 2 u0 + 1/2 u1) / dt, a fixed wind U and u0, u1, u2 the past levels, a step is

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
# Second order like (2, -1), but stable for pure convection, which that is not.
EXTRAPOLATION = (8 / 3, -7 / 3, 2 / 3)
# The rotational term thins the pressure's error at walls; all of it would shorten the step.
CHI = 0.5


def lagrange_weights(known: ArrayLike, wanted: ArrayLike) -> np.ndarray:
    """[wanted, known] weights of the polynomial through values at the known times."""
    known, wanted = np.asarray(known, dtype=float), np.asarray(wanted, dtype=float)
    weights = np.ones((len(wanted), len(known)))
    for j, time in enumerate(known):
        for other in np.delete(known, j):
            weights[:, j] *= (wanted - other) / (time - other)
    return weights


@lru_cache(maxsize=256)
def respacing(ratio: float) -> np.ndarray:
    """[new level, old level] weights that move a history onto a step `ratio` times as long."""
    return lagrange_weights(np.arange(LEVELS), np.arange(LEVELS) * ratio)


def respaced(fields: Fields, ratio: float, transposed: bool = False) -> Fields:
    """With the history interpolated onto a step `ratio` times as long; or the adjoint of that."""
    if ratio == 1:
        return fields
    weights = respacing(ratio).T if transposed else respacing(ratio)
    values = np.empty(fields.values.size)
    history, instant = np.split(values, [fields.history.size])
    np.matmul(weights, fields.history, out=history.reshape(LEVELS, -1))
    instant[:] = fields.instant
    return Fields(values.reshape(fields.values.shape), fields.layout)
