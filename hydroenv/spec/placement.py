"""The geometry that a built-in flow assumes, so that a mesh that does not fit can be refused.

Profiles and probes are functions of the coordinates. On a mesh that is shifted, scaled or turned,
they would still give numbers, but the numbers would describe another flow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Label, Mesh
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Profile

_TOLERANCE = 0.005  # As a share of the distance between the two landmarks.
_MAX_EDGE_ANGLE = np.radians(50)  # That an edge of a round polygon spans, seen from its centre.

Point = tuple[float, float]
LandmarkFinder = Callable[[np.ndarray, np.ndarray], np.ndarray | None]
"""A function that locates two landmarks, from a boundary's vertices and all of the mesh's nodes.

It returns the landmarks as [landmark, 2], or None if the boundary has the wrong shape.
"""


@dataclass(frozen=True)
class Landmarks:
    """Two points of a boundary, and the positions at which the flow needs them.

    Attributes:
        shape: A description of the boundary that the flow needs, for error messages.
        find: The function that locates the two points in a mesh.
        expected: The positions that the points must have. A coordinate of NaN allows any value.
        length: The distance that the points must have from each other.
        suits_any_size: Whether the profile stays right if the boundary is scaled about the origin.
    """

    shape: str
    find: LandmarkFinder
    expected: tuple[Point, Point]
    length: float
    suits_any_size: bool = False

    def for_reference_length(self, length: float) -> Self:
        """Return the landmarks for a mesh in the user's units, with this reference length."""
        if length == 1:
            return self
        if not self.suits_any_size:
            raise InputError(
                f"a built-in profile of this flow is written for a boundary that is {self.shape}; "
                "with scales, give a profile of your own in its place"
            )
        (x0, y0), (x1, y1) = length * np.array(self.expected)
        shape = f"{self.shape}, in units of its reference length of {length:g}"
        return replace(
            self, shape=shape, expected=((x0, y0), (x1, y1)), length=length * self.length
        )

    def check(self, label: Label, vertices: np.ndarray, domain: np.ndarray, mesh: Mesh) -> None:
        """Raise an `InputError` unless a boundary has its landmarks at the expected positions.

        If scaling and shifting the mesh would make it fit, the error gives the `scale` and `shift`.

        Args:
            vertices: The boundary's vertices, as [vertex, 2].
            domain: All nodes of the mesh, as [node, 2].
        """
        requirement = f"this flow needs {label!r} to be {self.shape}"
        alternative = "declare a hydroenv.Flow with profiles and probes of your own"
        points = self.find(vertices, domain)
        if points is None or np.array_equal(points[0], points[1]):
            raise InputError(f"{requirement}; for another shape, {alternative}")
        if self._fits(points):
            return
        on_true_circle = _on_circle_of_same_area(vertices)
        if on_true_circle is not None:
            true_points = self.find(on_true_circle, domain)
            if true_points is not None and self._fits(true_points):
                return

        exact_scale = self.length / np.hypot(*(points[1] - points[0]))
        # A circle's vertices may lie just outside it, so round numbers that fit are the likelier.
        round_scale = float(f"{exact_scale * mesh.scale:.1g}") / mesh.scale
        remedy = f"mesh it so, or {alternative}"
        for scale in (round_scale, exact_scale):
            shift = np.nan_to_num(np.mean(self.expected - scale * points, axis=0))
            total_shift = scale * np.array(mesh.shift) + shift
            shift += total_shift.round(3) - total_shift
            if self._fits(scale * points + shift):
                remedy = f"use {moved_mesh(mesh, scale, shift)}"
                break
        raise InputError(
            f"{requirement}, but it runs from {place(points[0])} to {place(points[1])}; {remedy}"
        )

    def _fits(self, points: np.ndarray) -> bool:
        position_error = np.abs(np.nan_to_num(points - self.expected)).max()
        length_error = abs(np.hypot(*(points[1] - points[0])) - self.length)
        return max(position_error, length_error) <= _TOLERANCE * self.length


@dataclass(frozen=True)
class Placed:
    """A profile that is valid only on a boundary with certain landmarks."""

    profile: Profile
    landmarks: Landmarks

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Any:
        return self.profile(x, y)


def moved_mesh(mesh: Mesh, scale: float, shift: np.ndarray) -> str:
    """Return the text of the `hydroenv.Mesh` call that scales a mesh further and then shifts it."""
    total_scale = float(f"{scale * mesh.scale:.4g}")
    total_shift = scale * np.array(mesh.shift) + shift
    x, y = total_shift.round(4) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    is_shifted = x != 0 or y != 0
    arguments = ["file"]
    if total_scale != 1 or not is_shifted:
        arguments.append(f"scale={total_scale:g}")
    if is_shifted:
        arguments.append(f"shift=({x:g}, {y:g})")
    return f"hydroenv.Mesh({', '.join(arguments)})"


