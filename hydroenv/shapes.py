"""The shapes of bodies, for `hydroenv.mesh_around`.

The stream runs along +x. A shape's `angle` is its angle of attack in degrees: a positive angle
raises its upstream end, by turning it clockwise about its `centre`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.geometry.around.corners import find_corners
from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.outline_file import read_points
from hydroenv.geometry.around.outline_order import ordered_outline
from hydroenv.geometry.around.polygons import as_xy, crossings, position, signed_area
from hydroenv.geometry.around.recipe import MAX_POINTS, Shape, checked_angle
from hydroenv.runtime.checks import as_pair, as_path, as_points, flag, number
from hydroenv.runtime.errors import InputError

__all__ = ["Shape", "circle", "ellipse", "naca", "outline", "rectangle"]

_DIGITS = 9  # Of a shape's points, so that the same outline in other units is the same shape.
_MIN_THICKNESS = 1e-3  # Of an ellipse or a rectangle, as a share of its size.
_MIN_AREA = 1e-5  # Of an outline of size 1.
_END_DEPTH = (
    1e-3  # An outline's points this near to its end, as a share of the chord, form the end.
)


def circle(diameter: float = 1, *, centre: ArrayLike = (0, 0)) -> Shape:
    """Return a circle."""
    points = np.exp(2j * np.pi * np.arange(72) / 72) / 2
    return _shape(points, [], number("diameter", diameter), 0, centre)


def ellipse(
    length: float = 1, height: float | None = None, *, angle: float = 0, centre: ArrayLike = (0, 0)
) -> Shape:
    """Return an ellipse.

    Args:
        length: The whole axis along the stream, at an `angle` of 0.
        height: The whole axis across the stream. The default is half the length.
        angle: The angle of attack, in degrees.
        centre: The position of the ellipse's middle.
    """
    size, half_length, half_height = _half_sides(length, height, default_share=0.5)
    phases = 2 * np.pi * np.arange(160) / 160
    points = half_length * np.cos(phases) + 1j * half_height * np.sin(phases)
    return _shape(points, [], size, angle, centre)


def rectangle(
    length: float = 1, height: float | None = None, *, angle: float = 0, centre: ArrayLike = (0, 0)
) -> Shape:
    """Return a rectangle with sharp corners.

    Args:
        length: The side along the stream, at an `angle` of 0.
        height: The side across the stream. The default is the length, which gives a square.
        angle: The angle of attack, in degrees.
        centre: The position of the rectangle's middle.
    """
    size, half_length, half_height = _half_sides(length, height, default_share=1)
    points = half_length * np.array([1, -1, -1, 1]) + 1j * half_height * np.array([1, 1, -1, -1])
    return _shape(points, range(4), size, angle, centre)


def naca(code: str, chord: float = 1, *, angle: float = 0, centre: ArrayLike = (0, 0)) -> Shape:
    """Return a NACA four-digit airfoil, with a sharp trailing edge.

    Args:
        code: The four digits, such as "2412". They give the camber in percent of the chord, its
            position in tenths, and the thickness in percent.
        chord: The distance from the leading edge to the trailing edge.
        angle: The angle of attack, in degrees.
        centre: The position of the quarter chord.
    """
    camber, crest, thickness = _naca_parameters(code)
    x = (1 - np.cos(np.linspace(0, np.pi, 81))) / 2
    # The last coefficient is the one that closes the trailing edge; the original is -0.1015.
    polynomial = np.polyval([-0.1036, 0.2843, -0.3516, -0.126, 0], x)
    half_thickness = 5 * thickness * (0.2969 * np.sqrt(x) + polynomial)
    # The camber line is two parabolas that meet at the crest.
    reach = np.where(x < crest, crest, 1 - crest)
    camber_line = x + 1j * camber * (1 - ((x - crest) / reach) ** 2)
    slope = -2 * camber * (x - crest) / reach**2
    offsets = 1j * half_thickness * np.exp(1j * np.arctan(slope))
    points = np.append((camber_line + offsets)[::-1], (camber_line - offsets)[1:-1]) - 0.25
    crossed = crossings([points])
    if len(crossed):
        raise InputError(f"NACA {code} crosses itself at {position(crossed[0] + 0.25)}.")
    return _shape(points, [0], number("chord", chord), angle, centre)


def outline(
    source: str | os.PathLike[str] | ArrayLike,
    chord: float = 1,
    *,
    angle: float = 0,
    centre: ArrayLike = (0, 0),
    smooth: bool = True,
    normalise: bool = True,
) -> Shape:
    """Return the shape through some points, such as those of an airfoil's file.

    The points may run either way round from any point (Selig's order), or along both sides from
    the same end (Lednicer's order). A straight line closes an open trailing edge.

    Args:
        source: A text or CSV file with a point in each line, or an (n, 2) array.
        chord: The extent along x to which the points are scaled.
        angle: The angle of attack in degrees, measured from the x axis of the points.
        centre: The position of the quarter chord.
        smooth: Whether a spline joins the points between true corners. Otherwise lines join all.
        normalise: Whether the points are scaled to `chord` and moved to `centre`. Otherwise they
            are multiplied by `chord`, turned about their origin, and shifted by `centre`. The
            elements of a wing then keep their places relative to each other.

    Raises:
        InputError: If a line is no point, or if the outline crosses itself or lacks a part.
    """
    chord = number("chord", chord)
    smooth = flag("smooth", smooth)
    if isinstance(source, str | os.PathLike):
        path = as_path("An outline's file", source)
        with _naming(f"the outline '{path}'"):
            shape = _shape_through(read_points(path), smooth)
    else:
        table = as_points("An outline", source, MAX_POINTS, widths=(2, 3))
        with _naming("the outline"):
            shape = _shape_through(table, smooth)

    x, y = as_pair("centre", centre)
    if flag("normalise", normalise):
        extent_along_x = round(np.ptp(np.array(shape.points)[:, 0]), _DIGITS - 1)
        return replace(shape, size=chord / extent_along_x, angle=angle, centre=(x, y))
    shift = chord * complex(*shape.centre) * np.exp(-1j * np.radians(checked_angle(angle)))
    moved_centre = (x + shift.real, y + shift.imag)
    return replace(shape, size=chord * shape.size, angle=angle, centre=moved_centre)


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    """Turn the clause of any `InputError` in a block into a sentence about a subject."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {subject}: {error}.") from None


def _shape_through(table: np.ndarray, smooth: bool) -> Shape:
    """Return the shape through a table's points, at their size and place.

    The shape's centre is its quarter chord.
    """
    points = ordered_outline(table)
    quarter_chord = _quarter_chord(points)
    size = max(np.ptp(points.real), np.ptp(points.imag))
    points = np.round((points - quarter_chord) / size, _DIGITS)
    polygon = _shape(points, range(len(points)), size, 0, as_xy(quarter_chord))
    samples = Curve(polygon).samples
    crossed = crossings([samples])
    if len(crossed):
        raise InputError(
            f"it crosses or touches itself at {position(crossed[0])}; list its points in their "
            "order around the body"
        )
    if signed_area(samples) < _MIN_AREA * size**2:
        raise InputError("it encloses no area; give a thin plate some thickness")
    if not smooth:
        return polygon

    shape = replace(polygon, corners=tuple(find_corners(points).tolist()))
    crossed = crossings([Curve(shape).samples])
    if len(crossed):
        raise InputError(
            f"the smooth curve through its points crosses itself at {position(crossed[0])}; give "
            "more points there, or pass smooth=False"
        )
    return shape


def _shape(
    points: np.ndarray, corners: ArrayLike, size: float, angle: float, centre: ArrayLike
) -> Shape:
    """Return a `Shape`, given its points of size 1 as complex numbers."""
    coordinates = np.round(as_xy(points), _DIGITS) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    x, y = as_pair("centre", centre)
    return Shape(
        points=tuple(map(tuple, coordinates.tolist())),
        corners=tuple(np.asarray(corners, dtype=int).tolist()),
        size=size,
        angle=angle,
        centre=(x, y),
    )


def _half_sides(
    length: float, height: float | None, default_share: float
) -> tuple[float, float, float]:
    """Return a body's size, and half its length and half its height in units of that size."""
    length = number("length", length)
    height = default_share * length if height is None else number("height", height)
    size = max(length, height)
    if min(length, height) < _MIN_THICKNESS * size:
        raise InputError(
            f"A length of {length:g} and a height of {height:g} make a body too thin to mesh: "
            f"the smaller must be at least {_MIN_THICKNESS:g} times the larger."
        )
    return size, length / size / 2, height / size / 2


def _naca_parameters(code: object) -> tuple[float, float, float]:
    """Return the camber, its position and the thickness, as shares of the chord."""
    pattern = r"(?:NACA[ -]?)?(\d)(\d)(\d\d)"
    match = re.fullmatch(pattern, code.strip(), re.IGNORECASE) if isinstance(code, str) else None
    if not match:
        raise InputError(
            f"A NACA code must be a text of four digits, such as '0012', not {code!r}. For another "
            "airfoil, give its points to hydroenv.shapes.outline."
        )
    camber, crest, thickness = map(int, match.groups())
    if not thickness:
        raise InputError(f"NACA {code} has no thickness: its last two digits must not be 00.")
    if camber and not crest:
        raise InputError(f"NACA {code} has camber at no position: its second digit must not be 0.")
    return camber / 100, crest / 10 or 0.5, thickness / 100


def _quarter_chord(points: np.ndarray) -> complex:
    """Return the point a quarter of the way from an outline's left end to its right end."""
    x, y = points.real, points.imag
    ends = []
    for end_x in (x.min(), x.max()):
        end_y = y[np.abs(x - end_x) <= _END_DEPTH * np.ptp(x)]
        ends.append(complex(end_x, (end_y.min() + end_y.max()) / 2))
    return 0.75 * ends[0] + 0.25 * ends[1]
