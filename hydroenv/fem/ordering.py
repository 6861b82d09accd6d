"""An order of elimination with little fill, in which neighbouring rows of the factors are alike."""

import numpy as np
from scipy.sparse import csr_array, tril

# A chain of at least this many points in the elimination tree counts as a separator.
_MIN_SEPARATOR_SIZE = 3


def elimination_order(graph: csr_array) -> np.ndarray:
    """Return the points of a graph in an order of elimination, by nested dissection.

    Each subtree of the elimination tree is contiguous in the order. A separator's points are
    sorted by their first neighbours, which makes them follow the separator's line.
    """
    import pymetis

    adjacency = pymetis.CSRAdjacency(graph.indptr, graph.indices)
    order = np.array(pymetis.nested_dissection(adjacency)[0])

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
