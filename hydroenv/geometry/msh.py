"""Gmsh's formats 2, 4.0 and 4.1, as text and binary, from its manual's "MSH file format".

Gmsh's own reader runs a script that poses as a mesh. meshio's stumbles over parametric nodes,
partitions, elements outside any group, reversed curves and names that are used twice.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from hydroenv.geometry.contents import IS_3D, Contents, Group, stacked
from hydroenv.runtime.errors import InputError

MARK = b"$MeshFormat"

# By the number of corners, the number of nodes of each type of element, up to the fifth order.
_NODES = {
    1: {15: 1},
    2: {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    3: {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    4: {3: 4, 10: 9, 16: 8, 36: 16, 37: 25, 38: 36, 39: 12, 40: 16, 41: 20},
}
_SHAPES = {kind: (corners, n) for corners, kinds in _NODES.items() for kind, n in kinds.items()}
_SOLIDS = {*range(4, 8), *range(11, 15), *range(17, 20), *range(29, 34), *range(90, 94)}
_SECTION = re.compile(rb"\$(\w+)[ \t\r]*\n")
_NAME_OF_CURVES = re.compile(r'^[ \t]*1[ \t]+(\d+)[ \t]+"?(.*?)"?[ \t\r]*$', re.MULTILINE)
_INT, _FLOAT = "<i4", "<f8"


def read_msh(data: bytes) -> Contents:
    """Raises a ValueError or a LookupError for a damaged file."""
    file = _File()
    for name, body in _sections(data):
        file.read(name, body)
    return file.contents()


def _sections(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = 0
    while header := _SECTION.search(data, end):
        end = data.index(b"$End" + header[1], header.end())
        yield header[1], data[header.end() : end]
        end += 1


def _shape(kind: int) -> tuple[int, int]:
    if kind in _SOLIDS:
        raise InputError(IS_3D)
    if kind not in _SHAPES:
        raise InputError(f"it has elements of Gmsh's type {kind}; save it with an order up to 5")
    return _SHAPES[kind]


class _Numbers:
    """Those of a section, in turn."""

    def __init__(self, body: bytes, is_binary: bool) -> None:
        self._is_binary = is_binary
        self._rest = np.frombuffer(body, np.uint8) if is_binary else np.fromstring(body, sep=" ")

    def rows(self, count: int, *columns: tuple[str, int]) -> list[np.ndarray]:
        """A [count, width] array for each type and width, of which a row has one after another."""
        sizes = [width * self._size_of(kind) for kind, width in columns]
        table = self._next(count * sum(sizes)).reshape(count, sum(sizes))
        return [
            self._as(kind, table[:, end - size : end])
            for (kind, _), size, end in zip(columns, sizes, accumulate(sizes), strict=True)
        ]

    def take(self, kind: str, count: int = 1) -> list[int]:
        return self._as(kind, self._next(count * self._size_of(kind))).tolist()

    def remainder(self) -> np.ndarray:
        """All that are left, as integers."""
        return self._rest[: len(self._rest) // 4 * 4].view(_INT) if self._is_binary else self._rest

    def _next(self, size: int) -> np.ndarray:
        if not 0 <= size <= len(self._rest):
            raise ValueError("A section is shorter than it says.")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def _size_of(self, kind: str) -> int:
        return np.dtype(kind).itemsize if self._is_binary else 1

    def _as(self, kind: str, values: np.ndarray) -> np.ndarray:
        return values.copy().view(kind) if self._is_binary else values.astype(kind)


class _File:
    def __init__(self) -> None:
        self._version, self._is_binary, self._size = 0.0, False, "<i8"
        self._names: dict[int, str] = {}
        self._tags_of_curve: dict[int, list[int]] = {}
        self._numbers: list[np.ndarray] = []
        self._points: list[np.ndarray] = []
        self._cells: dict[int, list[np.ndarray]] = defaultdict(list)
        self._edges: dict[int, list[np.ndarray]] = defaultdict(list)

    def read(self, section: bytes, body: bytes) -> None:
        if section == b"MeshFormat":
            version, is_binary, size = body.split()[:3]
            self._version, self._is_binary = float(version), bool(int(is_binary))
            self._size = f"<i{int(size)}"
        elif section == b"PhysicalNames":
            names = _NAME_OF_CURVES.findall(body.decode(errors="replace"))
            self._names |= {int(tag): name for tag, name in names}
        elif section in (b"Entities", b"PartitionedEntities"):
            self._entities(_Numbers(body, self._is_binary), section != b"Entities")
        elif section in (b"Nodes", b"ParametricNodes", b"Elements") and self._version < 4:
            count, rest = body.split(b"\n", 1)  # The count is text, even in a binary file.
            if section == b"Elements":
                self._elements_2(_Numbers(rest, self._is_binary), int(count))
            else:
                self._nodes_2(_Numbers(rest, self._is_binary), int(count), section != b"Nodes")
        elif section == b"Nodes":
            self._nodes_4(_Numbers(body, self._is_binary))
        elif section == b"Elements":
            self._elements_4(_Numbers(body, self._is_binary))

    def contents(self) -> Contents:
        numbers = np.vstack(self._numbers).ravel()
        order = np.argsort(numbers)

        def indices(blocks: list[np.ndarray], corners: int) -> np.ndarray:
            wanted = stacked(blocks, corners)
            found = order[np.searchsorted(numbers, wanted, sorter=order)]
            if (numbers[found] != wanted).any():
                raise ValueError("An element has a node that is not listed.")
            return found

        tags = sorted({*self._edges, *self._names})
        groups = [Group(tag, self._names.get(tag), indices(self._edges[tag], 2)) for tag in tags]
        cells = indices(self._cells[3], 3), indices(self._cells[4], 4)
        return Contents(np.vstack(self._points), *cells, groups)

    def _add_nodes(self, numbers: np.ndarray, coordinates: np.ndarray) -> None:
        self._numbers.append(numbers)
        self._points.append(coordinates[:, :3])

    def _add_elements(self, corners: int, tags: list[int], nodes: np.ndarray) -> None:
        self._cells[corners].append(nodes)
        for tag in tags if corners == 2 else []:
            self._edges[abs(tag)].append(nodes)  # The sign is a curve's direction.

    def _nodes_2(self, numbers: _Numbers, count: int, is_parametric: bool) -> None:
        if not is_parametric:
            self._add_nodes(*numbers.rows(count, (_INT, 1), (_FLOAT, 3)))
        for _ in range(count * is_parametric):
            number, coordinates, entity = numbers.rows(1, (_INT, 1), (_FLOAT, 3), (_INT, 2))
            numbers.take(_FLOAT, entity[0, 0] % 3)
            self._add_nodes(number, coordinates)

    def _elements_2(self, numbers: _Numbers, count: int) -> None:
        values, at, left = numbers.remainder().astype(int).tolist(), 0, 0
        blocks = defaultdict(list)
        for _ in range(count):
            if not self._is_binary:
                kind, num_tags = values[at + 1 : at + 3]
                at += 2
            elif not left:
                kind, left, num_tags = values[at : at + 3]
                at += 3
            corners, num_nodes = _shape(kind)
            first = at + 1 + max(num_tags, 0)
            tag = values[at + 1] if num_tags else None
            blocks[corners, tag].append(values[first : first + corners])
            at, left = first + num_nodes, left - 1
        if at != len(values):
            raise ValueError("The elements are not as many as their section says.")
        for (corners, tag), nodes in blocks.items():
            self._add_elements(corners, [] if tag is None else [tag], np.array(nodes))

    def _entities(self, numbers: _Numbers, is_partitioned: bool) -> None:
        def listed(width: int = 1) -> list[int]:
            return numbers.take(_INT, width * numbers.take(self._size)[0])

        if is_partitioned:
            numbers.take(self._size)
            listed(width=2)  # The ghosts.
        for dimension, count in enumerate(numbers.take(self._size, 4)[:2]):
            for _ in range(count):
                (entity,), parent_dimension = numbers.take(_INT), dimension
                if is_partitioned:
                    parent_dimension, _ = numbers.take(_INT, 2)
                    listed()
                numbers.take(_FLOAT, 6 if dimension or self._version == 4 else 3)
                tags = listed()
                if dimension:
                    listed()
                    # A cut between two partitions has the tags of the surface that it cuts.
                    self._tags_of_curve[entity] = tags if parent_dimension == 1 else []

    def _blocks_4(self, numbers: _Numbers) -> Iterator[tuple[int, int, int, int]]:
        """Each block's dimension, entity, type and length."""
        for _ in range(numbers.take(self._size, 2 if self._version == 4 else 4)[0]):
            dimension, entity, kind = numbers.take(_INT, 3)
            if self._version == 4:
                dimension, entity = entity, dimension
            yield dimension, entity, kind, numbers.take(self._size)[0]

    def _nodes_4(self, numbers: _Numbers) -> None:
        for dimension, _, is_parametric, count in self._blocks_4(numbers):
            position = _FLOAT, 3 + dimension * is_parametric
            if self._version == 4:
                self._add_nodes(*numbers.rows(count, (_INT, 1), position))
            else:
                self._add_nodes(
                    *numbers.rows(count, (self._size, 1)), *numbers.rows(count, position)
                )

    def _elements_4(self, numbers: _Numbers) -> None:
        for _, entity, kind, count in self._blocks_4(numbers):
            corners, num_nodes = _shape(kind)
            (rows,) = numbers.rows(
                count, (_INT if self._version == 4 else self._size, 1 + num_nodes)
            )
            self._add_elements(corners, self._tags_of_curve.get(entity, []), rows[:, 1:])
