"""Reading Gmsh's formats 2, 4.0 and 4.1, as text or binary.

The formats are described in the section "MSH file format" of Gmsh's manual.

Gmsh's own reader is not used, because it would run a script that poses as a mesh. meshio's reader
fails on parametric nodes, partitions, elements outside any group, reversed curves and names that
are used twice.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hydroenv.geometry.contents import Contents, Group, has_3d_cells, indices_of, stack_corners
from hydroenv.geometry.readers.files import MeshFile
from hydroenv.runtime.errors import InputError

# {corners: {Gmsh's element type: nodes}} for points, lines, triangles and quadrilaterals, up to the
# fifth order.
_ELEMENT_TYPES = {
    1: {15: 1},
    2: {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    3: {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    4: {3: 4, 10: 9, 16: 8, 36: 16, 37: 25, 38: 36, 39: 12, 40: 16, 41: 20},
}
_3D_ELEMENT_TYPES = {*range(4, 8), *range(11, 15), *range(17, 20), *range(29, 34), *range(90, 94)}
_SECTION_HEADER = re.compile(rb"\$(\w+)[ \t\r]*\n")
# A line of $PhysicalNames with the dimension 1. The groups are the tag and the name.
_CURVE_GROUP_NAME = re.compile(r'^[ \t]*1[ \t]+(\d+)[ \t]+"?(.*?)"?[ \t\r]*$', re.MULTILINE)
_INT = "<i4"
_FLOAT = "<f8"


def is_msh(file: MeshFile) -> bool:
    """Return whether a file has Gmsh's header, whatever its name."""
    return b"$MeshFormat" in file.data


def read_msh(file: MeshFile) -> Contents:
    """Parse a Gmsh file.

    Raises:
        InputError: If the mesh has 3D elements, or elements of an unknown type.
        ValueError, LookupError: If the file is damaged.
    """
    parser = _Parser()
    for name, body in _sections(file.data):
        parser.read_section(name, body)
    return parser.contents()


