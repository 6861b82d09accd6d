"""The equations linearised about the steady flow."""

from functools import cached_property

import numpy as np
from scipy.sparse import block_array, block_diag, csr_array, diags_array, eye_array, hstack, kron
from scipy.sparse.linalg import splu

from hydroenv.fem.operators import Operators, matrix_in
from hydroenv.fem.problem import Problem
from hydroenv.fem.saddle import SaddleOrder
from hydroenv.fem.sampling import force_rows, shear_row
from hydroenv.runtime.cache import cached_record, digest
from hydroenv.runtime.worker import call_in_worker

_RECIPE = 1


class LinearModel:
    """E x' = A x + B a, for small actions a and small departures x from the steady flow.

    x holds the velocities that are not prescribed, the pressures, and last the controls.

    Attributes:
        velocity, pressure, control: The matrices that give each from x.
        order: For solving with the fluid's part of the matrices.
    """

    def __init__(self, problem: Problem, operators: Operators, steady: np.ndarray) -> None:
        record = cached_record(
            f"jacobian-{digest(problem.key, _RECIPE)}",
            lambda: call_in_worker("hydroenv.fem.assembly:assemble_jacobian", problem, steady),
        )
        self._problem, actuators = problem, len(problem.lags)
        self.order = SaddleOrder(problem, operators)
        free, pressures = (
            eye_array(len(unknown), format="csr")[:, unknown]
            for unknown in np.split(self.order.free, [steady.size])
        )
        parts = csr_array(block_diag([free, pressures, eye_array(actuators)]))
        self.pressure, self.control = parts[steady.size : -actuators], parts[-actuators:]
        profiles = csr_array(problem.profiles.reshape(actuators, -1).T)
        self.velocity = parts[: steady.size] + profiles @ self.control

        # The momentum equation at every node, as inertia @ x' = force @ x.
        self._inertia = kron(operators.mass, eye_array(2), format="csr") @ self.velocity
        self._force = (
            operators.divergence.T @ self.pressure - matrix_in(record, "jacobian") @ self.velocity
        )
        continuity = pressures.T @ operators.divergence @ self.velocity
        lag = -diags_array(1 / problem.lags) @ self.control

        self.E = csr_array(
            block_array([[free.T @ self._inertia], [0 * continuity], [self.control]])
        )
        self.E.eliminate_zeros()
        self.A = csr_array(block_array([[free.T @ self._force], [continuity], [lag]]))
        self.B = csr_array(self.control.T @ diags_array(problem.limits / problem.lags))

    @cached_property
    def readings(self) -> tuple[csr_array, csr_array]:
        """The matrices that give the readings from x and from a. The energy is of second order."""
        problem, bodies = self._problem, force_rows(self._problem.bodies)
        # A force includes the inertia of the fluid at the wall, so x' is found from the equations.
        # Those for the pressure have none, and stand in here only to make E regular.
        regular = splu((self.E + self.pressure.T @ self.pressure).tocsc())
        inertia = regular.solve((bodies @ self._inertia).toarray().T, trans="T").T
        inertia = csr_array(np.where(np.abs(inertia) > 1e-14, inertia, 0))
        forces = hstack([bodies @ self._force - inertia @ self.A, -inertia @ self.B], format="csr")

        shear = shear_row(problem.mesh, problem.sensed) @ self.velocity
        shear.resize(1 + len(problem.readings.energy), forces.shape[1])
        both = csr_array(block_array([[forces], [shear]]))
        return both[:, : self.A.shape[1]], both[:, self.A.shape[1] :]
