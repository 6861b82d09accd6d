"""Converting a mesh file's points and cells to triangles in the plane."""

import numpy as np

from hydroenv.geometry.contents import Contents, describe_extent
from hydroenv.geometry.polygons import split_polygons
from hydroenv.runtime.errors import InputError

MAX_CELLS = 500_000

# A rectangle can be split along either diagonal. A slight shear breaks the tie, so that the choice
# does not depend on the order of the corners or on their last digits.
_SHEAR = np.array([[1, 0], [1e-4, 1 + 0.618e-4]])


def triangles_of(contents: Contents) -> tuple[np.ndarray, np.ndarray]:
    """Return [point, 2] coordinates and [triangle, 3] point indices.

    Each quadrilateral is split into two triangles, and each polygon of n corners into n - 2.
    """
    count = sum(len(block) * (block.shape[1] - 2) for block in contents.cell_blocks)
    if not count:
        raise InputError(
            "it has no triangles or quadrilaterals; mesh it in 2D, and in Gmsh put the fluid in a "
            "Physical Surface"
        )
    if count > MAX_CELLS:
        raise InputError(f"its {count:,} cells are past the limit of {MAX_CELLS:,}")
    _check_point_indices(contents)
    points = _planar_coordinates(contents)
    halves = _split_quadrilaterals(points, contents.quadrilaterals)
    pieces = [split_polygons(points @ _SHEAR, block) for block in contents.polygons]
    return points, np.vstack([contents.triangles, halves, *pieces])


def normal_axis(contents: Contents) -> int:
    """Return the axis of the file that is normal to the cells: 0 for x, 1 for y and 2 for z."""
    points = contents.points
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(f"its points have the shape {points.shape}, and need 2 or 3 coordinates")
    is_used = np.zeros(len(points), dtype=bool)
    for block in contents.cell_blocks:
        is_used[block] = True
    used_points = points[is_used]
    if not np.isfinite(used_points).all():
        raise InputError("the coordinates of a node are not finite")
    if points.shape[1] == 2:
        return 2
    flat_axes = np.flatnonzero(np.ptp(used_points, axis=0) <= 1e-7 * np.ptp(used_points))
    if not len(flat_axes):
        raise InputError(
            f"it is a surface in 3D, from {describe_extent(used_points)}; lay it in a plane of "
            "constant z"
        )
    return int(flat_axes[-1])


def _check_point_indices(contents: Contents) -> None:
    """Raise an `InputError` if a cell or an edge refers to a point that does not exist."""
    num_points = len(contents.points)
    edges = [group.edges for group in contents.groups]
    for indices in [*contents.cell_blocks, *edges]:
        if ((indices < 0) | (indices >= num_points)).any():
            raise InputError(f"a cell has a node outside its points 0 to {num_points - 1}")


def _planar_coordinates(contents: Contents) -> np.ndarray:
    """Return [point, 2] coordinates. Of three, drop the one that is constant over the cells."""
    points = contents.points[:, np.delete([0, 1, 2], normal_axis(contents))]
    # Round to the 16 digits of Gmsh's text format, so that a binary file gives the same mesh.
    coordinates = [float(f"{x:.16g}") for x in points.ravel().tolist()]
    return np.reshape(coordinates, points.shape)


def _split_quadrilaterals(points: np.ndarray, quadrilaterals: np.ndarray) -> np.ndarray:
    """Return the [triangle, 3] halves of [quadrilateral, 4] cells.

    The cut joins the two opposite corners whose angles have the larger sum, as in a Delaunay
    triangulation. It therefore passes through any concave corner.
    """
    corners = points[quadrilaterals] @ _SHEAR @ [1, 1j]  # As complex numbers x + iy.
    to_next = np.roll(corners, -1, axis=1) - corners
    to_previous = np.roll(corners, 1, axis=1) - corners

    diagonal_02 = to_next[:, 1] + to_next[:, 0]
    diagonal_13 = to_next[:, 2] + to_next[:, 1]
    orientation = np.sign((diagonal_02.conj() * diagonal_13).imag)  # 1 if counter-clockwise.
    angles = (np.angle(to_next.conj() * to_previous) * orientation[:, None]) % (2 * np.pi)

    # Rotate the corners where needed, so that every cut joins corners 0 and 2.
    is_cut_at_02 = angles @ [1, -1, 1, -1] > 0
    rotated = np.where(is_cut_at_02[:, None], quadrilaterals, np.roll(quadrilaterals, 1, axis=1))
    halves = rotated[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)

    # Some programs save a triangle as a quadrilateral with one corner twice.
    has_distinct_corners = (halves != np.roll(halves, 1, axis=1)).all(axis=1)
    return halves[has_distinct_corners]
