"""Reading XDMF files, as meshio, DOLFIN and DOLFINx write them.

A file has grids, each with a topology, which lists cells or edges. A grid has its own points, or
refers to those of the first grid. The arrays lie in the XML, in an HDF5 file, or in raw files.

meshio's reader is not used, because it takes only one grid, and fails on FEniCS's spelling.
"""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import h5py
import meshio
import numpy as np
from meshio.xdmf.common import translate_mixed_cells, xdmf_to_meshio_type

from hydroenv.geometry.contents import Contents, contents_of
from hydroenv.geometry.readers.files import MeshFile, check_size
from hydroenv.geometry.readers.text import read_numbers
from hydroenv.geometry.readers.with_meshio import from_meshio
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.hdf5 import is_self_contained

XDMF_SUFFIXES = (".xdmf", ".xmf")

_CELL_TYPES = {name.lower(): cell_type for name, cell_type in xdmf_to_meshio_type.items()}
_KINDS_OF_NUMBER = {"float": "f", "int": "i", "uint": "u", "char": "i", "uchar": "u"}


def xdmf_files(file: MeshFile) -> list[Path]:
    """Return the files that hold the arrays of an XDMF file, if they exist."""
    items = fromstring(file.data).iter("DataItem")
    paths = {_array_file(file, item) for item in items if item.get("Format") in ("HDF", "Binary")}
    return sorted(path for path in paths if path.is_file())


def read_xdmf(file: MeshFile) -> Contents:
    """Read the cells of the first grid that has any, and the tagged edges of all grids.

    The result has no points if the file only refers to those of another file.
    """
    document = _Document(file)
    points = np.empty((0, 2))
    cells: list[np.ndarray] = []
    groups = []
    for grid in _grids(document.root):
        geometry = grid.find("Geometry/DataItem")
        if geometry is not None:
            own_points = document.read_points(grid)
            if len(points) and not np.array_equal(own_points, points):
                raise InputError(
                    f"its grid {grid.get('Name')!r} has other points than the first; save one mesh "
                    "in a file"
                )
            points = own_points
        contents = from_meshio(document.read_grid(grid, points))
        groups += contents.groups
        if not any(len(block) for block in cells):  # Later grids only tag some of these cells.
            cells = contents.cell_blocks
    return without_default_tag(contents_of(points, cells, groups))


def without_default_tag(contents: Contents) -> Contents:
    """Take the inner edges out of the group that holds the edges that nobody has tagged.

    DOLFIN's MeshFunction has a value on every edge. Its default value therefore marks the inner
    edges, together with any walls that were left as they were.
    """

    def keys(edges: np.ndarray) -> np.ndarray:
        return edges.min(axis=-1) * len(contents.points) + edges.max(axis=-1)

    sides = [np.stack([block, np.roll(block, 1, axis=1)], -1) for block in contents.cell_blocks]
    all_keys = np.concatenate([keys(block).ravel() for block in sides])
    distinct_keys, num_cells = np.unique(all_keys, return_counts=True)
    num_tagged = sum(len(group.edges) for group in contents.groups)
    if not 0 < len(distinct_keys) <= num_tagged:
        return contents
    default = max(contents.groups, key=lambda group: len(group.edges))
    boundary_edges = default.edges[np.isin(keys(default.edges), distinct_keys[num_cells == 1])]
    groups = [group for group in contents.groups if group is not default]
    if len(boundary_edges):
        groups.insert(0, default._replace(edges=boundary_edges))
    return contents._replace(groups=groups)


def _grids(parent: Element) -> Iterator[Element]:
    """Yield the grids that have a topology. Of a time series, only the first step is taken."""
    if parent.find("Topology/DataItem") is not None:
        yield parent
    children = [child for child in parent if child.tag in ("Domain", "Grid")]
    is_time_series = parent.get("CollectionType") == "Temporal"
    for child in children[:1] if is_time_series else children:
        yield from _grids(child)


def _array_file(file: MeshFile, item: Element) -> Path:
    """Return the file that an item names. For HDF5, its text is "file:/dataset"."""
    text = (item.text or "").strip()
    name = text.rpartition(":")[0] if item.get("Format") == "HDF" else text
    return file.path.resolve().parent / name


