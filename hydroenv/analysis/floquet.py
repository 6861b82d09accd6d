"""Floquet multipliers of waves along z, by Arnoldi's method on the span's own time steps."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from hydroenv.analysis.orbit import Orbit, advance_unguarded, no_readout
from hydroenv.analysis.spectrum import extend_basis
from hydroenv.fem.fields import Fields, Layout
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.waves import one_wavelength
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import DEFAULT_BUDGET, MAX_DAMPING
from hydroenv.stepping.ipcs import respaced

# The greatest value of the wave that is added to the orbit. The wave's square lies in other modes
# along z, so the error of the linearisation is of third order.
_WAVE_AMPLITUDE = 1e-5
_MIN_MULTIPLIER = 1e-6  # A smaller multiplier is lost in the orbit's round-off.
_TOLERANCE = 1e-3  # On a multiplier's residual, relative to its modulus.
_MAX_PERIODS = 40


class UnconvergedError(SolverError):
    """No multiplier converged at one wavenumber. A sweep may go on with the next."""


class Multipliers(NamedTuple):
    """Floquet multipliers, the largest first, with one of each conjugate pair.

    Attributes:
        values: [mode] the multipliers.
        velocities: [mode, node, 3] the modes' u, v and w.
    """

    values: np.ndarray
    velocities: np.ndarray


def leading_multipliers(orbit: Orbit, wavenumber: float, count: int) -> Multipliers:
    """Return up to `count` Floquet multipliers, with their modes' velocities at the orbit's start.

    Raises:
        InputError: If viscosity damps the wavenumber too strongly for the time steps.
        SolverError: If the flow diverges, or if every multiplier is lost in round-off.
        UnconvergedError: If no multiplier converges.
    """
    with single_threaded_blas():
        period_map = _PeriodMap(orbit, wavenumber)
        first_wave = _random_wave(orbit.fields, period_map.layout)
        title = f"Wavenumber {wavenumber / orbit.physics.scales.length:g}"
        multipliers, vectors = _arnoldi(period_map, first_wave, count, title)
    waves = [Fields(vector, period_map.layout) for vector in vectors]
    velocities = [np.column_stack([wave["velocity"], wave[SPANWISE]]) for wave in waves]
    return Multipliers(multipliers, np.array(velocities))


def _random_wave(fields: Fields, layout: Layout) -> np.ndarray:
    """Return the values of a random wave that lies mostly where the flow is unsteady.

    Noise elsewhere would take many periods to be swept out of the domain.
    """
    velocity = fields.layout.slices["velocity"]
    last_change = fields.history[0][velocity] - fields.history[1][velocity]
    weights = np.linalg.norm(last_change.reshape(-1, 2), axis=1) + 1e-12
    u, v, w = weights * np.random.default_rng(0).normal(size=(3, len(weights)))
    return layout.fields(velocity=np.column_stack([u, v]), **{SPANWISE: w}).values


class _PeriodMap:
    """The linear map from a small wave along z to the same wave one period of the orbit later.

    A wave's values are the coefficients of the sine along z for w, and of the cosine for all other
    variables. They include the earlier time levels and the pressure, so the map is exactly that of
    the time-stepping scheme.

    Attributes:
        layout: The layout of a wave's values, which is that of one plane.
    """

    def __init__(self, orbit: Orbit, wavenumber: float) -> None:
        physics = one_wavelength(orbit.physics, wavenumber)
        # Diffusion along z is explicit, so a short wave may need shorter steps than the orbit.
        refinement = max(orbit.dt * physics.damping / MAX_DAMPING, 1)
        if refinement > DEFAULT_BUDGET:
            as_given = wavenumber / physics.scales.length
            raise InputError(f"Viscosity wipes out a wavenumber of {as_given:g}: use a lower one.")
        self._steps = ceil(orbit.period / orbit.dt * refinement)
        self._dt = orbit.period / self._steps
        self._orbit_start = physics.layout.extruded(respaced(orbit.fields, self._dt / orbit.dt))
        self._engine = EngineChoice().build(physics, no_readout(physics), orbit.base_flow)

        _, cosine, sine, _ = physics.span.modes
        # A body's motion and a drive belong to the whole span, so they have no wave.
        shapes = {
            variable.name: cosine
            for variable in physics.layout.variables
            if variable.lives_on != "domain"
        }
        shapes[SPANWISE] = sine
        self._shapes_along_z = physics.layout.fields(**shapes).values
        self.layout = physics.layout.plane

    def __call__(self, wave: np.ndarray) -> np.ndarray:
        """Return [value] the wave one period later, from its values in `layout`.

        The wave is scaled down and added to the orbit. After a period, the fields are projected
        onto the wave's orthonormal shapes along z. The orbit itself is uniform along z, so the
        projection removes it, and no unperturbed run is needed.
        """
        scale = _WAVE_AMPLITUDE / np.abs(wave).max()
        perturbation = scale * wave[:, None] * self._shapes_along_z
        start = Fields(self._orbit_start.values + perturbation, self._orbit_start.layout)
        end = advance_unguarded(self._engine, start, self._dt, self._steps)
        return (end.values * self._shapes_along_z).sum(axis=1) / scale


def _arnoldi(
    period_map: Callable[[np.ndarray], np.ndarray], start: np.ndarray, count: int, title: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` leading eigenvalues of a map, and their eigenvectors as [mode, value].

    One application of the map takes seconds, so convergence is checked after each. ARPACK would
    check only after building a whole basis.
    """
    basis = np.zeros((_MAX_PERIODS + 1, len(start)))
    hessenberg = np.zeros((_MAX_PERIODS + 1, _MAX_PERIODS))
    with progress(title, "periods") as bar:
        start = period_map(start)  # Noise breaks the constraints, and would swamp the residuals.
        basis[0] = start / np.linalg.norm(start)
        for k in range(1, _MAX_PERIODS + 1):
            extend_basis(basis, hessenberg, k, period_map(basis[k - 1]))
            bar.update()

            values, vectors = np.linalg.eig(hessenberg[:k, :k])
            remainder_norm = hessenberg[k, k - 1]
            residuals = remainder_norm * np.abs(vectors[-1])
            leading = _leading_indices(values)
            is_converged = residuals < _TOLERANCE * np.abs(values)
            # An eigenvalue counts only if all the larger ones have converged too.
            converged_count = np.logical_and.accumulate(is_converged[leading[:count]]).sum()
            if converged_count == count or remainder_norm < _TOLERANCE * _MIN_MULTIPLIER:
                break
    if not leading:
        raise SolverError(f"{title} has no multiplier above {_MIN_MULTIPLIER:g}: use a lower one.")
    if not converged_count:
        raise UnconvergedError(
            f"{title}: no multiplier converged in {k} periods, as when damped ones crowd."
        )
    selected = leading[:converged_count]
    return values[selected].astype(complex), vectors[:, selected].T @ basis[:k]


def _leading_indices(values: np.ndarray) -> list[int]:
    """Return the indices of the eigenvalues above round-off, largest first, one of each pair."""
    moduli = np.abs(values)
    return [i for i in np.argsort(-moduli) if values[i].imag >= 0 and moduli[i] > _MIN_MULTIPLIER]
