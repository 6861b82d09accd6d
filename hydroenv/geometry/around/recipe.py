"""The data from which a mesh around bodies is made, and its form in stored files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from hydroenv.runtime.checks import as_pair, as_points, count, number
from hydroenv.runtime.errors import InputError

# The version of the rules that turn a recipe into cells. A stored run needs the rules that it was
# made with, so a change of the rules must raise this and keep the earlier ones.
VERSION = 1
MAX_POINTS = 20_000  # Of one outline.


@dataclass(frozen=True, repr=False)
class Shape:
    """The outline of a body, as the functions of `hydroenv.shapes` return it.

    Attributes:
        points: The (x, y) of points on the outline, counter-clockwise, before `size`, `angle` and
            `centre` are applied. A spline joins them.
        corners: The ascending indices of the points at which the spline is broken.
        size: The body's length or its height, whichever is greater.
        angle: The angle of attack in degrees. A positive angle turns the body clockwise.
        centre: The position of the points' origin, about which the body is turned.
    """

    points: tuple[tuple[float, float], ...]
    corners: tuple[int, ...]
    size: float
    angle: float
    centre: tuple[float, float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", number("A shape's size", self.size))
        object.__setattr__(self, "angle", checked_angle(self.angle))
        object.__setattr__(self, "centre", tuple(as_pair("centre", self.centre).tolist()))

    def __repr__(self) -> str:
        return f"<Shape of size {self.size:g} at {self.centre}, with angle={self.angle:g}>"

    def placed_points(self) -> np.ndarray:
        """Return the points as complex numbers, with the size, angle and centre applied."""
        turn = np.exp(-1j * np.radians(self.angle))
        return complex(*self.centre) + self.size * turn * (np.array(self.points) @ [1, 1j])


class Box(NamedTuple):
    """The rectangle that holds the fluid."""

    left: float
    right: float
    bottom: float
    top: float

    def corners(self) -> np.ndarray:
        """Return the corners as complex numbers, counter-clockwise from the upper right one."""
        x = np.array([self.right, self.left, self.left, self.right])
        y = np.array([self.top, self.top, self.bottom, self.bottom])
        return x + 1j * y

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """Return the distance of points from the nearest side. It is negative outside the box."""
        x, y = points.real, points.imag
        return np.min([x - self.left, self.right - x, y - self.bottom, self.top - y], axis=0)


class Obstacle(NamedTuple):
    """A named shape in the stream.

    Attributes:
        jets: The start and the end of each jet, as shares of the perimeter from the shape's first
            point. A jet that covers that point ends at a smaller share than it starts.
    """

    name: str
    shape: Shape
    jets: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True, repr=False)
class Recipe:
    """All that decides the cells of a mesh from `mesh_around`.

    Attributes:
        obstacles: The bodies.
        reynolds: The Reynolds number on the size of the largest body.
        boxes: The box around the bodies, and any larger boxes around that. Each larger box adds a
            frame of cells, and leaves the cells inside the frame as they are.
        has_side_walls: Whether the top and the bottom of the box are a channel's no-slip walls.
            That follows from the flow, so it is not stored.
    """

    obstacles: tuple[Obstacle, ...]
    reynolds: float
    boxes: tuple[Box, ...]
    has_side_walls: bool = False

    def __repr__(self) -> str:
        return "around " + ", ".join(obstacle.name for obstacle in self.obstacles)

    def with_larger_box(self, factor: float) -> Self:
        """Return the recipe with a further box, whose sides are `factor` times as far away."""
        if number("A box's factor", factor) <= 1:
            raise InputError(f"A box's factor must be above 1, not {factor!r}.")
        centres = np.array([obstacle.shape.centre for obstacle in self.obstacles])
        nearest = np.column_stack([centres.min(axis=0), centres.max(axis=0)]).ravel()
        sides = nearest + factor * (np.array(self.boxes[-1]) - nearest)
        return replace(self, boxes=(*self.boxes, Box(*sides.tolist())))

    def window(self) -> Box:
        """Return the part of the box that holds the bodies and their near wakes."""
        shapes = [obstacle.shape for obstacle in self.obstacles]
        points = np.concatenate([shape.placed_points() for shape in shapes])
        # A wake's vortices are about as large as the bodies are high.
        margin = 2 * max(np.ptp(points.imag), max(shape.size for shape in shapes) / 4)
        box = self.boxes[0]
        return Box(
            left=max(float(points.real.min() - margin), box.left),
            right=min(float(points.real.max() + 6 * margin), box.right),
            bottom=max(float(points.imag.min() - 1.25 * margin), box.bottom),
            top=min(float(points.imag.max() + 1.25 * margin), box.top),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the recipe as plain data."""
        bodies = []
        for name, shape, jets in self.obstacles:
            bodies.append(
                {
                    "name": name,
                    "points": [list(point) for point in shape.points],
                    "corners": list(shape.corners),
                    "size": shape.size,
                    "angle": shape.angle,
                    "centre": list(shape.centre),
                    "jets": [list(jet) for jet in jets],
                }
            )
        boxes = [list(box) for box in self.boxes]
        return {"version": VERSION, "bodies": bodies, "reynolds": self.reynolds, "boxes": boxes}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the recipe that `to_json` wrote, or raise an `InputError` if it is damaged."""
        if stored.get("version", VERSION) != VERSION:
            raise InputError("The stored mesh from mesh_around needs a newer hydroenv.")
        try:
            obstacles = tuple(_stored_obstacle(body) for body in stored["bodies"])
            boxes = tuple(checked_box(box) for box in stored["boxes"])
            if not obstacles or not boxes:
                raise InputError("It has no body or no box.")
            return cls(obstacles, number("reynolds", stored["reynolds"]), boxes)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The stored mesh from mesh_around is damaged: {error}") from None


def checked_angle(angle: Any) -> float:
    """Return a user's angle of attack as a float."""
    is_number = isinstance(angle, int | float | np.integer | np.floating)
    if not is_number or isinstance(angle, bool) or not abs(angle) <= 360:
        raise InputError(f"angle must be a number of degrees from -360 to 360, not {angle!r}.")
    return float(angle)


