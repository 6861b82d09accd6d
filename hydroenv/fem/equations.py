"""The steady equations of the velocity and the scalars together, on their stacked nodal values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import block_array, block_diag, csr_array, eye_array, kron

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
    velocity, force = fields["velocity"], physics.force.copy()
    if physics.flow_rate:
        force += fields["drive"] * physics.flow_rate.direction
    for scalar in physics.scalars:
        force += np.outer(fields[scalar.name], scalar.buoyancy)
    pushed = momentum.residual(physics, velocity, fields["pressure"])
    carried = {s.name: _transport(physics, s, velocity) @ fields[s.name] for s in physics.scalars}
    return {"velocity": pushed - physics.operators.mass @ force} | carried


def jacobian(physics: Physics, fields: Mapping[str, np.ndarray] | Any) -> csr_array:
    """The stacked residuals' derivative by the stacked values."""
    operators, velocity, size = physics.operators, fields["velocity"], len(physics.transported)
    blocks = np.full((size, size), None)
    blocks[0, 0] = momentum.jacobian(physics, velocity)
    for i, scalar in enumerate(physics.scalars, start=1):
        as_vector = np.outer(fields[scalar.name], [1, 0])
        blocks[0, i] = kron(operators.mass, -scalar.buoyancy[:, None], format="csr")
        blocks[i, 0] = operators.convection_by_wind(as_vector)[::2]
        blocks[i, i] = _transport(physics, scalar, velocity)
    return csr_array(block_array(blocks))


def _transport(physics: Physics, scalar: Scalar, wind: np.ndarray) -> csr_array:
    operators = physics.operators
    return physics.viscosity / scalar.prandtl * operators.stiffness + operators.convection(wind)