def circle(centre: Point | None = (0, 0)) -> Landmarks:
    """Return the landmarks of a circle of diameter 1. A centre of None allows any position."""
    x, y = centre or (np.nan, np.nan)
    shape = "a circle of diameter 1"
    if centre:
        shape += f" about ({x:g}, {y:g})"
    poles = ((x, y - 0.5), (x, y + 0.5))
    return Landmarks(shape, _poles_of_circle, poles, length=1, suits_any_size=(x, y) == (0, 0))


def upright_body() -> Landmarks:
    """Return the landmarks of a body of height 1 and any shape, centred on the origin."""
    shape = "1 high, with its middle at (0, 0)"
    return Landmarks(shape, _poles, expected=((0, -0.5), (0, 0.5)), length=1, suits_any_size=True)


def inlet(bottom: float, top: float) -> Landmarks:
    """Return the landmarks of a vertical boundary from y = bottom to y = top, at any x."""
    shape = f"upright from y = {bottom:g} to {top:g}"
    expected = ((np.nan, bottom), (np.nan, top))
    return Landmarks(shape, partial(_ends, axis=1), expected, length=top - bottom)


def floor(left: float, right: float) -> Landmarks:
    """Return the landmarks of a horizontal boundary at y = 0, from x = left to x = right."""
    shape = f"level from ({left:g}, 0) to ({right:g}, 0)"
    expected = ((left, 0), (right, 0))
    return Landmarks(shape, partial(_ends, axis=0), expected, length=right - left)


def floor_of_layer(width: float) -> Landmarks:
    """Return the landmarks of the bottom wall of a domain from (0, 0) to (width, 1)."""
    shape = f"the floor of a layer from (0, 0) to ({width:g}, 1)"
    diagonal = float(np.hypot(width, 1))
    return Landmarks(shape, _corners_of_domain, expected=((0, 0), (width, 1)), length=diagonal)


def chord_line(angle: float) -> Landmarks:
    """Return the landmarks of an airfoil of chord 1, with its quarter chord at the origin.

    Args:
        angle: The angle of attack, in degrees.
    """
    chord_x = np.cos(np.radians(angle))
    chord_y = -np.sin(np.radians(angle))
    nose = (-chord_x / 4, -chord_y / 4)
    tail = (3 * chord_x / 4, 3 * chord_y / 4)
    shape = f"an airfoil of chord 1 at angle={angle:g}, with its quarter chord at (0, 0)"
    return Landmarks(shape, _nose_and_tail, expected=(nose, tail), length=1)


def fitted_circle(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and the radius of the least-squares circle through points [point, 2]."""
    # |p - c|^2 = r^2 is linear in c and k = r^2 - |c|^2, as 2 p.c + k = |p|^2.
    matrix = np.column_stack([2 * points, np.ones(len(points))])
    solution = np.linalg.lstsq(matrix, np.square(points).sum(axis=1))[0]
    centre = solution[:2]
    return centre, float(_distances(points, centre).mean())


def _distances(points: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return np.hypot(*(points - origin).T)


def _poles_of_circle(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray | None:
    """Return the lowest and the highest point of a circle, or None if the boundary is no circle."""
    centre, radius = fitted_circle(vertices)
    if np.abs(_distances(vertices, centre) - radius).max() > 2 * _TOLERANCE * radius:
        return None
    return centre + np.array([(0, -radius), (0, radius)])


def _on_circle_of_same_area(vertices: np.ndarray) -> np.ndarray | None:
    """Return a round polygon's vertices moved onto the circle of its area, or None if not round.

    `mesh_around` gives a polygon the area of its circle. With few edges, the vertices then lie
    further outside that circle than the tolerance allows.
    """
    if _poles_of_circle(vertices, vertices) is None:
        return None
    centre, _ = fitted_circle(vertices)
    angles = np.sort(np.angle((vertices - centre) @ [1, 1j]))
    edge_angles = np.diff(angles, append=angles[0] + 2 * np.pi)
    if edge_angles.max() > _MAX_EDGE_ANGLE:
        return None
    area_share = np.sin(edge_angles).sum() / (2 * np.pi)
    return centre + np.sqrt(area_share) * (vertices - centre)


def _poles(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Return the middles of the bottom and the top of the box around a body.

    The poles of a circle are exact, even if no vertex lies on them.
    """
    circle_poles = _poles_of_circle(vertices, domain)
    if circle_poles is not None:
        return circle_poles
    left, bottom = vertices.min(axis=0)
    right, top = vertices.max(axis=0)
    middle = (left + right) / 2
    return np.array([(middle, bottom), (middle, top)])


def _ends(vertices: np.ndarray, domain: np.ndarray, axis: int) -> np.ndarray:
    """Return the first and the last vertex along an axis."""
    coordinates = vertices[:, axis]
    return vertices[[coordinates.argmin(), coordinates.argmax()]]


def _corners_of_domain(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Return the lower left corner of the boundary, and the upper right corner of the domain."""
    return np.array([vertices.min(axis=0), domain.max(axis=0)])


def _nose_and_tail(vertices: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Return an airfoil's leading edge and its trailing edge."""
    tail = vertices[vertices[:, 0].argmax()]
    nose = vertices[_distances(vertices, tail).argmax()]
    return np.array([nose, tail])
