"""The search for the least stable eigenvalues, at every frequency that the mesh can hold.

Arnoldi's method runs at one shift after another. A run shows where eigenvalues are, and also where
none can be. Its start is random, and so holds a share of every mode. Each step multiplies a mode's
share by a known factor, and keeps the vector's norm at 1. Where the product of those factors is
huge, a mode would have outgrown the vector, so there is none. New shifts go to the points that no
run has cleared in this way, until no such point is left to the right of the eigenvalues sought.

All values are in scaled units.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eig

from hydroenv.fem.linear import Pencil
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress

_ARNOLDI_STEPS = 50
_MAX_SHIFTS = 400
_CONVERGED_RESIDUAL = 1e-10
# A mode is missed if its share of the random start is below this share of the usual one. The
# probability of that is the square of this number.
_LEAST_SHARE = 1e-3
_SLOW_RATE = 0.1  # Distances between eigenvalues below this rate are not measured relatively.
_RESOLUTION = 1e-5  # Eigenvalues within this relative distance are found as one cluster.
_FIRST_SHIFT = 0.1 + 0.1j
_GRID_RATIO = 1.01  # Of the frequencies of neighbouring points that must be cleared.


def cluster_radius(eigenvalue: complex | np.ndarray) -> np.ndarray:
    """Return the distance from an eigenvalue within which the search does not tell others apart."""
    return _RESOLUTION * np.maximum(np.abs(eigenvalue), _SLOW_RATE)


class _Run:
    """The result of Arnoldi's method on (A - shift E)^-1 E, whose eigenvalues are 1 / (s - shift).

    Attributes:
        estimates: The Ritz values as estimates of the eigenvalues s, nearest to the shift first.
        is_converged: [estimate] whether the estimate is an eigenvalue.
    """

    def __init__(self, pencil: Pencil, shift: complex, rng: np.random.Generator) -> None:
        self.shift = shift
        hessenberg, size = _arnoldi(pencil, shift, rng)
        ritz_values, vectors = eig(hessenberg[:-1])
        step_norms = np.abs(np.diagonal(hessenberg, -1))
        self._ritz_values = ritz_values
        self._log_threshold = np.log(step_norms).sum() + np.log(np.sqrt(size) / _LEAST_SHARE)

        moduli = np.abs(ritz_values)
        # The constraints have infinite eigenvalues, which appear as Ritz values of 0.
        finite = [i for i in np.argsort(-moduli) if moduli[i] > 1e-7 * np.median(moduli)]
        residuals = step_norms[-1] * np.abs(vectors[-1]) / moduli
        self.estimates = shift + 1 / ritz_values[finite]
        self.is_converged = residuals[finite] < _CONVERGED_RESIDUAL

    def clears(self, points: np.ndarray) -> np.ndarray:
        """Return [point] whether the run shows that there is no eigenvalue at each point."""
        with np.errstate(divide="ignore", invalid="ignore"):
            inverted = 1 / (points - self.shift)
            log_growth = np.log(np.abs(inverted[:, None] - self._ritz_values)).sum(axis=1)
        return log_growth > self._log_threshold


def _arnoldi(pencil: Pencil, shift: complex, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Return the Hessenberg matrix of a run from a random start, and the length of its vectors.

    The vectors leave out the pressures, and are scaled so that their norm is nearly the L2 norm.
    """
    factors = pencil.factor(shift)
    masses = pencil.mass.diagonal()
    has_mass = np.flatnonzero(masses)
    roots = np.sqrt(masses[has_mass])
    E = pencil.E[:, has_mass].astype(complex)
    size = len(has_mass)

    basis = np.zeros((_ARNOLDI_STEPS + 1, size), dtype=complex)
    hessenberg = np.zeros((_ARNOLDI_STEPS + 1, _ARNOLDI_STEPS), dtype=complex)
    start = rng.normal(size=size) + 1j * rng.normal(size=size)
    basis[0] = start / np.linalg.norm(start)
    for k in range(1, _ARNOLDI_STEPS + 1):
        image = roots * factors.solve(E @ (basis[k - 1] / roots))[has_mass]
        image_norm = np.linalg.norm(image)
        extend_basis(basis, hessenberg, k, image)
        if abs(hessenberg[k, k - 1]) < 1e-14 * image_norm:  # A tiny mesh has no further modes.
            break
    return hessenberg[: k + 1, :k], size


def extend_basis(basis: np.ndarray, hessenberg: np.ndarray, k: int, vector: np.ndarray) -> None:
    """Orthonormalise a vector into row k of the basis, and fill column k - 1 of `hessenberg`."""
    for _ in range(2):  # One pass of Gram-Schmidt leaves the vector short of orthogonal.
        components = (basis[:k] @ vector.conj()).conj()
        hessenberg[:k, k - 1] += components
        vector -= components @ basis[:k]
    hessenberg[k, k - 1] = np.linalg.norm(vector)
    basis[k] = vector / hessenberg[k, k - 1]