def checked_box(box: object) -> Box:
    """Return a user's four numbers as a `Box`."""
    message = f"box must be four numbers (left, right, bottom, top), not {box!r}."
    try:
        sides = as_points("box", [box], most=1, widths=(4,))[0]
    except InputError:
        raise InputError(message) from None
    checked = Box(*sides.tolist())
    is_finite = np.abs(sides).max() < 1e100
    if not (is_finite and checked.left < checked.right and checked.bottom < checked.top):
        raise InputError(message)
    return checked


def _stored_obstacle(stored: Mapping[str, Any]) -> Obstacle:
    """Return one entry of the "bodies" that `Recipe.to_json` wrote."""
    points = as_points("Its points", stored["points"], MAX_POINTS)
    corners = tuple(count("A corner", corner, least=0) for corner in stored["corners"])
    jets = tuple((float(start), float(end)) for start, end in stored["jets"])
    has_edges = len(points) > 2 and np.any(points != np.roll(points, 1, axis=0), axis=1).all()
    if not has_edges or not np.abs(points).max() < 10:
        raise InputError("Its points are no outline of size 1.")
    if list(corners) != sorted(set(corners) & set(range(len(points)))):
        raise InputError("Its corners are not among its points.")
    if not all(0 <= edge <= 1 for jet in jets for edge in jet):
        raise InputError("Its jets are not on its outline.")
    shape = Shape(
        points=tuple(map(tuple, points.tolist())),
        corners=corners,
        size=stored["size"],
        angle=stored["angle"],
        centre=stored["centre"],
    )
    return Obstacle(str(stored["name"]), shape, jets)
