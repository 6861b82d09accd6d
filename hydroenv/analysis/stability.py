"""The leading eigenvalues of a linear model."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs

from hydroenv.fem.linear import LinearModel
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import one_core

_SHIFTS, _PER_SHIFT = 8, 4


def default_shifts(action_interval: float) -> list[complex]:
    """Up to the fastest frequency of a flow whose default interval is a tenth of that period.

    They stand to the right of the imaginary axis, where the least stable modes are the nearest.
    """
    spacing = 2 * np.pi / (10 * action_interval) / (_SHIFTS - 1)
    return [spacing * (0.5 + 1j * k) for k in range(_SHIFTS + 1)]


def leading_modes(model: LinearModel, shifts: Sequence[complex]) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues nearest the shifts, fastest growing first and one of each conjugate pair,
    and their velocities [mode, node, 2]. The actuators are at rest."""
    fluid = slice(-model.B.shape[1])
    E, A, velocity = model.E[fluid, fluid], model.A[fluid, fluid], model.velocity[:, fluid]
    first_guess = E @ np.random.default_rng(0).normal(size=E.shape[0]).astype(complex)
    found: dict[complex, np.ndarray] = {}
    with one_core(), progress("Eigenvalues", "shifts", total=len(shifts)) as bar:
        for shift in map(complex, shifts):
            solve = model.saddle.solver(A - shift * E)
            inverse = LinearOperator(A.shape, lambda x, solve=solve: solve(E @ x), dtype=complex)
            try:
                nearness, modes = eigs(
                    inverse, _PER_SHIFT, v0=first_guess, ncv=40, maxiter=4, tol=1e-8
                )
            except ArpackNoConvergence as partial:  # Only damped modes, which crowd, are that slow.
                nearness, modes = partial.eigenvalues, partial.eigenvectors
            for value, mode in zip(shift + 1 / nearness, modes.T, strict=True):
                value, mode = (value.conjugate(), mode.conj()) if value.imag < 0 else (value, mode)
                if not np.isclose(value, list(found), rtol=1e-4, atol=1e-6).any():
                    found[value] = (velocity @ mode).reshape(-1, 2)
            bar.update()
    if not found:
        raise SolverError("No eigenvalue converged: give a shift that is nearer to one.")
    values = sorted(found, key=lambda value: -value.real)
    return np.array(values), np.array([found[value] for value in values])
