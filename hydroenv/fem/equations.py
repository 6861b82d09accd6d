"""The steady equations of the velocity and the scalars together, on their stacked nodal values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import block_array, block_diag, csr_array, diags_array, eye_array, kron
from scipy.sparse.linalg import spsolve

from hydroenv.fem import momentum
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar


def stacked(physics: Physics, values: Callable[[str], np.ndarray]) -> np.ndarray:
    return np.concatenate([values(name).ravel() for name in physics.transported])


def unstacked(physics: Physics, stack: np.ndarray) -> dict[str, np.ndarray]:
    velocity, *scalars = np.split(
        stack, len(physics.inflow) * (2 + np.arange(len(physics.scalars)))
    )
    return dict(zip(physics.transported, [velocity.reshape(-1, 2), *scalars], strict=True))


def mass(physics: Physics) -> csr_array:
    single = physics.operators.mass
    return csr_array(block_diag([kron(single, eye_array(2)), *[single] * len(physics.scalars)]))


def residuals(physics: Physics, fields: Any) -> dict[str, np.ndarray]:
    """Each vanishes in the fluid. On the boundary, it is what enters: a force, or a flux."""
    velocity = fields["velocity"]
    pushed = momentum.residual(physics, velocity, fields["pressure"]) - physics.steady_load
    if physics.flow_rate:
        pushed -= np.outer(physics.operators.weights, fields["drive"] * physics.flow_rate.direction)
    for name, load in physics.buoyancy_loads.items():
        pushed -= (load @ fields[name]).reshape(-1, 2)
    carried = {s.name: _transport(physics, s, velocity) @ fields[s.name] for s in physics.scalars}
    return {"velocity": pushed} | carried


def jacobian(physics: Physics, fields: Mapping[str, np.ndarray] | Any) -> csr_array:
    """The stacked residuals' derivative by the stacked values."""
    operators, velocity, size = physics.operators, fields["velocity"], len(physics.transported)
    blocks = np.full((size, size), None)
    blocks[0, 0] = momentum.jacobian(physics, velocity)
    for i, scalar in enumerate(physics.scalars, start=1):
        as_vector = np.outer(fields[scalar.name], [1, 0])
        if scalar.name in physics.buoyancy_loads:
            blocks[0, i] = -physics.buoyancy_loads[scalar.name]
        blocks[i, 0] = operators.convection_by_base_flow(as_vector)[::2]
        blocks[i, i] = _transport(physics, scalar, velocity)
    return csr_array(block_array(blocks))


def small_departures(physics: Physics, steady: Mapping[str, np.ndarray] | Any) -> csr_array:
    """Return the `jacobian`, with the terms for entering fluid that the steady equations lack."""
    velocity = steady["velocity"]
    dampings = [physics.opening_of(s).scalar_damping(velocity) for s in physics.scalars]
    on_velocity = physics.boundary.opening.tangential_damping(velocity)
    return csr_array(jacobian(physics, steady) + block_diag([on_velocity, *dampings]))


def implicit_terms(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> csr_array:
    """Return the terms that a scalar's time step takes implicitly, without the mass."""
    return _transport(physics, scalar, base_flow) + physics.opening_of(scalar).scalar_damping(
        base_flow
    )


def steady_scalar(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> np.ndarray:
    """Return [node] a scalar's steady field in a given velocity."""
    free = diags_array(1.0 * ~scalar.is_fixed)
    system = free @ _transport(physics, scalar, base_flow) + diags_array(1.0 * scalar.is_fixed)
    return spsolve(csr_array(system), scalar.values)


def ambient(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> np.ndarray:
    """Return [node] the value that entering fluid brings: the scalar's steady field in the wind."""
    prescribed = scalar.values[scalar.is_fixed]
    if not len(physics.opening_of(scalar)) or not prescribed.any():
        return np.zeros(len(scalar.values))
    return steady_scalar(physics, scalar, base_flow).clip(prescribed.min(), prescribed.max())


def _transport(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> csr_array:
    """Return the matrix of a scalar's diffusion, and of its convection by a wind."""
    operators = physics.operators
    return physics.viscosity / scalar.prandtl * operators.stiffness + operators.convection(
        base_flow
    )
