"""The right and left eigenvectors of a known eigenvalue, which may be a repeated one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, schur
from scipy.sparse import sparray

from hydroenv.analysis.spectrum import cluster_radius
from hydroenv.fem.linear import Pencil
from hydroenv.runtime.errors import SolverError

_ITERATIONS = 4
_BLOCK_SIZES = (2, 5, 17)
_MAX_RESIDUAL = 1e-8
# As shares of a cluster's radius: the shift's distance from the estimate, and the size below which
# a growth rate, or a difference between eigenvalues, is round-off.
_SHIFT_OFFSET = 0.1
_ROUND_OFF = 1e-4


class Eigentriple(NamedTuple):
    """An eigenvalue in scaled units, with vectors for which left^H E right is 1."""

    eigenvalue: complex
    right: np.ndarray
    left: np.ndarray


def eigentriples(pencil: Pencil, estimate: complex) -> list[Eigentriple]:
    """Return every mode of the cluster at an estimate, by inverse iteration on blocks of vectors.

    The block grows until it has a vector to spare. So a repeated eigenvalue, such as those of a
    periodic flow, gets all its modes. A real eigenvalue gets real vectors.

    Raises:
        SolverError: If the iteration does not converge.
    """
    radius = float(cluster_radius(estimate))
    centre = estimate.real if abs(estimate.imag) < radius else estimate
    offset = _SHIFT_OFFSET * radius
    factors = pencil.factor(centre + offset)
    roots = np.sqrt(pencil.mass.diagonal())[:, None]
    rng = np.random.default_rng(0)
    for block_size in _BLOCK_SIZES:
        start = rng.normal(size=(pencil.E.shape[0], block_size))
        rights = _cluster_basis(factors.solve, pencil.E, roots, start, radius + offset)
        if rights.shape[1] < block_size:
            break
    lefts = _cluster_basis(factors.solve_adjoint, pencil.E.T, roots, start, radius + offset)
    if 0 < rights.shape[1] == lefts.shape[1] < block_size:
        triples = _diagonalised(pencil, rights, lefts, _ROUND_OFF * radius)
        if all(_residual(pencil, triple) < _MAX_RESIDUAL for triple in triples):
            return triples
    raise SolverError(
        f"The modes of the eigenvalue {estimate:.5g} (in scaled units) did not converge, as it is "
        "too sensitive to round-off. Ask for fewer modes."
    )


def biorthogonalised(pencil: Pencil, triples: list[Eigentriple]) -> list[Eigentriple]:
    """Return the triples without the shares of each other that round-off leaves in left vectors.

    Those shares are inversely proportional to the distances between the eigenvalues.
    """
    conjugates = [triple for triple in triples if triple.eigenvalue.imag]
    rights = [triple.right for triple in triples] + [each.right.conj() for each in conjugates]
    lefts = np.array([each.left for each in triples] + [each.left.conj() for each in conjugates])
    momenta = np.array([pencil.E @ right for right in rights])
    corrected = []
    for number, triple in enumerate(triples):
        shares = momenta.conj() @ triple.left
        shares[number] -= 1
        left = triple.left - shares @ lefts
        corrected.append(triple._replace(left=left if triple.eigenvalue.imag else left.real))
    return corrected


def _cluster_basis(
    solve: Callable[[np.ndarray], np.ndarray],
    E: sparray,
    roots: np.ndarray,
    block: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Return columns that span the modes whose eigenvalues are within `reach` of the shift.

    Args:
        roots: [entry, 1] the weights with which a vector's norm is nearly its L2 norm.
        block: [entry, column] the vectors from which the iteration starts.
    """
    inverse_roots = np.divide(1, roots, out=np.zeros_like(roots), where=roots > 0)
    for _ in range(_ITERATIONS):
        basis, _ = qr(roots * block, mode="economic")
        block = solve(E @ (inverse_roots * basis))

    def is_in_cluster(value: complex, imaginary_part: float = 0) -> bool:
        """Test an eigenvalue of the inverse. A real matrix gives its two parts one by one."""
        return abs(value + 1j * imaginary_part) * reach > 1

    _, vectors, size = schur(basis.conj().T @ (roots * block), sort=is_in_cluster)
    return block @ vectors[:, :size]


def _diagonalised(
    pencil: Pencil, rights: np.ndarray, lefts: np.ndarray, round_off: float
) -> list[Eigentriple]:
    """Return the modes within the right and the left subspace of a cluster.

    The modes of a repeated eigenvalue are not unique. They are chosen to be orthogonal.
    """
    triangle = np.linalg.cholesky(rights.conj().T @ (pencil.mass @ rights))
    rights = rights @ np.linalg.inv(triangle).conj().T
    lefts = lefts @ np.linalg.inv(lefts.conj().T @ (pencil.E @ rights)).conj().T
    projected = lefts.conj().T @ (pencil.A @ rights)

    identity = np.eye(len(projected))
    mean = projected.diagonal().mean()
    if np.abs(projected - mean * identity).max() < round_off:
        eigenvalues = np.full(len(projected), mean)
        vectors = identity
    else:
        eigenvalues, vectors = np.linalg.eig(projected)
    rights = rights @ vectors
    lefts = lefts @ np.linalg.inv(vectors).conj().T

    triples = []
    for eigenvalue, right, left in zip(eigenvalues, rights.T, lefts.T, strict=True):
        growth_rate = eigenvalue.real if abs(eigenvalue.real) > round_off else 0.0
        if eigenvalue.imag >= 0:
            triples.append(Eigentriple(complex(growth_rate, eigenvalue.imag), right, left))
    return triples


def _residual(pencil: Pencil, triple: Eigentriple) -> float:
    """Return the larger residual of the two vectors, relative to the terms that cancel in it."""
    shifted = pencil.A - triple.eigenvalue * pencil.E
    residuals = []
    for matrix, vector in ((shifted, triple.right), (shifted.T, triple.left.conj())):
        terms = abs(matrix) @ np.abs(vector)
        residuals.append(np.linalg.norm(matrix @ vector) / np.linalg.norm(terms))
    return float(np.max(residuals))
