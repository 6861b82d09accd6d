"""An order of elimination with little fill, in which neighbouring rows of the factors are alike.

Nested dissection cuts the mesh into pieces, and minimum degree orders the vertices of each piece.
The midpoints follow the vertices. Minimum degree alone fills about as little, but its elimination
tree is deep and lopsided, which starves threads and GPUs.

An order is found in whole numbers, so it is the same on every platform.
"""

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, tril
from scipy.sparse.linalg import splu

from hydroenv.fem.dissection import separator_heights
from hydroenv.geometry.triangulation import Triangulation

# A chain of at least this many points in the elimination tree counts as a separator.
_MIN_SEPARATOR_SIZE = 3
_GRID_POINTS_PER_UNIT = 1e9  # As in the cache's keys, since machines differ in the last bits.
_BALLAST = 60  # More neighbours than most vertices within a piece ever have.


def order_vertices(mesh: Triangulation) -> np.ndarray:
    """Return the vertices in an order of elimination, with each subtree of its tree contiguous."""
    graph = _graph_of(mesh.cells[:, :3])
    points = np.rint(mesh.nodes[: mesh.num_vertices] * _GRID_POINTS_PER_UNIT).astype(np.int64)
    heights = separator_heights(graph, points)
    order = _minimum_degree_order(graph, is_late=heights > 0)
    return _by_subtrees(graph, order[np.argsort(heights[order], kind="stable")])


def order_nodes(mesh: Triangulation, vertex_order: np.ndarray) -> np.ndarray:
    """Return the nodes in an order of elimination, with each subtree of its tree contiguous."""
    ranks = node_ranks(mesh, vertex_order)
    is_vertex = np.arange(len(ranks)) < mesh.num_vertices
    return _by_subtrees(_graph_of(mesh.cells), np.lexsort([is_vertex, ranks]))


def node_ranks(mesh: Triangulation, vertex_order: np.ndarray) -> np.ndarray:
    """Return [node] the position in `vertex_order` of the vertex that a node is eliminated with.

    A midpoint is eliminated with the earlier vertex of its edge.
    """
    vertex_ranks = np.argsort(vertex_order)
    corner_ranks = vertex_ranks[mesh.cells[:, :3]]
    midpoint_ranks = np.minimum(np.roll(corner_ranks, 1, axis=1), np.roll(corner_ranks, 2, axis=1))
    ranks = np.zeros(len(mesh.nodes), dtype=int)
    ranks[: mesh.num_vertices] = vertex_ranks
    ranks[mesh.cells[:, 3:]] = midpoint_ranks
    return ranks


def _graph_of(cells: np.ndarray) -> csr_array:
    """Return a matrix with an entry for each two points that share one of the [cell, point]."""
    first, second = np.nonzero(1 - np.eye(cells.shape[1]))
    rows = cells[:, first].ravel().astype(np.int32)
    columns = cells[:, second].ravel().astype(np.int32)
    return csr_array((np.ones(len(rows)), (rows, columns)))


def _minimum_degree_order(graph: csr_array, is_late: np.ndarray) -> np.ndarray:
    """Return SuperLU's order by minimum degree, with some points held back until late.

    The points that are held back get further neighbours, which raise their degree.
    """
    ballast = csr_array(is_late[:, None]) @ csr_array(np.ones((1, _BALLAST)))
    clique = csr_array(1 - np.eye(_BALLAST))
    loaded = block_array([[graph, ballast], [ballast.T, clique]], format="csr")
    # SciPy gives the order only with the factors of a regular matrix.
    dominant_diagonal = diags_array(loaded.sum(axis=1) + 1)
    factors = splu(
        (dominant_diagonal - loaded).tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    return np.argsort(factors.perm_c[:-_BALLAST])


def _by_subtrees(graph: csr_array, order: np.ndarray) -> np.ndarray:
    """Return an order like `order`, in which each subtree of the elimination tree is contiguous.

    A separator's points are sorted by their first neighbours, which makes them follow the
    separator's line.
    """
    parents = _elimination_tree(graph[order][:, order])
    postorder = np.argsort(_places_in_postorder(parents))
    order = order[postorder]

    # In postorder, a point with exactly one child continues that child's chain.
    num_children = np.bincount(parents)[postorder]
    chains = np.cumsum(num_children != 1)
    is_separator = np.bincount(chains)[chains] >= _MIN_SEPARATOR_SIZE
    reordered = graph[order][:, order]
    first_neighbours = np.minimum.reduceat(reordered.indices, reordered.indptr[:-1])
    along_separators = np.lexsort([first_neighbours * is_separator, chains])
    return order[along_separators].astype(np.int32)


def _elimination_tree(graph: csr_array) -> list[int]:
    """Return each point's parent in the elimination tree, by Liu's algorithm.

    A root's parent is the number of points.
    """
    num_points = graph.shape[0]
    no_parent = num_points
    parents = [no_parent] * num_points
    ancestors = [no_parent] * num_points
    edges = tril(graph, -1).tocsr().tocoo()
    for point, descendant in zip(edges.row.tolist(), edges.col.tolist(), strict=True):
        while descendant < point:
            ancestor = ancestors[descendant]
            if ancestor == no_parent:
                parents[descendant] = point
            ancestors[descendant] = point
            descendant = ancestor
    return parents


def _places_in_postorder(parents: list[int]) -> list[int]:
    """Return each point's position in a postorder of the tree, from each point's parent."""
    num_points = len(parents)
    subtree_sizes = [1] * (num_points + 1)
    for point, parent in enumerate(parents):
        subtree_sizes[parent] += subtree_sizes[point]

    # Each subtree fills its range of positions from the back. `free_ends` is where the part of the
    # range that is still free ends.
    places = [0] * num_points
    free_ends = [num_points] * (num_points + 1)
    for point in reversed(range(num_points)):
        parent = parents[point]
        places[point] = free_ends[parent] - 1
        free_ends[point] = places[point]
        free_ends[parent] -= subtree_sizes[point]
    return places
