"""Telling the true corners of an outline from the vertices that only its few points make."""

import numpy as np

from hydroenv.geometry.around.polygons import edges_of, turns

_FEWEST_CURVED_POINTS = 9  # An outline with fewer points is a polygon.
_SHARP_TURN = np.radians(40)  # An octagon has corners, and a polygon of ten sides is a circle.
_SLIGHT_TURN = np.radians(8)
_CONTRAST = 5  # A turn or an edge stands out if it is this many times as large as its neighbours.
# Near its tip, a body's width grows as the depth to the power 1 in a wedge, and 1/2 if round.
_MAX_ROUND_EXPONENT = 0.62


def find_corners(points: np.ndarray) -> np.ndarray:
    """Return the indices of the points at which a spline through an outline must be broken."""
    if len(points) < _FEWEST_CURVED_POINTS:
        return np.arange(len(points))
    turn = np.abs(turns(points))
    neighbours_turn = np.maximum(np.roll(turn, 1), np.roll(turn, -1))
    is_kink = (turn > _SLIGHT_TURN) & (turn > _CONTRAST * neighbours_turn)
    is_corner = ((turn > _SHARP_TURN) | is_kink) & ~_is_round_nose(points)
    is_corner |= _ends_straight_side(points, is_corner)
    return np.flatnonzero(is_corner | _is_in_short_run(is_corner))


def _is_round_nose(points: np.ndarray) -> np.ndarray:
    """Return, for each point, whether its two neighbours on each side outline a round nose.

    In a table of an airfoil, the outline may turn by 120 degrees at the leading edge.
    """
    turn = turns(points)
    edges = edges_of(points)
    inwards = 1j * edges / np.abs(edges) * np.exp(-0.5j * turn)
    depths = []
    widths = []
    for offset in (1, 2):
        after = (np.roll(points, -offset) - points) / inwards
        before = (np.roll(points, offset) - points) / inwards
        depths.append((after + before).real)
        widths.append(np.abs((after - before).imag))
    is_deepening = (depths[1] > depths[0]) & (depths[0] > 0)
    depth_ratio = np.divide(depths[1], depths[0], out=np.ones(len(points)), where=is_deepening)
    is_blunt = widths[1] < widths[0] * depth_ratio**_MAX_ROUND_EXPONENT

    nearby_turns = np.array([np.roll(turn, offset) for offset in (-2, -1, 1, 2)])
    curves_gently = ((nearby_turns > -_SLIGHT_TURN) & (nearby_turns < _SHARP_TURN)).all(axis=0)
    curves_on_both_sides = np.minimum(np.roll(turn, 1), np.roll(turn, -1)) > np.radians(1)
    return is_deepening & is_blunt & curves_gently & curves_on_both_sides


def _ends_straight_side(points: np.ndarray, is_corner: np.ndarray) -> np.ndarray:
    """Return, for each point, whether it ends an edge that is far longer than its neighbours.

    Such an edge is a straight side between two arcs, along which a spline would bulge.
    """
    lengths = np.abs(edges_of(points))
    starts_abruptly = lengths > _CONTRAST * np.roll(lengths, 1)
    ends_abruptly = lengths > _CONTRAST * np.roll(lengths, -1)
    is_straight = (starts_abruptly | is_corner) & (ends_abruptly | np.roll(is_corner, -1))
    return is_straight | np.roll(is_straight, 1)


def _is_in_short_run(is_corner: np.ndarray) -> np.ndarray:
    """Return, for each point, whether it is one of at most two between two corners.

    So few points do not show a curve, and are more likely the blunt corners of a polygon.
    """
    before = np.roll(is_corner, 1)
    after = np.roll(is_corner, -1)
    return (before & (after | np.roll(is_corner, -2))) | (after & np.roll(is_corner, 2))
