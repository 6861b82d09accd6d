"""A flow's linear model, and the analyses that it offers."""

import reprlib
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.analysis.design.lqg import Weights, lqg_policy
from hydroenv.analysis.design.state_space import DEFAULT_TOLERANCE, state_space_of
from hydroenv.analysis.eigenvectors import Eigentriple, biorthogonalised, eigentriples
from hydroenv.analysis.field import Region
from hydroenv.analysis.growth import TransientGrowth, transient_growth_of
from hydroenv.analysis.modes import Mode, mode_of
from hydroenv.analysis.placement import (
    Placement,
    peak_frequency,
    placement_for_modes,
    placement_for_resolvent,
)
from hydroenv.analysis.resolvent import Resolvent, check_not_resonant, resolvent_of
from hydroenv.analysis.spectrum import Spectrum
from hydroenv.envs.registry import find_spec
from hydroenv.fem.fields import Fields
from hydroenv.fem.linear import Linearization, Pencil
from hydroenv.fem.saddle import Factors
from hydroenv.policies.policy import Policy
from hydroenv.runtime import checks
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import action_interval_of
from hydroenv.spec.scales import Scales
from hydroenv.starts.mean import mean_flow
from hydroenv.starts.steady import with_reaction

if TYPE_CHECKING:
    from control import StateSpace

BASE_FLOWS = ("steady", "mean")
_MAX_COUNT = 100
_MODES_PER_SHIFT = 4
_MAX_RATE = 1e8  # Of a frequency or a shift in scaled units. Above it, A is lost in round-off.
_MAX_FREQUENCIES = 100_000
_PLACEMENT_FREQUENCIES = 12
_MIN_WAVENUMBER = 1e-4  # Below this, the terms along z are lost in round-off.
_MAX_WAVENUMBER = 1e4  # Above this, all other terms are lost in round-off.
# The other keywords shape the model, or else the environment that its controller is made for.
_UNUSED_KEYWORDS = (
    "start",
    "perturbation",
    "agents",
    "num_threads",
    "device",
    "comm",
    "render_mode",
    "render_options",
)
_NEED_OF_STEADY_FLOW = 'A linear model needs that flow, unless it has about="mean".'


class System(NamedTuple):
    """The matrices of E x' = A x + B u, y = C x + D u."""

    E: csr_array
    A: csr_array
    B: csr_array
    C: csr_array
    D: csr_array


def linear_model(
    id: str, about: str = "steady", wavenumber: float = 0, **keywords: object
) -> "LinearModel":
    """Return an environment's equations, linearised about its steady flow or its mean flow.

    Args:
        id: The id, as for `gymnasium.make`. The namespace and the version may be left out.
        about: "steady", or "mean" for the uncontrolled flow's mean over time.
        wavenumber: 2 pi over the perturbations' wavelength along z. With 0 they are uniform.
        keywords: The environment's keywords, other than those of its start, its agents, its
            rendering and the place where it runs.
    """
    for name in _UNUSED_KEYWORDS:
        if keywords.get(name) is not None:
            raise InputError(f"{name} has no effect on a linear model: leave it out.")
    spec = find_spec(id)
    batch = Batch.of(spec.kwargs["flow"], keywords, shape=(), also_known=["about", "wavenumber"])
    return LinearModel(spec.id, batch, about, wavenumber)


def check_wavenumber(name: str, value: object, scales: Scales) -> float:
    """Return a wavenumber along z that round-off allows. `name` is the setting's, for the error."""
    lowest = _MIN_WAVENUMBER / scales.length
    highest = _MAX_WAVENUMBER / scales.length
    wavenumber = checks.signed_number(name, value)
    if wavenumber != 0 and not lowest <= wavenumber <= highest:
        raise InputError(f"{name} must be 0, or from {lowest:g} to {highest:g}, not {value:g}.")
    return wavenumber


