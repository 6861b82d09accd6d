"""The contents of a mesh file, in one form for all formats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Label
from hydroenv.runtime.errors import InputError


class Group(NamedTuple):
    """Edges that a file lists under a tag, a name or both.

    Attributes:
        tag: The group's number in the file, if it has one.
        name: The group's name in the file, if it has one.
        edges: [edge, 2] point indices.
    """

    tag: int | None
    name: str | None
    edges: np.ndarray

    def __str__(self) -> str:
        if self.name is None:
            return str(self.tag)
        return repr(self.name) if self.tag is None else f"{self.name!r} ({self.tag})"


class Contents(NamedTuple):
    """A mesh as it was saved. Curved cells and edges are reduced to their corners.

    Attributes:
        points: [point, 2 or 3] coordinates.
        triangles: [triangle, 3] point indices.
        quadrilaterals: [quadrilateral, 4] point indices.
        groups: The groups of edges.
        may_number_curves: Whether the tags may be the numbers of single curves, where the user
            expects the numbers of physical groups.
        polygons: Cells of five or more corners, as [polygon, corner] blocks of point indices.
    """

    points: np.ndarray
    triangles: np.ndarray
    quadrilaterals: np.ndarray
    groups: list[Group]
    may_number_curves: bool = False
    polygons: tuple[np.ndarray, ...] = ()

    @property
    def cell_blocks(self) -> list[np.ndarray]:
        """All cells, as [cell, corner] blocks of point indices."""
        return [self.triangles, self.quadrilaterals, *self.polygons]

    def find(self, label: Label) -> list[Group]:
        """Return the groups with a tag or a name. Letter case is ignored if none matches."""
        exact_matches = [group for group in self.groups if label in (group.tag, group.name)]
        if exact_matches:
            return exact_matches
        name = str(label).casefold()
        return [group for group in self.groups if group.name and group.name.casefold() == name]

    def inventory(self) -> str:
        """Return a clause for an error message that lists the groups."""
        if not self.groups:
            return "it has no groups of edges"
        return f"its groups of edges are {', '.join(map(str, self.groups))}"


def contents_of(points: np.ndarray, cells: Sequence[np.ndarray], groups: list[Group]) -> Contents:
    """Return a mesh's contents, given its cells as [cell, corner] blocks of any widths."""
    triangles = stack_corners([block for block in cells if block.shape[1] == 3], 3)
    quadrilaterals = stack_corners([block for block in cells if block.shape[1] == 4], 4)
    polygons = tuple(block.astype(int) for block in cells if block.shape[1] > 4 and len(block))
    return Contents(points, triangles, quadrilaterals, groups, polygons=polygons)


def groups_by_tag(edges: np.ndarray, tags: np.ndarray) -> list[Group]:
    """Return a group without a name for each of the [edge] tags of [edge, 2] edges."""
    order = np.argsort(tags, kind="stable")
    distinct_tags, starts = np.unique(tags[order], return_index=True)
    parts = np.split(edges[order], starts)[1:]
    return [Group(tag, None, part) for tag, part in zip(distinct_tags.tolist(), parts, strict=True)]


def indices_of(numbers: np.ndarray, node_numbers: np.ndarray) -> np.ndarray:
    """Return the indices of the points that a file calls by some numbers.

    Args:
        numbers: The numbers to look up, in an array of any shape.
        node_numbers: [point] the file's number for each point.

    Raises:
        LookupError: If a number is not among `node_numbers`.
    """
    order = np.argsort(node_numbers, kind="stable")
    indices = order[np.searchsorted(node_numbers, numbers, sorter=order)]
    if (node_numbers[indices] != numbers).any():
        raise LookupError("An element has a node that is not listed.")
    return indices


def describe_extent(points: np.ndarray) -> str:
    """Return "(x, y) to (x, y)" for the box around [point, 2 or 3] points."""
    return f"{place(points.min(axis=0))} to {place(points.max(axis=0))}"


def has_3d_cells(points: np.ndarray) -> InputError:
    """Return the error for a mesh of [point, 3] points that has cells with a volume."""
    extent = f" from {describe_extent(points)}" if len(points) else ""
    return InputError(f"it has 3D cells{extent}, and flows are 2D; mesh one plane of the geometry")


def stack_corners(blocks: list[np.ndarray], corners: int) -> np.ndarray:
    """Stack [cell, node] blocks into one [cell, corner] array. The list may be empty.

    A cell's corners are its first nodes.
    """
    no_cells = np.empty((0, corners), int)
    corner_blocks = [block[:, :corners].astype(int) for block in blocks]
    return np.vstack([no_cells, *corner_blocks])
