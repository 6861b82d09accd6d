"""Polygons that have the area of the circle that they stand for.

An inscribed polygon is thinner than its circle, which lowers the forces on it. With the vertices
slightly outside the circle, each edge cuts off as much as it adds. Points are complex numbers.
"""

from typing import NamedTuple

import numpy as np

_MIN_VERTICES = 8
_FIT_TOLERANCE = 1e-7  # As a share of the radius. The packaged meshes have eight decimals.
_MAX_RADIUS_SPREAD = 0.05  # A polygon whose radii differ by a larger share is no circle.


class Circle(NamedTuple):
    """A circle whose centre is the complex number x + iy."""

    centre: complex
    radius: float

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Return the point of the circle that is nearest to each of some points."""
        offsets = points - self.centre
        return self.centre + self.radius * offsets / np.abs(offsets)

    def equal_area_polygon(self, points: np.ndarray) -> np.ndarray:
        """Return a polygon's vertices, moved along the radii until it has the circle's area."""
        offsets = points - self.centre
        arcs = np.abs(np.angle(np.roll(offsets, -1) / offsets))
        return self.centre + equal_area_factors(arcs) * (self.nearest(points) - self.centre)


def equal_area_factors(arcs: np.ndarray) -> np.ndarray:
    """Return each vertex's distance from the centre, in radii, for a polygon of the circle's area.

    Args:
        arcs: The angle at the centre between each vertex and the next.
    """
    arcs_before = np.roll(arcs, 1)
    sectors = arcs_before + arcs
    triangles = np.sin(arcs_before) + np.sin(arcs)
    return np.sqrt(sectors / triangles)


def circle_of_equal_area(vertices: np.ndarray) -> Circle | None:
    """Return the circle of which a polygon is the `equal_area_polygon`, or None if there is none.

    Such a polygon is recognised by its radii, which follow the lengths of its edges. A regular
    polygon is also inscribed in a circle, and is taken for that.
    """
    from scipy.optimize import least_squares  # Slow to import, and seldom needed.

    middle = vertices.mean()
    size = np.abs(vertices - middle).mean()
    points = (vertices - middle) / size
    if len(points) < _MIN_VERTICES or _spread_about_best_centre(points) > _MAX_RADIUS_SPREAD:
        return None

    def misfits(parameters: np.ndarray) -> np.ndarray:
        x, y, radius = parameters
        centre = complex(x, y)
        polygon = Circle(centre, radius).equal_area_polygon(points)
        return np.abs(polygon - centre) - np.abs(points - centre)

    fit = least_squares(misfits, [0, 0, 1], xtol=1e-14, ftol=1e-14, gtol=1e-14)
    is_inscribed = _spread_about_best_centre(points) < 10 * _FIT_TOLERANCE
    if is_inscribed or np.abs(fit.fun).max() > _FIT_TOLERANCE:
        return None
    x, y, radius = fit.x
    return Circle(middle + size * complex(x, y), size * radius)


def _spread_about_best_centre(points: np.ndarray) -> float:
    """Return the range of the points' distances from the centre of their least-squares circle."""
    matrix = np.column_stack([2 * points.real, 2 * points.imag, np.ones(len(points))])
    x, y, _ = np.linalg.lstsq(matrix, np.abs(points) ** 2)[0]
    return float(np.ptp(np.abs(points - complex(x, y))))
