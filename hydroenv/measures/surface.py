"""Pressure and friction along a wall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.geometry.triangulation import Triangulation


class Surface(NamedTuple):
    """Values at the middle of each edge of a boundary, in order with the fluid on the left.

    Attributes:
        points: [edge, 2] the middle of each edge.
        tangents: [edge, 2] unit vectors along that order. Turned anticlockwise, they point into the
            fluid.
        lengths: [edge] the length of each edge.
        pressure: [edge] the pressure coefficient, 2 p. With a span it is [plane, edge]. A batch has
            a first axis for its environments.
        friction: The friction coefficient, in the shape of `pressure`. It is twice the stress with
            which the fluid pulls along the tangent.
    """

    points: np.ndarray
    tangents: np.ndarray
    lengths: np.ndarray
    pressure: np.ndarray
    friction: np.ndarray


def surface(
    physics: Physics, facets: np.ndarray, flows: Sequence[Fields], viscosities: np.ndarray
) -> Surface:
    """Return the pressure and the friction along some facets, for each flow at its viscosity."""
    edges = Edges(physics.mesh, facets_in_order(physics.mesh, facets), points=1)
    strain = -dotted(edges.tangent, edges.across) - dotted(edges.normal, edges.along)
    planes = physics.span.shape
    pressure = np.array([(edges.linear @ fields["pressure"]).T for fields in flows])
    velocities = [fields["velocity"].reshape(-1, *planes) for fields in flows]
    friction = np.array(
        [nu * (strain @ u).T for nu, u in zip(viscosities, velocities, strict=True)]
    )
    return Surface(edges.points, edges.tangent, edges.weight, 2 * pressure, 2 * friction)


def facets_in_order(mesh: Triangulation, facets: np.ndarray) -> np.ndarray:
    """Return facets in their order along the boundary.

    The open curves come first, each from its start. Each closed curve follows from its leftmost
    vertex.
    """
    starts, ends = mesh.facets[facets, :2].T
    unvisited_by_start = dict(zip(starts.tolist(), facets.tolist(), strict=True))
    open_starts = np.setdiff1d(starts, ends)
    ordered = []
    # The mesh numbers its vertices from left to right.
    for vertex in [*open_starts, *np.sort(starts)]:
        while vertex in unvisited_by_start:
            facet = unvisited_by_start.pop(vertex)
            ordered.append(facet)
            vertex = mesh.facets[facet, 1]
    return np.array(ordered)
