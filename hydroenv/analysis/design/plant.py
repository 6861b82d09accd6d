"""A flow's linear model, split into its undamped modes and the stable rest."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from hydroenv.analysis.design.dense import Dense
from hydroenv.analysis.design.full_model import FullModel
from hydroenv.analysis.modes import Mode

Solver = Callable[[np.ndarray], np.ndarray]
"""A function that solves (s E - A) x = f at one s, for each column of f."""

_RANDOM_FORCES = 8


class Plant:
    """The model E x' = A x + B u, y = C x + D u, with its undamped modes kept apart.

    The amplitudes of those modes obey a small model of their own, which is exact. Only the rest has
    to be approximated. Approximated as a whole, a flow gets unstable poles that it does not have.

    Attributes:
        B, D: Dense matrices. E, A and C are sparse.
        modes: The unstable and the neutral modes, with one of each conjugate pair.
        mode_states: For each mode, the indices of its one or two states in `modal`.
        nyquist: The highest angular frequency that the environment's actions can have.
    """

    def __init__(self, model: FullModel, disturbances: bool) -> None:
        self._model = model
        self._has_disturbances = disturbances
        self.E, self.A, B, self.C, D = model.system(disturbances)
        self.B = B.toarray()
        self.D = D.toarray()
        self._input_count = B.shape[1]
        self.nyquist = np.pi / model.setup.action_interval
        self.modes = model.unstable_modes(neutral=True)

        self.mode_states: list[np.ndarray] = []
        self._right = np.zeros((len(self.B), 0))
        self._left = np.zeros((len(self.B), 0))
        self._dynamics = np.zeros((0, 0))
        for mode in self.modes:
            self._add(mode)

    @property
    def modal(self) -> Dense:
        """The model of the undamped modes' amplitudes."""
        return Dense(self._dynamics, self._left.T @ self.B, self.C @ self._right, 0 * self.D)

    @property
    def masses(self) -> np.ndarray:
        """[entry of x] weights whose sum with |x|^2 is about the squared L2 norm of the fields."""
        masses = np.abs(self.E.diagonal())
        masses[len(masses) - self._input_count :] = 0
        return masses

    def sensitivities(self, solve: Solver) -> np.ndarray:
        """Return [output] the RMS response to a force that is white in space, from a few draws.

        This tells how much an output shows of a flow at large, whatever its unit and its place.
        """
        draws = np.random.default_rng(0).normal(size=(len(self.B), _RANDOM_FORCES))
        responses = self.C @ solve(np.sqrt(self.masses)[:, None] * draws)
        return np.linalg.norm(responses, axis=1) / np.sqrt(_RANDOM_FORCES)

    def with_ports(self, B: np.ndarray, C: csr_array, D: np.ndarray) -> Self:
        """Return the same flow with other inputs and outputs."""
        plant = copy(self)
        plant.B = B
        plant.C = C
        plant.D = D
        return plant

    def solver(self, s: complex) -> Solver:
        """Factor the equations at s. If s is real, so are the forcings and the solutions."""
        factors = self._model.solver(s, self._has_disturbances)
        return lambda forcings: -factors.solve(forcings.astype(type(s)))

    def stable_solver(self, s: complex) -> Solver:
        """Return a `solver` whose solutions hold nothing of the undamped modes."""
        solve = self.solver(s)

        def solve_stable(forcings: np.ndarray) -> np.ndarray:
            states = solve(forcings - self.E @ (self._right @ (self._left.T @ forcings)))
            # Near a mode's eigenvalue, the solve amplifies what round-off has left of the mode.
            return states - self._right @ (self._left.T @ (self.E @ states))

        return solve_stable

    def _add(self, mode: Mode) -> None:
        """Append the real and the imaginary part of a mode's amplitude to the modal states."""
        # The disturbances' values come last in x. They drive the flow, and it does not drive them.
        size = len(mode.right)
        on_values = (self.A - mode.eigenvalue * self.E)[:, size:]
        on_disturbances = -(mode.left.conj() @ on_values[:size]) / on_values[size:].diagonal()
        left = np.append(mode.left, on_disturbances.conj())
        right = np.pad(mode.right, (0, len(on_disturbances)))

        growth = mode.eigenvalue.real
        frequency = mode.eigenvalue.imag
        if frequency:
            dynamics = [[growth, -frequency], [frequency, growth]]
            rights = np.sqrt(2) * np.column_stack([right.real, -right.imag])
            lefts = np.sqrt(2) * np.column_stack([left.real, -left.imag])
        else:
            dynamics = [[growth]]
            rights = right.real[:, None]
            lefts = left.real[:, None]
        self.mode_states.append(len(self._dynamics) + np.arange(len(dynamics)))
        self._dynamics = block_diag(self._dynamics, dynamics)
        self._right = np.hstack([self._right, rights])
        self._left = np.hstack([self._left, lefts])
