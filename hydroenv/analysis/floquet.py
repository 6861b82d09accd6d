"""Floquet multipliers of waves along z, by Arnoldi's method on the span's own time steps."""

import warnings
from collections.abc import Callable
from math import ceil

import numpy as np

from hydroenv.analysis.orbit import Orbit, no_readout, stepped
from hydroenv.fem.fields import Fields, Layout
from hydroenv.fem.linear import Modes
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.waves import one_wavelength
from hydroenv.runtime.errors import InputError, SolverError, SolverWarning
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import one_core
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import DEFAULT_BUDGET, MOST_DAMPING
from hydroenv.stepping.ipcs import respaced

# The wave's greatest value. Its square lies in other modes along z, so the error is of third order.
_SIZE = 1e-5
_FAINT = 1e-6  # A smaller multiplier is lost in the orbit's round-off.
_TOLERANCE, _MAX_PERIODS = 1e-3, 40


def leading_multipliers(orbit: Orbit, wavenumber: float, count: int) -> Modes:
    """Up to so many, with their velocities at the orbit's start."""
    with one_core():
        period = _Period(orbit, wavenumber)
        values, vectors = _arnoldi(
            period, _noise(orbit.fields, period.layout), count, f"Wavenumber {wavenumber:g}"
        )
    waves = [Fields(vector, period.layout) for vector in vectors]
    return Modes(values, np.array([np.column_stack([w["velocity"], w[SPANWISE]]) for w in waves]))


def _noise(fields: Fields, layout: Layout) -> np.ndarray:
    """Mostly where the flow is unsteady. Elsewhere it would take many periods to be swept out."""
    now, before, _ = (level[fields.layout.slices["velocity"]] for level in fields.history)
    weights = np.linalg.norm((now - before).reshape(-1, 2), axis=1) + 1e-12
    u, v, w = weights * np.random.default_rng(0).normal(size=(3, len(weights)))
    return layout.fields(velocity=np.column_stack([u, v]), **{SPANWISE: w}).values


class _Period:
    """What one period makes of a wave. Its values are those of the sine along z for w, and of the
    cosine for the rest. They include the history and the pressure, so the map is the scheme's own.
    """

    def __init__(self, orbit: Orbit, wavenumber: float) -> None:
        physics = one_wavelength(orbit.physics, wavenumber)
        shortening = max(orbit.dt * physics.damping / MOST_DAMPING, 1)
        if shortening > DEFAULT_BUDGET:
            raise InputError(
                f"Viscosity wipes out a wavenumber of {wavenumber:g}: use a lower one."
            )
        self._steps = ceil(orbit.period / orbit.dt * shortening)
        self._dt = orbit.period / self._steps
        self._base = physics.layout.extruded(respaced(orbit.fields, self._dt / orbit.dt))
        self._engine = EngineChoice().build(physics, no_readout(physics), orbit.base_flow)

        _, cosine, sine, _ = physics.span.modes
        # A body's motion and a drive belong to the whole span.
        along_z = {v.name: cosine for v in physics.layout.variables if v.lives_on != "domain"}
        self._along_z = physics.layout.fields(**along_z | {SPANWISE: sine}).values
        self.layout = physics.layout.plane

    def __call__(self, wave: np.ndarray) -> np.ndarray:
        scale = _SIZE / np.abs(wave).max()
        start = Fields(self._base.values + scale * wave[:, None] * self._along_z, self._base.layout)
        end = stepped(self._engine, start, self._dt, self._steps)
        return (end.values * self._along_z).sum(axis=1) / scale


def _arnoldi(
    period: Callable[[np.ndarray], np.ndarray], start: np.ndarray, count: int, title: str
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues, as far as they converge, and [mode, value] their vectors.

    A product takes seconds, so it checks after each; ARPACK would only after a whole basis.
    """
    basis, H = np.zeros((_MAX_PERIODS + 1, len(start))), np.zeros((_MAX_PERIODS + 1, _MAX_PERIODS))
    with progress(title, "periods") as bar:
        start = period(start)  # Noise breaks the constraints, and would swamp the residuals.
        basis[0] = start / np.linalg.norm(start)
        for k in range(1, _MAX_PERIODS + 1):
            new = period(basis[k - 1])
            for _ in range(2):  # Once leaves it short of orthogonal.
                H[:k, k - 1] += (parts := basis[:k] @ new)
                new -= parts @ basis[:k]
            H[k, k - 1] = np.linalg.norm(new)
            basis[k] = new / H[k, k - 1]
            bar.update()

            values, vectors = np.linalg.eig(H[:k, :k])
            sizes, residuals = np.abs(values), H[k, k - 1] * np.abs(vectors[-1])
            wanted = [i for i in np.argsort(-sizes) if values[i].imag >= 0 and sizes[i] > _FAINT]
            is_found = np.logical_and.accumulate((residuals < _TOLERANCE * sizes)[wanted[:count]])
            if is_found.sum() == count or H[k, k - 1] < _TOLERANCE * _FAINT:
                break
    if not wanted:
        raise SolverError(f"{title} has no multiplier above {_FAINT:g}: use a lower one.")
    if not is_found.any():  # A range of wavenumbers must get past those at which all is damped.
        warnings.warn(
            f"{title}: no multiplier converged in {k} periods, as when damped ones crowd. The one "
            f"that is given has a residual of {residuals[wanted[0]]:.2g}.",
            SolverWarning,
            stacklevel=3,
        )
    found = wanted[: max(is_found.sum(), 1)]
    return values[found].astype(complex), vectors[:, found].T @ basis[:k]