class LinearModel:
    """The model E x' = A x + B u, y = C x + D u of small perturbations. `linear_model` makes it.

    u is the action, and y is the observation's departure from `base_observation`. Times, rates,
    fields and y are in the flow's units, and x is in scaled units. A flow with a span is described
    by its two-dimensional section, which has no sensors.

    Attributes:
        env_id: The environment's full id.
        about: "steady" or "mean".
        wavenumber: The wavenumber along z. If it is not 0, u and y are amplitudes of its cosine.
    """

    def __init__(
        self, env_id: str, batch: Batch, about: str = "steady", wavenumber: float = 0
    ) -> None:
        self.env_id = env_id
        self.about = checks.choice("base flow", about, BASE_FLOWS)
        self.setup = batch.setup
        self.wavenumber = check_wavenumber("wavenumber", wavenumber, self.setup.scales)
        if len(self.setup.reynolds) > 1:
            raise InputError("A linear model takes one Reynolds number.")
        if self.about == "mean" and not self.setup.spin_up:
            raise InputError('about="mean" needs the developed flow, so it refuses spin_up=False.')
        self.simulation = batch.simulations[batch.physics.reynolds]
        self.physics = batch.physics.section
        self._time = self.setup.scales.time
        self._equations: dict[bool, Linearization] = {}  # By whether they have disturbances.
        self._systems: dict[bool, System] = {}
        self._clusters: dict[complex, list[Eigentriple]] = {}  # By the search's estimate.

    @property
    def E(self) -> csr_array:
        """The matrix on x'. Its rows for the pressures are 0."""
        return self.equations().E * self._time

    @property
    def A(self) -> csr_array:
        """The matrix on x."""
        return self.equations().A

    @property
    def B(self) -> csr_array:
        """The matrix through which the action drives x."""
        return self.equations().B

    @property
    def C(self) -> csr_array:
        """The matrix that gives the observation from x."""
        return self.system().C

    @property
    def D(self) -> csr_array:
        """The matrix through which the action reaches the observation at once."""
        return self.system().D

    def system(self, disturbances: bool = False) -> System:
        """Return E, A, B, C and D, as `sim.linearize` does.

        Args:
            disturbances: Whether further inputs are appended to u and to x: first the flow's noise,
                in standard deviations, and then the signal of each of its disturbances.
        """
        self._refuse_span()
        equations = self.equations(disturbances)
        if disturbances not in self._systems:
            with single_threaded_blas():
                C, D = self.simulation.sensors.linearized(equations)
            E = equations.E * self._time
            self._systems[disturbances] = System(E, equations.A, equations.B, C, D)
        return self._systems[disturbances]

    @property
    def sensor_names(self) -> list[str]:
        """The name of each entry of y."""
        return list(self.simulation.sensors.names)

    def input_names(self, disturbances: bool = False) -> list[str]:
        """Return the name of each entry of u, with or without the noises and the disturbances."""
        counts = {"action": len(self.physics.controls)}
        if disturbances:
            counts["noise"] = len(self.physics.noises)
            counts["disturbance"] = len(self.physics.disturbances)
        return [f"{kind}_{number}" for kind, count in counts.items() for number in range(count)]

    @cached_property
    def base(self) -> Fields:
        """The solver's fields about which the equations are linearised."""
        with single_threaded_blas():
            if self.about == "mean":
                return mean_flow(self.simulation.physics)
            return with_reaction(self.physics, self.simulation.starts.steady(_NEED_OF_STEADY_FLOW))

    @cached_property
    def base_observation(self) -> np.ndarray:
        """The observation of the base flow."""
        self._refuse_span()
        return self.simulation.sensors.read_uncontrolled(self.base)

    def equations(self, disturbances: bool = False) -> Linearization:
        """Return the linearised equations in scaled units, with the matrices that read x."""
        if checks.flag("disturbances", disturbances) not in self._equations:
            wavenumber = self.wavenumber * self.setup.scales.length
            with single_threaded_blas():
                equations = Linearization(self.physics, self.base, disturbances, wavenumber)
            self._equations[disturbances] = equations
        return self._equations[disturbances]

    def solver(self, shift: complex, disturbances: bool = False) -> Factors:
        """Return the sparse factors of A - shift E, which can `solve` and `solve_adjoint`."""
        equations = self.equations(disturbances)
        return equations.saddle.factor(equations.A - shift * self._time * equations.E)

    def modes(self, count: int = 4, near: ArrayLike | None = None) -> list[Mode]:
        """Return the least stable modes, the least stable first, with one of each conjugate pair.

        Args:
            count: The number of modes.
            near: Some complex numbers. With them, the search looks only at the few eigenvalues
                nearest to each, and returns up to `count` of those that converge. That is faster,
                but it may miss a mode that is less stable.

        Raises:
            SolverError: If the search or a mode does not converge.
        """
        count = _check_count(count)
        with single_threaded_blas():
            if near is None:
                estimates = self._spectrum.least_stable(count)
            else:
                shifts = self._time * _as_numbers("near", near, complex, self._time)
                estimates = self._spectrum.near(list(shifts), max(count, _MODES_PER_SHIFT))
            return self._modes_at(estimates, count)

    def unstable_modes(self, neutral: bool = False) -> list[Mode]:
        """Return every mode that grows, the fastest first, with one of each conjugate pair.

        Args:
            neutral: Whether to include the modes whose growth rate is 0.
        """
        with single_threaded_blas():
            modes = self._modes_at(self._spectrum.not_damped())
        if checks.flag("neutral", neutral):
            return [mode for mode in modes if mode.eigenvalue.real >= 0]
        return [mode for mode in modes if mode.eigenvalue.real > 0]

    def frequency_response(self, omegas: ArrayLike, disturbances: bool = False) -> np.ndarray:
        """Return the complex gains from the inputs to the sensors, as [omega, sensor, input].

        The input exp(i omega t) gives the observation gain * exp(i omega t). In an unstable flow,
        that holds for the plant inside a loop that stabilises it.

        Args:
            omegas: The angular frequencies.
            disturbances: Whether the noises and the disturbances follow the actions as inputs.
        """
        omegas = _as_numbers("omegas", omegas, float, self._time)
        _, _, B, C, D = self.system(disturbances)
        inputs = B.toarray().astype(complex)
        gains = np.zeros((len(omegas), *D.shape), dtype=complex)
        with single_threaded_blas():
            for number, omega in enumerate(omegas):
                factors = self.solver(1j * omega, disturbances)
                check_not_resonant(factors, self.equations(disturbances).E, omega)
                gains[number] = D.toarray() - C @ factors.solve(inputs)
        return gains

    def resolvent(
        self,
        omega: float,
        count: int = 1,
        forced: Region | None = None,
        observed: Region | None = None,
    ) -> Resolvent:
        """Return the harmonic forces that the flow amplifies most, with their gains and responses.

        Args:
            omega: The angular frequency.
            count: The number of gains.
            forced: A test of x and y for the region in which the force acts.
            observed: A test of x and y for the region over which the velocity's norm is taken.

        Raises:
            SolverError: If the gains do not converge.
        """
        omega = checks.signed_number("omega", omega)
        _as_numbers("omega", omega, float, self._time)
        count = _check_count(count)
        with single_threaded_blas():
            return resolvent_of(self._pencil, self.physics, omega, count, forced, observed)

    def transient_growth(self, time: float, count: int = 1) -> TransientGrowth:
        """Return the initial velocities whose kinetic energy grows most in some time.

        Args:
            time: The time after which the energy is measured.
            count: The number of gains.

        Raises:
            SolverError: If the gains do not converge.
        """
        time = checks.number("time", time)
        if time < self._time / _MAX_RATE:
            raise InputError(f"time must be at least {self._time / _MAX_RATE:g}, not {time:g}.")
        count = _check_count(count)
        with single_threaded_blas():
            return transient_growth_of(self._pencil, self.physics, self.base, time, count)

    def placement(self, omega: float | None = None) -> Placement:
        """Return maps of where an actuator and a sensor work best.

        An unstable flow's maps tell where all its unstable modes are reached and seen. A stable
        flow's maps are those of the forcing and the response that have the greatest gain.

        Args:
            omega: An angular frequency, for the maps of the forcing and the response at it.
        """
        if omega is None:
            unstable = self.unstable_modes()
            if unstable:
                return placement_for_modes(unstable)
            omega = self._most_amplified_frequency()
        # In a periodic flow, the greatest gain may come twice.
        count = 2 if len(self.physics.mesh.periods) else 1
        return placement_for_resolvent(self.resolvent(omega, count))

    def reduce(
        self, tolerance: float = DEFAULT_TOLERANCE, disturbances: bool = False
    ) -> "StateSpace":
        """Return a small model in continuous time, as python-control's `StateSpace`.

        Its first states are the amplitudes of the modes that do not decay, which it keeps exactly.
        The others are stable. Its attribute `error` is the greatest error of its frequency response
        that was found, and `omegas` lists the frequencies at which the full model was solved. This
        needs the extra `control`.

        Args:
            tolerance: The greatest error allowed, as a share of the response's peak.
            disturbances: Whether the noises and the disturbances follow the actions as inputs.

        Raises:
            SolverError: If the reduction does not converge.
        """
        return state_space_of(self, tolerance, disturbances)

    def lqg(
        self, action_weight: float = 0.01, sensor_noise: float = 0.1, damping: float = 0.1
    ) -> Policy:
        """Return an LQG controller that keeps the flow near its base flow, as a policy.

        It minimises the perturbation's kinetic energy plus the weighted squares of the actions. The
        noise is taken to enter through the actuators, and through the flow's own disturbances.

        Args:
            action_weight: The cost of an action, over the greatest energy that it can drive at any
                frequency. A lower weight gives a stronger controller.
            sensor_noise: The sensors' noise, over their greatest response to the other noise. A
                lower one gives a faster observer.
            damping: The damping ratio for which each unstable mode is weighted in addition.

        Raises:
            InputError: If the actuators cannot reach an unstable mode, or the sensors see it.
            SolverError: If no controller is found that holds the linear model.
        """
        return lqg_policy(self, Weights(action_weight, sensor_noise, damping))

    def usual_frequencies(self, count: int) -> np.ndarray:
        """Return angular frequencies in equal ratios, which cover the flow's usual range.

        The highest has a period of five of the flow's default action intervals, and the lowest a
        period that is a hundred times as long.
        """
        highest = 2 * np.pi / (5 * action_interval_of(self.setup.flow))
        return np.geomspace(highest / 100, highest, checks.count("count", count, least=2))

    @cached_property
    def _pencil(self) -> Pencil:
        return self.equations().at_rest()

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self._pencil)

    def _modes_at(self, estimates: np.ndarray, count: int | None = None) -> list[Mode]:
        """Return the first `count` modes of some eigenvalues from the search, or all of them."""
        pencil = self._pencil
        triples: list[Eigentriple] = []
        for estimate in estimates:
            if count is not None and len(triples) >= count:
                break
            if estimate not in self._clusters:
                self._clusters[estimate] = eigentriples(pencil, estimate)
            triples += self._clusters[estimate]
        triples.sort(key=lambda triple: -triple.eigenvalue.real)
        return [
            mode_of(triple, pencil, self.equations(), self.physics)
            for triple in biorthogonalised(pencil, triples[:count])
        ]

    def _most_amplified_frequency(self) -> float:
        """Return the angular frequency at which the resolvent's gain is greatest."""
        # A weakly damped mode has a peak that may be too narrow for the usual frequencies.
        resonances = self._spectrum.eigenvalues.imag[:_MODES_PER_SHIFT] / self._time
        usual = self.usual_frequencies(_PLACEMENT_FREQUENCIES)
        candidates = np.append(usual, resonances[resonances > usual[0]])
        if not self.unstable_modes(neutral=True):  # A neutral mode can make the gain at 0 infinite.
            candidates = np.append(candidates, 0)
        with progress("Resolvent gains", "frequencies") as bar:

            def gain_at(omega: float) -> float:
                bar.update()
                return self.resolvent(omega).gains[0]

            return peak_frequency(gain_at, candidates)

    def _refuse_span(self) -> None:
        if self.simulation.physics.span:
            raise InputError(
                "The linear model of a span is that of its section, which has no sensors: use the "
                "two-dimensional flow."
            )


def _check_count(count: object) -> int:
    checked = checks.count("count", count)
    if checked > _MAX_COUNT:
        raise InputError(f"count must be at most {_MAX_COUNT}, not {checked}.")
    return checked


def _as_numbers(name: str, value: ArrayLike, kind: type, time_unit: float) -> np.ndarray:
    """Return one rate or a list of rates as a flat array of floats or of complex numbers."""
    try:
        numbers: np.ndarray = np.atleast_1d(value).astype(kind, casting="same_kind")
    except (TypeError, ValueError):
        numbers = np.array([])
    most = _MAX_RATE / time_unit
    has_shape = numbers.ndim == 1 and 0 < len(numbers) <= _MAX_FREQUENCIES
    if not has_shape or not (np.abs(numbers) <= most).all():
        noun = "real" if kind is float else "complex"
        raise InputError(
            f"{name} must be a {noun} number or a list of them, finite and of at most {most:g}, "
            f"not {reprlib.repr(value)}."
        )
    return numbers
