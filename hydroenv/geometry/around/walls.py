"""The nodes on the bodies' walls, and the rows of nodes that resolve their boundary layers."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.polygons import as_xy, cross, crossings, edges_of
from hydroenv.geometry.around.sizes import Sizes
from hydroenv.runtime.errors import InputError

# Added to a count of edges before it is rounded down. With 0.5, a side of 2.5 edges and its mirror
# image could round apart.
_ROUNDING = 0.618
# Corners that are closer than this share of an edge's length become one node. A thin blunt trailing
# edge would otherwise get one tiny cell, which would shorten the time step.
_MERGING_DISTANCE = 0.5
_ROW_GROWTH = 0.6  # The gain in a row's height for each unit of distance from the wall.
_MAX_ROW_HEIGHT = 0.7  # As a share of the edges' length. Higher rows are left to Gmsh.
_TIP_TURN = np.radians(100)  # Within the length of one edge.
_MAX_ATTEMPTS = 12


class Wall(NamedTuple):
    """The polygon that stands for a body.

    Attributes:
        nodes: The polygon's vertices, counter-clockwise.
        arcs: The ascending distances of the vertices along the body's curve.
    """

    nodes: np.ndarray
    arcs: np.ndarray


def walls_of(sizes: Sizes) -> list[Wall]:
    """Return each body's polygon.

    Where a body is thin and curved, the polygon's two sides may cross. The edges there are then
    shortened until they do not, and `sizes.wall_edges` is changed to match.
    """
    layout = sizes.layout
    for _ in range(_MAX_ATTEMPTS):
        walls = [_wall(sizes, body) for body in range(len(layout.curves))]
        nodes = np.concatenate([wall.nodes for wall in walls])
        outside = nodes[layout.boxes[0].clearance(nodes) <= 0]
        faults = np.append(crossings([wall.nodes for wall in walls]), outside)
        if not len(faults):
            return walls
        fault_tree = KDTree(as_xy(faults))
        for body, curve in enumerate(layout.curves):
            edges = sizes.wall_edges[body]
            is_near = fault_tree.query(as_xy(curve.samples))[0] < edges
            sizes.wall_edges[body] = sizes.graded(curve, np.where(is_near, 0.7 * edges, edges))
    raise InputError(
        f"a body is too thin at {layout.position(faults[0])}; give it some thickness there"
    )


def boundary_layer_nodes(sizes: Sizes, walls: list[Wall]) -> np.ndarray:
    """Return rows of nodes along the walls, which make the cells there lower than they are long.

    Each row is staggered against the one below it. The rows end where they would be nearly as high
    as the wall's edges are long, so there are none at corners, at jets and in narrow gaps.
    """
    layout = sizes.layout
    rows = [_rows(sizes, body, wall) for body, wall in enumerate(walls)]
    nodes, distances, heights = (np.concatenate(parts) for parts in zip(*rows, strict=True))
    clearance = layout.boxes[0].clearance(nodes)
    for curve in layout.curves:
        clearance = np.minimum(clearance, curve.gaps(nodes, most=distances.max(initial=0)))
    is_clear = clearance > 0.8 * distances
    nodes, heights = nodes[is_clear], heights[is_clear]
    # The rows of two walls meet in a hollow corner.
    crowding, _ = KDTree(as_xy(nodes)).query(as_xy(nodes), k=[2])
    return nodes[crowding[:, 0] > 0.7 * heights]


def _rows(sizes: Sizes, body: int, wall: Wall) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes of one wall's rows, their distances from it, and their rows' heights."""
    row = wall.nodes
    lengths = np.abs(edges_of(row))
    is_kept = np.ones(len(row), dtype=bool)
    height = sizes.first_rows[body]
    distance = 0.0
    nodes = [np.empty(0, dtype=complex)]
    distances: list[float] = []
    heights: list[float] = []
    while is_kept.any():
        # A node stands above the middle of each edge of the row below.
        edges = edges_of(row)
        row = row + edges / 2 - 1j * height * edges / np.abs(edges)
        distance += height
        is_kept &= height < _MAX_ROW_HEIGHT * lengths
        nodes.append(row[is_kept])
        distances += [distance] * is_kept.sum()
        heights += [height] * is_kept.sum()

        is_kept &= np.roll(is_kept, -1)
        lengths = (lengths + np.roll(lengths, -1)) / 2
        height = sizes.first_rows[body] + _ROW_GROWTH / sizes.refine * distance
    return np.concatenate(nodes), np.array(distances), np.array(heights)


