"""The initial perturbations whose kinetic energy grows most."""

from dataclasses import dataclass, field
from math import ceil, comb, factorial, sqrt

import numpy as np
from numpy.polynomial import Polynomial
from scipy.sparse import csr_array, diags_array

from hydroenv.analysis.field import Field, velocity_field
from hydroenv.analysis.krylov import largest_eigenpairs, norms
from hydroenv.fem.fields import Fields
from hydroenv.fem.linear import Pencil
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.progress import progress

_PADE_DEGREE = 6  # Of the denominator. The steps are of order 11, and damp what they cannot follow.
_FIRST_STEP = 25  # The first time step that is tried, in units of the flow's own longest one.
_MIN_STEPS = 2
_MAX_STEPS = 20_000
_TOLERANCE = 1e-4  # On the optimum's residual, and on its change when the time step is halved.
# With steps of this CFL number, a probe follows every wave that the mesh resolves.
_PROBE_CFL = 2
_MAX_PROBE_STEPS = 200_000
_PROBE_TOLERANCE = 1e-3
_INSTANT_RATE = 1e7  # The inverse of a time in which nothing but an impulse has an effect.
_SIZE_LIMIT = 1e50  # A value beyond this, or below its inverse, is refused before it overflows.


@dataclass(frozen=True, eq=False)
class TransientGrowth:
    """The greatest growths of a perturbation's kinetic energy over one span of time.

    The energy includes that of a body on a spring. At first, only the velocity is perturbed.

    Attributes:
        time: The span of time.
        gains: The ratios of the final kinetic energy to the initial one, the greatest first.
        initial: Orthonormal initial velocities.
        final: The perturbation into which each initial one has turned.
    """

    time: float
    gains: np.ndarray
    initial: list[Field] = field(repr=False)
    final: list[Field] = field(repr=False)


def transient_growth_of(
    pencil: Pencil, physics: Physics, base: Fields, time: float, count: int
) -> TransientGrowth:
    """Return the leading gains over a time in the user's units, on the base flow `base`.

    The time steps are halved until that no longer changes the optimal perturbations' ends.
    """
    scales = physics.scales
    duration = time / scales.time
    first_dt = _FIRST_STEP * physics.max_dt
    probe_dt = _PROBE_CFL / max(_fastest_rate(physics, base), _PROBE_CFL / first_dt)
    longest = min(_MAX_STEPS / 2 * first_dt, _MAX_PROBE_STEPS * probe_dt)
    if duration > longest:
        raise InputError(f"The time must be at most {longest * scales.time:g}, not {time:g}.")
    velocities = diags_array(1.0 * pencil.is_velocity)
    energy = csr_array(velocities @ pencil.mass @ velocities)

    steps = max(ceil(duration / first_dt), _MIN_STEPS)
    steps = _steps_that_lose_no_wave(pencil, energy, duration, steps, ceil(duration / probe_dt))
    propagator = _Propagator(pencil, duration, steps)
    while 2 * steps <= _MAX_STEPS:
        initial = _optimal_starts(propagator, energy, pencil.is_velocity, count)
        rough = propagator.forward(energy @ initial)
        steps *= 2
        del propagator  # Its factors would double the memory.
        propagator = _Propagator(pencil, duration, steps)
        final = propagator.forward(energy @ initial)
        amplitudes = norms(final, energy)
        if (norms(final - rough, energy) < _TOLERANCE * amplitudes).all():
            if physics.ducts:
                initial = _after_impulse(pencil, energy @ initial)
            sizes = norms(initial, energy)
            units = scales.length * scales.speed * sizes
            return TransientGrowth(
                time=time,
                gains=(amplitudes / sizes) ** 2,
                initial=[velocity_field(pencil, physics, x) for x in (initial / units).T],
                final=[velocity_field(pencil, physics, x) for x in (final / units).T],
            )
    raise SolverError(f"The transient growth did not converge in {steps} time steps.")


def _fastest_rate(physics: Physics, base: Fields) -> float:
    """Return the fastest rate of the base flow's convection, of buoyancy and of any spring."""
    rate = physics.rate(base, base_flow=np.zeros_like(base["velocity"]))
    spring = physics.spring_coupling
    return max(rate, sqrt(spring.stiffness / spring.mass)) if spring else rate


