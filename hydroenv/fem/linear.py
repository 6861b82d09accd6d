"""The equations linearised about the steady flow."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron, vstack
from scipy.sparse.linalg import splu

from hydroenv.fem import momentum
from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Saddle


class LinearModel:
    """E x' = A x + B a, for small inputs a and small departures x from the steady flow.

    x holds the velocities that are not prescribed, the pressures, and last the inputs' values.

    Args:
        forced: Whether the noises and the disturbances follow the actions among the inputs.

    Attributes:
        velocity, pressure, control: The matrices that give each from x.
        saddle: For solving with the fluid's part of the matrices.
    """

    def __init__(self, physics: Physics, steady: np.ndarray, forced: bool = False) -> None:
        self._physics, self.saddle = physics, Saddle(physics)
        inputs, operators = physics.inputs if forced else physics.controls, physics.operators
        fluid = self.saddle.velocity.shape[1]
        x = eye_array(fluid + len(inputs), format="csr")
        values, self.control = x[fluid:], x[fluid : fluid + len(physics.controls)]
        moves, forces = (
            csr_array(np.array([getattr(each, part).ravel() for each in inputs]).T) @ values
            for part in ("velocity", "force")
        )
        self.velocity = self.saddle.velocity @ x[:fluid] + moves
        self.pressure = self.saddle.pressure @ x[:fluid]

        # The momentum equation at every node, as inertia @ x' = force @ x.
        mass = kron(operators.mass, eye_array(2), format="csr")
        self._inertia = mass @ self.velocity
        self._force = operators.divergence.T @ self.pressure + mass @ forces
        self._force -= momentum.jacobian(physics, steady) @ self.velocity
        continuity = self.saddle.pressure.T @ operators.divergence @ self.velocity

        # An input without a lag has no derivative of its own: its row says 0 = -value + a.
        others = len(inputs) - len(physics.controls)
        lags, limits = np.pad(physics.lags, (0, others)), np.append(physics.limits, [1] * others)
        rates = diags_array(1 / np.where(lags > 0, lags, 1))
        lagging = diags_array(1.0 * (lags > 0)) @ values
        self.E = csr_array(vstack([self.saddle.velocity.T @ self._inertia, lagging]))
        self.E.eliminate_zeros()
        fluids = self.saddle.velocity.T @ self._force + continuity
        self.A = csr_array(vstack([fluids, -rates @ values]))
        self.B = csr_array(values.T @ rates @ diags_array(limits))

    def outputs(self, rows: csr_array) -> tuple[csr_array, csr_array]:
        """The matrices on x and on a that stand for rows on the fields, while a is held."""
        physics, slices = self._physics, self._physics.layout.slices
        on_x = rows[:, slices["velocity"]] @ self.velocity
        on_x += rows[:, slices["pressure"]] @ self.pressure
        boundary = (2 * physics.boundary.nodes[:, None] + np.arange(2)).ravel()
        on_reaction = rows[:, slices["reaction"]]
        (loaded,) = np.nonzero(np.diff(on_reaction.indptr))

        # A force includes the inertia of the fluid at the wall, so x' is found from the equations.
        # Those that have none stand in here only to make E regular.
        is_algebraic = np.diff(self.E.indptr) == 0
        regular = splu((self.E + diags_array(1.0 * is_algebraic)).tocsc())
        inertia = (on_reaction[loaded] @ self._inertia[boundary]).toarray()
        inertia = regular.solve(inertia.T, trans="T").T * ~is_algebraic
        inertia = csr_array(np.where(np.abs(inertia) > 1e-14, inertia, 0))
        by_inertia = eye_array(rows.shape[0], format="csr")[:, loaded] @ inertia
        on_x += on_reaction @ self._force[boundary] - by_inertia @ self.A
        return csr_array(on_x), csr_array(-by_inertia @ self.B)
