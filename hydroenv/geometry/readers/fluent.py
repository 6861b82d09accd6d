"""Reading Fluent's .msh and .cas files, as text or binary.

The format is described in the appendix "Case and Data File Formats" of Fluent's user guide. A file
is a row of sections in parentheses, each of which begins with an index. Most integers are
hexadecimal, and nodes and cells count from 1.

meshio's reader is not used, because it builds no cells from the faces and drops the zones.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.contents import Contents, Group, contents_of, has_3d_cells
from hydroenv.geometry.readers.faces import Faces, Zone, chain_edges, flatten, thin_axes
from hydroenv.geometry.readers.files import MeshFile
from hydroenv.geometry.readers.text import line_at, read_hexadecimals, read_numbers
from hydroenv.runtime.errors import InputError

# The indices of sections. A binary section has 2000 added, or 3000 in double precision.
_NODES = 10
_CELLS = 12
_FACES = 13
_ZONE_NAMES = (39, 45)
_NOUNS = {_NODES: "nodes", _CELLS: "cells", _FACES: "faces"}

_INTERIOR_FACES = 2
_PARENT_FACES = 31  # Adaptation has replaced these faces with smaller ones.
_INACTIVE_CELLS = (0, 32)  # Dead cells, and cells that adaptation has replaced.
_MIXED_SIZES = (0, 5)  # In a zone of these types, each face begins with its number of corners.
_CORNERS_OF_CELL_TYPE = {1: 3, 3: 4}

_SECTION_START = re.compile(rb"\s*+\(\s*+(\d++)")
_HEADER = re.compile(rb"\s*+\(([^()]*+)\)\s*+(\()?")
_PARENTHESIS_OR_STRING = re.compile(rb'[()]|"[^"\n]*+"')
_BINARY_END = re.compile(rb"End of Binary Section\s*+\d++\s*+\)")


class _Section(NamedTuple):
    """A section of nodes, cells or faces, or the name of a zone.

    Attributes:
        full_index: The index, with the 2000 or 3000 of a binary section.
        header: The words in the section's first parentheses.
        body: What its second parentheses hold.
    """

    full_index: int
    header: list[bytes]
    body: bytes

    @property
    def kind(self) -> int:
        return self.full_index % 1000

    @property
    def is_binary(self) -> bool:
        return self.full_index >= 2000

    @property
    def zone(self) -> int:
        """The zone's number. A section of zone 0 only declares how many entries the file has."""
        return int(self.header[0], 10 if self.kind in _ZONE_NAMES else 16)

    @property
    def first(self) -> int:
        return int(self.header[1], 16)

    @property
    def length(self) -> int:
        return int(self.header[2], 16) - self.first + 1

    @property
    def zone_type(self) -> int:
        return int(self.header[3], 16)

    @property
    def element_type(self) -> int:
        return int(self.header[4], 16) if len(self.header) > 4 else 0

    def binary_values(self, dtype: str) -> np.ndarray:
        """Return the numbers of a binary section. Some programs put line breaks around them."""
        num_breaks = len(self.body) % 4
        start = 1 if num_breaks and self.body.startswith(b"\n") else 0
        return np.frombuffer(self.body[start : start + len(self.body) - num_breaks], dtype)

    def table(self, values: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
        """Return the section's numbers with a row for each entry, in one of some widths."""
        for width in widths:
            if len(values) == self.length * width:
                return values.reshape(-1, width)
        raise self.wrong_length()

    def wrong_length(self) -> InputError:
        return InputError(
            f"its zone {self.zone} does not have the {self.length:,} {_NOUNS[self.kind]} that it "
            "declares"
        )


class _FaceZone(NamedTuple):
    """A zone's faces, and the [face, 2] cells beside them, where 0 stands for no cell."""

    zone: Zone
    cells: np.ndarray
    is_boundary: bool


def is_fluent(file: MeshFile) -> bool:
    """Return whether a file begins with a section."""
    return bool(_SECTION_START.match(file.data))


def read_fluent(file: MeshFile) -> Contents:
    """Read a mesh that is two-dimensional or one cell thick. Solid zones are left out."""
    sections = defaultdict(list)
    for section in _sections(file.data):
        sections[section.kind].append(section)
    zone_lines = [section for index in _ZONE_NAMES for section in sections[index]]
    names = {line.zone: line.header[2].decode(errors="replace") for line in zone_lines}
    solids = {line.zone for line in zone_lines if line.header[1] == b"solid"}

    points = np.vstack([_read_nodes(section) for section in _zones(sections[_NODES])])
    face_sections = _zones(sections[_FACES])
    cell_sections = _zones(sections[_CELLS])
    if not face_sections:
        return contents_of(points, [_read_cells(section, points) for section in cell_sections], [])
    is_3d = points.shape[1] == 3 and bool(np.ptp(points, axis=0).min() > 1e-7 * np.ptp(points))
    axes = thin_axes(points) if is_3d else []  # This refuses a 3D mesh before its faces are read.

    is_fluid = _fluid_mask(cell_sections, solids, max_cells=len(file.data))
    face_zones = [
        _read_faces(section, names.get(section.zone), len(points), is_fluid)
        for section in face_sections
        if section.zone_type != _PARENT_FACES
    ]
    boundaries = [face_zone.zone for face_zone in face_zones if face_zone.is_boundary]
    faces = _concatenate([face_zone.zone.faces for face_zone in face_zones])
    cells = np.vstack([face_zone.cells for face_zone in face_zones])
    if is_3d:
        return flatten(points, axes[-1], faces, boundaries, len(np.unique(cells[cells > 0])))

    face_indices, sides = np.nonzero(cells)
    polygons = chain_edges(points, _edges(faces)[face_indices], cells[face_indices, sides])
    groups = [Group(zone.tag, zone.name, _edges(zone.faces)) for zone in boundaries]
    return contents_of(points, polygons, groups)


def _sections(data: bytes) -> Iterator[_Section]:
    """Yield the sections of nodes, cells, faces and names, and skip all others."""
    position = 0
    while start := _SECTION_START.match(data, position):
        index = int(start[1])
        position = _section_end(data, start)
        header = _HEADER.match(data, start.end(), position)
        if header and index % 1000 in (*_NOUNS, *_ZONE_NAMES):
            body_end = data.rfind(b")", header.end(), position - 1)
            body = data[header.end() : body_end] if header[2] else b""
            yield _Section(index, header[1].split(), body)
    rest = data[position:].lstrip()
    if rest.strip(b"\x1a\0 \t\r\n"):  # Some programs on Windows mark the end of a file.
        raise InputError(f"line {line_at(data, len(data) - len(rest))} begins no section")


def _section_end(data: bytes, start: re.Match[bytes]) -> int:
    """Return the position after the parenthesis that closes a section."""
    header = _HEADER.match(data, start.end())
    is_only_header = header and not header[2] and data.startswith(b")", header.end())
    if int(start[1]) >= 2000 and not is_only_header:
        end = _BINARY_END.search(data, start.end())
        if end:
            return end.end()
    else:
        depth = 1
        for token in _PARENTHESIS_OR_STRING.finditer(data, start.end()):
            depth += (token[0] == b"(") - (token[0] == b")")
            if not depth:
                return token.end()
    raise InputError(f"it is cut short, in the section from line {line_at(data, start.end())}")


def _zones(sections: list[_Section]) -> list[_Section]:
    """Return the sections of one kind in the order of their entries, and check that none lacks."""
    zones = [section for section in sections if section.zone and section.length]
    zones.sort(key=lambda section: section.first)
    from_zero = bool(zones) and zones[0].kind == _CELLS and zones[0].first == 0  # As meshio counts.
    total = 0
    for section in zones:
        if section.first + from_zero != total + 1:
            raise InputError(
                f"its zone {section.zone} begins at number {section.first:,} of the "
                f"{_NOUNS[section.kind]}, and should begin at {total + 1:,}"
            )
        total += section.length
    for section in sections:
        if not section.zone and section.length > total:
            raise InputError(
                f"it declares {section.length:,} {_NOUNS[section.kind]}, but has {total:,}"
            )
    return zones


def _read_nodes(section: _Section) -> np.ndarray:
    """Return the [node, 2 or 3] coordinates of a zone."""
    if section.is_binary:
        values = section.binary_values("<f8" if section.full_index >= 3000 else "<f4")
    else:
        values = read_numbers(section.body)
    widths = (section.element_type,) if section.element_type else (2, 3)
    return section.table(values, widths).astype(float)


def _read_cells(section: _Section, points: np.ndarray) -> np.ndarray:
    """Return the [cell, corner] points of a zone that lists them, as meshio's files do."""
    if not section.body.strip() or not section.element_type:
        raise InputError("it has no faces")
    if section.element_type not in _CORNERS_OF_CELL_TYPE:
        raise has_3d_cells(points)
    if section.is_binary:
        values = section.binary_values("<i8" if section.full_index >= 3000 else "<i4")
    else:
        values = read_hexadecimals(section.body)
    return section.table(values, (_CORNERS_OF_CELL_TYPE[section.element_type],)) - 1


def _fluid_mask(cell_sections: list[_Section], solids: set[int], max_cells: int) -> np.ndarray:
    """Return whether each cell is fluid, by its number. Number 0 stands for no cell."""
    if not cell_sections:
        raise InputError("it has no cells; save the mesh of the fluid, and not of its boundary")
    for section in cell_sections:
        if section.first < 1 or not 0 < section.length <= max_cells - section.first:
            raise section.wrong_length()
    is_active = np.array([section.zone_type not in _INACTIVE_CELLS for section in cell_sections])
    is_fluid = is_active & [section.zone not in solids for section in cell_sections]
    if not is_fluid.any():  # Ansys Meshing calls a body solid until the user says otherwise.
        is_fluid = is_active
    lengths = [section.length for section in cell_sections]
    return np.append(False, np.repeat(is_fluid, lengths))


def _read_faces(
    section: _Section, name: str | None, num_points: int, is_fluid: np.ndarray
) -> _FaceZone:
    """Return those faces of a zone that have fluid on a side. A face is its nodes and two cells."""
    values = section.binary_values("<i4") if section.is_binary else read_hexadecimals(section.body)
    if section.element_type in _MIXED_SIZES:
        starts, sizes, _ = Faces.from_counted(values, trailing=2)
        if len(starts) != section.length:
            raise section.wrong_length()
    else:
        width = section.table(values, (section.element_type + 2,)).shape[1]
        starts = np.arange(0, len(values), width)
        sizes = np.full(len(starts), section.element_type)
    faces = Faces(starts, sizes, values.astype(int) - 1)
    cells = values[(starts + sizes)[:, None] + [0, 1]]
    has_wrong_node = any(block.min() < 0 or block.max() >= num_points for block in faces.blocks())
    if has_wrong_node or cells.min() < 0 or cells.max() >= len(is_fluid):
        raise InputError(f"a face of its zone {section.zone} has a node or a cell that it lacks")

    cells = np.where(is_fluid[cells], cells, 0)
    has_fluid = cells.any(axis=1)
    cells = cells[has_fluid]
    is_interior = section.zone_type == _INTERIOR_FACES and cells.all()
    zone = Zone(section.zone, name, faces.select(has_fluid))
    return _FaceZone(zone, cells, is_boundary=bool(len(cells)) and not is_interior)


def _concatenate(parts: list[Faces]) -> Faces:
    offsets = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
    starts = [part.starts + offset for part, offset in zip(parts, offsets, strict=True)]
    sizes = np.concatenate([part.sizes for part in parts])
    return Faces(np.concatenate(starts), sizes, np.concatenate([part.values for part in parts]))


def _edges(faces: Faces) -> np.ndarray:
    """Return the [edge, 2] points of the faces of a 2D mesh."""
    if (faces.sizes != 2).any():
        raise InputError("it lies in a plane, but has faces with more than two nodes")
    return faces.values[faces.starts[:, None] + [0, 1]]
