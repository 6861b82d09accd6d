"""Turning a recipe into a mesh with named boundaries, once for each cache."""

import json
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.around.filling import fill
from hydroenv.geometry.around.layout import Layout
from hydroenv.geometry.around.polygons import as_xy
from hydroenv.geometry.around.recipe import Recipe
from hydroenv.geometry.around.sizes import Sizes
from hydroenv.geometry.around.walls import Wall, walls_of
from hydroenv.geometry.contents import Contents, Group
from hydroenv.runtime.cache import cached_solution, digest

BOX_BOUNDARIES = ("inlet", "outlet", "sides")
_ON_BOX = 1e-8  # An edge this near to a side of the box lies on it.


@lru_cache(maxsize=8)
def generated(recipe: Recipe, refine: float = 1) -> Contents:
    """Return the mesh of a recipe, with all sizes divided by `refine`.

    Its groups of edges are the box's boundaries and then the bodies, with tags from 1.
    """
    kind = "channel" if recipe.has_side_walls else "around"
    key = digest(json.dumps(recipe.to_json()), float(refine))
    arrays = cached_solution(f"{kind}-{key}", lambda: _generate(recipe, refine))
    names = [*BOX_BOUNDARIES, *(obstacle.name for obstacle in recipe.obstacles)]
    groups = [
        Group(index + 1, name, arrays["edges"][arrays["boundary_of_edge"] == index])
        for index, name in enumerate(names)
    ]
    no_quadrilaterals = np.empty((0, 4), dtype=int)
    return Contents(arrays["points"], arrays["triangles"], no_quadrilaterals, groups)


def _generate(recipe: Recipe, refine: float) -> dict[str, np.ndarray]:
    """Return the points, the triangles, the boundary's edges, and the boundary of each edge."""
    layout = Layout(recipe)
    sizes = Sizes(layout, refine)
    walls = walls_of(sizes)
    points, triangles = np.unique(fill(sizes, walls), return_inverse=True)
    triangles = triangles.reshape(-1, 3)

    all_edges = np.sort(triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    edges, cells_per_edge = np.unique(all_edges, axis=0, return_counts=True)
    edges = edges[cells_per_edge == 1]
    return {
        "points": as_xy(layout.in_user_units(points)),
        "triangles": triangles,
        "edges": edges,
        "boundary_of_edge": _boundaries_of(points[edges].mean(axis=1), layout, walls),
    }


def _boundaries_of(midpoints: np.ndarray, layout: Layout, walls: list[Wall]) -> np.ndarray:
    """Return the boundary that each edge lies on, as an index into the box's and the bodies'."""
    wall_midpoints = [(wall.nodes + np.roll(wall.nodes, -1)) / 2 for wall in walls]
    body_of_midpoint = np.repeat(np.arange(len(walls)), [len(wall.nodes) for wall in walls])
    _, nearest = KDTree(as_xy(np.concatenate(wall_midpoints))).query(as_xy(midpoints))
    box = layout.boxes[-1]
    is_on_box = box.clearance(midpoints) < _ON_BOX
    is_inlet = is_on_box & (midpoints.real < box.left + _ON_BOX)
    is_outlet = is_on_box & (midpoints.real > box.right - _ON_BOX)
    bodies = len(BOX_BOUNDARIES) + body_of_midpoint[nearest]
    return np.select([is_inlet, is_outlet, is_on_box], [0, 1, 2], default=bodies)
