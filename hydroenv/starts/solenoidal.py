"""Divergence-free velocities. From any other start, the first force grows as 1/dt."""

import numpy as np
from scipy.sparse import block_array, eye_array, kron

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.fem.saddle import SaddleOrder

# The thickness of the layer in which a projected flow comes to rest at a wall. At zero, the
# wall's stress would grow without bound as the mesh is refined.
_LAYER = 0.05
_WAVES, _WAVENUMBER = 16, 2.0


class Projection:
    """Finds the nearest velocity that meets the boundary conditions and has no divergence."""

    def __init__(self, problem: Problem, operators: Operators) -> None:
        self._problem, self._mass = problem, operators.mass
        norm = kron(operators.mass + _LAYER**2 * operators.stiffness, eye_array(2))
        divergence = operators.divergence
        self._saddle = block_array([[norm, divergence.T], [divergence, None]], format="csr")
        order = SaddleOrder(problem, operators)
        self._free, self._solve = order.free, order.solver(self._saddle[order.free][:, order.free])

    def impulsive_start(self) -> np.ndarray:
        """The velocity of fluid at rest, just after the inflow is switched on."""
        return self._nearest(np.zeros_like(self._problem.inflow), boundary=self._problem.inflow)

    def disturbance(self, rng: np.random.Generator) -> np.ndarray:
        """Random eddies, about as large as the reference length, whose greatest speed is 1."""
        wavevectors = rng.normal(scale=_WAVENUMBER, size=(_WAVES, 2))
        phases, amplitudes = rng.uniform(0, 2 * np.pi, _WAVES), rng.normal(size=(_WAVES, 2))
        waves = np.sin(self._problem.mesh.nodes @ wavevectors.T + phases) @ amplitudes
        eddies = self._nearest(waves, boundary=np.zeros_like(waves))
        return eddies / np.hypot(*eddies.T).max()

    def _nearest(self, velocity: np.ndarray, boundary: np.ndarray) -> np.ndarray:
        no_pressure = np.zeros(self._problem.mesh.num_vertices)
        solution = np.append(boundary, no_pressure)
        imbalance = np.append(self._mass @ velocity, no_pressure) - self._saddle @ solution
        solution[self._free] = self._solve(imbalance[self._free])
        return solution[: velocity.size].reshape(velocity.shape)
