"""A flow's linear model, and the analyses that it offers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.analysis.eigenvectors import eigentriples
from hydroenv.analysis.modes import Mode, mode_of
from hydroenv.analysis.spectrum import Spectrum
from hydroenv.envs.registry import find_spec
from hydroenv.fem import linear
from hydroenv.fem.fields import Fields
from hydroenv.fem.saddle import Factors
from hydroenv.runtime import checks
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.simulation.batch import Batch
from hydroenv.spec.scales import Scales
from hydroenv.starts.steady import with_reaction

BASE_FLOWS = ("steady",)
MAX_COUNT = 100
_MIN_WAVENUMBER = 1e-4  # Below this, the terms along z are lost in round-off.
_MAX_WAVENUMBER = 1e4  # Above this, all other terms are lost in round-off.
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
        keywords: The environment's keywords.
    """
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
        self.simulation = batch.simulations[batch.physics.reynolds]
        self.physics = batch.physics.section
        self._time = self.setup.scales.time
        self._equations: dict[bool, linear.LinearModel] = {}  # By whether they have disturbances.
        self._systems: dict[bool, System] = {}
        self._clusters: dict[complex, list[Mode]] = {}  # By the search's estimate.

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
        return self.simulation.starts.steady(_NEED_OF_STEADY_FLOW)

    @cached_property
    def base_observation(self) -> np.ndarray:
        """The observation of the base flow."""
        self._refuse_span()
        stepper = self.simulation.stepper(self.setup.engine.on_host)
        state = stepper.restart(with_reaction(self.physics, self.base))
        return self.simulation.sensors.read(state)[0]

    def equations(self, disturbances: bool = False) -> linear.LinearModel:
        """Return the linearised equations in scaled units, with the matrices that read x."""
        if checks.flag("disturbances", disturbances) not in self._equations:
            wavenumber = self.wavenumber * self.setup.scales.length
            with single_threaded_blas():
                equations = linear.LinearModel(self.physics, self.base, disturbances, wavenumber)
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
        count = checks.count("count", count)
        with single_threaded_blas():
            if near is None:
                estimates = self._spectrum.least_stable(count)
            else:
                shifts = self._time * np.atleast_1d(near)
                estimates = self._spectrum.near(shifts, max(count, 4))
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
        """Return the complex gains [omega, sensor, input] at some angular frequencies."""
        _, _, B, C, D = self.system(disturbances)
        omegas = np.atleast_1d(omegas)
        inputs = B.toarray().astype(complex)
        gains = np.zeros((len(omegas), *D.shape), dtype=complex)
        with single_threaded_blas():
            for number, omega in enumerate(omegas):
                factors = self.solver(1j * omega, disturbances)
                gains[number] = D.toarray() - C @ factors.solve(inputs)
        return gains

    @cached_property
    def _pencil(self) -> linear.Pencil:
        return self.equations().at_rest()

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self._pencil)

    def _modes_at(self, estimates: np.ndarray, count: int | None = None) -> list[Mode]:
        """Return the first `count` modes of some eigenvalues from the search, or all of them."""
        modes: list[Mode] = []
        for estimate in estimates:
            if count is not None and len(modes) >= count:
                break
            if estimate not in self._clusters:
                self._clusters[estimate] = [
                    mode_of(triple, self._pencil, self.equations(), self.physics)
                    for triple in eigentriples(self._pencil, estimate)
                ]
            modes += self._clusters[estimate]
        return sorted(modes, key=lambda mode: -mode.eigenvalue.real)[:count]

    def _refuse_span(self) -> None:
        if self.simulation.physics.span:
            raise InputError(
                "The linear model of a span is that of its section, which has no sensors: use the "
                "two-dimensional flow."
            )
