"""Reading SU2's mesh format.

meshio's reader is not used, because it drops the markers' names and fails on Windows line endings.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from hydroenv.geometry.contents import Contents, Group, has_3d_cells
from hydroenv.geometry.readers.files import MeshFile
from hydroenv.runtime.errors import InputError

# The corners of VTK's types of line, triangle and quadrilateral, of the first and higher orders.
_CORNERS_OF_TYPE = {
    **dict.fromkeys(["3", "21", "68"], 2),
    **dict.fromkeys(["5", "22", "69"], 3),
    **dict.fromkeys(["9", "23", "28", "70"], 4),
}


def read_su2(file: MeshFile) -> Contents:
    """Parse an SU2 file. Curved cells and edges list their corners first.

    Raises:
        InputError: If the mesh is 3D or has several zones.
        ValueError, LookupError: If the file is damaged.
    """
    lines = _lines_without_comments(file.data)
    points = None
    cells = None
    groups = []
    marker = ""
    for line in lines:
        keyword, _, value = (part.strip() for part in line.partition("="))
        if keyword == "NDIME" and int(value) == 3:
            raise has_3d_cells(_read_3d_points(lines))
        if keyword == "NZONE" and int(value) > 1:
            raise InputError("it has several zones; save the fluid's alone")
        if keyword == "NPOIN":
            points = np.array([row[:2] for row in _read_rows(lines, value)], dtype=float)
        elif keyword == "NELEM":
            rows = _read_rows(lines, value)
            cells = (_select_cells(rows, corners=3), _select_cells(rows, corners=4))
        elif keyword == "MARKER_TAG":
            marker = value
        elif keyword == "MARKER_ELEMS":
            edges = _select_cells(_read_rows(lines, value), corners=2)
            if marker.isdecimal():
                groups.append(Group(tag=int(marker), name=None, edges=edges))
            else:
                groups.append(Group(tag=None, name=marker, edges=edges))
    if points is None or cells is None:
        raise ValueError("The section NPOIN or NELEM is missing.")
    triangles, quadrilaterals = cells
    return Contents(points, triangles, quadrilaterals, groups)


def _lines_without_comments(data: bytes) -> Iterator[str]:
    """Yield each line up to its "%", unless that leaves it blank."""
    for line in data.decode(errors="replace").splitlines():
        text = line.partition("%")[0]
        if text.strip():
            yield text


def _read_3d_points(lines: Iterator[str]) -> np.ndarray:
    """Return the [point, 3] coordinates of the section NPOIN, and skip all before it."""
    for line in lines:
        if line.lstrip().startswith("NPOIN"):
            rows = _read_rows(lines, line.partition("=")[2])
            return np.array([row[:3] for row in rows], dtype=float)
    return np.empty((0, 3))


def _read_rows(lines: Iterator[str], header_value: str) -> list[list[str]]:
    """Consume a section's lines, and return the words of each.

    The first word after the "=" of the section's header is the number of lines.
    """
    count = int(header_value.split()[0])
    rows = [line.split() for line in islice(lines, count)]
    if len(rows) < count:
        raise ValueError("A section is shorter than it says.")
    return rows


def _select_cells(rows: list[list[str]], corners: int) -> np.ndarray:
    """Return the [cell, corner] point indices of the rows whose cells have that many corners."""
    cells = [nodes[:corners] for kind, *nodes in rows if _CORNERS_OF_TYPE[kind] == corners]
    return np.array(cells, dtype=int).reshape(-1, corners)
