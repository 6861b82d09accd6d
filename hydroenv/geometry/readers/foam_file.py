"""The syntax of OpenFOAM's files: dictionaries, and long lists as text or binary.

The syntax is described in the section "Basic input/output file format" of OpenFOAM's user guide.
Directives such as #include and #codeStream, and macros such as $name, are refused.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from hydroenv.geometry.readers.faces import Faces
from hydroenv.geometry.readers.text import line_at, read_numbers
from hydroenv.runtime.errors import InputError

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_SPACE = re.compile(rb"(?:\s+|%b)*+" % _COMMENT.pattern, re.DOTALL)
_TOKEN = re.compile(rb'"[^"]*"?|[(){};]|(?:[^\s(){};"/]|/(?![/*]))++')
_DIRECTIVE = re.compile(rb"[#$]\{?\w*")
_UNIFORM_LIST = re.compile(rb"\s*(\d+)\s*\{\s*(\d+)\s*\}\s*")
# After a binary list comes the next list, a comment, or the end of the file.
_BINARY_LIST_END = re.compile(rb"\)\s*+(?:\d++\s*+\(|//|/\*|\Z)")
_WITHOUT_PARENTHESES = bytes.maketrans(b"()", b"  ")
_CUT_SHORT = "it is cut short"


class Tokens:
    """The words, strings and punctuation of a file, which are consumed in order.

    Attributes:
        position: The index of the first unread byte.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    def __iter__(self) -> Iterator[str]:
        while self.skip_space() < len(self._data):
            yield self.take()

    def skip_space(self) -> int:
        """Consume white space and comments, and return the new position."""
        space = _SPACE.match(self._data, self.position)
        if space:
            self.position = space.end()
        return self.position

    def take(self) -> str:
        """Consume one token. A string keeps its quotation marks."""
        token = _TOKEN.match(self._data, self.skip_space())
        if not token:
            raise InputError(_CUT_SHORT)
        if not token[0].startswith(b'"'):
            _refuse_directives(self._data, *token.span())
        self.position = token.end()
        return token[0].decode(errors="replace")

    def expect(self, expected: str) -> None:
        """Consume one token, which must be the expected one."""
        token = self.take()
        if token != expected:
            raise self.misplaced(token, repr(expected))

    def take_length(self) -> int:
        """Consume the length that stands before a list."""
        token = self.take()
        if not token.isdecimal():
            raise self.misplaced(token, "the length of a list")
        return int(token)

    def take_dictionary(self) -> dict[str, list[str]]:
        """Consume `{ key value; ... }`, and return the tokens of each key's value.

        A dictionary within the dictionary is skipped.
        """
        self.expect("{")
        entries = {}
        words: list[str] = []
        depth = 1
        while depth:
            token = self.take()
            if token in ("{", "}"):
                depth += 1 if token == "{" else -1
                words = []
            elif token != ";":
                words.append(token)
            elif words and depth == 1:
                entries[words[0]] = words[1:]
                words = []
        return entries

    def misplaced(self, token: str, expected: str) -> InputError:
        """Return the error for the token that was just consumed, if another was expected."""
        line = line_at(self._data, self.position)
        return InputError(f"line {line} has {token[:40]!r} where {expected} should be")


