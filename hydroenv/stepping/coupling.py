"""A body on a spring, coupled to the fluid implicitly, which is stable at any mass.

A step is first taken with the body's motion extrapolated. The step's response to a change of the
body's velocity is linear, and is computed once for each dt. A multiple of that response is then
added, chosen so that the body's own equations hold, in BDF2 like the fluid's.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import spsolve

from hydroenv.fem import momentum
from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.stepping.ipcs import BDF2, CHI

_NEWEST_LEVEL = np.eye(LEVELS)[:, :1]  # [level, 1] is 1 at the newest level, and 0 at the others.


class Amendment(NamedTuple):
    """A rank-one update of the fields after a step: fields += (defect . fields) * change.

    Attributes:
        defect: The linear form that measures how far an equation is from holding.
        change: The change of the fields that removes a defect of 1.
    """

    defect: Fields
    change: Fields


def amendments(physics: Physics, base_flow: np.ndarray, dt: float) -> list[Amendment]:
    """Return the two updates that make the body's equations hold, in the order of their use.

    The first makes the displacement agree with the body's velocity. The second changes that
    velocity, and the flow with it, until the forces on the body balance.
    """
    spring = physics.spring_coupling
    assert spring
    layout = physics.layout
    time_derivative = np.array(BDF2)[:, None] / dt
    effective_dt = dt / BDF2[0]

    displacement_defect = layout.fields(
        body_velocity=effective_dt * _NEWEST_LEVEL, displacement=-effective_dt * time_derivative
    )
    displacement_change = layout.fields(displacement=_NEWEST_LEVEL)

    net_force = layout.fields(
        reaction=spring.velocity[physics.boundary.nodes],
        body_velocity=-spring.mass * time_derivative - spring.damping * _NEWEST_LEVEL,
        displacement=-spring.stiffness * _NEWEST_LEVEL,
    )
    velocity_change = _response_to_body_velocity(physics, base_flow, dt).with_added(
        body_velocity=_NEWEST_LEVEL, displacement=effective_dt * _NEWEST_LEVEL
    )
    force_per_velocity = net_force.values @ velocity_change.values
    velocity_defect = Fields(-net_force.values / force_per_velocity, layout)
    return [
        Amendment(displacement_defect, displacement_change),
        Amendment(velocity_defect, velocity_change),
    ]


def _response_to_body_velocity(physics: Physics, base_flow: np.ndarray, dt: float) -> Fields:
    """Return what a body's velocity of 1 adds to the fluid's fields in one step."""
    assert physics.spring_coupling
    operators = physics.operators
    nu = physics.viscosity
    prescribed = physics.boundary.projection
    matrix = momentum.step_matrix(physics, base_flow, BDF2[0] / dt)
    system = matrix - prescribed @ matrix + prescribed
    u = spsolve(system, physics.spring_coupling.velocity.ravel())
    divergence = operators.divergence @ u
    psi = spsolve(operators.poisson, -divergence)
    p = BDF2[0] / dt * psi - CHI * nu * divergence / operators.lumped_mass
    reaction = (operators.divergence.T @ p - matrix @ u).reshape(-1, 2)
    return physics.layout.fields(
        velocity=_NEWEST_LEVEL[..., None] * u.reshape(-1, 2),
        potential=_NEWEST_LEVEL * psi,
        pressure=p,
        reaction=reaction[physics.boundary.nodes],
    )
