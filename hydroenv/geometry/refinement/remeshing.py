"""Refining by any factor: Gmsh meshes the domain again, with the old cells' sizes and shapes.

The sizes and shapes are a metric: the tensor M for which an edge e has the length sqrt(e.M.e) = 1.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from types import ModuleType

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from hydroenv.geometry.gmsh_session import gmsh_session
from hydroenv.geometry.refinement.loops import Loop
from hydroenv.geometry.refinement.spacing import edge_count, respaced
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import cached_solution, digest
from hydroenv.runtime.errors import InputError

_VERSION = 1

_MAX_TURN = np.radians(45)  # A curve is not coarsened to edges that turn by more, on average.
_COUNT_TOLERANCE = 0.02  # The share by which the number of cells may miss its target.
_MAX_ATTEMPTS = 4
_ANISOTROPIC_ALGORITHM = 7  # Gmsh's number for BAMG.
_DECIMALS = 10  # Of what Gmsh is given, so that the mesh does not depend on the last bits.


def remeshed(
    mesh: Triangulation, loops: Sequence[Loop], is_kept: np.ndarray, factor: float
) -> Triangulation:
    """Return a new mesh whose cells are `factor` times smaller in every direction.

    Args:
        is_kept: [vertex] whether a vertex of the boundary must stay.
    """
    polygons = []
    old_facets = []  # For each loop, the old facet at the middle of each new one.
    for loop in loops:
        positions = _new_positions(loop, is_kept[loop.vertices], factor)
        polygons.append(loop.polygon(positions))
        steps = np.diff(positions, append=positions[0] + len(loop.facets))
        old_facets.append(loop.facets[(positions + steps / 2).astype(int) % len(loop.facets)])
    on_boundary = np.vstack(polygons)

    # Gmsh's tolerances are absolute, so it works in a domain of size 1.
    origin = mesh.nodes.min(axis=0)
    size = np.ptp(mesh.nodes, axis=0).max()
    vertices = np.round((mesh.nodes[: mesh.num_vertices] - origin) / size, _DECIMALS)
    outlines = [np.round((polygon - origin) / size, _DECIMALS) for polygon in polygons]
    key = digest(vertices, mesh.cells, *outlines, factor, _VERSION)
    fill = partial(_filled, vertices, mesh.cells[:, :3], loops, outlines, factor)
    filling = cached_solution(f"remeshed-{key}", fill)

    edges = np.vstack(_edges_of(outlines))
    parents = np.concatenate(old_facets)
    lines = {label: edges[np.isin(parents, facets)] for label, facets in mesh.boundaries.items()}
    points = np.vstack([on_boundary, origin + size * filling["inner_points"]])
    return Triangulation(points, filling["triangles"], lines)


def _new_positions(loop: Loop, is_kept: np.ndarray, factor: float) -> np.ndarray:
    """Return the rising positions of a loop's new vertices, counted in its old edges."""
    num_edges = len(loop.facets)
    kept = np.flatnonzero(is_kept) if is_kept.any() else np.array([0])
    # The last piece runs across the loop's start, so these arrays go round twice.
    distances = np.append(0, np.tile(loop.lengths, 2).cumsum())
    smooth_turns = np.tile(np.abs(loop.turns) * ~loop.is_corner, 2)
    positions = []
    for first, last in pairwise([*kept, kept[0] + num_edges]):
        edges_for_turn = int(np.ceil(smooth_turns[first + 1 : last].sum() / _MAX_TURN))
        edges = max(edge_count(last - first, factor), min(edges_for_turn, last - first))
        new_distances = respaced(distances[first : last + 1], edges)[:-1]
        positions.append(np.interp(new_distances, distances, np.arange(len(distances))))
    return np.sort(np.concatenate(positions) % num_edges)


