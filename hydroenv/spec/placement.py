"""What a built-in flow assumes of its mesh, so that one which does not fit can be refused.

Profiles and probes are functions of the coordinates. On a mesh that is shifted, scaled or turned
they would still give numbers, but those of another flow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Label, Mesh
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Profile

_TOLERANCE = 0.005  # Of the distance between two landmarks.

Point = tuple[float, float]
Finder = Callable[[np.ndarray, np.ndarray], np.ndarray | None]
"""From a boundary's vertices and all of the mesh's, two points; or None if it has another shape."""


@dataclass(frozen=True)
class Landmarks:
    """Two points of a boundary, and where the flow needs them.

    Attributes:
        shape: What the boundary must be, for a message.
        expected: Where they must lie. A coordinate that is NaN may have any value.
        length: Their distance.
    """

    shape: str
    find: Finder
    expected: tuple[Point, Point]
    length: float

    def check(self, label: Label, vertices: np.ndarray, domain: np.ndarray, mesh: Mesh) -> None:
        """Raise an `InputError` unless a boundary fits, with the `scale` and `shift` that would."""
        needs = f"this flow needs {label!r} to be {self.shape}"
        other_way = "declare a hydroenv.Flow with profiles and probes of your own"
        found = self.find(vertices, domain)
        if found is None or np.array_equal(*found):
            raise InputError(f"{needs}; for another shape, {other_way}")
        if self._fits(found):
            return
        scale = self.length / np.hypot(*(found[1] - found[0]))
        shift = np.nan_to_num(np.mean(self.expected - scale * found, axis=0))
        remedy = f"mesh it so, or {other_way}"
        if self._fits(scale * found + shift):
            remedy = f"use {moved_mesh(mesh, scale, shift)}"
        raise InputError(
            f"{needs}, but it runs from {place(found[0])} to {place(found[1])}; {remedy}"
        )

    def _fits(self, found: np.ndarray) -> bool:
        misses = np.nan_to_num(found - self.expected)
        stretch = np.hypot(*(found[1] - found[0])) - self.length
        return max(np.abs(misses).max(), abs(stretch)) <= _TOLERANCE * self.length


@dataclass(frozen=True)
class Placed:
    """A profile that is right only on a boundary with these landmarks."""

    profile: Profile
    landmarks: Landmarks

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Any:
        return self.profile(x, y)


def moved_mesh(mesh: Mesh, scale: float, shift: np.ndarray) -> str:
    """Return the call that gives a mesh once more scaled, and then shifted."""
    total_scale = float(f"{scale * mesh.scale:.4g}")
    x, y = (scale * np.array(mesh.shift) + shift).round(4) + 0.0
    arguments = ["file"]
    if total_scale != 1 or not (x or y):
        arguments.append(f"scale={total_scale:g}")
    if x or y:
        arguments.append(f"shift=({x:g}, {y:g})")
    return f"hydroenv.Mesh({', '.join(arguments)})"


def circle(centre: Point | None = (0, 0)) -> Landmarks:
    """A circle of diameter 1 about a centre, or anywhere."""
    x, y = centre or (np.nan, np.nan)
    shape = "a circle of diameter 1" + (f" about ({x:g}, {y:g})" if centre else "")
    return Landmarks(shape, _poles_of_circle, ((x, y - 0.5), (x, y + 0.5)), 1)


def upright_body() -> Landmarks:
    """A body of any shape that is 1 high, with its middle at the origin."""
    return Landmarks("1 high, with its middle at (0, 0)", _poles, ((0, -0.5), (0, 0.5)), 1)


def inlet(bottom: float, top: float) -> Landmarks:
    expected = (np.nan, bottom), (np.nan, top)
    shape = f"upright from y = {bottom:g} to {top:g}"
    return Landmarks(shape, partial(_ends, axis=1), expected, top - bottom)


def floor(left: float, right: float) -> Landmarks:
    shape = f"level from ({left:g}, 0) to ({right:g}, 0)"
    return Landmarks(shape, partial(_ends, axis=0), ((left, 0), (right, 0)), right - left)


def floor_of_layer(width: float) -> Landmarks:
    shape = f"the floor of a layer from (0, 0) to ({width:g}, 1)"
    return Landmarks(shape, _corners_of_domain, ((0, 0), (width, 1)), float(np.hypot(width, 1)))


def chord_line(angle: float) -> Landmarks:
    """An airfoil of chord 1 at an angle of attack in degrees, its quarter chord at the origin."""
    x = np.cos(np.radians(angle))
    y = -np.sin(np.radians(angle))
    shape = f"an airfoil of chord 1 at angle={angle:g}, with its quarter chord at (0, 0)"
    return Landmarks(shape, _nose_and_tail, ((-x / 4, -y / 4), (3 * x / 4, 3 * y / 4)), 1)


def fitted_circle(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and the radius of the circle that is nearest to [point, 2]."""
    terms = np.column_stack([2 * points, np.ones(len(points))])
    centre = np.linalg.lstsq(terms, np.square(points).sum(axis=1))[0][:2]
    return centre, float(np.hypot(*(points - centre).T).mean())


def _poles_of_circle(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray | None:
    centre, radius = fitted_circle(vertices)
    if np.abs(np.hypot(*(vertices - centre).T) - radius).max() > 2 * _TOLERANCE * radius:
        return None
    return centre + np.array([(0, -radius), (0, radius)])


def _poles(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """A circle's are exact even if no vertex lies on them."""
    of_circle = _poles_of_circle(vertices, domain)
    if of_circle is not None:
        return of_circle
    (left, bottom), (right, top) = vertices.min(axis=0), vertices.max(axis=0)
    return np.array([((left + right) / 2, bottom), ((left + right) / 2, top)])


def _ends(vertices: np.ndarray, domain: np.ndarray, axis: int) -> np.ndarray:
    return vertices[[vertices[:, axis].argmin(), vertices[:, axis].argmax()]]


def _corners_of_domain(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray:
    return np.array([vertices.min(axis=0), domain.max(axis=0)])


def _nose_and_tail(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray:
    tail = vertices[vertices[:, 0].argmax()]
    return np.array([vertices[np.hypot(*(vertices - tail).T).argmax()], tail])
