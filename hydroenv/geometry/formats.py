"""Every format but Gmsh's and SU2's, through meshio."""

import io
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import meshio
import numpy as np

from hydroenv.geometry.contents import IS_3D, Contents, Group, stacked
from hydroenv.runtime.errors import InputError

# Not TetGen's, which are 3D, nor WKT, on which meshio's parser can take exponential time.
SUFFIXES = tuple(set(meshio.extension_to_filetypes) - {".ele", ".node", ".svg", ".wkt"})

# Where a file has several arrays of whole numbers on its cells, these are the physical tags.
_TAG_ARRAYS = ("gmsh:physical", "CellEntityIds", "cell_tags")
# meshio's parsers that wait for ever on a file that is cut short, and whether each takes text.
_READ_PAST_THE_END = {
    ".msh": ("ansys", False),
    ".mdpa": ("mdpa", False),
    ".ply": ("ply", False),
    ".off": ("off", True),
    ".dat": ("tecplot", True),
    ".tec": ("tecplot", True),
}


def read_with_meshio(path: Path) -> Contents:
    """Raises whatever the format's parser trips over."""
    if path.suffix.lower() == ".xml":
        # Alone, or meshio would take the facets' markers beside a DOLFIN file for the cells'.
        with TemporaryDirectory() as folder:
            return from_meshio(_read_quietly(shutil.copyfile(path, Path(folder, "mesh.xml"))))
    return from_meshio(_read_quietly(path))


def from_meshio(mesh: meshio.Mesh) -> Contents:
    blocks: dict[int, list[np.ndarray]] = {3: [], 4: []}
    for block in mesh.cells:
        if block.dim == 3:
            raise InputError(IS_3D)
        if block.dim == 2 and len(block):
            blocks[_corners(block)].append(block.data)
    cells = stacked(blocks[3], 3), stacked(blocks[4], 4)
    return Contents(np.asarray(mesh.points, dtype=float), *cells, _groups(mesh))


class _EndingFile(io.FileIO):
    """Raises when it is asked again and again for more than it has."""

    _patience = 100

    def readinto(self, buffer: Any) -> int | None:
        size = super().readinto(buffer)
        self._patience -= not size
        if self._patience < 0:
            raise EOFError
        return size


def _read_quietly(path: Path) -> meshio.Mesh:
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            if path.suffix.lower() not in _READ_PAST_THE_END:
                return meshio.read(path)
            kind, is_text = _READ_PAST_THE_END[path.suffix.lower()]
            file = io.BufferedReader(_EndingFile(path))
            with io.TextIOWrapper(file) if is_text else file as opened:
                return meshio.read(opened, kind)
    except SystemExit:
        raise ValueError("meshio gave up.") from None


def _corners(block: meshio.CellBlock) -> int:
    kind, nodes = block.type.lower(), block.data.shape[1]
    if "triangle" in kind or nodes == 3:
        return 3
    if "quad" in kind or nodes == 4:
        return 4
    raise InputError(f"it has cells of {nodes} corners; use triangles and quadrilaterals")


def _groups(mesh: meshio.Mesh) -> list[Group]:
    """Formats mark edges with a number on each, or list them under names, or both."""
    lines = [k for k, block in enumerate(mesh.cells) if block.dim == 1 and len(block)]
    edges, tags = stacked([mesh.cells[k].data for k in lines], 2), _tags(mesh, lines)
    tag_of = {
        name: int(entry[0])
        for name, entry in mesh.field_data.items()
        if np.shape(entry) == (2,) and entry[1] == 1  # A tag and its dimension.
    }
    groups = []
    for name, members in mesh.cell_sets.items():
        if not name.startswith("gmsh:"):
            listed = [k for k in lines if k < len(members) and members[k] is not None]
            blocks = [mesh.cells[k].data[np.asarray(members[k], dtype=int)] for k in listed]
            if len(found := stacked(blocks, 2)):
                groups.append(Group(tag_of.get(name), name, found))
    name_of = {tag: name for name, tag in tag_of.items()}
    others = sorted({*tags.tolist()} - {group.tag for group in groups})
    return groups + [Group(tag, name_of.get(tag), edges[tags == tag]) for tag in others]


def _tags(mesh: meshio.Mesh, lines: list[int]) -> np.ndarray:
    """One for each edge in some blocks; none if no one array is clearly that of the tags."""
    found = {}
    for name, blocks in mesh.cell_data.items() if lines else []:
        values = np.concatenate([np.ravel(blocks[k]) for k in lines])
        is_scalar = len(values) == sum(len(mesh.cells[k]) for k in lines)
        if is_scalar and values.dtype.kind in "iuf" and (values % 1 == 0).all():
            found[name] = values.astype(int)
    found.pop("gmsh:geometrical", None)
    chosen = [found[name] for name in _TAG_ARRAYS if name in found][:1] or [*found.values()]
    return chosen[0] if len(chosen) == 1 else np.empty(0, dtype=int)
