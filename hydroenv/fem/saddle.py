"""Solving for the transported variables and their constraints together."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, vstack
from scipy.sparse.linalg import splu

from hydroenv.fem.physics import Physics


class Saddle:
    """The unknowns: the values of the velocity and the scalars that are not prescribed, and then
    the multipliers: the pressures, and any drive. Without an outlet, the first pressure is 0.

    Their order of elimination needs hardly a pivot, and under half of the default's fill.

    Attributes:
        stack, velocity, multipliers, pressure: [value, unknown] the matrices that give each.
        constraints: [multiplier, stacked value] the divergence, and any flow rate.
    """

    def __init__(self, physics: Physics) -> None:
        mesh, operators, rate = physics.mesh, physics.operators, physics.flow_rate
        nodes, basis = physics.boundary.freedoms
        frees = [np.flatnonzero(~scalar.is_fixed) for scalar in physics.scalars]
        count = mesh.num_vertices + bool(rate)
        kept = np.arange(not len(physics.boundary.outlet), count)
        parts = [basis, *(eye_array(len(mesh.nodes), format="csr")[:, free] for free in frees)]
        both = csr_array(block_diag([*parts, eye_array(count, format="csr")[:, kept]]))
        self.stack, self.multipliers = both[:-count], both[-count:]
        self.velocity, self.pressure = both[: mesh.nodes.size], both[-count:][: mesh.num_vertices]

        rows, self._wanted = [operators.divergence], np.zeros(count)
        if rate:
            rows.append(csr_array(np.outer(operators.weights, rate.direction).reshape(1, -1)))
            self._wanted[-1] = rate.integral
        self.constraints = csr_array(vstack(rows))
        self.constraints.resize(count, self.stack.shape[0])

        # A midpoint goes with the earlier end of its edge, and a pressure after all of those.
        vertex_rank = np.argsort(operators.vertex_order)
        ranks = vertex_rank[mesh.cells[:, :3]]
        node_rank = np.append(vertex_rank, np.zeros(len(mesh.nodes) - mesh.num_vertices, dtype=int))
        node_rank[mesh.cells[:, 3:]] = np.minimum(np.roll(ranks, 1, 1), np.roll(ranks, 2, 1))
        last = np.append(vertex_rank, mesh.num_vertices)[kept]
        self._order = np.argsort(
            np.append(node_rank[np.hstack([nodes, *frees])], last), kind="stable"
        )

    def matrix(self, jacobian: csr_array) -> csr_array:
        """On the unknowns: jacobian @ stack + grad p, and minus the constraints."""
        coupling = self.multipliers.T @ self.constraints @ self.stack
        return csr_array(self.stack.T @ jacobian @ self.stack - coupling - coupling.T)

    def residual(
        self, residuals: np.ndarray, stack: np.ndarray, driven: bool = True, more: Any = 0
    ) -> np.ndarray:
        """The same rows, from the residuals at every node and from all the stacked values.

        Args:
            driven: Whether a flow rate is the physics' own, or 0.
            more: What the constraints are to be, beyond that.
        """
        violation = self.constraints @ stack.ravel() - driven * self._wanted - more
        return self.stack.T @ residuals.ravel() - self.multipliers.T @ violation

    def solver(self, matrix: csr_array) -> Callable[[np.ndarray], np.ndarray]:
        """Factor a matrix on the unknowns, and on any further ones after them."""
        order = np.append(self._order, np.arange(len(self._order), matrix.shape[0]))
        back = np.argsort(order)
        factors = splu(
            matrix[order][:, order].tocsc(),
            permc_spec="NATURAL",
            diag_pivot_thresh=1e-5,
            options={"SymmetricMode": True},
        )
        return lambda right_side: factors.solve(right_side[order])[back]
