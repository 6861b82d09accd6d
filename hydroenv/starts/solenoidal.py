"""Divergence-free velocities. From any other start, the first force grows as 1/dt."""

from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array, kron

from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Saddle

# The thickness of the layer in which a projected flow comes to rest at a wall. At zero, the
# wall's stress would grow without bound as the mesh is refined.
_LAYER = 0.05
_WAVES, _WAVENUMBER = 16, 2.0


class Projection:
    """Finds the nearest velocity that meets the boundary conditions and has no divergence."""

    def __init__(self, physics: Physics) -> None:
        self._physics, self._saddle = physics, Saddle(replace(physics, scalars=()))
        self._norm = physics.operators.mass + _LAYER**2 * physics.operators.stiffness
        matrix = self._saddle.matrix(kron(self._norm, eye_array(2), format="csr"))
        self._solve = self._saddle.solver(matrix)

    def of(self, velocity: np.ndarray, boundary: np.ndarray) -> np.ndarray:
        """The one with the boundary's values. A velocity that already is one stays as it is."""
        return self._nearest(self._norm @ velocity, boundary, driven=True)

    def change(self, velocity: np.ndarray) -> np.ndarray:
        """The one that can be added to any flow."""
        return self._nearest(self._norm @ velocity, np.zeros_like(velocity))

    def eddies(self, rng: np.random.Generator) -> np.ndarray:
        """Random ones, about as large as the reference length, whose greatest speed is 1."""
        wavevectors = rng.normal(scale=_WAVENUMBER, size=(_WAVES, 2))
        phases, amplitudes = rng.uniform(0, 2 * np.pi, _WAVES), rng.normal(size=(_WAVES, 2))
        waves = np.sin(self._physics.mesh.nodes @ wavevectors.T + phases) @ amplitudes
        eddies = self._nearest(self._physics.operators.mass @ waves, np.zeros_like(waves))
        if not len(self._physics.boundary.given) and len(periods := self._physics.mesh.periods):
            # With no wall to stop it, a mean velocity would last for ever.
            mean = np.average(eddies, axis=0, weights=self._physics.operators.weights)
            eddies -= mean @ np.linalg.pinv(periods) @ periods
        return eddies / np.hypot(*eddies.T).max()

    def _nearest(
        self, moments: np.ndarray, boundary: np.ndarray, driven: bool = False
    ) -> np.ndarray:
        residual = self._saddle.residual(self._norm @ boundary - moments, boundary, driven)
        change = self._solve(-residual)
        return boundary + (self._saddle.velocity @ change).reshape(-1, 2)
