"""Tags of edges that lie in a second file, as FEniCS's users keep them."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import place
from hydroenv.geometry.readers.registry import read_contents
from hydroenv.geometry.readers.xdmf import XDMF_SUFFIXES, without_default_tag
from hydroenv.runtime.errors import InputError

_SAME_POINT = 1e-6  # As a share of the largest coordinate. Single precision passes this.


def with_tags(contents: Contents, path: Path) -> Contents:
    """Return a mesh with the groups of edges in an XDMF file, in place of its own groups."""
    try:
        if not any(suffix.lower() in XDMF_SUFFIXES for suffix in path.suffixes):
            raise InputError("only an XDMF file can hold tags")
        tags = read_contents(path)
        if not tags.groups:
            raise InputError("it has no edges with one array of whole numbers on them")
        edges = _edges_in_mesh(np.vstack([group.edges for group in tags.groups]), tags, contents)
    except InputError as error:
        raise InputError(f"in its tags '{path}', {error}") from error.__cause__
    stops = np.cumsum([len(group.edges) for group in tags.groups])
    parts = zip(tags.groups, np.split(edges, stops[:-1]), strict=True)
    groups = [group._replace(edges=group_edges) for group, group_edges in parts]
    return without_default_tag(contents._replace(groups=groups, may_number_curves=False))


def _edges_in_mesh(edges: np.ndarray, tags: Contents, mesh: Contents) -> np.ndarray:
    """Return the [edge, 2] edges of the tags' file as indices into the mesh's points.

    The two files may number their points differently, so the coordinates decide.
    """
    num_points = len(tags.points) or len(mesh.points)
    if edges.min() < 0 or edges.max() >= num_points:
        raise InputError(f"an edge has a node outside the points 0 to {num_points - 1}")
    if not len(tags.points) or np.array_equal(tags.points, mesh.points):
        return edges
    points = _in_3d(mesh.points)
    ends = _in_3d(tags.points)[edges.ravel()]
    if not np.isfinite(points).all() or not np.isfinite(ends).all():
        raise InputError("the coordinates of a node are not finite")
    distances, nearest = KDTree(points).query(ends)
    if distances.max() > _SAME_POINT * np.abs(points).max():
        raise InputError(
            f"an edge ends at {place(tags.points[edges.ravel()[distances.argmax()]])}, where the "
            "mesh has no point; give the tags that were saved with this mesh"
        )
    return nearest.reshape(edges.shape)


def _in_3d(points: np.ndarray) -> np.ndarray:
    """Return [point, 3] coordinates, with z = 0 for points that have only two."""
    return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])
