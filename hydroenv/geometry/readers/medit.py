"""Reading Medit's .mesh files, which are text.

A section is a keyword, a count, and that many rows. A row ends with a tag, and vertices count from
1. meshio's reader is not used, because it fails on curved cells.
"""

import re

import numpy as np

from hydroenv.geometry.contents import Contents, Group, contents_of, groups_by_tag, has_3d_cells
from hydroenv.geometry.readers.files import MeshFile
from hydroenv.geometry.readers.text import read_numbers
from hydroenv.runtime.errors import InputError

_COMMENT_OR_STRING = re.compile(rb'#[^\r\n]*|"[^"\n]*"')
_KEYWORD = re.compile(rb"(?<!\S)([A-Z][a-z]\w+)")
_ELEMENTS = re.compile(r"(Edges|Triangles|Quadrilaterals)([PQ]\d)?")  # Such as TrianglesP2.
_CORNERS = {"Edges": 2, "Triangles": 3, "Quadrilaterals": 4}
_3D_ELEMENTS = ("Tetrahedra", "Prisms", "Pyramids", "Hexahedra", "Hexaedra")
_GMSH_HEADER = b" MeshVersionFormatted"  # Other programs write no leading space.


def read_medit(file: MeshFile) -> Contents:
    """Read a mesh. Curved cells and edges list their corners first."""
    parts = _KEYWORD.split(_COMMENT_OR_STRING.sub(b"", file.data))
    sections = list(zip(map(bytes.decode, parts[1::2]), parts[2::2], strict=True))
    body_of = dict(sections)
    dimension = int(body_of["Dimension"])
    points = _read_rows("Vertices", body_of["Vertices"], dimension + 1)[:, :dimension]

    cells = []
    groups = []
    for keyword, body in sections:
        if keyword.startswith(_3D_ELEMENTS) and int(body.split(maxsplit=1)[0]):
            raise has_3d_cells(points)
        elements = _ELEMENTS.fullmatch(keyword)
        if not elements:
            continue
        num_corners = _CORNERS[elements[1]]
        rows = _read_rows(keyword, body, num_corners + 1).astype(int)
        corners = rows[:, :num_corners] - 1
        if num_corners == 2:
            groups += groups_by_tag(corners, rows[:, -1])
        else:
            cells.append(corners)

    # By default Gmsh tags the edges with the numbers of its curves, and not of the physical groups.
    # Nothing in the file says which numbers it wrote.
    may_number_curves = file.data.startswith(_GMSH_HEADER) and all(map(_is_one_curve, groups))
    return contents_of(points, cells, groups)._replace(may_number_curves=may_number_curves)


def _read_rows(keyword: str, body: bytes, min_width: int) -> np.ndarray:
    """Return a section's rows.

    The first row gives their width, since Gmsh lists curved quadrilaterals under the plain keyword.
    """
    count, *rest = body.split(maxsplit=1)
    text = b"".join(rest)
    values = read_numbers(text)
    first_row = re.split(rb"[\r\n]", text, maxsplit=1)[0].split()
    for width in (min_width, max(min_width, len(first_row))):
        if len(values) == int(count) * width:
            return values.reshape(-1, width)
    raise InputError(f"its section {keyword} does not have the {int(count):,} rows it declares")


def _is_one_curve(group: Group) -> bool:
    """Return whether a group's edges have at most two loose ends."""
    _, edges_per_point = np.unique(group.edges, return_counts=True)
    return bool(np.count_nonzero(edges_per_point == 1) <= 2)
