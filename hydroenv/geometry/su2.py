"""SU2's format. meshio's reader drops the markers' names, and fails on Windows' line ends."""

from collections import defaultdict
from itertools import islice

import numpy as np

from hydroenv.geometry.contents import IS_3D, Contents, Group
from hydroenv.runtime.errors import InputError

_CORNERS = {"3": 2, "5": 3, "9": 4}  # By VTK's number for the type of cell.


def read_su2(data: bytes) -> Contents:
    """Raises a ValueError or a LookupError for a damaged file."""
    uncommented = (
        line.partition("%")[0] for line in data.decode("utf-8-sig", "replace").splitlines()
    )
    lines = filter(str.strip, uncommented)

    def rows(count: str) -> list[list[str]]:
        length = int(count.split()[0])
        if len(found := [line.split() for line in islice(lines, length)]) < length:
            raise ValueError("A section is shorter than it says.")
        return found

    def cells(count: str, *kinds: int) -> list[np.ndarray]:
        blocks = defaultdict(list)
        for kind, *nodes in rows(count):
            blocks[_CORNERS[kind]].append(nodes[: _CORNERS[kind]])
        return [np.array(blocks[n], dtype=int).reshape(-1, n) for n in kinds]

    read, groups, name = {}, [], ""
    for line in lines:
        keyword, _, value = (part.strip() for part in line.partition("="))
        if keyword == "NDIME" and int(value) == 3:
            raise InputError(IS_3D)
        if keyword == "NZONE" and int(value) > 1:
            raise InputError("it has several zones; save the fluid's alone")
        if keyword == "NPOIN":
            read[keyword] = [np.array([row[:2] for row in rows(value)], dtype=float)]
        elif keyword == "NELEM":
            read[keyword] = cells(value, 3, 4)
        elif keyword == "MARKER_TAG":
            name = value
        elif keyword == "MARKER_ELEMS":
            (edges,) = cells(value, 2)
            is_tag = name.isdecimal()
            groups.append(Group(int(name), None, edges) if is_tag else Group(None, name, edges))
    (points,), (triangles, quadrilaterals) = read["NPOIN"], read["NELEM"]
    return Contents(points, triangles, quadrilaterals, groups)
