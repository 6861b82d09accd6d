"""The actuators' power, as a coefficient that adds to drag.

An actuator gives 2 c (the integral of g . (sigma n - |u|^2 n / 2) + (f, u)), where c is its
control, g and f are the velocity and the force that it adds, and n points out of the fluid.
"""

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.edges import Edges
from hydroenv.fem.physics import Control
from hydroenv.fem.readout import Series
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.measures.traction import traction_row


class SignedPower(Quantity):
    """All that the actuators put into the flow. It closes the balance of its energy."""

    reads_inputs = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        physics, self._count = site.physics, len(site.physics.controls)
        crossed = np.any([physics.boundary.fluxes(c.velocity) for c in physics.controls], axis=0)
        # What crosses a wall carries the kinetic energy of a velocity that the inputs prescribe.
        edges = Edges(physics.mesh, np.flatnonzero(crossed), points=4)
        moves = np.array([edges.value @ each.velocity for each in physics.inputs])
        self._inflow = (edges.value @ physics.inflow).ravel()
        self._moves = csr_array(moves.reshape(len(moves), -1))
        outflow = edges.weight * (moves[: self._count] * edges.normal).sum(axis=2)
        self._outflow = csr_array(np.repeat(outflow, 2, axis=1))

    def rows(self) -> csr_array:
        return csr_array(vstack([self._work(control) for control in self.site.physics.controls]))

    def value(self, series: Series) -> np.ndarray:
        powers = series.inputs[..., : self._count] * self._per_control(series)
        return np.cumsum(powers * self._counts(powers), axis=-1)[..., -1:]

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        controls, per_control = series.inputs[..., : self._count], self._per_control(series)
        to_powers = to_value * self._counts(controls * per_control)
        to_velocity = -2 * _times(to_powers * controls, self._outflow) * self._velocity(series)
        to_inputs = _times(to_velocity, self._moves.T)
        to_inputs[..., : self._count] += to_powers * per_control
        return to_powers * controls, to_inputs

    def _counts(self, powers: np.ndarray) -> np.ndarray:
        """Whether each actuator's power is part of the sum."""
        return np.ones(powers.shape, dtype=bool)

    def _per_control(self, series: Series) -> np.ndarray:
        return series.readings - _times(self._velocity(series) ** 2, self._outflow.T)

    def _velocity(self, series: Series) -> np.ndarray:
        return self._inflow + _times(series.inputs, self._moves)

    def _work(self, control: Control) -> csr_array:
        physics = self.site.physics
        moved = np.flatnonzero(control.velocity[physics.mesh.facets].any(axis=(1, 2)))
        pushed = (physics.operators.mass @ control.force).reshape(1, -1)
        by_walls = -traction_row(physics, moved, control.velocity)
        return 2 * (by_walls + physics.layout.rows(velocity=pushed))


class Power(SignedPower):
    """The same, of those actuators alone that drive the flow: braking earns nothing."""

    def _counts(self, powers: np.ndarray) -> np.ndarray:
        if self.site.physics.balanced:  # One pump serves them all.
            # A span's segments come as environments, one after another.
            segments = span.segments if (span := self.site.flow.span) else 1
            totals = powers.reshape(len(powers), -1, segments * self._count).cumsum(axis=-1)
            return np.broadcast_to(totals[..., -1:].repeat(segments, axis=1) > 0, powers.shape)
        return powers > 0


def _times(values: np.ndarray, matrix: csr_array) -> np.ndarray:
    """`values @ matrix` along the last axis. Sparse, so that no bit depends on the batch."""
    flat = values.reshape(values.shape[0] * values.shape[1], -1) @ matrix
    return flat.reshape(*values.shape[:2], matrix.shape[1])
