"""Periodic meshes, made by joining pairs of a mesh's boundaries."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Label
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

# How far a node may lie from its periodic image, as a fraction of its boundary's shortest edge.
_MATCH_TOLERANCE = 1e-4
_MAX_ROTATION = 0.1  # In degrees. Sides that are rotated by less are refused for their nodes.


class PeriodicTriangulation(Triangulation):
    """A mesh in which each node stands for all of its periodic images.

    It has the same cells as the cut mesh. The edges of the joined boundaries are no longer facets.

    Args:
        cut: The mesh as it lies in the plane, with no boundaries joined.
        node_of_cut_node: [cut node] the index in this mesh of each node of `cut`.
        periods: [period, 2] the shift between each pair of joined boundaries.
    """

    def __init__(
        self, cut: Triangulation, node_of_cut_node: np.ndarray, periods: np.ndarray
    ) -> None:
        self._cut = cut
        self.node_of_cut_node = node_of_cut_node
        self.periods = periods

        _, first_images = np.unique(node_of_cut_node, return_index=True)
        self.nodes = cut.nodes[first_images]
        self.num_vertices = int(node_of_cut_node[: cut.num_vertices].max()) + 1
        self.cells = node_of_cut_node[cut.cells]
        self.areas = cut.areas
        self.corners = cut.corners

        # A facet of the cut mesh remains a facet unless its midpoint was joined to another.
        num_images = np.bincount(node_of_cut_node)
        is_facet = num_images[node_of_cut_node[cut.facets[:, 2]]] == 1
        self.facets = node_of_cut_node[cut.facets[is_facet]]
        self.facet_cells = cut.facet_cells[is_facet]
        self.facet_points = cut.facet_points[is_facet]
        new_facet_index = is_facet.cumsum() - 1
        self.boundaries = {
            label: new_facet_index[facets[is_facet[facets]]]
            for label, facets in cut.boundaries.items()
        }

    @property
    def cut(self) -> Triangulation:
        """The mesh as it lies in the plane, with no boundaries joined."""
        return self._cut


def joined(cut: Triangulation, pairs: Sequence[Sequence[Label]]) -> Triangulation:
    """Return a mesh with each pair of boundaries joined, or the mesh itself if there are no pairs.

    The second boundary of a pair must be a shifted copy of the first.
    """
    if not pairs:
        return cut
    links = []
    periods = []
    for first, second in pairs:
        _check_not_rotated(cut, first, second)
        node_pairs, shift = _match_nodes(cut, first, second)
        links.append(node_pairs)
        periods.append(shift)
    node_of_cut_node = _merge_linked_nodes(len(cut.nodes), np.hstack(links))
    mesh = PeriodicTriangulation(cut, node_of_cut_node, np.array(periods))

    # With too few cells across a period, two different edges have the same pair of vertices.
    vertex_pairs = np.sort(mesh.cells[:, [[1, 2], [2, 0], [0, 1]]].reshape(-1, 2))
    num_edges = len(mesh.nodes) - mesh.num_vertices
    if len(np.unique(vertex_pairs, axis=0)) != num_edges:
        raise InputError("it needs at least three cells between two periodic boundaries")
    return mesh


def _merge_linked_nodes(num_nodes: int, links: np.ndarray) -> np.ndarray:
    """Return each node's new index, once the [2, link] pairs of nodes are merged.

    Links can form chains, as at the corners of a doubly periodic mesh. The merged nodes are
    numbered in the order of their lowest old indices, so vertices still come first.
    """
    nodes, images = links
    graph = coo_array((np.ones(len(nodes)), (nodes, images)), shape=(num_nodes, num_nodes))
    _, component_of_node = connected_components(graph, directed=False)
    _, first_node_of_component = np.unique(component_of_node, return_index=True)
    _, new_index = np.unique(first_node_of_component[component_of_node], return_inverse=True)
    return new_index


def _check_not_rotated(mesh: Triangulation, first: Label, second: Label) -> None:
    """Raise an `InputError` unless two boundaries face in opposite directions.

    The nodes cannot tell: the sides of half a ring are shifted copies, but face the same way.
    """
    first_normals = mesh.normals[mesh.boundaries[first]] @ [1, 1j]  # As complex numbers.
    second_normals = mesh.normals[mesh.boundaries[second]] @ [1, 1j]
    for normals in (first_normals, second_normals):
        if abs(normals.sum()) < 1e-6 * abs(normals).sum():  # A closed curve faces no direction.
            return
    rotation = abs(np.angle(-second_normals.sum() / first_normals.sum(), deg=True))
    if rotation > _MAX_ROTATION:
        raise InputError(
            f"its periodic boundaries {first!r} and {second!r} are rotated against each other by "
            f"{rotation:.3g} degrees, and only shifted copies can be joined; mesh the whole ring"
        )


def _match_nodes(mesh: Triangulation, first: Label, second: Label) -> tuple[np.ndarray, np.ndarray]:
    """Pair each node of one periodic boundary with its image on the other.

    Returns:
        [2, node] the first boundary's nodes and their images, and the shift from node to image.
    """
    first_facets = mesh.boundaries[first]
    second_facets = mesh.boundaries[second]
    first_nodes = np.unique(mesh.facets[first_facets])
    second_nodes = np.unique(mesh.facets[second_facets])
    requirement = f"its periodic boundaries {first!r} and {second!r} must match"
    remedy = "in Gmsh, use Periodic Curve"
    if len(first_nodes) != len(second_nodes):
        raise InputError(
            f"{requirement}, but have {len(first_facets)} and {len(second_facets)} edges; {remedy}"
        )

    # The shift is the offset between the centres of the two bounding boxes.
    points = mesh.nodes[first_nodes]
    images = mesh.nodes[second_nodes]
    shift = (images.min(axis=0) + images.max(axis=0) - points.min(axis=0) - points.max(axis=0)) / 2
    distances, nearest = KDTree(images).query(points + shift)
    shortest_edge = np.hypot(*mesh.normals[first_facets].T).min()  # A normal has its edge's length.
    if distances.max() > _MATCH_TOLERANCE * shortest_edge:
        worst_point = points[distances.argmax()]
        raise InputError(
            f"{requirement}, but the node at {place(worst_point)} has no image at "
            f"{place(worst_point + shift)}; {remedy}"
        )
    return np.array([first_nodes, second_nodes[nearest]]), shift
