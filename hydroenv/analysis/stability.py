"""The leading eigenvalues of a steady flow."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs

from hydroenv.fem.linear import LinearModel, Modes, Pencil
from hydroenv.fem.physics import Physics
from hydroenv.fem.waves import wave_pencil
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.starts.steady import steady_flow

# The number of default shifts from frequency 0 to the highest one expected, with both ends counted.
_SHIFTS_TO_TOP_FREQUENCY = 8
_MODES_PER_SHIFT = 4


def steady_pencil(physics: Physics, wavenumber: float = 0) -> Pencil:
    """Return E and A of E x' = A x, for small perturbations of a two-dimensional steady flow.

    Args:
        wavenumber: The perturbations' wavenumber along z.
    """
    with single_threaded_blas():
        steady = steady_flow(physics)
        if wavenumber:
            return wave_pencil(physics, steady, wavenumber)
        return LinearModel(physics, steady).at_rest()


def default_shifts(action_interval: float) -> list[complex]:
    """Return evenly spaced shifts, from frequency 0 to just past the flow's highest frequency.

    A shift is a growth rate plus i times an angular frequency. A flow's default action interval is
    taken to be a tenth of its shortest period. The shifts lie to the right of the imaginary axis,
    so the least stable modes are the nearest to them.
    """
    top_frequency = 2 * np.pi / (10 * action_interval)
    spacing = top_frequency / (_SHIFTS_TO_TOP_FREQUENCY - 1)
    return [spacing * (0.5 + 1j * k) for k in range(_SHIFTS_TO_TOP_FREQUENCY + 1)]


def leading_modes(pencil: Pencil, shifts: Sequence[complex]) -> Modes:
    """Return the modes whose eigenvalues are nearest to the shifts, the fastest growing first.

    Raises:
        SolverError: If no eigenvalue converges.
    """
    noise = np.random.default_rng(0).normal(size=pencil.E.shape[0]).astype(complex)
    first_guess = pencil.E @ noise
    velocities: dict[complex, np.ndarray] = {}  # By eigenvalue.
    with single_threaded_blas(), progress("Eigenvalues", "shifts", total=len(shifts)) as bar:
        for shift in shifts:
            eigenvalues, modes = _eigenpairs_near(pencil, complex(shift), first_guess)
            for eigenvalue, mode in zip(eigenvalues, modes.T, strict=True):
                if eigenvalue.imag < 0:
                    eigenvalue = eigenvalue.conjugate()
                    mode = mode.conj()
                is_duplicate = np.isclose(eigenvalue, list(velocities), rtol=1e-4, atol=1e-6).any()
                if not is_duplicate:
                    velocities[eigenvalue] = (pencil.velocity @ mode).reshape(-1, pencil.components)
            bar.update()
    if not velocities:
        raise SolverError("No eigenvalue converged: give a shift that is nearer to one.")
    by_growth = sorted(velocities, key=lambda eigenvalue: -eigenvalue.real)
    return Modes(np.array(by_growth), np.array([velocities[value] for value in by_growth]))


def _eigenpairs_near(
    pencil: Pencil, shift: complex, first_guess: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a few eigenvalues near a shift, and their eigenvectors as columns.

    Arnoldi's method runs on (A - shift E)^-1 E, whose eigenvalues are 1 / (eigenvalue - shift).
    """
    solve = pencil.saddle.solver(pencil.A - shift * pencil.E)
    shift_invert = LinearOperator(pencil.A.shape, lambda x: solve(pencil.E @ x), dtype=complex)
    try:
        inverted, modes = eigs(
            shift_invert, _MODES_PER_SHIFT, v0=first_guess, ncv=40, maxiter=4, tol=1e-8
        )
    except ArpackNoConvergence as incomplete:
        # Only damped modes, which crowd together, converge that slowly. The others are enough.
        inverted = incomplete.eigenvalues
        modes = incomplete.eigenvectors
    return shift + 1 / inverted, modes
