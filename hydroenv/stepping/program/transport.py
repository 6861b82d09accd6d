"""The part of a step that advances a transported scalar."""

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
    """The operations that advance one scalar, in the order in which a step uses them.

    Like the velocity, the scalar is solved for a correction to its extrapolation.

    Attributes:
        time_derivative: The slots of the scalar's time derivative at the extrapolation.
        correction: The slots that hold the right-hand side, and after `solve` the correction.
    """

    def __init__(
        self, physics: Physics, scalar: Scalar, base_flow: np.ndarray, slots: Slots
    ) -> None:
        nodes = physics.operators.node_order
        self._name = scalar.name
        self._slots = slots
        self._boundary_flux = slots.of(scalar.flux)
        self.time_derivative = slots.take(len(nodes))
        self.correction = slots.take(len(nodes))

        self._diffusivity = physics.viscosity / scalar.prandtl
        self._mass = physics.operators.mass[nodes][:, nodes]
        self._implicit_terms = equations.implicit_terms(physics, scalar, base_flow)[nodes][:, nodes]
        self._opening = physics.opening_of(scalar)
        self._ambient = equations.entering_values(physics, scalar, base_flow)
        self._steady_load = physics.scalar_load(scalar)[nodes]

        self._onto_prescribed = diags_array(1.0 * scalar.is_fixed[nodes])
        self._boundary_values = scalar.values[nodes]
        boundary_nodes = np.argsort(nodes)[physics.boundary.nodes]
        self._to_boundary = eye_array(len(nodes), format="csr")[boundary_nodes]

        # [input, 2, node] what each input adds to the boundary values, and to the source.
        effects = np.reshape(
            [flow_input.on(scalar.name) for flow_input in physics.inputs], (-1, 2, len(nodes))
        )
        self._input_boundary_values = effects[:, 0, nodes].T
        self._input_loads = self._mass @ effects[:, 1, nodes].T

    def extrapolate(self, turn: int) -> Operation:
        """Return the operation that extrapolates the scalar, and finds its time derivative."""
        levels = self._slots.history(self._name, turn)
        return self._slots.extrapolation(levels, self.time_derivative)

    def residual(self, turn: int, convecting_velocity: range) -> Operation:
        """Return the operation that puts minus the extrapolation's residual into `correction`."""
        return ScalarResidual(
            target=self.correction,
            velocity=convecting_velocity,
            scalar=self._new_level(turn),
            change=self.time_derivative,
            diffusivity=self._diffusivity,
            opening=self._opening,
            ambient=self._ambient,
        )

    def add_sources_and_boundaries(self, turn: int) -> list[Operation]:
        """Return the operations that complete the right-hand side.

        They add the given fluxes and the inputs' sources, and save the boundary's rows as the flux.
        Where the scalar is prescribed, they then replace the equation by: correction = boundary
        value - extrapolation.
        """
        slots = self._slots
        correction = self.correction
        identity = eye_array(len(correction))
        source_terms = {
            correction: identity,
            slots.inputs: self._input_loads,
            slots.one: self._steady_load[:, None],
        }
        source_rows = np.flatnonzero(self._input_loads.any(axis=1) | (self._steady_load != 0))
        boundary_terms = {
            self._new_level(turn): -self._onto_prescribed,
            slots.one: self._boundary_values[:, None],
            slots.inputs: self._input_boundary_values,
            self._boundary_flux: -(identity - self._onto_prescribed) @ self._to_boundary.T,
        }
        prescribed_rows = np.flatnonzero(self._onto_prescribed.diagonal())
        return [
            *slots.sum(correction, source_terms, rows=source_rows),
            *slots.sum(self._boundary_flux, {correction: -self._to_boundary}),
            *slots.sum(correction, boundary_terms, rows=prescribed_rows),
        ]

    def solve(self, dt: float) -> list[Operation]:
        """Return the operations that find the correction and update the boundary's flux.

        They change only the lanes with this dt. This method factors a matrix.
        """
        slots = self._slots
        correction = self.correction
        flux = self._boundary_flux
        matrix = BDF2[0] / dt * self._mass + self._implicit_terms
        onto_free = eye_array(len(correction)) - self._onto_prescribed
        system = csr_array(onto_free @ matrix + self._onto_prescribed)
        factors = sweeps(system, DROP_TOLERANCE[slots.dtype.name], slots.regions["nodes"])
        flux_terms = {flux: eye_array(len(flux)), correction: self._to_boundary @ matrix}
        return [
            *(Product(correction, sweep, correction, dt) for sweep in factors),
            *slots.sum(flux, flux_terms, dt=dt),
        ]

    def correct(self, turn: int) -> Operation:
        """Return the operation that adds the correction to the extrapolation."""
        new_level = self._new_level(turn)
        return Blend([new_level], [new_level, self.correction], fixed=(1, 1))

    def _new_level(self, turn: int) -> range:
        """Return the slots of the level that this turn computes, which overwrites the oldest."""
        return self._slots.history(self._name, turn)[-1]
