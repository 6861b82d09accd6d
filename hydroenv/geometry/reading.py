"""Reading a Gmsh file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import meshio
import numpy as np

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

MAX_CELLS = 500_000
MAX_BYTES = 100_000_000  # About four times the text of the largest mesh.


def read_mesh(path: Path, boundaries: Sequence[str]) -> Triangulation:
    """The mesh in a file, whose whole boundary must lie under the names, in any letter case."""
    try:
        return _read(path, boundaries)
    except InputError as error:
        raise InputError(f"Cannot use the mesh '{path}': {error}.") from error.__cause__


def _read(path: Path, boundaries: Sequence[str]) -> Triangulation:
    if not path.is_file():
        raise InputError("there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        file = _parse(path)
    except OSError as error:
        raise InputError(error.strerror) from error
    except Exception as error:  # The parser raises whatever it happens to trip over.
        raise InputError(
            "it is not a whole Gmsh file of format 2.2 or 4.1, without parametric coordinates"
        ) from error

    if any(block.dim == 3 for block in file.cells):
        raise InputError("it is 3D, and flows are 2D")
    if others := sorted(set(file.cells_dict) - {"vertex", "line", "triangle"}):
        raise InputError(f"it has cells of type {', '.join(others)}; use straight triangles only")
    triangles, lines = file.get_cells_type("triangle"), file.get_cells_type("line")
    if not len(triangles):
        raise InputError("it has no triangles; put the fluid in a Physical Surface")
    if len(triangles) > MAX_CELLS:
        raise InputError(f"its {len(triangles):,} cells are past the limit of {MAX_CELLS:,}")
    if np.ptp(file.points[:, 2]) > 1e-9 * np.ptp(file.points):
        raise InputError("it is 3D, or does not lie in a plane of constant z")

    groups = {name.casefold(): name for name, (_, dim) in file.field_data.items() if dim == 1}
    if missing := [name for name in boundaries if name.casefold() not in groups]:
        raise InputError(
            f"it has no Physical Curve named {', '.join(map(repr, missing))}; "
            f"its names are: {', '.join(groups.values()) or 'none'}"
        )
    named = {name: lines[_members(file, groups[name.casefold()])] for name in boundaries}
    # To the digits of Gmsh's text, so that a binary file is the very same mesh.
    points = np.strings.mod("%.16g", file.points[:, :2]).astype(float)
    mesh = Triangulation(points, triangles, named)
    _check_boundaries(mesh)
    return mesh


def _parse(path: Path) -> meshio.Mesh:
    """By meshio: Gmsh's own reader would run a script that poses as a mesh."""

    def without_tags(*arguments: Any, cell_data: Any, **keywords: Any) -> meshio.Mesh:
        return meshio.Mesh(*arguments, **keywords)

    # meshio 5.3 trips over its own list of tags if a file was written with "save all elements".
    with patch("meshio.gmsh._gmsh41.Mesh", without_tags):
        return meshio.gmsh.read(path)


def _members(file: meshio.Mesh, group: str) -> np.ndarray:
    """The lines in a physical group: format 4.1 lists them, and 2.2 tags each."""
    if file.cell_sets:
        return file.cell_sets_dict[group].get("line", [])
    tags = file.cell_data_dict.get("gmsh:physical", {}).get("line", np.empty(0))
    return np.flatnonzero(tags == file.field_data[group][0])


def _check_boundaries(mesh: Triangulation) -> None:
    unnamed = np.ones(len(mesh.facets), dtype=bool)
    for name, facets in mesh.boundaries.items():
        if not len(facets):
            raise InputError(f"no edge of its boundary is named {name!r}")
        unnamed[facets] = False
    if unnamed.any():
        x, y = mesh.nodes[mesh.facets[unnamed][0, 2]]
        names = ", ".join(mesh.boundaries)
        raise InputError(f"its boundary at ({x:g}, {y:g}) belongs to none of: {names}")
