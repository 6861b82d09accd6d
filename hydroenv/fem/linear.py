"""The equations linearised about the steady flow."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.linalg import splu

from hydroenv.fem import equations
from hydroenv.fem.balance import without_net_effect
from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Saddle
from hydroenv.fem.spring_coupling import ACROSS


class Modes(NamedTuple):
    """The fastest growing first, and one of each conjugate pair.

    Attributes:
        values: Their eigenvalues, or their multipliers.
        velocities: [mode, node, component] with w, if they are waves along z.
    """

    values: np.ndarray
    velocities: np.ndarray


class Pencil(NamedTuple):
    """E x' = A x, for a flow without inputs.

    Attributes:
        velocity: The matrix that gives it from x, with so many `components` at each node.
        saddle: That whose unknowns x begins with.
    """

    E: csr_array
    A: csr_array
    velocity: csr_array
    components: int
    saddle: Saddle


class LinearModel:
    """E x' = A x + B a, for small inputs a and small departures x from the steady flow.

    x holds the unknowns of a `Saddle`, the motion of any body, and last the inputs' values.

    Args:
        forced: Whether the noises and the disturbances follow the actions among the inputs.

    Attributes:
        velocity, pressure, control: The matrices that give each from x.
    """

    def __init__(self, physics: Physics, steady: Fields, forced: bool = False) -> None:
        self._physics, self._saddle = physics, (saddle := Saddle(physics))
        inputs, fluid = physics.inputs if forced else physics.controls, saddle.stack.shape[1]
        moving, shapes = fluid + len(physics.motion), physics.layout.shapes
        x = eye_array(moving + len(inputs), format="csr")
        self._motion, values = x[fluid:moving], x[moving:]
        self.control = values[: len(physics.controls)]
        effects = [
            np.hstack([each.on(v, shapes[v][1:]).reshape(2, -1) for v in physics.transported])
            for each in inputs
        ]
        moves, sources = (csr_array(part) @ values for part in np.stack(effects, axis=-1))
        self._stack = saddle.stack @ x[:fluid] + moves
        if physics.spring_coupling:
            self._stack += (
                csr_array(physics.spring_coupling.velocity.reshape(-1, 1)) @ self._motion[1:]
            )
        self.velocity, self.pressure = (
            self._stack[: physics.inflow.size],
            saddle.pressure @ x[:fluid],
        )

        # The equations of motion at every node, as inertia @ x' = force @ x.
        mass = equations.mass(physics)
        self._inertia = mass @ self._stack
        self._force = saddle.constraints.T @ saddle.multipliers @ x[:fluid] + mass @ sources
        self._force -= equations.small_departures(physics, steady) @ self._stack
        if physics.spring_coupling:
            sideways = physics.operators.convection(np.broadcast_to(ACROSS, physics.inflow.shape))
            swept = (sideways @ steady["velocity"]).reshape(-1, 1)
            self._force += csr_array(swept) @ self._motion[1:]
        body_inertia, body_force = self._body()
        continuity = saddle.multipliers.T @ saddle.constraints @ self._stack

        # An input without a lag has no derivative of its own: its row says 0 = -value + a.
        others = len(inputs) - len(physics.controls)
        lags, limits = np.pad(physics.lags, (0, others)), np.append(physics.limits, [1] * others)
        rates = diags_array(1 / np.where(lags > 0, lags, 1))
        lagging = diags_array(1.0 * (lags > 0)) @ values
        self.E = csr_array(vstack([saddle.stack.T @ self._inertia, body_inertia, lagging]))
        self.E.eliminate_zeros()
        fluids = saddle.stack.T @ self._force + continuity
        self.A = csr_array(vstack([fluids, body_force, -rates @ values]))
        balancing = np.eye(len(inputs))
        if physics.balanced:
            balancing = without_net_effect(balancing, np.pad(physics.balance_weights, (0, others)))
        self.B = csr_array(values.T @ rates @ csr_array(limits[:, None] * balancing))

    def at_rest(self) -> Pencil:
        """With every input at 0."""
        x = slice(-self.B.shape[1])
        return Pencil(self.E[x, x], self.A[x, x], self.velocity[:, x], 2, self._saddle)

    def outputs(self, rows: csr_array) -> tuple[csr_array, csr_array]:
        """The matrices on x and on a that stand for rows on the fields, while a is held."""
        physics, slices = self._physics, self._physics.layout.slices
        on_x = rows[:, np.r_[*(slices[name] for name in physics.transported)]] @ self._stack
        if physics.spring_coupling:
            on_x += rows[:, np.r_[*(slices[name] for name in physics.motion)]] @ self._motion
        on_pressure = rows[:, slices["pressure"]]
        if physics.boundary.is_levelled:
            mean = csr_array(physics.operators.lumped_mass[None] / physics.mesh.areas.sum())
            on_pressure -= csr_array(on_pressure.sum(axis=1)[:, None]) @ mean
        on_x += on_pressure @ self.pressure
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

    def _body(self) -> tuple[csr_array, csr_array]:
        """The rows of E and of A for the motion. The fluid's rows on the wall give its force."""
        if (spring_coupling := self._physics.spring_coupling) is None:
            return self._motion, self._motion
        y, s, on_wall = (
            self._motion[:1],
            self._motion[1:],
            csr_array(spring_coupling.velocity.reshape(1, -1)),
        )
        force = on_wall @ self._force - spring_coupling.damping * s - spring_coupling.stiffness * y
        return vstack([y, spring_coupling.mass * s + on_wall @ self._inertia]), vstack([s, force])
