"""The momentum equation at every node, on assembled operators. `forms.py` has the same in UFL."""

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from hydroenv.fem.physics import Physics


def residual(
    physics: Physics, velocity: np.ndarray, pressure: np.ndarray, dudt: np.ndarray | None = None
) -> np.ndarray:
    """Return [node, 2] the residual of the momentum equation, without any body force.

    For a solution, the residual vanishes in the fluid. On the boundary, it is the force that acts
    on the fluid.

    Args:
        dudt: [node, 2] the velocity's time derivative, or None for a steady flow.
    """
    operators = physics.operators
    terms = _transport_matrix(physics, velocity) @ velocity
    terms += physics.boundary.opening.momentum_residual(velocity)
    terms -= (operators.divergence.T @ pressure).reshape(-1, 2)
    if dudt is None:
        return terms
    return terms + operators.mass @ dudt


def jacobian(physics: Physics, velocity: np.ndarray) -> csr_array:
    """Return the derivative of the steady `residual` with respect to the velocity's values."""
    transport = kron(_transport_matrix(physics, velocity), eye_array(2), format="csr")
    convection_by_perturbation = physics.operators.convection_by_base_flow(velocity)
    outlet = physics.boundary.opening.momentum_jacobian(velocity)
    return csr_array(transport + convection_by_perturbation + outlet)


def step_matrix(physics: Physics, base_flow: np.ndarray, per_dt: float) -> csr_array:
    """Return the matrix of the terms that a time step treats implicitly.

    Args:
        per_dt: The coefficient of the mass matrix, which is 3 / (2 dt) in BDF2.
    """
    on_one_component = per_dt * physics.operators.mass + _transport_matrix(physics, base_flow)
    on_velocity = kron(on_one_component, eye_array(2), format="csr")
    return csr_array(on_velocity + physics.boundary.opening.implicit_damping(base_flow))


def _transport_matrix(physics: Physics, base_flow: np.ndarray) -> csr_array:
    """Return the matrix of one velocity component's diffusion and convection by the base flow."""
    return physics.viscosity * physics.operators.stiffness + physics.operators.convection(base_flow)
