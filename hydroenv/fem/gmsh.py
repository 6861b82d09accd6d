"""Reading a Gmsh file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hydroenv.fem.mesh import Mesh
from hydroenv.runtime.errors import InputError

MAX_CELLS = 500_000
MAX_BYTES = 100_000_000  # About four times the text of the largest mesh.


def read_mesh(path: Path, boundaries: Sequence[str]) -> Mesh:
    """The mesh in a file, whose whole boundary must lie under the names, in any letter case."""
    try:
        return _read(path, boundaries)
    except InputError as error:
        raise InputError(f"Cannot use the mesh '{path}': {error}.") from error.__cause__


def _read(path: Path, boundaries: Sequence[str]) -> Mesh:
    # Gmsh's own reader would run a script that poses as a mesh.
    import meshio

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        file = meshio.gmsh.read(path)
    except OSError as error:
        raise InputError(error.strerror) from error
    except Exception as error:  # The parser raises whatever it happens to trip over.
        raise InputError("it is not a whole Gmsh file of format 2.2 or 4.1") from error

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

    tags = {name.casefold(): tag for name, (tag, dim) in file.field_data.items() if dim == 1}
    if missing := [name for name in boundaries if name.casefold() not in tags]:
        raise InputError(
            f"it has no Physical Curve named {', '.join(map(repr, missing))}; "
            f"its names are: {', '.join(tags) or 'none'}"
        )
    line_tags = file.cell_data_dict.get("gmsh:physical", {}).get("line", np.zeros(len(lines)))
    named = {name: lines[line_tags == tags[name.casefold()]] for name in boundaries}
    mesh = Mesh(file.points[:, :2], triangles, named)
    _check_boundaries(mesh)
    return mesh


def _check_boundaries(mesh: Mesh) -> None:
    unnamed = np.ones(len(mesh.facets), dtype=bool)
    for name, facets in mesh.boundaries.items():
        if not len(facets):
            raise InputError(f"no edge of its boundary is named {name!r}")
        unnamed[facets] = False
    if unnamed.any():
        x, y = mesh.nodes[mesh.facets[unnamed][0, 2]]
        names = ", ".join(mesh.boundaries)
        raise InputError(f"its boundary at ({x:g}, {y:g}) belongs to none of: {names}")