def _wall(sizes: Sizes, body: int) -> Wall:
    """Return the polygon of one body."""
    curve = sizes.layout.curves[body]
    edges = sizes.wall_edges[body]
    fixed_arcs, is_exact = _fixed_nodes(sizes, body, edges)

    # The number of edges that fit between the first sample and each one, over two laps.
    two_laps = np.append(0, np.cumsum(np.tile(curve.steps, 2)))
    edges_per_step = curve.steps / ((edges + np.roll(edges, -1)) / 2)
    edges_so_far = np.append(0, np.cumsum(np.tile(edges_per_step, 2)))
    ends = np.interp(np.append(fixed_arcs, fixed_arcs[0] + curve.perimeter), two_laps, edges_so_far)
    counts = np.floor(np.diff(ends) + _ROUNDING).clip(min=1).astype(int)
    fixed_indices = np.append(0, np.cumsum(counts))
    node_counts = np.interp(np.arange(counts.sum()), fixed_indices, ends)
    arcs = np.interp(node_counts, edges_so_far, two_laps)

    offsets = _equal_area_offsets(curve, arcs)
    offsets[fixed_indices[:-1][is_exact]] = 0
    return Wall(curve.at(arcs) + offsets, arcs)


def _fixed_nodes(sizes: Sizes, body: int, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where a wall must have nodes: on a line of symmetry, at jets' edges, corners and tips.

    Returns:
        The nodes' ascending distances along the curve, and whether each must lie exactly on it.
    """
    layout = sizes.layout
    curve = layout.curves[body]
    # Each kind of node gives way to the earlier kinds within some share of an edge's length.
    on_axis = _arcs_on_axis(curve) if layout.is_symmetric else np.empty(0)
    is_exact = dict.fromkeys(on_axis, False)
    kinds = [
        (layout.jets[body].ravel(), 0.02),
        (_merged_corners(curve, edges), 0.25),
        (_tips(curve, edges), 1.0),
    ]
    for candidates, least_share in kinds:
        for arc in candidates % curve.perimeter:
            edge = np.interp(arc, curve.arcs, edges, period=curve.perimeter)
            taken = np.array(list(is_exact))
            too_near = taken[curve.distances_along(arc, taken) < least_share * edge]
            is_exact[too_near[0] if len(too_near) else arc] = True
    arcs, are_exact = zip(*sorted(is_exact.items()) or [(0.0, False)], strict=True)
    return np.array(arcs), np.array(are_exact)


def _merged_corners(curve: Curve, edges: np.ndarray) -> np.ndarray:
    """Return the corners' distances along a curve, with the middle of each close pair for both."""
    arcs = curve.arcs[curve.corners]
    if len(arcs) < 2:
        return arcs
    gaps = np.diff(arcs, append=arcs[0] + curve.perimeter)
    is_close = gaps < _MERGING_DISTANCE * edges[curve.corners]
    starts_pair = is_close & ~np.roll(is_close, 1) & ~np.roll(is_close, -1)
    return (arcs + starts_pair * gaps / 2)[~np.roll(starts_pair, 1)]


def _tips(curve: Curve, edges: np.ndarray) -> np.ndarray:
    """Return the distances along a curve of the middles of bends too tight for the edges to follow.

    An edge across the nose of a thin body would cut the nose off, and would be very short.
    """
    turn_so_far = np.cumsum(np.tile(curve.turns, 3))
    arcs = curve.arcs_over_three_laps()
    middle_lap = curve.arcs + curve.perimeter
    turn_ahead = np.interp(middle_lap + edges / 2, arcs, turn_so_far)
    turn_behind = np.interp(middle_lap - edges / 2, arcs, turn_so_far)
    tight_samples = np.flatnonzero(turn_ahead - turn_behind > _TIP_TURN)
    # The sharpest samples come first, and each keeps its neighbours from becoming nodes.
    sharpness = np.round(curve.turns[tight_samples], 9)
    return curve.arcs[tight_samples[np.argsort(-sharpness, kind="stable")]]


def _arcs_on_axis(curve: Curve) -> np.ndarray:
    """Return the distances along a curve at which it crosses the line y = 0."""
    y = curve.samples.imag
    next_y = np.roll(y, -1)
    crosses = (y > 0) != (next_y > 0)
    return curve.arcs[crosses] + curve.steps[crosses] * y[crosses] / (y - next_y)[crosses]


def _equal_area_offsets(curve: Curve, arcs: np.ndarray) -> np.ndarray:
    """Return the shifts of a polygon's vertices that give it the area of its curve.

    An inscribed polygon is thinner than its body, which lowers the forces. With the vertices
    slightly outside the curve, each edge cuts off as much as it adds.
    """
    nodes = curve.at(arcs)
    edges = edges_of(nodes)
    middles = curve.at(arcs + np.diff(arcs, append=arcs[0] + curve.perimeter) / 2)
    cut_areas = 2 / 3 * cross(middles - nodes, edges)  # As of a parabola over each edge.
    spans = edges + np.roll(edges, 1)
    distances = (cut_areas + np.roll(cut_areas, 1)) / (np.abs(edges) + np.roll(np.abs(edges), 1))
    return -1j * distances * spans / np.abs(spans)
