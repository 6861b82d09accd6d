"""Solving for velocity and pressure together."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem


class SaddleOrder:
    """An order of elimination that needs hardly a pivot, and has under half of the default's fill.

    Attributes:
        free: Which of the velocity's values, and then of the pressure's, are unknown. In a closed
            domain, the first pressure is not.
    """

    def __init__(self, problem: Problem, operators: Operators) -> None:
        mesh = problem.mesh
        self.free = np.append(~problem.fixed, np.ones(mesh.num_vertices, dtype=bool))
        self.free[mesh.nodes.size] = len(problem.outlet) > 0

        # A midpoint goes with the earlier end of its edge, and a pressure after all of those.
        vertex_rank = np.argsort(operators.vertex_order)
        ranks = vertex_rank[mesh.cells[:, :3]]
        node_rank = np.append(vertex_rank, np.zeros(len(mesh.nodes) - mesh.num_vertices, dtype=int))
        node_rank[mesh.cells[:, 3:]] = np.minimum(np.roll(ranks, 1, 1), np.roll(ranks, 2, 1))
        rank = np.append(np.repeat(node_rank, 2), vertex_rank)
        self._order = np.argsort(rank[self.free], kind="stable")

    def solver(self, matrix: csr_array) -> Callable[[np.ndarray], np.ndarray]:
        """Factor a matrix on the free unknowns."""
        order, back = self._order, np.argsort(self._order)
        factors = splu(
            matrix[order][:, order].tocsc(),
            permc_spec="NATURAL",
            diag_pivot_thresh=1e-5,
            options={"SymmetricMode": True},
        )
        return lambda right_side: factors.solve(right_side[order])[back]
