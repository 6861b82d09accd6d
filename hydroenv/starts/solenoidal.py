"""Divergence-free velocities. From any other start, the first force grows as 1/dt."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import eye_array, kron

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.saddle import Saddle

# The thickness of the layer in which a projected flow comes to rest at a wall. At zero, the
# wall's stress would grow without bound as the mesh is refined.
_LAYER = 0.05
_WAVES, _WAVENUMBER = 16, 2.0
_SPANWISE_WAVES = 9


class Projection:
    """Finds the nearest velocity that meets the boundary conditions and has no divergence."""

    def __init__(self, physics: Physics) -> None:
        self._physics, self._saddle = physics, Saddle(replace(physics, scalars=()))
        self._norm = physics.operators.mass + _LAYER**2 * physics.operators.stiffness
        matrix = self._saddle.matrix(kron(self._norm, eye_array(2), format="csr"))
        self._solve = self._saddle.solver(matrix)

    def of(self, velocity: np.ndarray, boundary: np.ndarray, more: Any = 0) -> np.ndarray:
        """The one with the boundary's values. A velocity that already is one stays as it is.

        Args:
            more: What each of the saddle's constraints is to be, beyond its usual value.
        """
        return self._nearest(self._norm @ velocity, boundary, driven=True, more=more)

    def fit(self, fields: Fields, boundary: np.ndarray) -> dict[str, np.ndarray]:
        """The variables of the velocity."""
        return {"velocity": self.of(fields["velocity"], boundary)}

    def change(self, velocity: np.ndarray) -> np.ndarray:
        """The one that can be added to any flow."""
        return self._nearest(self._norm @ velocity, np.zeros_like(velocity))

    def random_perturbation(self, rng: np.random.Generator) -> np.ndarray:
        """Random ones, about as large as the reference length, whose greatest speed is 1."""
        wavevectors = rng.normal(scale=_WAVENUMBER, size=(_WAVES, 2))
        phases, amplitudes = rng.uniform(0, 2 * np.pi, _WAVES), rng.normal(size=(_WAVES, 2))
        waves = np.sin(self._physics.mesh.nodes @ wavevectors.T + phases) @ amplitudes
        random_perturbation = self._nearest(
            self._physics.operators.mass @ waves, np.zeros_like(waves)
        )
        if not len(self._physics.boundary.given) and len(periods := self._physics.mesh.periods):
            # With no wall to stop it, a mean velocity would last for ever.
            mean = np.average(random_perturbation, axis=0, weights=self._physics.operators.weights)
            random_perturbation -= mean @ np.linalg.pinv(periods) @ periods
        return random_perturbation / np.hypot(*random_perturbation.T).max()

    def _nearest(
        self, moments: np.ndarray, boundary: np.ndarray, driven: bool = False, more: Any = 0
    ) -> np.ndarray:
        residual = self._saddle.residual(self._norm @ boundary - moments, boundary, driven, more)
        change = self._solve(-residual)
        return boundary + (self._saddle.velocity @ change).reshape(-1, 2)


class SpanProjection:
    """The same in a span, with the factors of one plane: w is kept, and u and v make up for it."""

    def __init__(self, physics: Physics) -> None:
        self._physics, self._span, self._flat = physics, physics.span, Projection(physics.section)

    def fit(self, fields: Fields, boundary: np.ndarray) -> dict[str, np.ndarray]:
        physics, operators, velocity = self._physics, self._physics.operators, fields["velocity"]
        is_free, slope = 1.0 * ~physics.scalars[-1].is_fixed, self._span.slope
        w = fields[SPANWISE] * is_free[:, None]
        if physics.is_closed:  # What crosses a plane is what the walls have let in before it.
            let_in = -(operators.divergence @ boundary.reshape(-1, len(slope))).sum(axis=0)
            crossing = operators.weights @ w
            lack = np.linalg.pinv(slope, 1e-10) @ let_in + crossing.mean() - crossing
            w += np.outer(is_free, lack) / (operators.weights @ is_free)
        more = -operators.linear_at_nodes.T @ (operators.mass @ w) @ slope.T
        if rate := physics.flow_rate:  # It holds for the mean of the planes alone.
            own = np.einsum("n,d,ndp->p", operators.weights, rate.direction, velocity)
            more = np.vstack([more, own - own.mean()])
        planes = map(self._flat.of, *(np.moveaxis(x, -1, 0) for x in (velocity, boundary, more)))
        return {"velocity": np.stack(list(planes), axis=-1), SPANWISE: w}

    def random_perturbation(self, rng: np.random.Generator) -> np.ndarray:
        """Those of a plane, times each of the longest waves along z. They need no w."""
        waves = self._span.modes[:_SPANWISE_WAVES]
        random_perturbation = (
            np.stack([self._flat.random_perturbation(rng) for _ in waves], axis=-1) @ waves
        )
        return random_perturbation / np.linalg.norm(random_perturbation, axis=1).max()
