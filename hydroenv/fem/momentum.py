"""The momentum equation on assembled operators, at every node: the twin of `forms.py` in NumPy."""

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from hydroenv.fem.physics import Physics


def residual(
    physics: Physics, velocity: np.ndarray, pressure: np.ndarray, dudt: np.ndarray | None = None
) -> np.ndarray:
    """[node, 2]. It vanishes in the fluid. On the boundary, it is the force that acts on it."""
    operators = physics.operators
    terms = _transport(physics, velocity) @ velocity
    terms += physics.boundary.opening.momentum_residual(velocity)
    terms -= (operators.divergence.T @ pressure).reshape(-1, 2)
    return terms if dudt is None else terms + operators.mass @ dudt


def jacobian(physics: Physics, velocity: np.ndarray) -> csr_array:
    """The steady residual's derivative by the velocity."""
    by_carried = kron(_transport(physics, velocity), eye_array(2), format="csr")
    by_carrier = physics.operators.convection_by_base_flow(velocity)
    return csr_array(by_carried + by_carrier + physics.boundary.opening.momentum_jacobian(velocity))


def step_matrix(physics: Physics, base_flow: np.ndarray, per_dt: float) -> csr_array:
    """Return the terms that a time step takes implicitly, with so much of the mass."""
    on_each = per_dt * physics.operators.mass + _transport(physics, base_flow)
    on_both = kron(on_each, eye_array(2), format="csr")
    return csr_array(on_both + physics.boundary.opening.implicit_damping(base_flow))


def _transport(physics: Physics, base_flow: np.ndarray) -> csr_array:
    """Diffusion and convection, on one component."""
    return physics.viscosity * physics.operators.stiffness + physics.operators.convection(base_flow)
