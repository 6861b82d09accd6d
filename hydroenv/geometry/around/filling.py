"""Filling the fluid between a layout's walls and its boxes with triangles."""

from collections.abc import Sequence
from itertools import pairwise
from types import ModuleType

import numpy as np

from hydroenv.geometry.around.polygons import as_xy
from hydroenv.geometry.around.recipe import Box
from hydroenv.geometry.around.sizes import Sizes
from hydroenv.geometry.around.walls import Wall, boundary_layer_nodes
from hydroenv.geometry.gmsh_session import gmsh_session
from hydroenv.runtime.errors import InputError

_ON_AXIS = 1e-6  # A wall's node this near to the line of symmetry lies on it.
_DIGITS = 12  # Gmsh is given no more, since machines' sines and cosines differ in the last ones.
_FRONTAL_DELAUNAY = 6
_TRIANGLE = 2


def fill(sizes: Sizes, walls: list[Wall]) -> np.ndarray:
    """Return the [cell, 3] corners of the triangles in the fluid.

    Cells that share a corner have the same bits for it. Of a symmetric layout, the upper half is
    meshed and then mirrored, so that a symmetric flow has no lift.
    """
    layout = sizes.layout
    polygons = [wall.nodes for wall in walls]
    inner_nodes = boundary_layer_nodes(sizes, walls)
    if layout.is_symmetric:
        polygons = [np.where(abs(nodes.imag) < _ON_AXIS, nodes.real, nodes) for nodes in polygons]
        # A node near the axis would make a flat cell there.
        inner_nodes = inner_nodes[inner_nodes.imag > 0.3 * sizes.at(inner_nodes, layout.boxes[0])]

    regions = []
    for box in layout.boxes:
        rim = _rim(sizes, box)
        loops = _upper_half(sizes, box, rim, polygons) if layout.is_symmetric else [rim, *polygons]
        regions.append(_triangles(sizes, box, loops, inner_nodes))
        # This box is the hole in the next one.
        polygons = [rim]
        inner_nodes = inner_nodes[:0]
    cells = np.vstack(regions)
    return np.vstack([cells, cells.conj()]) if layout.is_symmetric else cells


def _rim(sizes: Sizes, box: Box) -> np.ndarray:
    """Return the nodes on the sides of a box, counter-clockwise."""
    corners = box.corners()
    if not sizes.layout.is_symmetric:
        return _nodes_along(sizes, box, [*corners, corners[0]])
    upper = _nodes_along(sizes, box, [box.right, corners[0], corners[1], box.left])
    return np.concatenate([upper, [box.left], upper[:0:-1].conj()])


def _upper_half(
    sizes: Sizes, box: Box, rim: np.ndarray, holes: list[np.ndarray]
) -> list[np.ndarray]:
    """Return the outer loop of the fluid above the line y = 0, and then the holes in that fluid."""
    outer_loop = [_upper_arc(rim)]
    arcs = [_upper_arc(hole)[::-1] for hole in holes if (hole.imag == 0).any()]
    arcs.sort(key=lambda arc: arc[0].real)
    for arc in arcs:
        outer_loop += [_nodes_along(sizes, box, [outer_loop[-1][-1], arc[0]])[1:], arc]
    outer_loop.append(_nodes_along(sizes, box, [outer_loop[-1][-1], box.right])[1:])
    return [np.concatenate(outer_loop), *(hole for hole in holes if (hole.imag > 0).all())]


def _upper_arc(polygon: np.ndarray) -> np.ndarray:
    """Return a symmetric polygon's nodes on and above the line y = 0, from right to left."""
    start = np.argmax((polygon.imag == 0) & (np.roll(polygon, -1).imag > 0))
    rolled = np.roll(polygon, -start)
    return rolled[rolled.imag >= 0]


