"""Meshes that list faces and not cells, as finite-volume codes store them.

In two dimensions the faces are edges, which are chained into polygons. In three dimensions the mesh
must be one cell thick, and the faces on one of its two sides become the polygons.
"""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from hydroenv.geometry.contents import Contents, Group, contents_of, describe_extent
from hydroenv.geometry.defects import place
from hydroenv.geometry.polygons import check_corner_count
from hydroenv.runtime.errors import InputError

_ON_SIDE = 1e-3  # How far a point may lie from the front or the back, as a share of the thickness.
_MAX_SLANT = 0.01  # How far the front may be moved against the back, as a share of an edge.
_TEXT_PRECISION = 2e-5  # OpenFOAM writes six digits by default.
_ONLY_2D = "flows are 2D, so a mesh must be one cell thick along x, y or z"


class Faces(NamedTuple):
    """Faces with any number of corners, whose point indices lie in one flat array.

    Attributes:
        starts: [face] the position in `values` of each face's first corner.
        sizes: [face] the number of corners.
        values: The flat array.
    """

    starts: np.ndarray
    sizes: np.ndarray
    values: np.ndarray

    @classmethod
    def from_counted(cls, values: np.ndarray, trailing: int = 0) -> Self:
        """Split a flat array, in which each face is its number of corners and then the corners.

        Args:
            values: The flat array of integers.
            trailing: How many further values follow each face's corners.

        Raises:
            ValueError: If the array does not end with a face.
        """
        values = np.ascontiguousarray(values, dtype=int)
        integers = values.data  # Python indexes this much faster than the array.
        starts = array("q")
        position = 0
        while position < len(integers) and integers[position] >= 2:
            starts.append(position + 1)
            position += 1 + integers[position] + trailing
        if position != len(integers):
            raise ValueError("A face has not as many corners as it says.")
        start_array = np.array(starts, dtype=int)
        return cls(start_array, values[start_array - 1], values)

    def select(self, chosen: np.ndarray | slice) -> "Faces":
        """Return the faces that a mask, indices or a slice choose."""
        return Faces(self.starts[chosen], self.sizes[chosen], self.values)

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield a [face, corner] array of point indices for each number of corners."""
        for size in np.unique(self.sizes):
            check_corner_count(size)
            yield self.values[self.starts[self.sizes == size, None] + np.arange(size)]


class Zone(NamedTuple):
    """A group of faces on the boundary, with its number and its name if it has them."""

    tag: int | None
    name: str | None
    faces: Faces


def thin_axes(points: np.ndarray) -> list[int]:
    """Return the axes along which [point, 3] points lie in just two planes.

    Raises:
        InputError: If there is no such axis.
    """
    if not np.isfinite(points).all():
        raise InputError("the coordinates of a node are not finite")
    low = points.min(axis=0)
    high = points.max(axis=0)
    is_between = np.minimum(points - low, high - points) > _ON_SIDE * (high - low)
    axes = np.flatnonzero(~is_between.any(axis=0)).tolist()
    if axes:
        return axes
    # The axis that was meant to be thin has the fewest layers. Of equal ones, take the last.
    axis = min((2, 1, 0), key=lambda axis: len(np.unique(points[:, axis])))
    point = points[is_between[:, axis].argmax()]
    raise InputError(
        f"it is three-dimensional, as its point {place(point)} lies between its sides "
        f"{'xyz'[axis]} = {low[axis]:g} and {high[axis]:g}; {_ONLY_2D}"
    )


def flatten(
    points: np.ndarray, axis: int, faces: Faces, zones: Sequence[Zone], num_cells: int
) -> Contents:
    """Return the back of a mesh that is one cell thick, with the edges of its zones.

    Args:
        points: [point, 3] coordinates.
        axis: One of `thin_axes(points)`.
        faces: All faces, or at least those on the boundary.
        zones: The zones. Those on the front and the back have no edges, and are left out.
        num_cells: The number of cells, each of which must have one face on the back.
    """
    heights = points[:, axis]
    is_back = heights < (heights.min() + heights.max()) / 2
    polygons = []
    for block in faces.blocks():
        if block.min() < 0 or block.max() >= len(points):
            raise InputError(f"a face has a corner that is not among its {len(points):,} points")
        polygons.append(block[is_back[block].all(axis=1)])
        _check_is_extruded(points, axis, is_back, _side_faces(block, is_back))
    num_polygons = sum(len(block) for block in polygons)
    if num_polygons != num_cells:
        raise InputError(
            f"it has {num_cells:,} cells but {num_polygons:,} faces at {'xyz'[axis]} = "
            f"{heights.min():g}, from {describe_extent(points)}; {_ONLY_2D}"
        )

    groups = []
    for zone in zones:
        sides = [_side_faces(block, is_back) for block in zone.faces.blocks()]
        ends = [block[is_back[block]] for block in sides if len(block)]
        if ends:
            groups.append(Group(zone.tag, zone.name, np.concatenate(ends).reshape(-1, 2)))
    flat_points = points.copy()
    flat_points[:, axis] = heights.min()
    return contents_of(flat_points, polygons, groups)


def chain_edges(points: np.ndarray, edges: np.ndarray, cells: np.ndarray) -> list[np.ndarray]:
    """Return the cells of a 2D mesh as [polygon, corner] blocks, given their edges.

    The edges may point either way, since programs disagree on which side the first cell lies.

    Args:
        points: [point, 2 or 3] coordinates, for error messages.
        edges: [edge, 2] point indices. An inner edge is listed once for each of its two cells.
        cells: [edge] the cell that each edge belongs to.
    """
    edges = edges[np.argsort(cells, kind="stable")]
    _, sizes = np.unique(cells, return_counts=True)
    edge_lists = Faces(sizes.cumsum() - sizes, sizes, np.arange(len(edges)))
    return [_walk_around(points, edges[block]) for block in edge_lists.blocks()]


def _walk_around(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the [polygon, corner] points in order, given [polygon, edge, 2] edges in any order."""
    num_polygons, size, _ = edges.shape
    rows = np.arange(num_polygons)
    is_unused = np.ones((num_polygons, size), dtype=bool)
    is_open = np.full(num_polygons, size < 3)
    corners = [edges[:, 0, 0]]
    for _ in range(size):
        continues = is_unused & (edges == corners[-1][:, None, None]).any(axis=2)
        is_open |= ~continues.any(axis=1)
        step = continues.argmax(axis=1)
        is_unused[rows, step] = False
        corners.append(edges[rows, step].sum(axis=1) - corners[-1])  # The edge's other end.
    is_open |= corners[-1] != corners[0]
    if is_open.any():
        point = points[corners[0][is_open.argmax()]]
        raise InputError(f"the faces of its cell at {place(point)} do not close")
    return np.column_stack(corners[:-1])


