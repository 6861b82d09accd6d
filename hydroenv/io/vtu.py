"""Fields on a two-dimensional mesh, as one file for ParaView."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import require_writable

_VTK_NODE_ORDER = [0, 1, 2, 5, 3, 4]


def write_vtu(path: Path, mesh: Triangulation, variables: Mapping[str, np.ndarray]) -> None:
    """Write [node, ...] variables on quadratic triangles. Each periodic side gets its own nodes.

    A complex variable becomes two arrays, whose names end in "_real" and "_imag".
    """
    import meshio  # It is slow to import.

    if path.suffix != ".vtu":
        raise InputError(f"A field is written as a .vtu file, not as '{path}'.")
    require_writable(path)
    arrays = {}
    for name, values in variables.items():
        values = in_three_dimensions(values[mesh.node_of_cut_node])
        if np.iscomplexobj(values):
            arrays[f"{name}_real"] = values.real
            arrays[f"{name}_imag"] = values.imag
        else:
            arrays[name] = values
    cells = {"triangle6": mesh.cut.cells[:, _VTK_NODE_ORDER]}
    meshio.vtu.write(path, meshio.Mesh(in_three_dimensions(mesh.cut.nodes), cells, arrays))


def in_three_dimensions(values: np.ndarray) -> np.ndarray:
    """Return [node, 2] vectors with a third component of zero, and other values unchanged."""
    return np.pad(values, [(0, 0), (0, 1)]) if values.shape[1:] == (2,) else values
