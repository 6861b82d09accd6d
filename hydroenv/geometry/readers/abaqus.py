"""Reading the nodes, elements and element sets of Abaqus's .inp files.

A block is a line with a keyword, such as `*ELEMENT, TYPE=CPS6`, and the lines of data after it.
meshio's reader is not used, because it fails on most curved elements, and takes the middle of a
curved edge for its end.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.contents import (
    Contents,
    Group,
    contents_of,
    has_3d_cells,
    indices_of,
)
from hydroenv.geometry.readers.files import MeshFile, check_size, read_file
from hydroenv.runtime.errors import InputError

_LINE_TYPE = re.compile(r"T[23]D|B[23]|R2D|DC1D")
# The digit is the number of nodes, as in CPS6, S8R, M3D9 and DC2D4.
_SURFACE_TYPE = re.compile(r"(?:CP[ES]G?|[A-Z]*CAX|STRI|D?S|[A-Z]+2D|[A-Z]*[MR]3D)([34689])")
_SOLID_TYPE = re.compile(r"[A-Z]*C3D")
_ENTRIES_IN_FULL_LINE = 16  # An element with more entries goes on in the next line.
_MAX_INCLUDES = 100
_MAX_MEMBERS = 20_000_000  # A short line can declare a range of any length.


class _Block(NamedTuple):
    """A keyword in capitals, its parameters by their names in capitals, and its lines of data."""

    keyword: str
    parameters: dict[str, str]
    lines: list[str]

    def rows(self) -> Iterator[list[str]]:
        """Yield the entries of each row of data."""
        row = []
        for line in self.lines:
            entries = line.rstrip(", \t").split(",")
            row += entries
            if len(entries) != _ENTRIES_IN_FULL_LINE or not line.endswith(","):
                yield row
                row = []
        if row:
            yield row


def abaqus_files(file: MeshFile) -> list[Path]:
    """Return the files that a file includes."""
    included: list[MeshFile] = []
    for _ in _lines(file, included):
        pass
    return [other.path for other in included]


def read_abaqus(file: MeshFile) -> Contents:
    """Read a mesh. Each set of elements that holds lines becomes a named group of edges."""
    blocks = _blocks(file)
    node_rows = [row for block in blocks if block.keyword == "NODE" for row in block.rows()]
    node_numbers = np.array([row[0] for row in node_rows], dtype=int)
    if len(np.unique(node_numbers)) < len(node_numbers):
        raise InputError("it numbers two nodes alike, as several parts do; save the fluid's alone")
    points = np.array([[*row[1:], "0", "0"][:3] for row in node_rows], dtype=float)

    cells = []
    edge_of_number: dict[int, list[int]] = {}
    edges_in_set: dict[str, set[int]] = defaultdict(set)
    num_members = 0
    for block in blocks:
        if block.keyword == "ELEMENT" and block.lines:
            numbers, corners = _read_elements(block, points)
            if corners.shape[1] > 2:
                cells.append(indices_of(corners, node_numbers))
                continue
            edge_of_number.update(zip(numbers, corners.tolist(), strict=True))
            if "ELSET" in block.parameters:
                edges_in_set[block.parameters["ELSET"]].update(numbers)
        elif block.keyword == "ELSET":
            for members in _parts_of_set(block, edges_in_set):
                num_members += len(members)
                if num_members > _MAX_MEMBERS:
                    raise InputError(f"its sets have more than {_MAX_MEMBERS:,} members together")
                edges = [number for number in members if number in edge_of_number]
                edges_in_set[block.parameters["ELSET"]].update(edges)

    names = [name for name, members in edges_in_set.items() if members]
    ends = [edge_of_number[number] for name in names for number in sorted(edges_in_set[name])]
    all_edges = indices_of(np.array(ends, dtype=int), node_numbers)
    stops = np.cumsum([len(edges_in_set[name]) for name in names], dtype=int)
    groups = [Group(None, *pair) for pair in zip(names, np.split(all_edges, stops), strict=False)]
    return contents_of(points, cells, groups)


def _lines(file: MeshFile, included: list[MeshFile]) -> Iterator[str]:
    """Yield the lines without comments, and those of an included file in place of its *INCLUDE.

    Args:
        file: The file.
        included: A list to which each included file is added.
    """
    for raw_line in file.data.decode(errors="replace").splitlines():
        line = raw_line.strip()
        if not line or line.startswith("**"):
            continue
        if line[:8].upper() != "*INCLUDE":
            yield line
            continue
        name = _new_block(line).parameters["INPUT"]
        try:
            other = read_file(file.path.parent / name)
        except InputError as error:
            raise InputError(f"it includes '{name}', and {error}") from error.__cause__
        included.append(other)
        if len(included) > _MAX_INCLUDES:
            raise InputError(f"it includes itself, or more than {_MAX_INCLUDES} files")
        check_size(sum(len(data) for _, data in included), "its files are together larger than")
        yield from _lines(other, included)


def _blocks(file: MeshFile) -> list[_Block]:
    blocks = [_Block("", {}, [])]  # For any text above the first keyword.
    for line in _lines(file, included=[]):
        if line.startswith("*"):
            blocks.append(_new_block(line))
        else:
            blocks[-1].lines.append(line)
    return blocks


def _new_block(keyword_line: str) -> _Block:
    keyword, *entries = keyword_line.removeprefix("*").split(",")
    parameters = {}
    for entry in entries:
        name, _, value = entry.partition("=")
        parameters[name.strip().upper()] = value.strip().strip('"')
    return _Block(keyword.strip().upper(), parameters, [])


def _read_elements(block: _Block, points: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Return the numbers of a block's elements, and the [element, corner] numbers of the nodes."""
    element_type = block.parameters["TYPE"].upper()
    if _SOLID_TYPE.match(element_type):
        raise has_3d_cells(points)
    rows = np.array(list(block.rows()), dtype=int)
    numbers = rows[:, 0].tolist()
    nodes = rows[:, 1:]
    if _LINE_TYPE.match(element_type):
        # A quadratic edge is end, middle, end. For higher orders, Gmsh writes the ends first.
        return numbers, nodes[:, [0, 2] if nodes.shape[1] == 3 else [0, 1]]
    surface_type = _SURFACE_TYPE.match(element_type)
    if not surface_type:
        raise InputError(
            f"it has elements of the type {element_type}, which is not read; use plane or shell "
            "elements for the fluid, and trusses or beams for its boundaries"
        )
    num_corners = 3 if surface_type[1] in "36" else 4
    return numbers, nodes[:, range(num_corners)]


def _parts_of_set(block: _Block, edges_in_set: dict[str, set[int]]) -> Iterator[Collection[int]]:
    """Yield the numbers of the elements in a set, which lists numbers, ranges or earlier sets."""
    for row in block.rows():
        if "GENERATE" in block.parameters:
            first, last, step = [*map(int, row), 1][:3]
            yield range(first, last + 1, step)
            continue
        entries = [entry.strip(' \t"') for entry in row]
        yield [int(entry) for entry in entries if entry.isdecimal()]
        yield from [edges_in_set[entry] for entry in entries if entry in edges_in_set]
