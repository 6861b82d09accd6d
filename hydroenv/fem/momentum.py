"""The momentum equation on assembled operators, at every node: the twin of `forms.py` in NumPy."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.physics import Physics


def residual(
    physics: Physics, velocity: np.ndarray, pressure: np.ndarray, dudt: np.ndarray | None = None
) -> np.ndarray:
    """[node, 2]. It vanishes in the fluid. On the boundary, it is the force that acts on it."""
    operators = physics.operators
    terms = _transport(physics, velocity) @ velocity
    terms -= (operators.divergence.T @ pressure).reshape(-1, 2)
    return terms if dudt is None else terms + operators.mass @ dudt


def jacobian(physics: Physics, velocity: np.ndarray) -> csr_array:
    """The steady residual's derivative by the velocity."""
    outlet, at_outlet, backflow = _backflow(physics, velocity)
    weights = diags_array(outlet.weight * (backflow > 0) / 2)
    by_backflow = dotted(at_outlet, outlet.value).T @ weights @ dotted(outlet.normal, outlet.value)
    by_wind = physics.operators.convection_by_wind(velocity) - by_backflow
    return csr_array(kron(_transport(physics, velocity), eye_array(2), format="csr") + by_wind)


def _transport(physics: Physics, wind: np.ndarray) -> csr_array:
    """Diffusion, convection and the term against backflow, on one component."""
    operators, (outlet, _, backflow) = physics.operators, _backflow(physics, wind)
    damping = outlet.value.T @ diags_array(outlet.weight * backflow / 2) @ outlet.value
    return physics.viscosity * operators.stiffness + operators.convection(wind) + damping


def _backflow(physics: Physics, velocity: np.ndarray) -> tuple[Edges, np.ndarray, np.ndarray]:
    outlet = Edges(physics.mesh, physics.boundary.outlet)
    at_outlet = outlet.value @ velocity
    return outlet, at_outlet, np.maximum(-(at_outlet * outlet.normal).sum(axis=1), 0)
