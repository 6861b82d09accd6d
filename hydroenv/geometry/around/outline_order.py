"""Putting a user's table of points into one order around the body.

The result does not depend on the table's direction, first point, repeated points or units. The
message of an `InputError` from here is a clause, which `hydroenv.shapes.outline` completes.
"""

import numpy as np

from hydroenv.geometry.around.polygons import edges_of, position, signed_area
from hydroenv.runtime.errors import InputError

_SAME_POINT = 1e-6  # Points this near, as a share of the outline's size, are one point.
_STRAY_DISTANCE = 10  # In units of the distance within which all other points lie.
_ELEMENT_SEPARATOR = 999 + 999j  # It parts the elements of a wing in the files of MSES and XFOIL.


def ordered_outline(table: np.ndarray) -> np.ndarray:
    """Return a table's points once each, counter-clockwise from the one furthest to the right.

    Args:
        table: [row, column] numbers. The rows go around the body (Selig's order), or along one
            side and then along the other from the same end (Lednicer's order).
    """
    is_finite = (np.abs(table) < 1e100).all(axis=1)
    if not is_finite.all():
        raise InputError(f"its point {np.argmin(is_finite) + 1} is not finite")
    points = _plane_columns(table) @ [1, 1j]
    if (
        _ELEMENT_SEPARATOR in points[1:-1]
        and np.abs(points[points != _ELEMENT_SEPARATOR]).max() < 500
    ):
        raise InputError("it holds several bodies, parted by 999; save each in a file of its own")
    points = _around_the_body(points)
    size = max(np.ptp(points.real), np.ptp(points.imag))
    _refuse_stray_point(points)
    _refuse_missing_part(points)
    points = points[np.abs(edges_of(points)) > _SAME_POINT * size]
    if len(points) < 3:
        raise InputError("it has fewer than three different points")
    if signed_area(points) < 0:
        points = points[::-1]
    relative = np.round((points - points.real.max()) / size, 7)
    return np.roll(points, -np.lexsort([relative.imag, relative.real])[-1])


def _plane_columns(table: np.ndarray) -> np.ndarray:
    """Return the two columns of a table that hold the coordinates.

    Any further column must be constant, as a z is, or must count the rows.
    """
    if table.shape[1] == 2:
        return table
    steps = np.diff(table, axis=0)
    is_constant = np.ptp(table, axis=0) <= 1e-7 * np.ptp(table, axis=0).max()
    is_counter = (steps == 1).all(axis=0)
    coordinates = table[:, ~is_constant & ~is_counter]
    if coordinates.shape[1] != 2:
        raise InputError(
            f"{coordinates.shape[1]} of its {table.shape[1]} columns vary, and an outline in a "
            "plane has two; keep only x and y"
        )
    return coordinates


def _around_the_body(points: np.ndarray) -> np.ndarray:
    """Return points that may be in Lednicer's order, with or without his counts, as one loop."""
    counts = points[0]
    rest = points[1:]
    may_be_counts = (
        len(rest) > 3 and counts == np.round(counts) and min(counts.real, counts.imag) > 1
    )
    if not may_be_counts:
        return _joined_sides(points) if _has_two_sides(points) else points

    is_far_away = np.abs(counts - rest).min() > 2 * np.abs(rest - rest[0]).max()
    if counts.real + counts.imag == len(rest) and (is_far_away or _has_two_sides(rest)):
        return _joined_sides(rest) if _has_two_sides(rest) else rest
    if _has_two_sides(points):
        return _joined_sides(points)
    if is_far_away or _has_two_sides(rest):
        raise InputError(
            f"it begins with the counts {counts.real:g} and {counts.imag:g}, but {len(rest)} "
            "points follow; correct the counts, or remove their line"
        )
    return points


def _has_two_sides(points: np.ndarray) -> bool:
    """Return whether the points run along x, jump back, and run along x in the same direction."""
    if len(points) < 6:
        return False
    steps = np.diff(points.real) / (np.ptp(points.real) or 1)
    jump = np.argmax(np.abs(steps))
    forward_steps = -np.sign(steps[jump]) * steps
    first_side, second_side = forward_steps[:jump], forward_steps[jump + 1 :]
    # A cambered airfoil's upper side first goes a little ahead of its nose.
    goes_back = np.delete(forward_steps, jump).clip(max=0).sum() < -0.02
    start_together = abs(points.real[jump + 1] - points.real[0]) < 0.1 * np.ptp(points.real)
    has_points = min(np.sum(first_side > 0), np.sum(second_side > 0)) > 1
    return bool(has_points and start_together and not goes_back)


def _joined_sides(points: np.ndarray) -> np.ndarray:
    """Return the loop that goes back along the first side, and then along the second."""
    jump = np.argmax(np.abs(np.diff(points.real)))
    return np.append(points[jump::-1], points[jump + 1 :])


def _refuse_stray_point(points: np.ndarray) -> None:
    """Raise if one point lies far from many others, as a row of totals or a typing error does."""
    middle = complex(np.median(points.real), np.median(points.imag))
    distances = np.abs(points - middle)
    second_furthest, furthest = np.sort(np.append(0, distances))[-2:]
    if len(points) > 8 and furthest > _STRAY_DISTANCE * second_furthest:
        raise InputError(
            f"its point {position(points[distances.argmax()])} lies far from all the others; "
            "correct or remove it"
        )


def _refuse_missing_part(points: np.ndarray) -> None:
    """Raise if the last point is much further along x from the first than any neighbours are.

    That is so in a file that is cut short, or that holds only one side of an airfoil.
    """
    gap = abs(points.real[-1] - points.real[0])
    if len(points) > 2 and gap > 2 * np.abs(np.diff(points)).max():
        raise InputError(
            f"it starts at {position(points[0])} and ends at {position(points[-1])}, so a part "
            "seems to be missing; if a straight side joins them, repeat the first point at the end"
        )
