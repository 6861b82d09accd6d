"""Reading mesh formats that have no reader of their own, through meshio."""

import io
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import meshio
import numpy as np

from hydroenv.geometry.contents import (
    Contents,
    Group,
    contents_of,
    groups_by_tag,
    has_3d_cells,
    stack_corners,
)
from hydroenv.geometry.readers.files import MeshFile

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# TetGen's files are left out because they are 3D, and WKT because meshio's parser can take
# exponential time on it. meshio only writes SVG.
SUFFIXES = tuple(set(meshio.extension_to_filetypes) - {".ele", ".node", ".svg", ".wkt"})

# If a file has several integer arrays on its cells, the first of these holds the physical tags.
_TAG_ARRAYS = ("gmsh:physical", "CellEntityIds", "cell_tags", "facet_tags", "name_to_read")
# The parsers of meshio that loop forever on a truncated file. For each suffix: meshio's name for
# the format, and whether the parser takes a text stream.
_LOOPING_PARSERS = {
    ".mdpa": ("mdpa", False),
    ".ply": ("ply", False),
    ".off": ("off", True),
    ".dat": ("tecplot", True),
    ".tec": ("tecplot", True),
}


def read_with_meshio(file: MeshFile) -> Contents:
    """Read a mesh file. On a damaged file, the format's parser may raise any exception."""
    if file.suffix == ".xml":
        # Read a copy in an empty folder. Otherwise meshio would find the facet markers beside a
        # DOLFIN file, and take them for cell markers.
        with TemporaryDirectory() as folder:
            copy = shutil.copyfile(file.path, Path(folder, "mesh.xml"))
            return from_meshio(_read_quietly(copy))
    return from_meshio(_read_quietly(file.path))


def from_meshio(mesh: meshio.Mesh) -> Contents:
    """Convert a `meshio.Mesh` to `Contents`."""
    points = np.asarray(mesh.points, dtype=float)
    cells = []
    for block in mesh.cells:
        if block.dim == 3:
            raise has_3d_cells(points)
        if block.dim == 2 and len(block):
            cells.append(block.data[:, : _count_corners(block)])
    return contents_of(points, cells, _edge_groups(mesh))


class _EofRaisingFile(io.FileIO):
    """A file that raises `EOFError` once it has been read past its end many times."""

    _empty_reads_left = 100

    def readinto(self, buffer: "WriteableBuffer") -> int | None:
        size = super().readinto(buffer)
        if not size:
            self._empty_reads_left -= 1
        if self._empty_reads_left < 0:
            raise EOFError
        return size


def _read_quietly(path: Path) -> meshio.Mesh:
    """Call `meshio.read`, without letting it print, exit the process or loop forever."""
    suffix = path.suffix.lower()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            if suffix not in _LOOPING_PARSERS:
                return meshio.read(path)
            file_format, takes_text = _LOOPING_PARSERS[suffix]
            binary_stream = io.BufferedReader(_EofRaisingFile(path))
            stream = io.TextIOWrapper(binary_stream, "utf-8") if takes_text else binary_stream
            with stream:
                return meshio.read(stream, file_format)
    except SystemExit:
        raise ValueError("meshio gave up.") from None


def _count_corners(block: meshio.CellBlock) -> int:
    """Return how many of the nodes of a block's cells are corners."""
    cell_type = block.type.lower()
    if "triangle" in cell_type:
        return 3
    if "quad" in cell_type:
        return 4
    return block.data.shape[1]


def _edge_groups(mesh: meshio.Mesh) -> list[Group]:
    """Return the groups of edges. A format lists edges in named sets, tags each edge, or both."""
    line_blocks = [k for k, block in enumerate(mesh.cells) if block.dim == 1 and len(block)]
    edges = stack_corners([mesh.cells[k].data for k in line_blocks], 2)
    tags = _edge_tags(mesh, line_blocks)
    tag_of_name = {
        name: int(entry[0])
        for name, entry in mesh.field_data.items()
        if np.shape(entry) == (2,) and entry[1] == 1  # The entry is a tag and its dimension.
    }

    groups = []
    for name, cell_set in mesh.cell_sets.items():
        if name.startswith("gmsh:"):
            continue
        edges_in_set = _edges_in_set(mesh, line_blocks, cell_set)
        if len(edges_in_set):
            groups.append(Group(tag_of_name.get(name), name, edges_in_set))

    name_of_tag = {tag: name for name, tag in tag_of_name.items()}
    tags_with_set = {group.tag for group in groups}
    for group in groups_by_tag(edges, tags):
        if group.tag is not None and group.tag not in tags_with_set:
            groups.append(group._replace(name=name_of_tag.get(group.tag)))
    return groups


def _edges_in_set(
    mesh: meshio.Mesh, line_blocks: list[int], cell_set: list[np.ndarray | None]
) -> np.ndarray:
    """Return the [edge, 2] edges of a meshio cell set, which lists cell indices for each block."""
    blocks = []
    for k in line_blocks:
        if k < len(cell_set) and cell_set[k] is not None:
            members = np.asarray(cell_set[k], dtype=int)
            blocks.append(mesh.cells[k].data[members])
    return stack_corners(blocks, 2)


def _edge_tags(mesh: meshio.Mesh, line_blocks: list[int]) -> np.ndarray:
    """Return the tag of each edge in the blocks, or no tags if no array clearly holds them."""
    no_tags = np.empty(0, dtype=int)
    if not line_blocks:
        return no_tags
    num_edges = sum(len(mesh.cells[k]) for k in line_blocks)
    candidates = {}
    for name, data_by_block in mesh.cell_data.items():
        values = np.concatenate([np.ravel(data_by_block[k]) for k in line_blocks])
        is_scalar = len(values) == num_edges
        if is_scalar and values.dtype.kind in "iuf" and (values % 1 == 0).all():
            candidates[name] = values.astype(int)
    candidates.pop("gmsh:geometrical", None)

    for name in _TAG_ARRAYS:
        if name in candidates:
            return candidates[name]
    if len(candidates) == 1:
        return next(iter(candidates.values()))
    return no_tags