def _edges_of(polygons: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return [edge, 2] the points of each polygon's edges, numbered through all the polygons."""
    edges = []
    start = 0
    for polygon in polygons:
        points = start + np.arange(len(polygon))
        edges.append(np.column_stack([points, np.roll(points, -1)]))
        start += len(polygon)
    return edges


def _filled(
    vertices: np.ndarray,
    cells: np.ndarray,
    loops: Sequence[Loop],
    outlines: Sequence[np.ndarray],
    factor: float,
) -> dict[str, np.ndarray]:
    """Fill the new boundary with `factor` squared times as many cells as the old mesh has.

    Returns:
        "inner_points" as [point, 2], and "triangles", in which the outlines' points come first.
    """
    log_metrics = _log_metrics(vertices, cells)
    background, background_logs = _background(vertices, log_metrics, np.vstack(outlines))
    surfaces = _loops_by_surface(cells, loops)
    target = factor**2 * len(cells)
    density = factor**2  # Gmsh's cells are not quite as large as asked, so this is corrected.
    attempts = []
    for _ in range(_MAX_ATTEMPTS):
        metrics = density * _of_eigenvalues(np.exp, background_logs)
        with gmsh_session() as gmsh:
            _add_surfaces(gmsh, outlines, surfaces)
            _set_metric(gmsh, background, metrics)
            attempts.append(_generated(gmsh, num_on_boundary=sum(map(len, outlines))))
        excess = len(attempts[-1]["triangles"]) / target
        if abs(excess - 1) < _COUNT_TOLERANCE:
            break
        density /= excess
    return min(attempts, key=lambda attempt: abs(len(attempt["triangles"]) - target))


def _log_metrics(vertices: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return [vertex, 2, 2] the mean logarithm of the metrics of the cells around each vertex."""
    sides = vertices[cells] - vertices[np.roll(cells, 1, axis=1)]
    # The sum of e e^T over the sides of an equilateral triangle is 3/2 of the identity.
    inverse_metrics = 2 / 3 * sides.swapaxes(1, 2) @ sides
    sums = np.zeros((len(vertices), 2, 2))
    np.add.at(sums, cells, -_of_eigenvalues(np.log, inverse_metrics)[:, None])
    return sums / np.bincount(cells.ravel())[:, None, None]


def _of_eigenvalues(function: np.ufunc, matrices: np.ndarray) -> np.ndarray:
    """Return a function of symmetric [..., 2, 2] matrices, such as their logarithm."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.swapaxes(-1, -2)


def _background(
    vertices: np.ndarray, log_metrics: np.ndarray, on_boundary: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return [triangle, 3, ...] the corners of triangles that cover the new mesh, and their metric.

    The old cells would not do, since a curved wall's new vertices may lie outside them.
    """
    distances, nearest = KDTree(vertices).query(on_boundary)
    is_new = distances > 10.0**-_DECIMALS
    points = np.vstack([vertices, on_boundary[is_new]])
    logs = np.vstack([log_metrics, log_metrics[nearest[is_new]]])
    triangles = Delaunay(points).simplices
    return points[triangles], logs[triangles]


def _loops_by_surface(cells: np.ndarray, loops: Sequence[Loop]) -> list[list[int]]:
    """Return the indices of the loops around each connected part of the mesh, the outer first."""
    sides = (cells.ravel(), np.roll(cells, 1, axis=1).ravel())
    num_parts, part_of_vertex = connected_components(coo_array((np.ones(cells.size), sides)))
    surfaces: list[list[int]] = [[] for _ in range(num_parts)]
    for index, loop in enumerate(loops):  # The loops are sorted by their leftmost vertices.
        surfaces[part_of_vertex[loop.vertices[0]]].append(index)
    return surfaces


def _add_surfaces(
    gmsh: ModuleType, outlines: Sequence[np.ndarray], surfaces: Sequence[Sequence[int]]
) -> None:
    """Give Gmsh the domain. It may not divide the outlines' edges."""
    geo = gmsh.model.geo
    for tag, (x, y) in enumerate(np.vstack(outlines), start=1):
        geo.addPoint(x, y, 0, tag=tag)
    curve_loops = []
    for edges in _edges_of(outlines):
        lines = [geo.addLine(start, end) for start, end in edges + 1]
        for line in lines:
            geo.mesh.setTransfiniteCurve(line, 2)
        curve_loops.append(geo.addCurveLoop(lines))
    for indices in surfaces:
        geo.addPlaneSurface([curve_loops[index] for index in indices])
    geo.synchronize()


def _set_metric(gmsh: ModuleType, corners: np.ndarray, metrics: np.ndarray) -> None:
    """Make a metric that is linear on some triangles the only source of Gmsh's cell sizes."""
    coordinates = np.pad(corners, [(0, 0), (0, 0), (0, 1)]).swapaxes(1, 2)
    tensors = np.pad(metrics.astype(np.float32), [(0, 0), (0, 0), (0, 1), (0, 1)])
    tensors[..., 2, 2] = 1
    rows = np.hstack([coordinates.reshape(-1, 9), tensors.reshape(-1, 27)])
    view = gmsh.view.add("metric")
    gmsh.view.addListData(view, "TT", len(rows), rows.ravel())
    field = gmsh.model.mesh.field.add("PostView")
    gmsh.model.mesh.field.setNumber(field, "ViewTag", view)
    gmsh.model.mesh.field.setAsBackgroundMesh(field)
    gmsh.option.setNumber("Mesh.Algorithm", _ANISOTROPIC_ALGORITHM)
    gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
    gmsh.option.setNumber("Mesh.MeshSizeFromPoints", 0)
    gmsh.option.setNumber("Mesh.SmoothRatio", 3)


def _generated(gmsh: ModuleType, num_on_boundary: int) -> dict[str, np.ndarray]:
    """Let Gmsh mesh its surfaces, and return the "inner_points" and the "triangles"."""
    try:
        gmsh.model.mesh.generate(2)
    except Exception as error:  # Gmsh raises nothing more specific.
        raise InputError(f"Gmsh cannot mesh it again ({error}); use a whole factor") from error
    inner_tags, coordinates, _ = gmsh.model.mesh.getNodes(2)
    boundary_tags = [gmsh.model.mesh.getNodes(0, tag + 1)[0][0] for tag in range(num_on_boundary)]
    tags = np.concatenate([boundary_tags, inner_tags]).astype(int)
    point_of_tag = np.zeros(gmsh.model.mesh.getMaxNodeTag() + 1, dtype=int)
    point_of_tag[tags] = np.arange(len(tags))
    _, corner_tags = gmsh.model.mesh.getElementsByType(2)
    return {
        "inner_points": coordinates.reshape(-1, 3)[:, :2],
        "triangles": point_of_tag[corner_tags].reshape(-1, 3),
    }
