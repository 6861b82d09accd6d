"""Two rings of cells around a cylinder of diameter 1.

The rings' cells have their own length and height. The height resolves the boundary layer, and the
length sets the time step when the wall spins. Angles are measured from the cylinder's rear.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hydroenv.flows.profiles import JET_WIDTH, RADIUS
from hydroenv.geometry.refinement.circles import equal_area_factors

Sizes = Mapping[str, float]
"""The parameters of a mesh, by name. `families.py` explains them."""

_JET_EDGES = (np.pi - JET_WIDTH) / 2, (np.pi + JET_WIDTH) / 2
_JET_REACH = 0.15  # Over this distance from a jet, the rings' height returns to the wall's.


class Rings(NamedTuple):
    """The cells around one cylinder. Points are complex numbers x + iy.

    Attributes:
        wall: The wall's vertices, counter-clockwise from the rear.
        rim: The outer ring's vertices, in the same order. Two of them lie on the centre line.
        triangles: [cell, 3] the corners of the cells between the wall and the rim.
    """

    wall: np.ndarray
    rim: np.ndarray
    triangles: np.ndarray


def rings_around(centre: complex, sizes: Sizes) -> Rings:
    """Return the rings around a cylinder. They are symmetric about its centre line."""
    wall_angles = _wall_angles(sizes)
    wall = equal_area_radii(wall_angles) * np.exp(1j * wall_angles)
    middle = _ring(sizes, layer=1)
    rim = _ring(sizes, layer=2)
    triangles = np.vstack([triangles_between(wall, middle), triangles_between(middle, rim)])
    return Rings(centre + wall, centre + rim, centre + triangles)


def equal_area_radii(angles: np.ndarray) -> np.ndarray:
    """Return the radii at which a polygon with vertices at these angles has the circle's area."""
    return RADIUS * equal_area_factors(np.diff(angles, append=angles[0] + 2 * np.pi))


def triangles_between(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Return [cell, 3] triangles that fill the gap between two loops around the origin.

    Each edge of either loop is joined to the other loop's vertex that lies across from it.
    """
    inner_middles = _middle_angles(inner)
    outer_middles = _middle_angles(outer)
    outer_tips = np.searchsorted(outer_middles, inner_middles, side="left") % len(outer)
    inner_tips = np.searchsorted(inner_middles, outer_middles, side="right") % len(inner)
    on_inner = np.column_stack([np.roll(inner, -1), inner, outer[outer_tips]])
    on_outer = np.column_stack([outer, np.roll(outer, -1), inner[inner_tips]])
    return np.vstack([on_inner, on_outer])


def _middle_angles(loop: np.ndarray) -> np.ndarray:
    """Return the ascending angles of the middles of a loop's edges."""
    angles = np.unwrap(np.angle(loop))
    return angles + np.diff(angles, append=angles[0] + 2 * np.pi) / 2


def _wall_angles(sizes: Sizes) -> np.ndarray:
    """Return the angles of the wall's vertices. A jet's edges are among them."""
    if "jet_edges" not in sizes:
        upper = _spaced(0, np.pi, sizes, layer=0)
    else:
        behind = _spaced(0, _JET_EDGES[0], sizes, layer=0)
        across = np.linspace(*_JET_EDGES, round(sizes["jet_edges"]) + 1)
        ahead = _spaced(_JET_EDGES[1], np.pi, sizes, layer=0)
        upper = np.concatenate([behind, across[1:-1], ahead])
    return np.append(upper, 2 * np.pi - upper[-2:0:-1])


def _ring(sizes: Sizes, layer: int) -> np.ndarray:
    """Return the vertices of the first or the second loop around the wall."""
    upper = _spaced(0, np.pi, sizes, layer)
    if layer == 1:  # This loop is staggered against its two neighbours.
        upper = (upper[:-1] + upper[1:]) / 2
    points = (RADIUS + _height(upper, sizes, layer)) * np.exp(1j * upper)
    lower = points[::-1] if layer == 1 else points[-2:0:-1]
    return np.append(points, lower.conj())


def _spaced(start: float, end: float, sizes: Sizes, layer: int) -> np.ndarray:
    """Return angles from `start` to `end`, as far apart as a loop's edges should be long."""
    angles = np.linspace(start, end, 2001)
    edges_per_angle = 1 / _edge_angle((angles[:-1] + angles[1:]) / 2, sizes, layer)
    edges_so_far = np.append(0, np.cumsum(edges_per_angle * np.diff(angles)))
    edge_count = max(round(edges_so_far[-1]), 1)
    return np.interp(np.linspace(0, edges_so_far[-1], edge_count + 1), edges_so_far, angles)


def _edge_angle(angles: np.ndarray, sizes: Sizes, layer: int) -> np.ndarray:
    """Return the angle that a loop's edge should span, at some angles of the upper half."""
    length = _blend(angles, rear=sizes["rear_length"], front=sizes["front_length"])
    if layer == 2:
        length = length * sizes["rim_stretch"]
    if "jet_edges" in sizes:
        jet_length = RADIUS * JET_WIDTH / round(sizes["jet_edges"])
        distance = np.hypot(_distance_from_jet(angles), _height(angles, sizes, layer))
        length = np.minimum(length, jet_length + sizes["jet_growth"] * distance)
    return length / RADIUS


def _height(angles: np.ndarray, sizes: Sizes, layer: int) -> np.ndarray:
    """Return a loop's distance from the wall, at some angles of the upper half."""
    first_height = _blend(angles, rear=sizes["rear_height"], front=sizes["front_height"])
    if "jet_edges" in sizes:
        nearness = np.exp(-((_distance_from_jet(angles) / _JET_REACH) ** 2))
        first_height += nearness * (sizes["jet_height"] - first_height)
    in_first_heights = (0, 1, 1 + sizes["height_ratio"])
    return in_first_heights[layer] * first_height


def _blend(angles: np.ndarray, rear: float, front: float) -> np.ndarray:
    """Return values that go from `rear` at the angle 0 to `front` over the front half."""
    return front + (rear - front) * np.maximum(np.cos(angles), 0)


def _distance_from_jet(angles: np.ndarray) -> np.ndarray:
    return RADIUS * np.maximum(np.abs(angles - np.pi / 2) - JET_WIDTH / 2, 0)
