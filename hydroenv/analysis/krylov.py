"""The largest eigenvalues of a self-adjoint map, by a block Krylov method."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from hydroenv.runtime.errors import InputError, SolverError

_MAX_BLOCKS = 150
_ROUND_OFF = 1e-13  # Of a squared norm, relative to the largest in its block.


def largest_eigenpairs(
    apply: Callable[[np.ndarray], np.ndarray],
    weight: csr_array,
    count: int,
    tolerance: float,
    subject: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest eigenvalues, and their orthonormal vectors as columns.

    The blocks have `count` vectors, so an eigenvalue that is repeated is found as often. The
    convergence is checked after each application of the map, which may take seconds.

    Args:
        apply: A map of [entry, column] vectors. It is self-adjoint and not negative in the inner
            product x^H weight y, and ignores whatever has no norm in that product.
        weight: A symmetric matrix without negative eigenvalues.
        tolerance: The greatest residual, relative to its eigenvalue.
        subject: The eigenvalues' name, for an error.

    Raises:
        SolverError: If the iteration does not converge.
    """
    noise = np.random.default_rng(0).normal(size=(weight.shape[0], count))
    noise[weight.diagonal() == 0] = 0
    block = _orthonormal(noise, weight)
    if block.shape[1] < count:
        raise InputError(f"There are fewer than {count} {subject}: ask for fewer.")
    basis = block
    images = apply(block)
    projected = block.conj().T @ (weight @ images)
    for _ in range(_MAX_BLOCKS):
        values, coefficients = np.linalg.eigh(projected, UPLO="U")
        values = values[::-1][:count]
        coefficients = coefficients[:, ::-1][:, :count]
        # The images of the vectors obey the constraints, and the random start does not.
        mapped = images @ coefficients
        residuals = mapped - (basis @ coefficients) * values
        is_open = ~(norms(residuals, weight) < tolerance * values)
        if not is_open.any():
            return values, mapped / norms(mapped, weight)

        block = residuals[:, is_open]
        for _ in range(2):  # One pass of Gram-Schmidt leaves the block short of orthogonal.
            block = _orthonormal(block - basis @ _products(basis, weight, block), weight)
        if not block.shape[1]:
            break
        new_images = apply(block)
        basis = np.hstack([basis, block])
        images = np.hstack([images, new_images])
        # Only the upper triangle is read.
        padded = np.pad(projected, [(0, block.shape[1]), (0, 0)])
        projected = np.hstack([padded, _products(basis, weight, new_images)])
    raise SolverError(
        f"The {subject} did not converge, as when they crowd or when the smaller ones are lost in "
        "the round-off of the largest."
    )


def norms(columns: np.ndarray, weight: csr_array) -> np.ndarray:
    """Return each column's norm in the inner product x^H weight y."""
    return np.sqrt(np.abs(np.sum(columns.conj() * (weight @ columns), axis=0)))


def _products(basis: np.ndarray, weight: csr_array, block: np.ndarray) -> np.ndarray:
    """Return basis^H weight block, without copying the basis."""
    return ((weight @ block).conj().T @ basis).conj().T


def _orthonormal(block: np.ndarray, weight: csr_array) -> np.ndarray:
    """Return orthonormal columns that span a block, without those that round-off makes."""
    sizes = norms(block, weight)
    block = block[:, sizes > 0] / sizes[sizes > 0]
    squares, directions = np.linalg.eigh(_products(block, weight, block))
    is_kept = squares > _ROUND_OFF * squares.max(initial=0)
    return block @ (directions[:, is_kept] / np.sqrt(squares[is_kept]))