def _nodes_along(sizes: Sizes, box: Box, path: Sequence[complex]) -> np.ndarray:
    """Return nodes at the cells' spacing along a path of straight lines, without its last point."""
    nodes = []
    for start, end in pairwise(path):
        # The line is sampled more densely until the samples resolve the sizes along it.
        shares = np.linspace(0, 1, 9)
        while True:
            middles = (shares[:-1] + shares[1:]) / 2
            local_sizes = sizes.at(start + middles * (end - start), box)
            edge_counts = np.diff(shares) * abs(end - start) / local_sizes
            if edge_counts.max() < 0.25:
                break
            shares = np.sort(np.append(shares, middles[edge_counts >= 0.25]))
        edges_so_far = np.append(0, np.cumsum(edge_counts))
        edge_count = max(round(edges_so_far[-1]), 1)
        even_counts = np.linspace(0, edges_so_far[-1], edge_count, endpoint=False)
        nodes.append(start + np.interp(even_counts, edges_so_far, shares) * (end - start))
    return np.concatenate(nodes)


def _triangles(
    sizes: Sizes, box: Box, loops: list[np.ndarray], inner_nodes: np.ndarray
) -> np.ndarray:
    """Return the [cell, 3] corners of Gmsh's triangles between some loops.

    Args:
        loops: The nodes of the outer boundary, and then those of each hole. Gmsh adds none there.
        inner_nodes: Points in the fluid that must be nodes.
    """
    with gmsh_session() as gmsh:
        _add_surface(gmsh, loops, inner_nodes)
        _set_sizes(gmsh, sizes, box)
        gmsh.option.setNumber("Mesh.Algorithm", _FRONTAL_DELAUNAY)
        gmsh.option.setNumber("Mesh.Smoothing", 10)
        # Gmsh shakes the points by this share of the box's size, which a small cell must not feel.
        gmsh.option.setNumber("Mesh.RandomFactor", 1e-12)
        try:
            gmsh.model.mesh.generate(2)
        except Exception as error:  # Gmsh raises no narrower type.
            raise InputError(f"Gmsh failed on it ({error})") from error
        node_tags, coordinates, _ = gmsh.model.mesh.getNodes()
        _, corner_tags = gmsh.model.mesh.getElementsByType(_TRIANGLE)
    nodes = np.zeros(int(node_tags.max()) + 1, dtype=complex)
    nodes[node_tags] = np.round(coordinates.reshape(-1, 3)[:, :2], _DIGITS) @ [1, 1j]
    return nodes[corner_tags].reshape(-1, 3)


def _add_surface(gmsh: ModuleType, loops: list[np.ndarray], inner_nodes: np.ndarray) -> None:
    """Give Gmsh the fluid's surface, with a line of one edge between each two nodes of a loop."""
    geometry = gmsh.model.geo

    def add_points(points: np.ndarray) -> list[int]:
        return [geometry.addPoint(x, y, 0) for x, y in np.round(as_xy(points), _DIGITS)]

    loop_tags = []
    for loop in loops:
        point_tags = add_points(loop)
        line_tags = [geometry.addLine(*ends) for ends in pairwise([*point_tags, point_tags[0]])]
        for line_tag in line_tags:
            geometry.mesh.setTransfiniteCurve(line_tag, 2)
        loop_tags.append(geometry.addCurveLoop(line_tags))
    surface_tag = geometry.addPlaneSurface(loop_tags)
    inner_tags = add_points(inner_nodes)
    geometry.synchronize()
    gmsh.model.mesh.embed(0, inner_tags, 2, surface_tag)


def _set_sizes(gmsh: ModuleType, sizes: Sizes, box: Box) -> None:
    """Give Gmsh the cells' sizes, at the corners of squares over which it interpolates them."""
    unit_square = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    tiles = sizes.tiles(box)
    corners = np.vstack([centres[:, None] + width * unit_square for centres, width, _ in tiles])
    # Gmsh takes a square's four x, four y, four z and four values.
    data = np.hstack([corners.real, corners.imag, np.zeros(corners.shape), sizes.at(corners, box)])
    view = gmsh.view.add("sizes")
    gmsh.view.addListData(view, "SQ", len(data), np.round(data, _DIGITS).ravel())
    field = gmsh.model.mesh.field.add("PostView")
    gmsh.model.mesh.field.setNumber(field, "ViewTag", view)
    gmsh.model.mesh.field.setAsBackgroundMesh(field)
    gmsh.option.setNumber("Mesh.MeshSizeFromPoints", 0)
    gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
