"""The leading eigenvalues of a steady flow."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs

from hydroenv.fem.linear import LinearModel, Modes, Pencil
from hydroenv.fem.physics import Physics
from hydroenv.fem.waves import wave_pencil
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import one_core
from hydroenv.starts.steady import steady_flow

_SHIFTS, _PER_SHIFT = 8, 4


def steady_pencil(physics: Physics, wavenumber: float = 0) -> Pencil:
    """That of small departures from a two-dimensional steady flow, with a wavenumber along z."""
    with one_core():
        steady = steady_flow(physics)
        if wavenumber:
            return wave_pencil(physics, steady, wavenumber)
        return LinearModel(physics, steady).at_rest()


def default_shifts(action_interval: float) -> list[complex]:
    """Up to the fastest frequency of a flow whose default interval is a tenth of that period.

    They stand to the right of the imaginary axis, where the least stable modes are the nearest.
    """
    spacing = 2 * np.pi / (10 * action_interval) / (_SHIFTS - 1)
    return [spacing * (0.5 + 1j * k) for k in range(_SHIFTS + 1)]


def leading_modes(pencil: Pencil, shifts: Sequence[complex]) -> Modes:
    """Those whose eigenvalues are nearest the shifts."""
    E, A, velocity, components, saddle = pencil
    first_guess = E @ np.random.default_rng(0).normal(size=E.shape[0]).astype(complex)
    found: dict[complex, np.ndarray] = {}
    with one_core(), progress("Eigenvalues", "shifts", total=len(shifts)) as bar:
        for shift in map(complex, shifts):
            solve = saddle.solver(A - shift * E)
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
                    found[value] = (velocity @ mode).reshape(-1, components)
            bar.update()
    if not found:
        raise SolverError("No eigenvalue converged: give a shift that is nearer to one.")
    values = sorted(found, key=lambda value: -value.real)
    return Modes(np.array(values), np.array([found[value] for value in values]))
