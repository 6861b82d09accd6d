"""From a file's points and cells to triangles in the plane."""

import numpy as np

from hydroenv.geometry.contents import Contents
from hydroenv.runtime.errors import InputError

MAX_CELLS = 500_000

# A rectangle's diagonals are equally good. In a slightly sheared plane one is better, whatever
# the order of the corners and their last digits.
_SHEAR = np.array([[1, 0], [1e-4, 1 + 0.618e-4]])


def triangles_of(contents: Contents) -> tuple[np.ndarray, np.ndarray]:
    """[point, 2] coordinates, and [triangle, 3] points."""
    count = len(contents.triangles) + 2 * len(contents.quadrilaterals)
    if not count:
        raise InputError(
            "it has no triangles or quadrilaterals; mesh it in 2D, and in Gmsh put the fluid in a "
            "Physical Surface"
        )
    if count > MAX_CELLS:
        raise InputError(f"its {count:,} cells are past the limit of {MAX_CELLS:,}")
    size = len(contents.points)
    for nodes in contents.triangles, contents.quadrilaterals, *(g.edges for g in contents.groups):
        if ((nodes < 0) | (nodes >= size)).any():
            raise InputError(f"a cell has a node outside its points 0 to {size - 1}")
    used = np.zeros(size, dtype=bool)
    used[contents.triangles] = used[contents.quadrilaterals] = True
    points = _in_plane(contents.points, used)
    return points, np.vstack([contents.triangles, _split(points, contents.quadrilaterals)])


def _in_plane(points: np.ndarray, used: np.ndarray) -> np.ndarray:
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(f"its points have the shape {points.shape}, and need 2 or 3 coordinates")
    if not np.isfinite(points[used]).all():
        raise InputError("the coordinates of a node are not finite")
    if points.shape[1] == 3:
        flat = np.flatnonzero(np.ptp(points[used], axis=0) <= 1e-7 * np.ptp(points[used]))
        if not len(flat):
            raise InputError("it is a surface in 3D; lay it in a plane of constant z")
        points = np.delete(points, flat[-1], axis=1)
    # To the digits of Gmsh's text, so that a binary file is the very same mesh.
    return np.reshape([float(f"{x:.16g}") for x in points.ravel().tolist()], points.shape)


def _split(points: np.ndarray, quadrilaterals: np.ndarray) -> np.ndarray:
    """Through the two corners with the larger angles, as Delaunay would: so through any dent."""
    corners = points[quadrilaterals] @ _SHEAR @ [1, 1j]
    ahead, behind = (np.roll(corners, step, axis=1) - corners for step in (-1, 1))
    area = (ahead[:, 1] + ahead[:, 0]).conj() * (ahead[:, 2] + ahead[:, 1])
    angles = np.angle(ahead.conj() * behind) * np.sign(area.imag)[:, None] % (2 * np.pi)
    is_even = angles @ [1, -1, 1, -1] > 0
    turned = np.where(is_even[:, None], quadrilaterals, np.roll(quadrilaterals, 1, axis=1))
    halves = turned[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
    # Some programs save a triangle as a quadrilateral with one corner twice.
    return halves[(halves != np.roll(halves, 1, axis=1)).all(axis=1)]
