"""The smooth curve through a shape's points."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.around.polygons import as_xy, edges_of, turns
from hydroenv.geometry.around.recipe import Shape
from hydroenv.runtime.errors import InputError

_SPACING = 5e-4  # The greatest distance between two samples, as a share of the shape's size.
_MAX_PERIMETER = 50  # In units of the shape's size.


class Curve:
    """A shape's outline, as samples so dense that straight lines between them are exact enough.

    Attributes:
        size: The shape's size.
        samples: Points along the outline. The shape's own points are among them.
        corners: The indices of the samples at which the spline is broken.
        arcs: The length of the outline from the first sample to each sample.
        steps: The distance from each sample to the next.
        perimeter: The length of the whole outline.
        middle, radius: A circle that holds the outline.
    """

    def __init__(self, shape: Shape) -> None:
        points = shape.placed_points()
        chords = np.abs(edges_of(points))
        if chords.sum() > _MAX_PERIMETER * shape.size:
            raise InputError(
                f"it is more than {_MAX_PERIMETER} times as long as the body; list its points in "
                "their order around the body"
            )
        counts = np.ceil(np.round(chords / (_SPACING * shape.size), 6)).astype(int).clip(min=1)
        first_samples = np.cumsum(counts) - counts
        self.size = shape.size
        self.samples = _spline_samples(points, shape.corners, counts)
        self.samples[first_samples] = points
        self.corners = first_samples[list(shape.corners)]
        self.steps = np.abs(edges_of(self.samples))
        self.arcs = np.cumsum(self.steps) - self.steps
        self.perimeter = float(self.steps.sum())
        self.middle = complex(self.samples.mean())
        self.radius = float(np.abs(self.samples - self.middle).max())

    def at(self, arcs: np.ndarray) -> np.ndarray:
        """Return the points at some distances along the outline. The distances wrap around."""
        return np.interp(arcs, self.arcs, self.samples, period=self.perimeter)

    def arcs_over_three_laps(self) -> np.ndarray:
        """Return the samples' `arcs` on three laps. The middle lap has neighbours on both sides."""
        return np.concatenate([self.arcs + lap * self.perimeter for lap in range(3)])

    def distances_along(self, start: float, arcs: np.ndarray) -> np.ndarray:
        """Return the distances from one place on the outline to others, the shorter way round."""
        half = self.perimeter / 2
        return np.abs((arcs - start + half) % self.perimeter - half)

    def is_near(self, other: "Curve", distance: float) -> bool:
        """Return whether another curve may come within some distance of this one."""
        return abs(other.middle - self.middle) <= self.radius + other.radius + distance

    def gaps(self, points: np.ndarray, most: float) -> np.ndarray:
        """Return the distances of some points from the outline, or infinity where above `most`."""
        return self._tree.query(as_xy(points), distance_upper_bound=most)[0]

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance from each of some points to the nearest sample, and its index."""
        return self._tree.query(as_xy(points))

    @cached_property
    def turns(self) -> np.ndarray:
        """The angle in radians by which the outline turns at each sample. Convex is positive."""
        return turns(self.samples)

    @cached_property
    def normals(self) -> np.ndarray:
        """The unit vectors that point from each sample into the fluid."""
        tangents = edges_of(self.samples) / self.steps
        return -1j * tangents * np.exp(-0.5j * self.turns)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(as_xy(self.samples))


def _spline_samples(points: np.ndarray, corners: tuple[int, ...], counts: np.ndarray) -> np.ndarray:
    """Return samples of cubic splines that run from corner to corner, or of one closed spline.

    Args:
        counts: The number of samples from each point up to the next.
    """
    from scipy.interpolate import CubicSpline  # Slow to import, and most programs never need it.

    starts = list(corners) or [0]
    ends = [*starts[1:], starts[0] + len(points)]
    samples = []
    for start, end in zip(starts, ends, strict=True):
        indices = np.arange(start, end + 1) % len(points)
        knots = np.append(0, np.cumsum(np.abs(np.diff(points[indices]))))
        spline = CubicSpline(
            knots, as_xy(points[indices]), bc_type="not-a-knot" if corners else "periodic"
        )
        samples_at_knots = np.append(0, np.cumsum(counts[indices[:-1]]))
        parameters = np.interp(np.arange(samples_at_knots[-1]), samples_at_knots, knots)
        samples.append(spline(parameters) @ [1, 1j])
    return np.roll(np.concatenate(samples), counts[: starts[0]].sum())