def _side_faces(block: np.ndarray, is_back: np.ndarray) -> np.ndarray:
    """Return those of [face, corner] faces that reach from the back to the front."""
    on_back = is_back[block]
    return block[on_back.any(axis=1) & ~on_back.all(axis=1)]


def _check_is_extruded(
    points: np.ndarray, axis: int, is_back: np.ndarray, sides: np.ndarray
) -> None:
    """Raise an `InputError` unless each [face, corner] side is an edge drawn out along the axis."""
    if not len(sides):
        return
    is_wrong = (is_back[sides].sum(axis=1) != 2) | (sides.shape[1] != 4)
    if not is_wrong.any():
        in_plane = np.delete(points, axis, axis=1) @ [1, 1j]  # As complex numbers.
        back = in_plane[sides[is_back[sides]]].reshape(-1, 2)
        front = in_plane[sides[~is_back[sides]]].reshape(-1, 2)
        slant = np.minimum(abs(front - back).max(axis=1), abs(front[:, ::-1] - back).max(axis=1))
        lengths = abs(back[:, 1] - back[:, 0])
        is_wrong = slant > _MAX_SLANT * lengths + _TEXT_PRECISION * abs(back).max(axis=1)
    if is_wrong.any():
        centre = points[sides[is_wrong.argmax()]].mean(axis=0)
        raise InputError(
            f"it is three-dimensional, as its front and its back differ at {place(centre)}; "
            f"{_ONLY_2D}, and extruded straight"
        )
