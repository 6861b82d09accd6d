"""Solving for velocity and pressure together."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import block_array, csr_array, eye_array
from scipy.sparse.linalg import splu

from hydroenv.fem.physics import Physics


class Saddle:
    """The unknowns: the velocities that are not prescribed, and then the pressures. In a closed
    domain, the first pressure is not among them.

    Their order of elimination needs hardly a pivot, and under half of the default's fill.

    Attributes:
        velocity, pressure: [value, unknown] the matrices that give each from the unknowns.
    """

    def __init__(self, physics: Physics) -> None:
        mesh, (nodes, basis) = physics.mesh, physics.boundary.freedoms
        vertices = np.arange(not len(physics.boundary.outlet), mesh.num_vertices)
        pressures = eye_array(mesh.num_vertices, format="csr")[:, vertices]
        both = csr_array(block_array([[basis, None], [None, pressures]]))
        self.velocity, self.pressure = both[: mesh.nodes.size], both[mesh.nodes.size :]
        self._divergence = physics.operators.divergence

        # A midpoint goes with the earlier end of its edge, and a pressure after all of those.
        vertex_rank = np.argsort(physics.operators.vertex_order)
        ranks = vertex_rank[mesh.cells[:, :3]]
        node_rank = np.append(vertex_rank, np.zeros(len(mesh.nodes) - mesh.num_vertices, dtype=int))
        node_rank[mesh.cells[:, 3:]] = np.minimum(np.roll(ranks, 1, 1), np.roll(ranks, 2, 1))
        self._order = np.argsort(np.append(node_rank[nodes], vertex_rank[vertices]), kind="stable")

    def matrix(self, momentum: csr_array) -> csr_array:
        """On the unknowns: momentum @ u + grad p, and minus the divergence."""
        coupling = self.pressure.T @ self._divergence @ self.velocity
        return csr_array(self.velocity.T @ momentum @ self.velocity - coupling - coupling.T)

    def residual(self, momentum: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """The same rows, from the momentum's residual at every node and from a whole velocity."""
        divergence = self._divergence @ velocity.ravel()
        return self.velocity.T @ momentum.ravel() - self.pressure.T @ divergence

    def solver(self, matrix: csr_array) -> Callable[[np.ndarray], np.ndarray]:
        """Factor a matrix on the unknowns."""
        order, back = self._order, np.argsort(self._order)
        factors = splu(
            matrix[order][:, order].tocsc(),
            permc_spec="NATURAL",
            diag_pivot_thresh=1e-5,
            options={"SymmetricMode": True},
        )
        return lambda right_side: factors.solve(right_side[order])[back]