class FoamFile:
    """One of the files of a polyMesh: a header, and then a list."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._tokens = Tokens(data)
        self._tokens.expect("FoamFile")
        header = self._tokens.take_dictionary()
        self._is_binary = header.get("format") == ["binary"]
        self._is_compact = header.get("class") == ["faceCompactList"]
        architecture = "".join(header.get("arch", []))
        self._byte_order = ">" if "MSB" in architecture else "<"
        self._label_type = "i8" if "label=64" in architecture else "i4"

    def points(self) -> np.ndarray:
        """Return the [point, 3] coordinates in the file "points"."""
        if self._is_binary:
            coordinates = self._take_binary_list(("f8", "f4"), width=3)
            self._expect_end()
        else:
            coordinates = _without_length(read_numbers(self._text_of_lists()), width=3)
        return coordinates.astype(float).reshape(-1, 3)

    def labels(self, max_length: int) -> np.ndarray:
        """Return the integers in the file "owner" or "neighbour", of which there may be so many."""
        if self._is_binary:
            labels = self._take_binary_list(("i8", "i4"))
            self._expect_end()
        elif uniform := _UNIFORM_LIST.fullmatch(self._text()):
            labels = np.full(min(int(uniform[1]), max_length + 1), int(uniform[2]))
        else:
            labels = _without_length(read_numbers(self._text_of_lists(), int))
        if len(labels) > max_length:
            raise InputError(f"it has more entries than the mesh's {max_length:,} faces")
        return labels

    def faces(self) -> Faces:
        """Return the faces in the file "faces".

        The compact form is two lists: where each face starts, and all the faces' corners.
        """
        if not self._is_compact:
            return self._binary_faces() if self._is_binary else self._text_faces()
        if self._is_binary:
            offsets = self._take_binary_list(("i8", "i4")).astype(int)
            corners = self._take_binary_list(("i8", "i4")).astype(int)
            self._expect_end()
        else:
            values = read_numbers(self._text_of_lists(), int)
            offsets = _without_length(values[: values[0] + 1])
            corners = _without_length(values[values[0] + 1 :])
        sizes = np.diff(offsets)
        if offsets[0] != 0 or offsets[-1] != len(corners) or (sizes < 3).any():
            raise InputError("its two lists do not fit each other")
        return Faces(offsets[:-1], sizes, corners)

    def dictionaries(self) -> list[tuple[str, dict[str, list[str]]]]:
        """Return the name and the entries of each patch in the file "boundary"."""
        length = self._tokens.take_length()
        self._tokens.expect("(")
        patches = []
        for name in iter(self._tokens.take, ")"):
            patches.append((name.strip('"'), self._tokens.take_dictionary()))
        _check_length(length, len(patches))
        self._expect_end()
        return patches

    def _text(self) -> bytes:
        """Return the unread text. Comments are reduced to their line breaks."""
        start = self._tokens.position
        text = _COMMENT.sub(_line_breaks_of, self._data[start:])
        if b"#" in text or b"$" in text:
            whole_text = self._data[:start] + text
            _refuse_directives(whole_text, start, len(whole_text))
        return text

    def _text_of_lists(self) -> bytes:
        """Return the unread text with spaces in place of its parentheses, which must pair up."""
        text = self._text().rstrip().removesuffix(b";")
        if not text.endswith(b")") or text.count(b"(") != text.count(b")"):
            raise InputError(_CUT_SHORT)
        return text.translate(_WITHOUT_PARENTHESES)

    def _text_faces(self) -> Faces:
        values = read_numbers(self._text_of_lists(), int)
        faces = Faces.from_counted(values[1:])
        _check_length(values[0], len(faces.sizes))
        return faces

    def _binary_faces(self) -> Faces:
        """Read a binary list of lists, which foam-extend and old releases write."""
        length = self._tokens.take_length()
        self._tokens.expect("(")
        dtype = np.dtype(self._byte_order + self._label_type)
        sizes = []
        corners = bytearray()
        for _ in range(length):
            sizes.append(self._tokens.take_length())
            self._tokens.expect("(")
            end = self._tokens.position + sizes[-1] * dtype.itemsize
            corners += self._data[self._tokens.position : end]
            self._tokens.position = end
            self._tokens.expect(")")
        self._tokens.expect(")")
        self._expect_end()
        return Faces(np.cumsum(sizes) - sizes, np.array(sizes), np.frombuffer(corners, dtype))

    def _take_binary_list(self, dtypes: Sequence[str], width: int = 1) -> np.ndarray:
        """Consume a list, and return its numbers in a flat array.

        Many releases do not state the size of a number, so the list's end decides.

        Args:
            dtypes: The types that the numbers may have.
            width: How many numbers make one entry.
        """
        length = self._tokens.take_length()
        if not length and not self._data.startswith(b"(", self._tokens.skip_space()):
            return np.empty(0, dtypes[0])
        self._tokens.expect("(")
        start = self._tokens.position
        for dtype in dtypes:
            end = start + length * width * np.dtype(dtype).itemsize
            if end < len(self._data) and _BINARY_LIST_END.match(self._data, end):
                self._tokens.position = end + 1
                return np.frombuffer(self._data[start:end], self._byte_order + dtype)
        raise InputError(f"its list does not end after the {length:,} entries that it declares")

    def _expect_end(self) -> None:
        for token in self._tokens:
            if token != ";":
                raise self._tokens.misplaced(token, "the end of the file")


def _line_breaks_of(comment: re.Match[bytes]) -> bytes:
    return b" " + b"\n" * comment[0].count(b"\n")


def _refuse_directives(data: bytes, start: int, end: int) -> None:
    """Raise an `InputError` if there is a directive or a macro between two positions."""
    directive = _DIRECTIVE.search(data, start, end)
    if directive:
        raise InputError(
            f"line {line_at(data, directive.start())} has {directive[0].decode():.40}, and "
            "OpenFOAM's directives and macros are never run; remove it, or write out what it "
            "stands for"
        )


def _without_length(values: np.ndarray, width: int = 1) -> np.ndarray:
    """Return a list's numbers, given these and the length that stands before them."""
    if (len(values) - 1) % width:
        raise InputError(f"an entry of its list has not {width} numbers")
    _check_length(int(values[0]), (len(values) - 1) // width)
    return values[1:]


def _check_length(declared: int, actual: int) -> None:
    if declared != actual:
        raise InputError(f"its list declares {declared:,} entries, but has {actual:,}")
