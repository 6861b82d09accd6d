"""Pressure and friction along a wall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.geometry.triangulation import Triangulation


class Surface(NamedTuple):
    """A boundary at the middle of each of its edges, in order, with the fluid on the left.

    Attributes:
        points: [edge, 2]
        tangents: [edge, 2] along that order. Turned anticlockwise, they point into the fluid.
        lengths: [edge]
        pressure: [edge] its coefficient, 2 p. A span's is [plane, edge], and a batch's has a first
            axis for its environments.
        friction: The same for twice the stress with which the fluid pulls along the tangent.
    """

    points: np.ndarray
    tangents: np.ndarray
    lengths: np.ndarray
    pressure: np.ndarray
    friction: np.ndarray


def surface(
    physics: Physics, facets: np.ndarray, flows: Sequence[Fields], viscosities: np.ndarray
) -> Surface:
    edges = Edges(physics.mesh, in_order(physics.mesh, facets), points=1)
    strain = -dotted(edges.tangent, edges.across) - dotted(edges.normal, edges.along)
    planes = physics.span.shape
    pressure = np.array([(edges.linear @ fields["pressure"]).T for fields in flows])
    velocities = [fields["velocity"].reshape(-1, *planes) for fields in flows]
    friction = np.array(
        [nu * (strain @ u).T for nu, u in zip(viscosities, velocities, strict=True)]
    )
    return Surface(edges.points, edges.tangent, edges.weight, 2 * pressure, 2 * friction)


def in_order(mesh: Triangulation, facets: np.ndarray) -> np.ndarray:
    """Each open curve from its start, and then each closed one from its leftmost vertex."""
    starts, ends = mesh.facets[facets, :2].T
    left, ordered = dict(zip(starts.tolist(), facets.tolist(), strict=True)), []
    for vertex in [*np.setdiff1d(starts, ends), *np.sort(starts)]:
        while vertex in left:
            ordered.append(left.pop(vertex))
            vertex = mesh.facets[ordered[-1], 1]
    return np.array(ordered)