def _steps_that_lose_no_wave(
    pencil: Pencil, energy: csr_array, duration: float, steps: int, probe_steps: int
) -> int:
    """Double a number of steps until a random start ends where it does in `probe_steps` steps.

    Steps that are far too long for a wave wipe it out, and so do steps of half their length. An
    optimum found with them would seem converged, although that wave may grow more.
    """
    if probe_steps <= steps:
        return steps
    noise = np.random.default_rng(0).normal(size=energy.shape[0])
    momentum = (np.sqrt(energy.diagonal()) * noise)[:, None]
    expected = _Propagator(pencil, duration, probe_steps).forward(momentum)
    allowed_error = _PROBE_TOLERANCE * norms(expected, energy)
    while steps < probe_steps:
        end = _Propagator(pencil, duration, steps).forward(momentum)
        if norms(end - expected, energy) < allowed_error:
            return steps
        steps *= 2
    return probe_steps


def _after_impulse(pencil: Pencil, momentum: np.ndarray) -> np.ndarray:
    """Return [entry, column] the velocities that an impulse leaves at once.

    An impulse of the fluid's mass times a velocity leaves that velocity, except at a pressure
    inlet. The duct upstream of that holds the entering profile.
    """
    return -_INSTANT_RATE * pencil.factor(_INSTANT_RATE).solve(momentum)


class _Propagator:
    """The solution of E x' = A x over some time, by steps of a Padé approximant of the exponential.

    In partial fractions, a step is one solve for each conjugate pair of the approximant's poles.
    """

    def __init__(self, pencil: Pencil, duration: float, steps: int) -> None:
        self._E = pencil.E
        self._E_transposed = pencil.E.T
        self._steps = steps
        dt = duration / steps
        self._terms = [(residue / dt, pencil.factor(pole / dt)) for pole, residue in _pade_terms()]

    def forward(self, momentum: np.ndarray) -> np.ndarray:
        """Return [entry, column] the ends of the solutions that start with this real E x."""
        for _ in range(self._steps):
            load = momentum.astype(complex)
            terms = [weight * factors.solve(load) for weight, factors in self._terms]
            x = 2 * np.sum(terms, axis=0).real
            _check_size(x)
            momentum = self._E @ x
        return x

    def backward(self, momentum: np.ndarray) -> np.ndarray:
        """Apply the transpose of `forward`."""
        for _ in range(self._steps):
            load = momentum.astype(complex)
            terms = [np.conj(weight) * each.solve_adjoint(load) for weight, each in self._terms]
            x = 2 * np.sum(terms, axis=0).real
            momentum = self._E_transposed @ x
        return x


def _optimal_starts(
    propagator: _Propagator, energy: csr_array, is_velocity: np.ndarray, count: int
) -> np.ndarray:
    """Return [entry, column] the orthonormal velocities whose energy grows most."""
    with progress("Transient growth", "round trips") as bar:

        def there_and_back(starts: np.ndarray) -> np.ndarray:
            bar.update()
            ends = propagator.forward(energy @ starts)
            return is_velocity[:, None] * propagator.backward(energy @ ends)

        return largest_eigenpairs(there_and_back, energy, count, _TOLERANCE, "transient gains")[1]


def _check_size(x: np.ndarray) -> None:
    if not 1 / _SIZE_LIMIT < np.abs(x).max() < _SIZE_LIMIT:
        raise InputError(
            f"A perturbation grows or decays more than {_SIZE_LIMIT:g}-fold in this time: use a "
            "shorter one."
        )


def _pade_terms() -> list[tuple[complex, complex]]:
    """Return the poles above the real axis, with their residues, of the approximant of exp(z)."""
    n = _PADE_DEGREE
    m = n - 1
    numerator = Polynomial([comb(m, k) * factorial(m + n - k) for k in range(m + 1)])
    denominator = Polynomial([(-1) ** k * comb(n, k) * factorial(m + n - k) for k in range(n + 1)])
    poles = [pole for pole in map(complex, denominator.roots()) if pole.imag > 0]
    return [(pole, numerator(pole) / denominator.deriv()(pole)) for pole in poles]
