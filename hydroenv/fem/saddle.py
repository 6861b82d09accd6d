"""The saddle-point system of the transported variables and their constraints."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, hstack, vstack
from scipy.sparse.linalg import splu

from hydroenv.fem.ordering import node_ranks
from hydroenv.fem.physics import Physics


class Factors:
    """The LU factors of a sparse matrix, whose unknowns are eliminated in a given order.

    A right side is [equation], or [equation, column]. It must be real if the matrix is.
    """

    def __init__(self, matrix: csr_array, order: np.ndarray) -> None:
        self._order = order
        self._inverse_order = np.argsort(order)
        self._factors = splu(
            matrix[order][:, order].tocsc(),
            permc_spec="NATURAL",
            diag_pivot_thresh=1e-5,
            options={"SymmetricMode": True},
        )

    def solve(self, right_side: np.ndarray) -> np.ndarray:
        """Return the solution of the matrix's equations."""
        return self._factors.solve(right_side[self._order])[self._inverse_order]

    def solve_adjoint(self, right_side: np.ndarray) -> np.ndarray:
        """Return the solution of the equations of the matrix's conjugate transpose."""
        return self._factors.solve(right_side[self._order], trans="H")[self._inverse_order]


class Saddle:
    """The unknowns of the saddle-point system, with a direct solver for its matrices.

    The first unknowns are the values of the velocity and the scalars that are not prescribed. The
    Lagrange multipliers follow: the pressures, and then the drive of any flow rate. Without an
    outlet, the first pressure is 0 and is not an unknown.

    The order of elimination needs almost no pivoting. It has under half the fill of the default.

    Args:
        wavenumber: If it is not 0, the unknowns are the amplitudes of a wave along z, and the last
            scalar must be w. A wave's pressure has no free level, so every pressure is an unknown.

    Attributes:
        stack: [stacked value, unknown] the matrix that gives the velocity and the scalars, stacked
            as in `equations.py`.
        velocity: [velocity value, unknown] the matrix that gives the velocity.
        multipliers: [multiplier, unknown] the matrix that gives all the multipliers.
        pressure: [vertex, unknown] the matrix that gives the pressure.
        constraints: [multiplier, stacked value] the divergence, and then any flow rate.
    """

    def __init__(self, physics: Physics, wavenumber: float = 0) -> None:
        mesh = physics.mesh
        velocity_nodes, velocity_basis = physics.boundary.velocity_unknowns
        scalar_nodes = [np.flatnonzero(~scalar.is_fixed) for scalar in physics.scalars]
        num_multipliers = mesh.num_vertices + bool(physics.flow_rate)
        has_free_level = physics.is_closed and not wavenumber
        free_multipliers = np.arange(1 if has_free_level else 0, num_multipliers)

        node_identity = eye_array(len(mesh.nodes), format="csr")
        scalar_bases = [node_identity[:, nodes] for nodes in scalar_nodes]
        multiplier_basis = eye_array(num_multipliers, format="csr")[:, free_multipliers]
        basis = csr_array(block_diag([velocity_basis, *scalar_bases, multiplier_basis]))
        self.stack = basis[:-num_multipliers]
        self.velocity = basis[: mesh.nodes.size]
        self.multipliers = basis[-num_multipliers:]
        self.pressure = self.multipliers[: mesh.num_vertices]

        constraint_rows = [physics.operators.divergence]
        self._constraint_targets = np.zeros(num_multipliers)
        if physics.flow_rate:
            integral_weights = np.outer(physics.operators.weights, physics.flow_rate.direction)
            constraint_rows.append(csr_array(integral_weights.reshape(1, -1)))
            self._constraint_targets[-1] = physics.flow_rate.integral
        self.constraints = csr_array(vstack(constraint_rows))
        self.constraints.resize(num_multipliers, self.stack.shape[0])
        if wavenumber:
            dwdz = wavenumber * physics.operators.linear_at_nodes.T @ physics.operators.mass
            in_plane = self.constraints[:, : -len(mesh.nodes)]
            self.constraints = csr_array(hstack([in_plane, dwdz]))

        unknown_nodes = np.hstack([velocity_nodes, *scalar_nodes])
        self._order = _elimination_order(physics, unknown_nodes, free_multipliers)

    def matrix(self, jacobian: csr_array) -> csr_array:
        """Return the system's matrix on the unknowns, from a Jacobian on the stacked values.

        The first rows are jacobian @ stack + grad p. The last rows are minus the constraints.
        """
        coupling = self.multipliers.T @ self.constraints @ self.stack
        return csr_array(self.stack.T @ jacobian @ self.stack - coupling - coupling.T)

    def residual(
        self,
        residuals: np.ndarray,
        stack: np.ndarray,
        driven: bool = True,
        more: np.ndarray | float = 0,
    ) -> np.ndarray:
        """Return the system's residual, with the same rows as `matrix`.

        Args:
            residuals: The stacked residuals of the transport equations, at every node.
            stack: All the stacked values, including the prescribed ones.
            driven: Whether the target of a flow rate is the flow's own value. Otherwise it is 0.
            more: [multiplier] an addition to the constraints' targets.
        """
        violation = self.constraints @ stack.ravel() - driven * self._constraint_targets - more
        return self.stack.T @ residuals.ravel() - self.multipliers.T @ violation

    def factor(self, matrix: csr_array) -> Factors:
        """Factor a matrix on the saddle's unknowns, which any further unknowns may follow."""
        further_unknowns = np.arange(len(self._order), matrix.shape[0])
        return Factors(matrix, np.append(self._order, further_unknowns))

    def solver(self, matrix: csr_array) -> Callable[[np.ndarray], np.ndarray]:
        """Factor a matrix as `factor` does, and return the function that solves with it."""
        return self.factor(matrix).solve


def _elimination_order(
    physics: Physics, unknown_nodes: np.ndarray, free_multipliers: np.ndarray
) -> np.ndarray:
    """Return the unknowns in an order of elimination that follows the order of the vertices.

    A midpoint is eliminated with the earlier vertex of its edge. A vertex's pressure comes after
    all the values that are eliminated with the vertex. Any drive comes last.

    Args:
        unknown_nodes: The node of each unknown of the velocity and the scalars.
        free_multipliers: The indices of the multipliers that are unknowns.
    """
    mesh = physics.mesh
    ranks_of_nodes = node_ranks(mesh, physics.operators.vertex_order)
    vertex_ranks = ranks_of_nodes[: mesh.num_vertices]
    multiplier_ranks = np.append(vertex_ranks, mesh.num_vertices)[free_multipliers]
    ranks = np.append(ranks_of_nodes[unknown_nodes], multiplier_ranks)
    return np.argsort(ranks, kind="stable")
