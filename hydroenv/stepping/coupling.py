"""A body on a spring, coupled to the fluid implicitly, which is stable at any mass.

A step is taken with the body's motion extrapolated. The step's response to a change of the body's
velocity is linear, and is found once for each time step. So much of it is then added that the
body's own equations hold, in BDF2 like the fluid's.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import spsolve

from hydroenv.fem import momentum
from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.stepping.ipcs import BDF2, CHI

_NEWEST = np.eye(LEVELS)[:, :1]


class Amendment(NamedTuple):
    """To the fields after a step, add `change` times their dot product with `lack`."""

    lack: Fields
    change: Fields


def amendments(physics: Physics, base_flow: np.ndarray, dt: float) -> list[Amendment]:
    """In turn: the displacement follows the velocity, and then the velocity follows the force."""
    spring_coupling, fields = physics.spring_coupling, physics.layout.fields
    assert spring_coupling
    rate, tau = np.array(BDF2)[:, None] / dt, dt / BDF2[0]
    on_wall, response = (
        spring_coupling.velocity[physics.boundary.nodes],
        _response(physics, base_flow, dt),
    )
    force = fields(
        reaction=on_wall,
        body_velocity=-spring_coupling.mass * rate - spring_coupling.damping * _NEWEST,
        displacement=-spring_coupling.stiffness * _NEWEST,
    )
    change = response.with_added(body_velocity=_NEWEST, displacement=tau * _NEWEST)
    lack = Fields(-force.values / (force.values @ change.values), physics.layout)
    follows = fields(body_velocity=tau * _NEWEST, displacement=-tau * rate)
    return [Amendment(follows, fields(displacement=_NEWEST)), Amendment(lack, change)]


def _response(physics: Physics, base_flow: np.ndarray, dt: float) -> Fields:
    """A step's, to a body's velocity of 1."""
    assert physics.spring_coupling
    operators, nu, held = physics.operators, physics.viscosity, physics.boundary.projection
    matrix = momentum.step_matrix(physics, base_flow, BDF2[0] / dt)
    u = spsolve(matrix - held @ matrix + held, physics.spring_coupling.velocity.ravel())
    divergence = operators.divergence @ u
    psi = spsolve(operators.poisson, -divergence)
    p = BDF2[0] / dt * psi - CHI * nu * divergence / operators.lumped_mass
    reaction = (operators.divergence.T @ p - matrix @ u).reshape(-1, 2)
    return physics.layout.fields(
        velocity=_NEWEST[..., None] * u.reshape(-1, 2),
        potential=_NEWEST * psi,
        pressure=p,
        reaction=reaction[physics.boundary.nodes],
    )
