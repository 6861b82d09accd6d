"""A mesh whose opposite sides are joined."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Label
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

_MATCH = 1e-4  # How far a node may miss its image, as a share of the shortest edge of its side.


class PeriodicTriangulation(Triangulation):
    """The cells of a cut mesh, on nodes of which each stands for all of its images. The joined
    sides are no longer facets.

    Args:
        of_cut: The node that each of the cut mesh's becomes.
    """

    def __init__(self, cut: Triangulation, of_cut: np.ndarray, periods: np.ndarray) -> None:
        self._cut, self.of_cut, self.periods = cut, of_cut, periods
        self.nodes = cut.nodes[np.unique(of_cut, return_index=True)[1]]
        self.num_vertices = int(of_cut[: cut.num_vertices].max()) + 1
        self.cells, self.areas, self.corners = of_cut[cut.cells], cut.areas, cut.corners

        is_kept = np.bincount(of_cut)[of_cut[cut.facets[:, 2]]] == 1
        self.facets, self.facet_cells = of_cut[cut.facets[is_kept]], cut.facet_cells[is_kept]
        self.facet_points, number = cut.facet_points[is_kept], is_kept.cumsum() - 1
        self.boundaries = {
            label: number[facets[is_kept[facets]]] for label, facets in cut.boundaries.items()
        }

    @property
    def cut(self) -> Triangulation:
        return self._cut


def joined(cut: Triangulation, pairs: Sequence[Sequence[Label]]) -> Triangulation:
    """With each pair of boundaries as one. The second must be the first, shifted."""
    if not pairs:
        return cut
    links, periods = zip(*(_links(cut, *pair) for pair in pairs), strict=True)
    ones, others = np.hstack(links)
    graph = coo_array((np.ones(len(ones)), (ones, others)), shape=(len(cut.nodes),) * 2)
    groups = connected_components(graph, directed=False)[1]
    first_of_group = np.unique(groups, return_index=True)[1]
    of_cut = np.unique(first_of_group[groups], return_inverse=True)[1]

    mesh = PeriodicTriangulation(cut, of_cut, np.array(periods))
    edges = np.sort(mesh.cells[:, [[1, 2], [2, 0], [0, 1]]].reshape(-1, 2))
    if len(np.unique(edges, axis=0)) != len(mesh.nodes) - mesh.num_vertices:
        raise InputError("it needs at least three cells between two periodic boundaries")
    return mesh


def _links(mesh: Triangulation, one: Label, other: Label) -> tuple[np.ndarray, np.ndarray]:
    """[2, node] those of one side and their images, and the shift between them."""
    ours, theirs = (np.unique(mesh.facets[mesh.boundaries[label]]) for label in (one, other))
    sides, remedy = f"its periodic boundaries {one!r} and {other!r}", "in Gmsh, use Periodic Curve"
    if len(ours) != len(theirs):
        edges = " and ".join(str(len(mesh.boundaries[label])) for label in (one, other))
        raise InputError(f"{sides} must match, but have {edges} edges; {remedy}")
    here, there = mesh.nodes[ours], mesh.nodes[theirs]
    shift = (there.min(axis=0) + there.max(axis=0) - here.min(axis=0) - here.max(axis=0)) / 2
    misses, images = KDTree(there).query(here + shift)
    if misses.max() > _MATCH * np.hypot(*mesh.normals[mesh.boundaries[one]].T).min():
        raise InputError(
            f"{sides} must match, but the node at {place(here[misses.argmax()])} has no image at "
            f"{place(here[misses.argmax()] + shift)}; {remedy}"
        )
    return np.array([ours, theirs[images]]), shift
