"""A scalar as filled contours in Matplotlib's axes, with the colours that frames have."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.contour import ContourSet
from matplotlib.tri import Triangulation

from hydroenv.measures.sampler import MeshData
from hydroenv.viz.cuts import Cuts
from hydroenv.viz.shown import Range, Scalar

_BAND_COUNT = 81  # Odd, so that zero is inside a band.
_QUARTERS = [[0, 3, 5], [1, 4, 3], [2, 5, 4], [3, 4, 5]]  # Four triangles in a quadratic triangle.


class FieldContours:
    """The contours of one scalar over one range.

    They are stored as pixels even in a PDF or an SVG. As vectors they would take megabytes, and
    show their seams.

    Args:
        mesh: The mesh of one plane.
    """

    def __init__(self, mesh: MeshData, scalar: Scalar, value_range: Range) -> None:
        self._scalar = scalar
        self._range = value_range
        x, y = mesh.points.T
        self._triangles = Triangulation(x, y, mesh.cells[:, _QUARTERS].reshape(-1, 3))
        levels = scalar.contour_levels(value_range, _BAND_COUNT + 1)
        band_middles = (levels[1:] + levels[:-1]) / 2
        colours = self._colours(np.r_[levels[0], band_middles, levels[-1]])
        self._style: dict[str, Any] = {"levels": levels, "colors": colours, "extend": "both"}

    def in_plane(self, axes: Axes, values: np.ndarray) -> ContourSet:
        """Draw the scalar from its values at the mesh's nodes."""
        contours = axes.tricontourf(self._triangles, values, **self._style)
        contours.set_rasterized(True)
        return contours

    def from_above(self, axes: Axes, cuts: Cuts, values: np.ndarray) -> ContourSet:
        """Draw the scalar from its [row, column] values in a span's view from above."""
        in_fluid = np.where(cuts.in_fluid, values, np.nan)
        contours = axes.contourf(cuts.x, cuts.z, in_fluid, **self._style)
        contours.set_rasterized(True)
        return contours

    def colour_scale(self) -> ScalarMappable:
        """Return the scale for a colour bar."""
        colour_map = ListedColormap(self._colours(np.linspace(*self._range, 255)))
        return ScalarMappable(Normalize(*self._range), colour_map)

    def _colours(self, values: np.ndarray) -> np.ndarray:
        """Return the scalar's colours as [value, 3], from 0 to 1."""
        return self._scalar.colours(self._range, values) / 255


def mesh_outline(mesh: MeshData) -> LineCollection:
    """Return the mesh's boundary: the edges that belong to only one cell."""
    midpoints = mesh.cells[:, 3:]
    is_on_boundary = np.bincount(midpoints.ravel())[midpoints] == 1
    edges = mesh.cells[:, [[0, 1], [1, 2], [2, 0]]]
    return LineCollection(list(mesh.points[edges[is_on_boundary]]), colors="0.25", linewidths=0.6)
