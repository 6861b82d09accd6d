"""Refining by a factor that is not whole: the cells are cut by the next whole one, and thinned."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import ceil

import numpy as np

from hydroenv.geometry.refinement.draft import Draft, Ring
from hydroenv.geometry.refinement.loops import Loop
from hydroenv.geometry.refinement.spacing import edge_count, respaced
from hydroenv.geometry.refinement.subdivision import subdivided
from hydroenv.geometry.refinement.thinning import thinned
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import cached_solution, digest

_VERSION = 2

_MAX_TURN = np.radians(45)  # A curve is not coarsened to edges that turn by more, on average.
_SLIDING_STEPS = 3  # In one long step, the points that slide along a wall could fold a cell.


def remeshed(
    mesh: Triangulation, loops: Sequence[Loop], is_kept: np.ndarray, factor: float
) -> Draft:
    """Return a mesh whose cells are `factor` times smaller in every direction.

    Args:
        is_kept: [vertex] whether a vertex of the boundary must stay.
    """
    draft = subdivided(mesh, loops, parts=ceil(factor))
    new_rings = [_new_ring(ring, is_kept[ring.loop.vertices], factor) for ring in draft.rings]
    num_cells = round(factor**2 * len(mesh.cells))
    key = digest(draft.points, mesh.cells, *(ring.points for ring in new_rings), factor, _VERSION)
    cells = cached_solution(f"remeshed-{key}", partial(_new_cells, draft, new_rings, num_cells))
    return Draft(cells["points"], cells["triangles"], new_rings)


def _new_ring(ring: Ring, is_kept: np.ndarray, factor: float) -> Ring:
    """Return the points of a subdivided loop that remain, with the positions to which they go."""
    loop = ring.loop
    num_edges = len(loop.facets)
    parts = len(ring.points) // num_edges
    kept = np.flatnonzero(is_kept) if is_kept.any() else np.array([0])
    # The last piece runs across the loop's start, so these arrays go round twice.
    distances = np.append(0, np.tile(loop.lengths, 2).cumsum())
    smooth_turns = np.tile(np.abs(loop.turns) * ~loop.is_corner, 2)
    indices = []
    positions = []
    for first, last in pairwise([*kept, kept[0] + num_edges]):
        edges_for_turn = ceil(smooth_turns[first + 1 : last].sum() / _MAX_TURN)
        edges = max(edge_count(last - first, factor), min(edges_for_turn, last - first))
        new_distances = respaced(distances[first : last + 1], edges)[:-1]
        positions.append(np.interp(new_distances, distances, np.arange(len(distances))))
        nearest = np.linspace(parts * first, parts * last, edges, endpoint=False) + 0.5
        indices.append(nearest.astype(int))
    points = ring.points.take(np.concatenate(indices), mode="wrap")
    return Ring(loop, points, np.concatenate(positions) % num_edges)


def _new_cells(draft: Draft, new_rings: Sequence[Ring], num_cells: int) -> dict[str, np.ndarray]:
    """Slide the boundary's points to their new positions, and thin the mesh."""
    for step in range(1, _SLIDING_STEPS + 1):
        polygons = [
            _slid(ring, new_ring, share=step / _SLIDING_STEPS)
            for ring, new_ring in zip(draft.rings, new_rings, strict=True)
        ]
        draft = draft.with_boundary_at(polygons)
    doomed = np.setdiff1d(
        np.concatenate([ring.points for ring in draft.rings]),
        np.concatenate([ring.points for ring in new_rings]),
    )
    points, triangles = thinned(draft.points, draft.triangles, doomed, num_cells)
    return {"points": points, "triangles": triangles}


def _slid(ring: Ring, new_ring: Ring, share: float) -> np.ndarray:
    """Return [point, 2] a ring's points, after a share of the way to the new ring's positions.

    The points that the new ring lacks stay evenly spread between those that it has.
    """
    loop = ring.loop
    num_edges = len(loop.facets)
    order = np.argsort(ring.points)
    remaining = order[np.searchsorted(ring.points, new_ring.points, sorter=order)]
    starts = ring.positions[remaining]
    slides = (new_ring.positions - starts + num_edges / 2) % num_edges - num_edges / 2
    all_slides = np.interp(ring.positions, starts, slides, period=num_edges)
    polygon = loop.polygon(ring.positions + share * all_slides)
    if share == 1:  # A polygon of a circle's area depends on all of its vertices.
        polygon[remaining] = loop.polygon(new_ring.positions)
    return polygon
