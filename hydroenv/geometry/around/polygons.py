"""Plane geometry of closed polygons, whose vertices are arrays of complex numbers."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.defects import place


def as_xy(points: np.ndarray | complex) -> np.ndarray:
    """Return complex points as [..., 2] coordinates."""
    return np.stack([np.real(points), np.imag(points)], axis=-1)


def position(point: complex) -> str:
    """Format a complex point as "(x, y)" for an error message."""
    x, y = (float(f"{coordinate:.4g}") for coordinate in as_xy(point))
    return place(np.array([x, y]))


def edges_of(polygon: np.ndarray) -> np.ndarray:
    """Return the vector from each vertex to the next."""
    return np.roll(polygon, -1) - polygon


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cross products of vectors. One is positive if `second` lies left of `first`."""
    return first.real * second.imag - first.imag * second.real


def signed_area(polygon: np.ndarray) -> float:
    """Return a polygon's area, which is negative if its vertices run clockwise."""
    return float(cross(polygon - polygon[0], edges_of(polygon)).sum() / 2)


def turns(polygon: np.ndarray) -> np.ndarray:
    """Return the angle in radians by which a polygon turns to the left at each vertex."""
    edges = edges_of(polygon)
    return np.angle(edges / np.roll(edges, 1))


def contains(polygon: np.ndarray, point: complex) -> bool:
    """Return whether a point lies inside a polygon. The point must not be one of the vertices."""
    rays = polygon - point
    return bool(abs(np.angle(np.roll(rays, -1) / rays).sum()) > np.pi)


def crossings(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """Return the points at which some polygons cross or touch themselves or each other."""
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, -1) for polygon in polygons])
    edges = ends - starts
    midpoints = starts + edges / 2
    lengths = np.abs(edges)
    first, second = _nearby_edges(midpoints, lengths)

    indices = np.split(np.arange(len(starts)), np.cumsum([len(each) for each in polygons])[:-1])
    following = np.concatenate([np.roll(of_polygon, -1) for of_polygon in indices])
    are_apart = (first != second) & (following[first] != second) & (following[second] != first)
    first, second = first[are_apart], second[are_apart]

    def sides(line: np.ndarray, edge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far to the left of other edges' lines some edges start and end."""
        return (
            cross(edges[line], starts[edge] - starts[line]),
            cross(edges[line], ends[edge] - starts[line]),
        )

    start_side, end_side = sides(second, first)
    straddle = (start_side * end_side <= 0) & (np.multiply(*sides(first, second)) <= 0)
    # Edges on one straight line straddle each other, however far apart they are.
    distances = np.abs(midpoints[first] - midpoints[second])
    meet = straddle & (distances <= (lengths[first] + lengths[second]) / 2)
    change = start_side - end_side
    shares = np.divide(start_side, change, out=np.zeros(len(first)), where=change != 0)
    return (starts[first] + shares * edges[first])[meet]


def _nearby_edges(midpoints: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two indices of each pair of edges that are near enough to meet."""
    neighbours = KDTree(as_xy(midpoints)).query_ball_point(as_xy(midpoints), 1.001 * lengths)
    first = np.repeat(np.arange(len(midpoints)), [len(of_edge) for of_edge in neighbours])
    return first, np.concatenate(neighbours).astype(int)