class _Document:
    """An XDMF file. All of the arrays that are read from it must fit in the size limit together."""

    def __init__(self, file: MeshFile) -> None:
        self.root = fromstring(file.data)
        self._file = file
        self._bytes_read = 0

    def read_points(self, grid: Element) -> np.ndarray:
        """Return the [point, 2 or 3] coordinates of a grid that has its own."""
        (geometry,) = grid.findall("Geometry")
        layout = geometry.get("GeometryType", geometry.get("Type", "XYZ")).upper()
        if layout not in ("XY", "XYZ"):
            raise InputError(f"its points are stored as {layout}; save them as XY or XYZ")
        points = self._read_array(geometry).astype(float)
        return points if points.ndim == 2 else points.reshape(-1, len(layout))

    def read_grid(self, grid: Element, points: np.ndarray) -> meshio.Mesh:
        """Return a grid's cells. If some are edges, the arrays on the cells are read too."""
        (topology,) = grid.findall("Topology")
        cell_type = topology.get("TopologyType", topology.get("Type", "")).lower()
        indices = self._read_array(topology).astype(int)
        if cell_type == "mixed":
            blocks = translate_mixed_cells(indices.ravel())
        elif cell_type in _CELL_TYPES:
            blocks = [meshio.CellBlock(_CELL_TYPES[cell_type], indices)]
        else:
            raise InputError(f"it has cells of the type {cell_type!r}, which is not read")

        cell_data = {}
        if any(block.dim == 1 for block in blocks):
            block_ends = np.cumsum([len(block) for block in blocks])
            for attribute in grid.findall("Attribute[@Center='Cell']"):
                values = self._read_array(attribute)
                cell_data[attribute.get("Name", "")] = np.split(values, block_ends[:-1])
        return meshio.Mesh(points, blocks, cell_data=cell_data, field_data=_names_of_tags(grid))

    def _read_array(self, parent: Element) -> np.ndarray:
        """Return the array of an element's DataItem."""
        (item,) = parent.findall("DataItem")
        reference = item.get("Reference")
        if reference:
            xpath = (item.text or "") if reference == "XML" else reference
            item = self.root.findall(xpath.strip().replace("/Xdmf", ".", 1))[0]
        storage = item.get("Format", "XML")
        if storage == "HDF":
            return self._read_dataset(item)

        shape = [int(length) for length in item.attrib["Dimensions"].split()]
        self._count_bytes(8 * prod(shape))
        if storage == "XML":
            # DOLFIN writes 16 digits and states no precision, for which XDMF's default is single.
            values = read_numbers((item.text or "").encode())
        else:
            kind = _KINDS_OF_NUMBER[item.get("NumberType", item.get("DataType", "Float")).lower()]
            byte_order = ">" if item.get("Endian") == "Big" else "<"
            dtype = f"{byte_order}{kind}{item.get('Precision', '4')}"
            offset = int(item.get("Seek", "0"))
            values = np.fromfile(self._existing_file(item), dtype, abs(prod(shape)), offset=offset)
        if len(values) != prod(shape):
            raise InputError(
                f"its {parent.tag} declares {prod(shape):,} numbers, but has {len(values):,}"
            )
        return values.reshape(shape)

    def _read_dataset(self, item: Element) -> np.ndarray:
        path = self._existing_file(item)
        name = (item.text or "").strip().rpartition(":")[2]
        try:
            # Given a stream, HDF5 takes no lock on the file, and follows no link to another.
            with path.open("rb") as stream, h5py.File(stream, "r") as file:
                dataset = file[name]
                if not is_self_contained(dataset) or dataset.dtype.kind not in "iuf":
                    raise InputError(
                        f"{name!r} in '{path.name}' is not numbers, or needs another file or a "
                        "plug-in"
                    )
                self._count_bytes(8 * max(dataset.size, prod(dataset.chunks or ())))
                return dataset[()]
        except KeyError as error:
            raise InputError(f"its file '{path.name}' holds no {name!r}") from error
        except OSError as error:
            raise InputError(f"its file '{path.name}' is not a whole HDF5 file") from error

    def _existing_file(self, item: Element) -> Path:
        path = _array_file(self._file, item)
        if not path.is_file():
            raise InputError(f"its arrays lie in '{path}', and there is no such file")
        return path

    def _count_bytes(self, num_bytes: int) -> None:
        self._bytes_read += num_bytes
        check_size(self._bytes_read, "its arrays are larger than")


def _names_of_tags(grid: Element) -> dict[str, list[int]]:
    """Return the tag and the dimension of each named group, which old releases of meshio stored."""
    names = {}
    for information in grid.findall("Information"):
        text = (information.text or "").strip()
        for entry in fromstring(text) if text.startswith("<") else []:
            names[entry.attrib["key"]] = [int(entry.text or ""), int(entry.attrib["dim"])]
    return names
