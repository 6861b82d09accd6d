"""A body on a spring. The mesh moves with it, so every matrix stays constant.

The velocity is the absolute one. With s the body's along y, it is carried by u - (0, s), and is
(0, s) on the body.
"""

from dataclasses import dataclass

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.fields import Variable
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow, spring_of

ACROSS = np.array([0.0, 1.0])
MOTION = ("displacement", "body_velocity")


@dataclass(frozen=True, eq=False)
class SpringCoupling:
    """mass y'' + damping y' + stiffness y = the fluid's force.

    Attributes:
        velocity: [node, 2] what a body's velocity of 1 adds to the prescribed one.
    """

    velocity: np.ndarray
    mass: float
    damping: float
    stiffness: float
    variables = tuple(Variable(name, "domain", has_history=True) for name in MOTION)

    @property
    def coefficients(self) -> list[float]:
        return [self.mass, self.damping, self.stiffness]


def spring_coupling_of(flow: Flow, boundary: Boundary, inflow: np.ndarray) -> SpringCoupling | None:
    if (spring := spring_of(flow)) is None:
        return None
    mesh, facets = boundary.mesh, boundary.facets(flow.walls)
    is_on = np.isin(np.arange(len(mesh.nodes)), mesh.facets[facets])
    area = -np.sum(mesh.normals[facets] * mesh.facet_points[facets, 2]) / 2
    if is_on[np.delete(mesh.facets, facets, axis=0)].any() or area <= 0:
        raise InputError("A body on a spring must have the fluid all around it.")
    stream = inflow[mesh.facets[boundary.facets(flow.inflow)].ravel()]
    if not np.allclose(stream, stream[:1]):
        raise InputError("The mesh moves with a body on a spring, so the inflow must be uniform.")
    mass, frequency = spring.mass_ratio * area, 2 * np.pi / spring.reduced_velocity
    damping = 2 * spring.damping * mass * frequency
    return SpringCoupling(np.outer(is_on, ACROSS), mass, damping, mass * frequency**2)
