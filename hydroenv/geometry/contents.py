"""The contents of a mesh file, in one form for all formats."""

from typing import NamedTuple

import numpy as np

from hydroenv.geometry.mesh import Label

IS_3D = "it has 3D cells, and flows are 2D; mesh one plane of the geometry"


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
    """

    points: np.ndarray
    triangles: np.ndarray
    quadrilaterals: np.ndarray
    groups: list[Group]
    may_number_curves: bool = False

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


def stack_corners(blocks: list[np.ndarray], corners: int) -> np.ndarray:
    """Stack [cell, node] blocks into one [cell, corner] array. The list may be empty.

    A cell's corners are its first nodes.
    """
    no_cells = np.empty((0, corners), int)
    corner_blocks = [block[:, :corners].astype(int) for block in blocks]
    return np.vstack([no_cells, *corner_blocks])
