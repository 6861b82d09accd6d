"""Small dense state-space models, and their balanced truncation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from hydroenv.runtime.errors import SolverError

_MAX_DOUBLINGS = 60
_NEGLIGIBLE_POWER = 1e-9  # A Gramian's sum ends where the norm of the powers of A is below this.
_NEGLIGIBLE_HANKEL_VALUE = 1e-11  # As a share of the largest.
# These are distances from z = -1, where s is infinite. The distance d stands for s = -2 shift / d.
_INSTANT_POLE = 1e-4
_FASTEST_POLE = 1e-7


class Dense(NamedTuple):
    """The model x' = A x + B u, y = C x + D u."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray

    def response(self, points: np.ndarray) -> np.ndarray:
        """Return [point, output, input] C (s - A)^-1 B + D, at some complex numbers s."""
        if not len(self.A):
            return np.tile(self.D.astype(complex), (len(points), 1, 1))
        triangle, vectors = linalg.rsf2csf(*linalg.schur(self.A))
        inputs = vectors.conj().T @ self.B
        identity = np.eye(len(self.A))
        states = [
            linalg.solve_triangular(s * identity - triangle, inputs, check_finite=False)
            for s in points
        ]
        return np.einsum("yx,pxu->pyu", self.C @ vectors, states, optimize=True) + self.D

    def in_parallel(self, other: "Dense") -> "Dense":
        """Return the sum of two models. This one's states come first."""
        return Dense(
            A=linalg.block_diag(self.A, other.A),
            B=np.vstack([self.B, other.B]),
            C=np.hstack([self.C, other.C]),
            D=self.D + other.D,
        )

    def without_states_faster_than(self, rate: float) -> "Dense":
        """Return the model in which each state that decays at more than a rate settles at once."""
        fast = np.flatnonzero(-self.A.diagonal() > rate)
        # The whole is [A B; C D], from which the fast states' rows and columns are eliminated.
        whole = np.block([[self.A, self.B], [self.C, self.D]])
        whole -= whole[:, fast] @ np.linalg.solve(whole[np.ix_(fast, fast)], whole[fast])
        whole = np.delete(np.delete(whole, fast, axis=0), fast, axis=1)
        size = len(self.A) - len(fast)
        of_states, of_outputs = np.vsplit(whole, [size])
        return Dense(*np.hsplit(of_states, [size]), *np.hsplit(of_outputs, [size]))

    def sampled(self, interval: float) -> "Dense":
        """Return the model x[k + 1] = A x[k] + B u[k], for inputs that are held for an interval."""
        size, input_count = self.B.shape
        generator = np.pad(np.hstack([self.A, self.B]), [(0, input_count), (0, 0)])
        propagator = linalg.expm(interval * generator)
        return self._replace(A=propagator[:size, :size], B=propagator[:size, size:])


@dataclass(frozen=True)
class Bilinear:
    """A model in continuous time, written in the variable z = (shift + s) / (shift - s).

    The map takes the stable half plane to the unit disc, and keeps the Hankel singular values. A
    flow's fastest poles then lie near -1, so the matrices stay well scaled however stiff it is.
    """

    in_z: Dense
    shift: float

    def response(self, omegas: np.ndarray) -> np.ndarray:
        """Return the gains [omega, output, input] at some angular frequencies."""
        return self.in_z.response((self.shift + 1j * omegas) / (self.shift - 1j * omegas))

    def in_continuous_time(self) -> Dense:
        """Return the same model in the variable s."""
        A, B, C, D = self.in_z
        identity = np.eye(len(A))
        inverse = np.linalg.inv(identity + A)
        scale = np.sqrt(2 * self.shift)
        return Dense(
            A=self.shift * (A - identity) @ inverse,
            B=scale * inverse @ B,
            C=scale * C @ inverse,
            D=D - C @ inverse @ B,
        )

    def made_stable(self) -> Self:
        """Return the model with each unstable pole replaced by its mirror image through s = 0."""
        stable, unstable = _split(self.in_z, lambda z: abs(z) < 1)
        mirrored = unstable._replace(A=np.linalg.inv(unstable.A))
        return replace(self, in_z=stable.in_parallel(mirrored))

    def balanced(self) -> Self:
        """Return a stable model with its states sorted by their Hankel singular values.

        An actuator without a lag accelerates the fluid at once, so a force grows with the frequency
        without bound. That shows as a pole at infinity, whose Hankel value would drown all others
        in round-off. Such poles are made finite, and are balanced apart from the rest.
        """
        slow, instant = _split(self.in_z, lambda z: abs(z + 1) > _INSTANT_POLE)
        finite = instant._replace(A=instant.A + _FASTEST_POLE * np.eye(len(instant.A)))
        slow, slow_sizes = _balanced(slow)
        finite, finite_sizes = _balanced(finite)
        order = np.argsort(-np.append(slow_sizes, finite_sizes), kind="stable")
        A, B, C, D = slow.in_parallel(finite)
        return replace(self, in_z=Dense(A[np.ix_(order, order)], B[order], C[:, order], D))

    def truncated(self, order: int) -> Self:
        """Return the model of the first states. That of a balanced model is stable too."""
        A, B, C, D = self.in_z
        return replace(self, in_z=Dense(A[:order, :order], B[:order], C[:, :order], D))


def _split(model: Dense, is_first: Callable[[complex], bool]) -> tuple[Dense, Dense]:
    """Return two models whose sum is this one. The first has the poles that pass a test, and D."""
    A, B, C, D = model
    count = len(A)
    if count:
        A, vectors, count = linalg.schur(A, sort=lambda real, imag: is_first(complex(real, imag)))
        B = vectors.T @ B
        C = C @ vectors
    first = slice(count)
    second = slice(count, None)
    if 0 < count < len(A):
        coupling = linalg.solve_sylvester(A[first, first], -A[second, second], -A[first, second])
        B[first] -= coupling @ B[second]
        C[:, second] += C[:, first] @ coupling
    return (
        Dense(A[first, first], B[first], C[:, first], D),
        Dense(A[second, second], B[second], C[:, second], 0 * D),
    )


def _balanced(model: Dense) -> tuple[Dense, np.ndarray]:
    """Return the balanced form of a stable model in z, and its Hankel singular values.

    States that round-off cannot tell from nothing are left out.
    """
    A, B, C, D = model
    reached = _gramian_factor(A, B)
    seen = _gramian_factor(A.T, C.T)
    left, sizes, right = np.linalg.svd(seen.T @ reached, full_matrices=False)
    sizes = sizes[sizes > _NEGLIGIBLE_HANKEL_VALUE * sizes.max(initial=0)]
    to_balanced = (seen @ left[:, : len(sizes)] / np.sqrt(sizes)).T
    from_balanced = reached @ right[: len(sizes)].T / np.sqrt(sizes)
    return Dense(to_balanced @ A @ from_balanced, to_balanced @ B, C @ from_balanced, D), sizes


def _gramian_factor(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return Z, such that Z Z^T is the sum of A^k B B^T (A^T)^k over all k.

    Each round doubles the number of terms. Forming the sum itself would lose half the digits.
    """
    factor = np.linalg.qr(B.T, mode="r")
    power = A.T
    for _ in range(_MAX_DOUBLINGS):
        if np.linalg.norm(power) < _NEGLIGIBLE_POWER:
            return factor.T
        factor = np.linalg.qr(np.vstack([factor, factor @ power]), mode="r")
        power = power @ power
    raise SolverError("A Gramian does not converge, as the model has a pole without damping.")
