"""A mesh in another unit of length."""

from copy import copy
from functools import cached_property

from hydroenv.geometry.periodic import PeriodicTriangulation
from hydroenv.geometry.triangulation import Triangulation


def in_units_of(mesh: Triangulation, length: float) -> Triangulation:
    """Return a mesh without periodic sides, with its coordinates divided by a length.

    The result is numbered by its own coordinates, as a mesh that is read from a checkpoint is.
    """
    lines = {label: mesh.facets[facets, :2] for label, facets in mesh.boundaries.items()}
    return Triangulation(mesh.nodes[: mesh.num_vertices] / length, mesh.cells[:, :3], lines)


def stretched(mesh: Triangulation, factor: float) -> Triangulation:
    """Return a mesh with its coordinates multiplied by a factor, and with the same numbering."""
    if isinstance(mesh, PeriodicTriangulation):
        cut = stretched(mesh.cut, factor)
        return PeriodicTriangulation(cut, mesh.node_of_cut_node, factor * mesh.periods)
    result = copy(mesh)
    for name, attribute in vars(Triangulation).items():
        if isinstance(attribute, cached_property):
            vars(result).pop(name, None)
    result.nodes = factor * mesh.nodes
    result.corners = factor * mesh.corners
    result.facet_points = factor * mesh.facet_points
    result.areas = factor**2 * mesh.areas
    return result
