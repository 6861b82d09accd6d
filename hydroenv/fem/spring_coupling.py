"""A body on a spring. The mesh moves with it, so every matrix stays constant.

The fluid's velocity u is the absolute velocity. If the body moves along y with the velocity s, then
u is convected by u - (0, s), and equals (0, s) on the body.
"""

from dataclasses import dataclass

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.fields import Variable
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow, spring_of

ACROSS = np.array([0.0, 1.0])
"""The direction in which the body moves."""
MOTION = ("displacement", "body_velocity")
"""The names of the variables that the body adds to the state."""


@dataclass(frozen=True, eq=False)
class SpringCoupling:
    """A body's equation of motion: mass y'' + damping y' + stiffness y = the fluid's force.

    Attributes:
        velocity: [node, 2] what a body velocity of 1 adds to the fluid's prescribed velocity.
    """

    velocity: np.ndarray
    mass: float
    damping: float
    stiffness: float
    variables = tuple(Variable(name, "domain", has_history=True) for name in MOTION)

    @property
    def coefficients(self) -> list[float]:
        """The mass, the damping and the stiffness."""
        return [self.mass, self.damping, self.stiffness]


def spring_coupling_of(flow: Flow, boundary: Boundary, inflow: np.ndarray) -> SpringCoupling | None:
    """Return the coupling of a flow's body on a spring, or None if the flow has no spring.

    Args:
        inflow: [node, 2] the prescribed velocity.

    Raises:
        InputError: If the fluid does not surround the body, or if the inflow is not uniform.
    """
    spring = spring_of(flow)
    if spring is None:
        return None
    mesh = boundary.mesh
    body_facets = boundary.facets(flow.walls)
    is_on_body = np.isin(np.arange(len(mesh.nodes)), mesh.facets[body_facets])
    # By the divergence theorem, the area is half the integral of x . n around the body.
    midpoints = mesh.facet_points[body_facets, 2]
    area = -np.sum(mesh.normals[body_facets] * midpoints) / 2
    other_boundary_nodes = np.delete(mesh.facets, body_facets, axis=0)
    if is_on_body[other_boundary_nodes].any() or area <= 0:
        raise InputError("A body on a spring must have the fluid all around it.")

    inflow_nodes = mesh.facets[boundary.facets(flow.inflow)].ravel()
    free_stream = inflow[inflow_nodes]
    if not np.allclose(free_stream, free_stream[:1]):
        raise InputError("The mesh moves with a body on a spring, so the inflow must be uniform.")

    mass = spring.mass_ratio * area
    angular_frequency = 2 * np.pi / spring.reduced_velocity
    return SpringCoupling(
        velocity=np.outer(is_on_body, ACROSS),
        mass=mass,
        damping=2 * spring.damping * mass * angular_frequency,
        stiffness=mass * angular_frequency**2,
    )
