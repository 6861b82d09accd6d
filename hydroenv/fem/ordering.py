"""An order of elimination with little fill, in which neighbouring rows of the factors are alike."""

import numpy as np
from scipy.sparse import csr_array, tril

_SEPARATOR = 3  # A chain of so many points in the tree counts as one.


def elimination_order(graph: csr_array) -> np.ndarray:
    """Nested dissection, with each subtree in one piece. A separator's points are sorted by their
    first neighbours, which makes them follow its line."""
    import pymetis

    order = np.array(
        pymetis.nested_dissection(pymetis.CSRAdjacency(graph.indptr, graph.indices))[0]
    )
    parents = _parents(graph[order][:, order])
    postorder = np.argsort(_places_in_postorder(parents))
    order, children = order[postorder], np.bincount(parents)[postorder]
    graph, chains = graph[order][:, order], np.cumsum(children != 1)
    first_neighbours = np.minimum.reduceat(graph.indices, graph.indptr[:-1])
    is_separator = np.bincount(chains)[chains] >= _SEPARATOR
    return order[np.lexsort([first_neighbours * is_separator, chains])].astype(np.int32)


def _parents(graph: csr_array) -> list[int]:
    """In the elimination tree, by Liu's algorithm. That of a root is the number of points."""
    none, edges = graph.shape[0], tril(graph, -1).tocsr().tocoo()
    parents, ancestors = [none] * none, [none] * none
    for point, below in zip(edges.row.tolist(), edges.col.tolist(), strict=True):
        while below < point:
            if (above := ancestors[below]) == none:
                parents[below] = point
            ancestors[below], below = point, above
    return parents


def _places_in_postorder(parents: list[int]) -> list[int]:
    sizes = [1] * (len(parents) + 1)
    for point, parent in enumerate(parents):
        sizes[parent] += sizes[point]
    places, ends = [0] * len(parents), [len(parents)] * len(sizes)  # Of each subtree's free room.
    for point, parent in reversed(list(enumerate(parents))):
        places[point] = ends[point] = ends[parent] - 1
        ends[parent] -= sizes[point]
    return places
