"""Reading the .msh files that FreeFEM's `savemesh` writes.

The first line has the numbers of vertices, triangles and boundary edges. Then come "x y label" for
each vertex, "i j k region" for each triangle, and "i j label" for each edge. Vertices count from 1.
"""

import re

import numpy as np

from hydroenv.geometry.contents import Contents, contents_of, groups_by_tag, has_3d_cells
from hydroenv.geometry.readers.files import MeshFile
from hydroenv.geometry.readers.text import read_numbers
from hydroenv.runtime.errors import InputError

_COUNTS = re.compile(rb"\s*+(\d++)[ \t]++(\d++)[ \t]++(\d++)[ \t]*+[\r\n]")


def is_freefem(file: MeshFile) -> bool:
    """Return whether a file is a .msh file that begins with three counts."""
    return file.suffix == ".msh" and bool(_COUNTS.match(file.data))


def read_freefem(file: MeshFile) -> Contents:
    """Read a mesh. The labels of its edges become tags."""
    values = read_numbers(file.data)
    num_points, num_cells, num_edges = (int(count) for count in values[:3])
    values = values[3:]
    # A 3D mesh has one more number in every line.
    if len(values) == 4 * num_points + 5 * num_cells + 4 * num_edges:
        raise has_3d_cells(values[: 4 * num_points].reshape(-1, 4)[:, :3])
    num_needed = 3 * num_points + 4 * num_cells + 3 * num_edges
    if len(values) != num_needed:
        raise InputError(
            f"its first line declares {num_points:,} vertices, {num_cells:,} triangles and "
            f"{num_edges:,} edges, which take {num_needed:,} numbers, but {len(values):,} follow"
        )
    points, cells, edges = np.split(values, np.cumsum([3 * num_points, 4 * num_cells]))
    triangles = cells.reshape(-1, 4)[:, :3].astype(int) - 1
    edges = edges.reshape(-1, 3).astype(int)
    groups = groups_by_tag(edges[:, :2] - 1, edges[:, 2])
    return contents_of(points.reshape(-1, 3)[:, :2], [triangles], groups)