def _sections(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the name and the body of each section, which runs from `$Name` to `$EndName`."""
    header = _SECTION_HEADER.search(data)
    while header:
        name = header[1]
        end = data.index(b"$End" + name, header.end())
        yield name, data[header.end() : end]
        header = _SECTION_HEADER.search(data, end + 1)


class _NumberStream:
    """The numbers of a section, which are consumed in order.

    A binary section is held as an array of bytes, and a text section as an array of floats.
    """

    def __init__(self, body: bytes, is_binary: bool) -> None:
        self._is_binary = is_binary
        self._unread = np.frombuffer(body, np.uint8) if is_binary else np.fromstring(body, sep=" ")

    def take(self, dtype: str, count: int = 1) -> list[int]:
        """Consume `count` numbers of one type."""
        items = self._consume(count * self._items_per_number(dtype))
        return self._convert(items, dtype).tolist()

    def take_table(self, num_rows: int, *fields: tuple[str, int]) -> list[np.ndarray]:
        """Consume a table, and return a [row, width] array for each of its fields.

        Args:
            num_rows: The number of rows.
            *fields: The type and the width of each field, in their order within a row.
        """
        field_sizes = [width * self._items_per_number(dtype) for dtype, width in fields]
        row_size = sum(field_sizes)
        table = self._consume(num_rows * row_size).reshape(num_rows, row_size)
        arrays = []
        start = 0
        for (dtype, _), size in zip(fields, field_sizes, strict=True):
            arrays.append(self._convert(table[:, start : start + size], dtype))
            start += size
        return arrays

    def remaining_integers(self) -> list[int]:
        """Return all unread numbers, as integers."""
        values = self._unread
        if self._is_binary:
            values = values[: len(values) // 4 * 4].view(_INT)  # Without the closing line break.
        return values.astype(int).tolist()

    def _consume(self, size: int) -> np.ndarray:
        if not 0 <= size <= len(self._unread):
            raise ValueError("A section is shorter than it says.")
        items = self._unread[:size]
        self._unread = self._unread[size:]
        return items

    def _items_per_number(self, dtype: str) -> int:
        return np.dtype(dtype).itemsize if self._is_binary else 1

    def _convert(self, items: np.ndarray, dtype: str) -> np.ndarray:
        return items.copy().view(dtype) if self._is_binary else items.astype(dtype)


class _Parser:
    """A collector of the nodes, elements and groups of a file, which is fed section by section.

    Until `contents` is called, elements refer to nodes by the numbers that the file gives them.
    """

    def __init__(self) -> None:
        self._version = 0.0
        self._is_binary = False
        self._size_type = "<i8"  # The type that the manual calls size_t.
        self._name_of_tag: dict[int, str] = {}
        self._tags_of_curve: dict[int, list[int]] = {}
        self._node_numbers: list[np.ndarray] = []
        self._points: list[np.ndarray] = []
        self._elements_by_corners: dict[int, list[np.ndarray]] = defaultdict(list)
        self._edges_by_tag: dict[int, list[np.ndarray]] = defaultdict(list)

    def read_section(self, name: bytes, body: bytes) -> None:
        """Parse one section. Sections that a 2D mesh does not need are ignored."""
        if name == b"MeshFormat":
            version, is_binary, size_bytes = body.split()[:3]
            self._version = float(version)
            self._is_binary = bool(int(is_binary))
            self._size_type = f"<i{int(size_bytes)}"
        elif name == b"PhysicalNames":
            for tag, group_name in _CURVE_GROUP_NAME.findall(body.decode(errors="replace")):
                self._name_of_tag[int(tag)] = group_name
        elif name in (b"Entities", b"PartitionedEntities"):
            stream = _NumberStream(body, self._is_binary)
            self._read_entities(stream, is_partitioned=name == b"PartitionedEntities")
        elif name in (b"Nodes", b"ParametricNodes", b"Elements") and self._version < 4:
            count, rest = body.split(b"\n", 1)  # The count is text, even in a binary file.
            stream = _NumberStream(rest, self._is_binary)
            if name == b"Nodes":
                self._read_nodes_v2(stream, int(count))
            elif name == b"ParametricNodes":
                self._read_parametric_nodes_v2(stream, int(count))
            else:
                self._read_elements_v2(stream, int(count))
        elif name == b"Nodes":
            self._read_nodes_v4(_NumberStream(body, self._is_binary))
        elif name == b"Elements":
            self._read_elements_v4(_NumberStream(body, self._is_binary))

    def contents(self) -> Contents:
        """Return what has been read, with indices of points in place of the file's node numbers."""
        node_numbers = np.vstack(self._node_numbers).ravel()

        def point_indices(blocks: list[np.ndarray], corners: int) -> np.ndarray:
            return indices_of(stack_corners(blocks, corners), node_numbers)

        groups = []
        for tag in sorted({*self._edges_by_tag, *self._name_of_tag}):
            edges = point_indices(self._edges_by_tag[tag], 2)
            groups.append(Group(tag, self._name_of_tag.get(tag), edges))
        triangles = point_indices(self._elements_by_corners[3], 3)
        quadrilaterals = point_indices(self._elements_by_corners[4], 4)
        return Contents(np.vstack(self._points), triangles, quadrilaterals, groups)

    def _corners_and_nodes(self, element_type: int) -> tuple[int, int]:
        """Return how many corners and how many nodes an element of one of Gmsh's types has."""
        for corners, nodes_of_type in _ELEMENT_TYPES.items():
            if element_type in nodes_of_type:
                return corners, nodes_of_type[element_type]
        if element_type in _3D_ELEMENT_TYPES:
            raise has_3d_cells(np.vstack(self._points))
        raise InputError(
            f"it has elements of Gmsh's type {element_type}; save it with an order up to 5"
        )

    def _add_nodes(self, numbers: np.ndarray, coordinates: np.ndarray) -> None:
        self._node_numbers.append(numbers)
        self._points.append(coordinates[:, :3])  # Further columns are parametric coordinates.

    def _add_elements(self, corners: int, tags: list[int], nodes: np.ndarray) -> None:
        self._elements_by_corners[corners].append(nodes)
        if corners == 2:
            for tag in tags:
                self._edges_by_tag[abs(tag)].append(nodes)  # The sign is a curve's direction.

    def _read_nodes_v2(self, stream: _NumberStream, count: int) -> None:
        numbers, coordinates = stream.take_table(count, (_INT, 1), (_FLOAT, 3))
        self._add_nodes(numbers, coordinates)

    def _read_parametric_nodes_v2(self, stream: _NumberStream, count: int) -> None:
        for _ in range(count):
            number, coordinates, entity = stream.take_table(1, (_INT, 1), (_FLOAT, 3), (_INT, 2))
            # Skip the parametric coordinates: one on a curve, two on a surface, none otherwise.
            dimension = entity[0, 0]
            stream.take(_FLOAT, dimension % 3)
            self._add_nodes(number, coordinates)

    def _read_elements_v2(self, stream: _NumberStream, count: int) -> None:
        """Read the elements of format 2. An element's first tag is its physical group.

        In a text file, each element is: number, type, number of tags, tags, nodes.

        In a binary file, elements come in blocks. A block's header is: type, number of elements,
        number of tags. Each element is: number, tags, nodes.
        """
        values = stream.remaining_integers()
        position = 0
        left_in_block = 0
        elements = defaultdict(list)  # By the number of corners and the physical tag.
        for _ in range(count):
            if self._is_binary:
                if not left_in_block:
                    element_type, left_in_block, num_tags = values[position : position + 3]
                    position += 3
                left_in_block -= 1
                tags_start = position + 1
            else:
                element_type, num_tags = values[position + 1 : position + 3]
                tags_start = position + 3
            corners, num_nodes = self._corners_and_nodes(element_type)
            tag = values[tags_start] if num_tags else None
            nodes_start = tags_start + max(num_tags, 0)
            elements[corners, tag].append(values[nodes_start : nodes_start + corners])
            position = nodes_start + num_nodes
        if position != len(values):
            raise ValueError("The elements are not as many as their section says.")
        for (corners, tag), nodes in elements.items():
            self._add_elements(corners, [] if tag is None else [tag], np.array(nodes))

    def _read_entities(self, stream: _NumberStream, is_partitioned: bool) -> None:
        """Note the physical tags of each curve, in format 4."""
        if is_partitioned:
            stream.take(self._size_type)  # The number of partitions.
            self._take_list(stream, width=2)  # The ghost entities.
        num_points, num_curves, _, _ = stream.take(self._size_type, 4)
        for _ in range(num_points):
            self._read_entity(stream, 0, is_partitioned)
        for _ in range(num_curves):
            self._read_entity(stream, 1, is_partitioned)

    def _read_entity(self, stream: _NumberStream, dimension: int, is_partitioned: bool) -> None:
        """Skip a point (dimension 0), or note the physical tags of a curve (dimension 1)."""
        (entity,) = stream.take(_INT)
        parent_dimension = dimension
        if is_partitioned:
            parent_dimension, _ = stream.take(_INT, 2)
            self._take_list(stream)  # The entity's partitions.
        has_bounding_box = dimension == 1 or self._version == 4
        stream.take(_FLOAT, 6 if has_bounding_box else 3)
        tags = self._take_list(stream)
        if dimension == 1:
            self._take_list(stream)  # The curve's end points.
            # A curve between two partitions has the tags of the surface that it cuts. Ignore those.
            self._tags_of_curve[entity] = tags if parent_dimension == 1 else []

    def _take_list(self, stream: _NumberStream, width: int = 1) -> list[int]:
        """Consume a length, and then that many entries of `width` integers."""
        (length,) = stream.take(self._size_type)
        return stream.take(_INT, width * length)

    def _block_headers_v4(self, stream: _NumberStream) -> Iterator[tuple[int, int, int, int]]:
        """Yield the dimension, entity, type and length of each block of nodes or elements.

        The caller must consume a block before it asks for the next header. For nodes, the type is
        1 if they have parametric coordinates, and 0 otherwise.
        """
        section_header = stream.take(self._size_type, 2 if self._version == 4 else 4)
        num_blocks = section_header[0]
        for _ in range(num_blocks):
            if self._version == 4:
                entity, dimension, block_type = stream.take(_INT, 3)
            else:
                dimension, entity, block_type = stream.take(_INT, 3)
            (length,) = stream.take(self._size_type)
            yield dimension, entity, block_type, length

    def _read_nodes_v4(self, stream: _NumberStream) -> None:
        for dimension, _, is_parametric, count in self._block_headers_v4(stream):
            width = 3 + dimension * is_parametric
            if self._version == 4:
                numbers, coordinates = stream.take_table(count, (_INT, 1), (_FLOAT, width))
            else:  # Format 4.1 lists all of a block's numbers before its coordinates.
                (numbers,) = stream.take_table(count, (self._size_type, 1))
                (coordinates,) = stream.take_table(count, (_FLOAT, width))
            self._add_nodes(numbers, coordinates)

    def _read_elements_v4(self, stream: _NumberStream) -> None:
        dtype = _INT if self._version == 4 else self._size_type
        for _, entity, element_type, count in self._block_headers_v4(stream):
            corners, num_nodes = self._corners_and_nodes(element_type)
            (rows,) = stream.take_table(count, (dtype, 1 + num_nodes))
            nodes = rows[:, 1:]  # The first column is the element's number.
            self._add_elements(corners, self._tags_of_curve.get(entity, []), nodes)
