"""Projection onto divergence-free velocities.

A start must be divergence-free, or the force in its first time step grows as 1/dt.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array, kron
from scipy.spatial import KDTree

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.saddle import Saddle

# The thickness of the layer in which a projected flow comes to rest at a wall. At zero, the
# wall's stress would grow without bound as the mesh is refined.
_LAYER_THICKNESS = 0.05

# A random perturbation is a sum of plane waves.
_WAVE_COUNT = 16
_TYPICAL_WAVENUMBER = 2.0
_SPANWISE_MODE_COUNT = 9

# In a domain that reaches further than this from its walls, a perturbation stays near the walls.
_LARGE_DOMAIN = 35.0
_PERTURBED_DISTANCE = 10.0
_FADING_DISTANCE = 3.0


class Projection:
    """The projection onto the velocities that meet the boundary conditions and have no divergence.

    The projected velocity is the nearest one in the norm whose square is the integral of
    |u|^2 + thickness^2 |grad u|^2. Velocities have the shape [node, 2].
    """

    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._saddle = Saddle(replace(physics, scalars=()))
        operators = physics.operators
        self._norm_matrix = operators.mass + _LAYER_THICKNESS**2 * operators.stiffness
        vector_norm_matrix = kron(self._norm_matrix, eye_array(2), format="csr")
        self._solve = self._saddle.solver(self._saddle.matrix(vector_norm_matrix))
        # The duct upstream of a pressure inlet would keep a perturbed profile for a long time.
        self._solve_with_ducts = self._solve
        if physics.ducts:
            with_ducts = self._saddle.matrix(vector_norm_matrix + physics.ducts.friction)
            self._solve_with_ducts = self._saddle.solver(with_ducts)

    def project(
        self,
        velocity: np.ndarray,
        boundary_velocity: np.ndarray,
        constraint_offsets: np.ndarray | float = 0,
    ) -> np.ndarray:
        """Return the nearest divergence-free velocity that has the boundary's values.

        A velocity that already meets these conditions stays as it is.

        Args:
            constraint_offsets: What is added to the target of each of the saddle's constraints.
        """
        load = self._norm_matrix @ velocity
        return self._solve_for(
            load, boundary_velocity, driven=True, constraint_offsets=constraint_offsets
        )

    def project_fields(
        self, fields: Fields, boundary_velocity: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the projected velocity of some fields, under the name of its variable."""
        return {"velocity": self.project(fields["velocity"], boundary_velocity)}

    def project_back(self, to_projected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply the adjoint of `project` to the sensitivity to its result.

        Returns:
            The sensitivities to the velocity, and to the constraints' offsets.
        """
        saddle = self._saddle
        unknowns = self._solve(saddle.velocity.T @ to_projected.ravel())  # The matrix is symmetric.
        to_load = (saddle.velocity @ unknowns).reshape(-1, 2)
        return self._norm_matrix @ to_load, -(saddle.multipliers @ unknowns)

    def project_fields_back(self, to_projected: Fields) -> np.ndarray:
        """Apply the adjoint of `project_fields`, and return the sensitivity to the velocity."""
        to_velocity, _ = self.project_back(to_projected["velocity"])
        return to_velocity

    def project_increment(self, velocity: np.ndarray) -> np.ndarray:
        """Return the nearest velocity that can be added to any flow.

        The result has no divergence, vanishes where the velocity is prescribed, and does not
        change a prescribed flow rate.
        """
        return self._solve_for(self._norm_matrix @ velocity, np.zeros_like(velocity))

    def random_perturbation(self, rng: np.random.Generator) -> np.ndarray:
        """Return a random velocity that can be added to any flow.

        Its vortices are about as large as the reference length, and its greatest speed is 1.
        """
        physics = self._physics
        wavevectors = rng.normal(scale=_TYPICAL_WAVENUMBER, size=(_WAVE_COUNT, 2))
        phases = rng.uniform(0, 2 * np.pi, _WAVE_COUNT)
        amplitudes = rng.normal(size=(_WAVE_COUNT, 2))
        waves = np.sin(physics.mesh.nodes @ wavevectors.T + phases) @ amplitudes
        waves *= _envelope(physics)[:, None]
        no_velocity = np.zeros_like(waves)
        velocity = self._solve_for(
            physics.operators.mass @ waves, no_velocity, solve=self._solve_with_ducts
        )

        periods = physics.mesh.periods
        if not len(physics.boundary.given) and len(periods):
            # With no wall to stop it, a mean velocity along the periods would last for ever.
            mean = np.average(velocity, axis=0, weights=physics.operators.weights)
            velocity -= mean @ np.linalg.pinv(periods) @ periods
        return velocity / np.hypot(*velocity.T).max()

    def _solve_for(
        self,
        load: np.ndarray,
        boundary_velocity: np.ndarray,
        driven: bool = False,
        constraint_offsets: np.ndarray | float = 0,
        solve: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Solve norm_matrix @ u + grad p = load under the constraints, and return u.

        Args:
            driven: Whether a prescribed flow rate has the flow's value. Otherwise it is 0.
            solve: The solver of another system than that of the norm.
        """
        imbalance = self._norm_matrix @ boundary_velocity - load
        residual = self._saddle.residual(imbalance, boundary_velocity, driven, constraint_offsets)
        unknowns = (solve or self._solve)(-residual)
        return boundary_velocity + (self._saddle.velocity @ unknowns).reshape(-1, 2)


class SpanProjection:
    """The projection onto the divergence-free velocities of a span.

    It needs only the factorisation of one plane: w is kept, and in each plane u and v make up for
    dw/dz. Velocities have the shape [node, 2, plane], and w has the shape [node, plane].
    """

    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._plane_projection = Projection(physics.section)

    def project_fields(
        self, fields: Fields, boundary_velocity: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the projected in-plane velocity and w of some fields, by the variables' names."""
        velocity = fields["velocity"]
        w = self._admissible_w(fields[SPANWISE], boundary_velocity)
        offsets = self._constraint_offsets(velocity, w)
        planes = [
            self._plane_projection.project(
                velocity[..., plane], boundary_velocity[..., plane], offsets[..., plane]
            )
            for plane in range(velocity.shape[-1])
        ]
        return {"velocity": np.stack(planes, axis=-1), SPANWISE: w}

    def project_fields_back(self, to_projected: Fields) -> np.ndarray:
        """Apply the adjoint of `project_fields`, and return [node, 3, plane] for u, v and w."""
        physics = self._physics
        operators = physics.operators
        d_dz = physics.span.slope
        to_planes = np.moveaxis(to_projected["velocity"], -1, 0)
        by_plane = [self._plane_projection.project_back(to_plane) for to_plane in to_planes]
        to_velocity = np.stack([to_plane for to_plane, _ in by_plane], axis=-1)
        to_offsets = np.stack([to_plane for _, to_plane in by_plane], axis=-1)

        if physics.flow_rate:
            to_rates = to_offsets[-1] - to_offsets[-1].mean()
            direction = physics.flow_rate.direction
            to_velocity += np.einsum("n,d,p->ndp", operators.weights, direction, to_rates)
        to_divergence = to_offsets[: physics.mesh.num_vertices] @ d_dz
        to_w = to_projected[SPANWISE] - operators.mass @ (operators.linear_at_nodes @ to_divergence)

        is_free = 1.0 * ~physics.scalars[-1].is_fixed
        if physics.is_closed:
            to_missing_flux = is_free @ to_w / (operators.weights @ is_free)
            to_w += np.outer(operators.weights, to_missing_flux.mean() - to_missing_flux)
        to_w *= is_free[:, None]
        return np.concatenate([to_velocity, to_w[:, None]], axis=1)

    def random_perturbation(self, rng: np.random.Generator) -> np.ndarray:
        """Return a random in-plane velocity whose greatest speed is 1.

        Each of the longest modes along z gets its own two-dimensional perturbation. The sum is
        divergence-free without any w.
        """
        modes = self._physics.span.modes[:_SPANWISE_MODE_COUNT]
        by_mode = [self._plane_projection.random_perturbation(rng) for _ in modes]
        velocity = np.stack(by_mode, axis=-1) @ modes
        return velocity / np.linalg.norm(velocity, axis=1).max()

    def _admissible_w(self, w: np.ndarray, boundary_velocity: np.ndarray) -> np.ndarray:
        """Return w with 0 where it is prescribed, and with a flux that conserves the volume."""
        physics = self._physics
        operators = physics.operators
        is_free = 1.0 * ~physics.scalars[-1].is_fixed  # The last scalar is w.
        w = w * is_free[:, None]
        if physics.is_closed:
            # Without an outlet, the flux through a plane is what the walls have let in before it.
            d_dz = physics.span.slope
            divergence = operators.divergence @ boundary_velocity.reshape(-1, len(d_dz))
            wall_inflow = -divergence.sum(axis=0)
            flux = operators.weights @ w
            # The pseudo-inverse of d/dz integrates along z. The flux keeps its mean over the span.
            missing_flux = np.linalg.pinv(d_dz, 1e-10) @ wall_inflow + flux.mean() - flux
            w += np.outer(is_free, missing_flux) / (operators.weights @ is_free)
        return w

    def _constraint_offsets(self, velocity: np.ndarray, w: np.ndarray) -> np.ndarray:
        """Return [constraint, plane] the in-plane divergence -dw/dz, and any flow rate's offset."""
        physics = self._physics
        operators = physics.operators
        divergence = -operators.linear_at_nodes.T @ (operators.mass @ w) @ physics.span.slope.T
        if not physics.flow_rate:
            return divergence
        # The flow rate is prescribed only for the mean of the planes.
        direction = physics.flow_rate.direction
        plane_rates = np.einsum("n,d,ndp->p", operators.weights, direction, velocity)
        return np.vstack([divergence, plane_rates - plane_rates.mean()])


def _envelope(physics: Physics) -> np.ndarray:
    """Return the [node] factor, from 0 to 1, on a random perturbation.

    The far cells of a large domain are much larger than the perturbation's vortices. They would
    hold a noise that takes several times as long to die away as the wake takes to settle.
    """
    mesh = physics.mesh
    everywhere = np.ones(len(mesh.nodes))
    if not physics.boundary.walls:
        return everywhere
    wall_points = mesh.facet_points[np.concatenate(physics.boundary.walls)].reshape(-1, 2)
    distances, _ = KDTree(wall_points).query(mesh.nodes)
    if distances.max() <= _LARGE_DOMAIN:
        return everywhere
    beyond = (distances - _PERTURBED_DISTANCE).clip(0, 10 * _FADING_DISTANCE)
    return np.exp(-((beyond / _FADING_DISTANCE) ** 2))
