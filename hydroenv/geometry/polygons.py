"""Splitting cells of five or more corners into triangles."""

import numpy as np

from hydroenv.geometry.defects import place
from hydroenv.runtime.errors import InputError

MAX_CORNERS = 24  # The work for one polygon grows as the cube of its corners.

_STRAIGHT = 1e-9  # An angle that is this close to a straight one, in radians, counts as straight.
_POLYGONS_AT_ONCE = 2000


def check_corner_count(num_corners: int) -> None:
    """Raise an `InputError` if a cell or a face has too many corners."""
    if num_corners > MAX_CORNERS:
        raise InputError(f"a cell has {num_corners:,} corners, past the limit of {MAX_CORNERS}")


def split_polygons(points: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """Return the [triangle, 3] point indices of a Delaunay triangulation of each polygon.

    A polygon may be concave, and may have corners on a straight side, as a hanging node makes.

    Args:
        points: [point, 2] coordinates.
        polygons: [polygon, corner] point indices, in either direction.
    """
    check_corner_count(polygons.shape[1])
    positions = points @ [1, 1j]  # As complex numbers x + iy.
    triangles = [np.empty((0, 3), int)]
    for start in range(0, len(polygons), _POLYGONS_AT_ONCE):
        remaining = _counter_clockwise(positions, polygons[start : start + _POLYGONS_AT_ONCE])
        rows = np.arange(len(remaining))[:, None]
        while remaining.shape[1] > 3:
            tips = _best_ears(positions[remaining])
            # Start each polygon at the corner before its ear's tip, and cut the tip off.
            size = remaining.shape[1]
            remaining = remaining[rows, (tips[:, None] - 1 + np.arange(size)) % size]
            triangles.append(remaining[:, :3])
            remaining = np.delete(remaining, 1, axis=1)
        triangles.append(remaining)
    return np.vstack(triangles)


def _counter_clockwise(positions: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """Return [polygon, corner] indices, with the clockwise polygons reversed."""
    offsets = positions[polygons] - positions[polygons[:, :1]]
    twice_areas = (offsets.conj() * np.roll(offsets, -1, axis=1)).imag.sum(axis=1)
    return np.where(twice_areas[:, None] < 0, polygons[:, ::-1], polygons)


def _best_ears(corners: np.ndarray) -> np.ndarray:
    """Return the corner to cut off each polygon, given complex [polygon, corner] positions.

    Cutting off a corner leaves a new side between its two neighbours. That side is a Delaunay edge
    if the angles that it subtends at the corner and at any other corner add up to at most pi. The
    corner with the least such sum is taken.
    """
    size = corners.shape[1]
    before = np.roll(corners, 1, axis=1)
    after = np.roll(corners, -1, axis=1)
    tip_angles = _angle(after, corners, before)
    is_ear = (tip_angles > 0) & (tip_angles < np.pi - _STRAIGHT)

    opposite_angles = np.zeros_like(tip_angles)
    for offset in range(2, size - 1):
        other = np.roll(corners, -offset, axis=1)
        angles = _angle(before, other, after)  # Negative on the tip's side of the cut.
        is_on_cut = abs(angles) > np.pi - _STRAIGHT
        is_in_wedge = (_angle(after, corners, other) >= 0) & (_angle(other, corners, before) >= 0)
        is_ear &= ~(is_on_cut | (is_in_wedge & (angles < 0)))
        opposite_angles = np.maximum(opposite_angles, angles)

    has_ear = is_ear.any(axis=1)
    if not has_ear.all():
        corner = corners[has_ear.argmin(), 0]
        raise InputError(
            f"its cell at {place(np.array([corner.real, corner.imag]))} crosses itself, or has no "
            "area"
        )
    return np.where(is_ear, tip_angles + opposite_angles, np.inf).argmin(axis=1)


def _angle(start: np.ndarray, apex: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the counter-clockwise angle at an apex from one point to another, in [-pi, pi]."""
    return np.angle((start - apex).conj() * (end - apex))
