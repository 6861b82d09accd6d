"""A recipe's bodies and boxes in the units in which they are meshed, and the checks of them."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.polygons import as_xy, contains, crossings, position
from hydroenv.geometry.around.recipe import Box, Recipe, Shape
from hydroenv.runtime.errors import InputError

# Rounding to these digits lets a case give the same cells in any units.
_DIGITS = 11
_MIN_GAP = 1e-3  # Bodies touch if their gap is under this share of the larger one's size.
_MAX_EXTENT = 1e5  # Of a box, in units of the smallest body's size.
_MIRROR_TOLERANCE = 1e-7


class Layout:
    """The bodies and the boxes, moved and scaled so that the largest body has the size 1.

    The origin lies on the centre line of the boxes, at the first body. The message of an
    `InputError` from here is a clause, as elsewhere in `geometry`.

    Attributes:
        names: The name of each body.
        curves: The outline of each body.
        jets: For each body, the [jet, 2] distances along its outline to each jet's start and end.
        boxes: The boxes, from the innermost outwards.
        viscosity: The viscosity, in a stream of speed 1.
        has_side_walls: Whether the top and the bottom of the box are no-slip walls.

    Raises:
        InputError: If bodies overlap, or leave the innermost box.
    """

    def __init__(self, recipe: Recipe) -> None:
        shapes = [obstacle.shape for obstacle in recipe.obstacles]
        inner_box = recipe.boxes[0]
        self._unit = max(shape.size for shape in shapes)
        self._origin = complex(shapes[0].centre[0], (inner_box.bottom + inner_box.top) / 2)
        self._shapes = [self._scaled_shape(shape) for shape in shapes]
        self.names = [obstacle.name for obstacle in recipe.obstacles]
        self.boxes = [self._scaled_box(box) for box in recipe.boxes]
        self.viscosity = 1 / float(f"{recipe.reynolds:.{_DIGITS}g}")
        self.has_side_walls = recipe.has_side_walls
        self._check_boxes()
        self.curves = [Curve(shape) for shape in self._shapes]
        self.jets = [
            np.reshape(obstacle.jets, (-1, 2)) * curve.perimeter
            for obstacle, curve in zip(recipe.obstacles, self.curves, strict=True)
        ]
        self._check_bodies_are_in_box()
        self._check_bodies_are_apart()

    def in_user_units(self, points: np.ndarray) -> np.ndarray:
        """Return points in the coordinates of the recipe."""
        return self._origin + self._unit * points

    def position(self, point: complex) -> str:
        """Format a point in the coordinates of the recipe, for an error message."""
        return position(self._origin + self._unit * complex(np.round(point, 6)))

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether the bodies, their jets and the boxes are their own mirror image about y = 0."""
        points = np.concatenate([shape.placed_points() for shape in self._shapes])
        jet_edges = [curve.at(jets) for curve, jets in zip(self.curves, self.jets, strict=True)]
        box_corners = np.concatenate([box.corners() for box in self.boxes])
        return all(map(_is_own_mirror_image, [points, np.concatenate(jet_edges), box_corners]))

    def _scaled(self, point: complex) -> tuple[float, float]:
        x, y = np.round(as_xy((point - self._origin) / self._unit), _DIGITS).tolist()
        return x, y

    def _scaled_shape(self, shape: Shape) -> Shape:
        size = float(f"{shape.size / self._unit:.{_DIGITS}g}")
        return replace(shape, size=size, centre=self._scaled(complex(*shape.centre)))

    def _scaled_box(self, box: Box) -> Box:
        left, bottom = self._scaled(complex(box.left, box.bottom))
        right, top = self._scaled(complex(box.right, box.top))
        return Box(left, right, bottom, top)

    def _check_boxes(self) -> None:
        sizes = [shape.size for shape in self._shapes]
        outer_box = self.boxes[-1]
        extent = max(outer_box.right - outer_box.left, outer_box.top - outer_box.bottom)
        if extent > _MAX_EXTENT * min(sizes):
            raise InputError(
                f"the box is {extent / min(sizes):.3g} times as large as "
                f"{self.names[np.argmin(sizes)]!r}, and the limit is {_MAX_EXTENT:,.0f}; give the "
                "box and the bodies in the same units"
            )
        for name, shape in zip(self.names, self._shapes, strict=True):
            self._check_is_in_box(name, shape.placed_points(), shape.size)
        for inner, outer in pairwise(self.boxes):
            if outer.clearance(inner.corners()).min() <= 0:
                raise InputError("one of its boxes does not lie inside the next")

    def _check_bodies_are_in_box(self) -> None:
        for name, curve in zip(self.names, self.curves, strict=True):
            self._check_is_in_box(name, curve.samples, curve.size)

    def _check_is_in_box(self, name: str, points: np.ndarray, size: float) -> None:
        box = self.boxes[0]
        clearance = box.clearance(points)
        if clearance.min() < _MIN_GAP * size:
            verb = "leaves" if clearance.min() < -_MIRROR_TOLERANCE else "touches"
            raise InputError(
                f"{name!r} {verb} the box at {self.position(points[clearance.argmin()])}; the box "
                f"spans {self.position(complex(box.left, box.bottom))} to "
                f"{self.position(complex(box.right, box.top))}, and must have fluid all around "
                "each body"
            )

    def _check_bodies_are_apart(self) -> None:
        bodies = zip(self.names, self.curves, strict=True)
        for (first_name, first), (second_name, second) in combinations(bodies, 2):
            least_gap = _MIN_GAP * max(first.size, second.size)
            if not first.is_near(second, least_gap):
                continue
            pair = f"{first_name!r} and {second_name!r}"
            remedy = "move them apart, or give their joint outline as one body"
            gaps = second.gaps(first.samples, most=least_gap)
            if gaps.min() < least_gap:
                meetings = crossings([first.samples, second.samples])
                point = meetings[0] if len(meetings) else first.samples[gaps.argmin()]
                raise InputError(f"{pair} overlap or touch at {self.position(point)}; {remedy}")
            for inner, outer in [(first, second), (second, first)]:
                if contains(outer.samples, inner.samples[0]):
                    raise InputError(
                        f"one of {pair} lies inside the other, at "
                        f"{self.position(inner.samples[0])}; {remedy}"
                    )


def _is_own_mirror_image(points: np.ndarray) -> bool:
    """Return whether the mirror image about y = 0 of each point is among the points."""
    if not points.size:
        return True
    distances, _ = KDTree(as_xy(points.ravel())).query(as_xy(points.ravel().conj()))
    return bool(distances.max() < _MIRROR_TOLERANCE)
