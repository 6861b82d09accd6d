"""What a mesh file holds, whatever its format."""

from typing import NamedTuple

import numpy as np

from hydroenv.geometry.mesh import Label

IS_3D = "it has 3D cells, and flows are 2D; mesh one plane of the geometry"


class Group(NamedTuple):
    """Edges that a file lists under a tag, a name or both.

    Attributes:
        edges: [edge, 2] points.
    """

    tag: int | None
    name: str | None
    edges: np.ndarray

    def __str__(self) -> str:
        if self.name is None:
            return str(self.tag)
        return repr(self.name) if self.tag is None else f"{self.name!r} ({self.tag})"


class Contents(NamedTuple):
    """A mesh as it was saved. Of a curved cell or edge only the corners are kept.

    Attributes:
        points: [point, 2 or 3] coordinates.
        triangles, quadrilaterals: [cell, corner] points.
        may_number_curves: Whether its tags may be those of single curves, where the user expects
            those of physical groups.
    """

    points: np.ndarray
    triangles: np.ndarray
    quadrilaterals: np.ndarray
    groups: list[Group]
    may_number_curves: bool = False

    def find(self, label: Label) -> list[Group]:
        """The groups with a tag or a name; failing that, with the name in other letter case."""
        exact = [group for group in self.groups if label in (group.tag, group.name)]
        folded = str(label).casefold()
        return exact or [g for g in self.groups if g.name and g.name.casefold() == folded]

    def inventory(self) -> str:
        if not self.groups:
            return "it has no groups of edges"
        return f"its groups of edges are {', '.join(map(str, self.groups))}"


def stacked(blocks: list[np.ndarray], corners: int) -> np.ndarray:
    """[cell, corner] the first columns of any number of blocks."""
    return np.vstack([np.empty((0, corners), int), *(b[:, :corners].astype(int) for b in blocks)])
