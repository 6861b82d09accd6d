"""Nested dissection: cutting a mesh again and again along short lines of vertices.

A cut is the smallest set of vertices that parts the two ends of a piece, in the best of four
directions. A maximum flow finds that set.
"""

import numpy as np
from scipy.sparse import block_array, csr_array, eye_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

_LARGEST_PIECE = 500  # In vertices. Within so few, minimum degree gives less fill than more cuts.
_END_SHARE = 0.25  # Each side of a cut gets at least about this share of the piece.
_DIRECTIONS = np.array([[1, 0], [0, 1], [1, 1], [1, -1]])


def separator_heights(graph: csr_array, points: np.ndarray) -> np.ndarray:
    """Return [vertex] 0 within a piece, and for a cut a greater number than for any cut below it.

    Args:
        graph: [vertex, vertex] a matrix with an entry for each two neighbours.
        points: [vertex, 2] the coordinates, as integers.
    """
    heights = np.zeros(len(points), dtype=int)
    if len(points) <= _LARGEST_PIECE:
        return heights
    cuts = [_cut(graph, points @ direction) for direction in _DIRECTIONS]
    before, separator, after = min(cuts, key=lambda cut: len(cut[1]))
    for side in (before, after):
        heights[side] = separator_heights(graph[side][:, side], points[side])
    heights[separator] = heights.max() + 1
    return heights


def _cut(graph: csr_array, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the vertices before, in and after the smallest cut between a piece's two ends.

    Args:
        positions: [vertex] the coordinate along which the ends are opposite.
    """
    end_size = int(_END_SHARE * len(positions))
    by_position = np.argsort(positions, kind="stable")
    first_end, middle, last_end = np.split(by_position, [end_size, -end_size])
    # Across a periodic boundary the ends touch, so the cut must be free to pass there too.
    is_on_seam = graph[last_end][:, first_end].sum(axis=1) > 0
    middle = np.concatenate([middle, last_end[is_on_seam]])
    last_end = last_end[~is_on_seam]

    # Each vertex of the middle has an entrance and an exit, with a pipe of capacity 1 between them.
    # All other pipes are too wide to fill.
    wide = len(middle) + 1
    neighbours = graph[middle]
    edges = neighbours[:, middle].astype(bool) * wide
    from_source = (neighbours[:, first_end].sum(axis=1) > 0)[None] * wide
    to_sink = (neighbours[:, last_end].sum(axis=1) > 0)[:, None] * wide
    nothing = csr_array((1, 1))
    capacities = block_array(
        [
            [None, eye_array(len(middle)), None, None],  # The entrances.
            [edges, None, None, csr_array(to_sink)],  # The exits.
            [csr_array(from_source), None, nothing, None],  # The source.
            [None, None, None, nothing],  # The sink.
        ],
        format="csr",
    ).astype(np.int32)
    source = 2 * len(middle)
    flow = maximum_flow(capacities, source, source + 1).flow

    # What the source still reaches is the same for every maximum flow.
    reached = breadth_first_order(capacities - flow > 0, source, return_predecessors=False)
    is_entered, is_left = np.isin(np.arange(source), reached).reshape(2, -1)
    before = np.concatenate([first_end, middle[is_left]])
    after = np.concatenate([middle[~is_entered], last_end])
    return before, middle[is_entered & ~is_left], after
