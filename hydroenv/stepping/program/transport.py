"""A scalar's part of a step. It too is solved for a correction to its extrapolation."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from hydroenv.fem import equations
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar
from hydroenv.stepping.ipcs import BDF2
from hydroenv.stepping.program.factors import DROP_TOLERANCE, sweeps
from hydroenv.stepping.program.operations import Blend, Operation, Product, ScalarResidual
from hydroenv.stepping.program.slots import Slots


class Transport:
    def __init__(
        self, physics: Physics, scalar: Scalar, base_flow: np.ndarray, slots: Slots
    ) -> None:
        self._name, self._at, self._flux = scalar.name, slots, slots.of(scalar.flux)
        self._diffusivity, operators = physics.viscosity / scalar.prandtl, physics.operators
        nodes = operators.node_order
        self.change, self.correction = slots.take(len(nodes)), slots.take(len(nodes))

        self._mass = operators.mass[nodes][:, nodes]
        self._transport = equations.implicit_terms(physics, scalar, base_flow)[nodes][:, nodes]
        self._opening = physics.opening_of(scalar)
        self._ambient = self._opening.value @ equations.ambient(physics, scalar, base_flow)
        self._fixed, self._values = diags_array(1.0 * scalar.is_fixed[nodes]), scalar.values[nodes]
        self._to_edge = eye_array(len(nodes), format="csr")[
            np.argsort(nodes)[physics.boundary.nodes]
        ]
        effects = np.reshape([each.on(scalar.name) for each in physics.inputs], (-1, 2, len(nodes)))
        self._moves, self._loads = effects[:, 0, nodes].T, self._mass @ effects[:, 1, nodes].T

    def guess(self, turn: int) -> Operation:
        return self._at.extrapolation(self._at.history(self._name, turn), self.change)

    def residual(self, turn: int, carrier: range) -> Operation:
        """What the equation lacks at the guess."""
        new = self._at.history(self._name, turn)[-1]
        return ScalarResidual(
            target=self.correction,
            velocity=carrier,
            scalar=new,
            change=self.change,
            diffusivity=self._diffusivity,
            opening=self._opening,
            ambient=self._ambient,
        )

    def constrain(self, turn: int) -> list[Operation]:
        """Add the sources to that, and put the boundary's values in their place."""
        at, correction, fixed = self._at, self.correction, self._fixed
        new, identity = at.history(self._name, turn)[-1], eye_array(len(correction))
        heated = {correction: identity, at.inputs: self._loads}
        prescribed = {new: -fixed, at.one: self._values[:, None], at.inputs: self._moves}
        prescribed[self._flux] = -(identity - fixed) @ self._to_edge.T
        return [
            *at.sum(correction, heated, rows=np.flatnonzero(self._loads.any(axis=1))),
            *at.sum(self._flux, {correction: -self._to_edge}),
            *at.sum(correction, prescribed, rows=np.flatnonzero(fixed.diagonal())),
        ]

    def solve(self, dt: float) -> list[Operation]:
        at, correction, identity = self._at, self.correction, eye_array(len(self.correction))
        matrix = BDF2[0] / dt * self._mass + self._transport
        system = csr_array((identity - self._fixed) @ matrix + self._fixed)
        terms = {self._flux: eye_array(len(self._flux)), correction: self._to_edge @ matrix}
        factors = sweeps(system, DROP_TOLERANCE[at.dtype.name], at.regions["nodes"])
        return [
            *(Product(correction, sweep, correction, dt) for sweep in factors),
            *at.sum(self._flux, terms, dt=dt),
        ]

    def correct(self, turn: int) -> list[Operation]:
        new = self._at.history(self._name, turn)[-1]
        return [Blend([new], [new, self.correction], (1, 1))]