class Spectrum:
    """The eigenvalues of a pencil, as far as they have been searched for.

    Attributes:
        eigenvalues: All that have converged, the least stable first. Of each conjugate pair and of
            each cluster there is one.
    """

    def __init__(self, pencil: Pencil) -> None:
        self._pencil = pencil
        self._runs: list[_Run] = []
        self._rng = np.random.default_rng(0)
        self.eigenvalues = np.zeros(0, dtype=complex)

    def least_stable(self, count: int) -> np.ndarray:
        """Return the `count` eigenvalues that lie farthest to the right."""
        self._search(count)
        return self.eigenvalues[:count]

    def not_damped(self) -> np.ndarray:
        """Return the eigenvalues that lie on the imaginary axis, or to its right."""
        self._search(count=None)
        return self.eigenvalues[self.eigenvalues.real > -cluster_radius(self.eigenvalues)]

    def near(self, shifts: Sequence[complex], count: int) -> np.ndarray:
        """Return those that converge of the `count` eigenvalues nearest to each shift.

        Raises:
            SolverError: If none converges.
        """
        eigenvalues = np.zeros(0, dtype=complex)
        for shift in shifts:
            # The offset keeps the matrix regular if the shift is itself an eigenvalue.
            offset = 100 * cluster_radius(shift)
            run = _Run(self._pencil, complex(shift + offset), np.random.default_rng(0))
            nearest = run.estimates[:count]
            eigenvalues = _merged(eigenvalues, nearest[run.is_converged[:count]])
        if not len(eigenvalues):
            raise SolverError("No eigenvalue converged: give a shift that is nearer to one.")
        return eigenvalues

    def _search(self, count: int | None) -> None:
        """Run until all is known to the right of eigenvalue number `count`, or else of 0."""
        with progress("Eigenvalues", "shifts") as bar:
            for _ in range(_MAX_SHIFTS):
                shift = self._next_shift(count)
                if shift is None:
                    return
                run = _Run(self._pencil, shift, self._rng)
                self._runs.append(run)
                self.eigenvalues = _merged(self.eigenvalues, run.estimates[run.is_converged])
                bar.update()
        raise SolverError(
            f"The search for eigenvalues did not converge in {_MAX_SHIFTS} shifts, as when damped "
            "ones crowd. Ask for fewer modes, or for those near a shift."
        )

    def _next_shift(self, count: int | None) -> complex | None:
        """Return a shift near the lowest point that is still in doubt, or None without any."""
        if not self._runs:
            return _FIRST_SHIFT
        if count is None:
            doubts = self._doubts(floor=0)
        elif count <= len(self.eigenvalues):
            doubts = self._doubts(floor=self.eigenvalues[count - 1].real)
        else:
            doubts = self._unexplained(self._open_estimates())
            if not len(doubts):
                raise SolverError(
                    f"Only {len(self.eigenvalues)} eigenvalues were found: ask for fewer modes."
                )
        if not len(doubts):
            return None
        doubt = doubts[np.abs(doubts).argmin()]
        # The nearest run fell short of this point. Its distance tells how far a run can reach here.
        reach = min(abs(run.shift - doubt) for run in self._runs)
        return complex(doubt + reach * (0.25 + 0.6j))

    def _doubts(self, floor: float) -> np.ndarray:
        """Return the points with a growth rate from `floor` up at which an eigenvalue may hide."""
        # The region that a run leaves in doubt consists of islands around its estimates.
        estimates = self._open_estimates()
        on_islands = np.maximum(estimates.real, floor) + 1j * estimates.imag
        return self._unexplained(np.append(on_islands, floor + self._grid()))

    def _grid(self) -> np.ndarray:
        """Return points on the imaginary axis and to its right, up to the mesh's fastest rate."""
        pencil = self._pencil
        masses = pencil.E.diagonal()
        has_mass = np.flatnonzero(masses)
        row_sums = abs(pencil.A[has_mass][:, has_mass]).sum(axis=1)
        fastest = max((row_sums / masses[has_mass]).max(), 1)
        size = round(np.log(fastest / _SLOW_RATE + 1) / np.log(_GRID_RATIO))
        radii = np.geomspace(_SLOW_RATE, fastest + _SLOW_RATE, size) - _SLOW_RATE
        rays = np.outer(radii[::10], np.exp(1j * np.radians([0, 30, 60, 80])))
        return np.append(1j * radii, rays)

    def _open_estimates(self) -> np.ndarray:
        """Return the estimates of all runs that did not converge."""
        return _upper(np.concatenate([run.estimates[~run.is_converged] for run in self._runs]))

    def _unexplained(self, points: np.ndarray) -> np.ndarray:
        """Return the points that no run clears, and that are no known eigenvalue."""
        for run in self._runs:
            points = points[~run.clears(points)]
        distances = np.abs(points[:, None] - self.eigenvalues)
        return points[(distances > cluster_radius(self.eigenvalues)).all(axis=1)]


def _upper(values: np.ndarray) -> np.ndarray:
    """Return the member of each conjugate pair that has no negative frequency."""
    return values.real + 1j * np.abs(values.imag)


def _merged(known: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the known eigenvalues with the candidates that are new, the least stable first."""
    for candidate in _upper(candidates):
        if (np.abs(known - candidate) > cluster_radius(candidate)).all():
            known = np.append(known, candidate)
    return known[np.argsort(-known.real, kind="stable")]
