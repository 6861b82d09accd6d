"""Lists of probes as OpenFOAM and Nek5000 store them."""

import re
from collections.abc import Sequence
from math import isfinite

from hydroenv.geometry.readers.foam_file import Tokens
from hydroenv.geometry.readers.text import line_at
from hydroenv.runtime.errors import InputError

_Points = list[list[float]]

# A point in parentheses at the start of a line or a list, or the key of a list of points.
_FOAM_LIST = re.compile(
    r"(?:^|\()[ \t]*+\([ \t]*+(?:[-+.\d][^\s()]*+[ \t]++){2}[-+.\d]|^[^#\n]*\bprobeLocations\b",
    re.MULTILINE,
)
_FOAM_KEYS = ("probeLocations", "points")
_FOAM_OUTPUT_LINE = re.compile(r"#\s*+Probe\s++\d++\s*+\(([-+.\d][^()]*+)")
# The number of points, and perhaps a comment.
_NEK_COUNT = re.compile(r"\s*+(\d{1,18})(?:\s*+[!#].*|\s++[^\W\d].*)?\s*")
_FORTRAN_EXPONENT = str.maketrans("dD", "ee")


def read_probe_list(text: str) -> _Points | None:
    """Return the points in a solver's list of probes, or None if the text is no such list.

    The points all have two coordinates, or all have three.
    """
    lines = text.splitlines()
    for points in (_read_foam_output(lines), _read_nek_list(lines)):
        if points:
            return points
    return _read_foam_dictionary(text.encode()) if _FOAM_LIST.search(text) else None


def _read_foam_output(lines: list[str]) -> _Points:
    """Return the points in lines like "# Probe 0 (1 2 0.5)", which head OpenFOAM's output."""
    points = []
    for number, line in enumerate(lines, start=1):
        match = _FOAM_OUTPUT_LINE.search(line)
        if match:
            points.append(_point(match[1].split(), number, width=3))
    return points


def _read_foam_dictionary(data: bytes) -> _Points:
    """Return the points of a dictionary's entry `probeLocations` or `points`, or of a bare list."""
    tokens = Tokens(data)
    words = []
    positions = []
    for word in tokens:
        words.append(word)
        positions.append(tokens.position)
    keys = [index for index, word in enumerate(words) if word in _FOAM_KEYS]
    if len(keys) > 1:
        lines = " and ".join(str(line_at(data, positions[index])) for index in keys[:2])
        raise InputError(f"lines {lines} both begin a list of probes: keep one")
    start = keys[0] + 1 if keys else 0
    stop = words.index(";", start) if ";" in words[start:] else len(words)

    declared = None
    if start < stop and words[start].isdecimal():
        declared = int(words[start])
        start += 1
    if keys or words[start : start + 2] == ["(", "("]:  # Only a bare list may lack its brackets.
        if stop - start < 2 or words[start] != "(" or words[stop - 1] != ")":
            raise InputError("its list of probes is not within parentheses, or is cut short")
        start += 1
        stop -= 1

    points = []
    line = 1
    position = 0
    for index in range(start, stop, 5):
        line += data.count(b"\n", position, positions[index])
        position = positions[index]
        entry = words[index : min(index + 5, stop)]
        if entry[::4] != ["(", ")"]:
            raise InputError(f"line {line} has {' '.join(entry)[:40]!r}, and not a point (x y z)")
        points.append(_point(entry[1:4], line, width=3))
    if not points:
        raise InputError("it holds no point")
    if declared not in (None, len(points)):
        raise InputError(f"its list declares {declared} probes, but has {len(points)}")
    return points


def _read_nek_list(lines: list[str]) -> _Points:
    """Return the points of a .his file or of hpts.in, which begin with the number of points.

    A run appends its results, in lines of a time and at least three values. These are skipped.
    """
    first = next((index for index, line in enumerate(lines) if line.strip()), None)
    count = None if first is None else _NEK_COUNT.fullmatch(lines[first])
    if first is None or not count:
        return []
    rows = []
    for number, line in enumerate(lines[first + 1 :], start=first + 2):
        entries = re.split("[!#]", line)[0].translate(_FORTRAN_EXPONENT).replace(",", " ").split()
        if entries:
            rows.append((number, entries))
    # The first line may be the title of a table, with a header below it.
    if not rows or not re.match(r"[-+]?\.?\d", rows[0][1][0]):
        return []

    width = 2 if len(rows[0][1]) < 3 else 3
    num_listed = next((i for i, (_, entries) in enumerate(rows) if len(entries) > 3), len(rows))
    if not num_listed or num_listed != int(count[1]):
        raise InputError(f"line {first + 1} declares {count[1]} probes, but {num_listed} follow")
    return [_point(entries, number, width) for number, entries in rows[:num_listed]]


def _point(entries: Sequence[str], line: int, width: int) -> list[float]:
    """Return the coordinates in a line's entries, which must be `width` finite numbers."""
    if len(entries) != width:
        raise InputError(f"line {line} has {len(entries)} coordinates, not {width}")
    try:
        point = [float(entry) for entry in entries]
        if all(map(isfinite, point)):
            return point
    except ValueError:
        pass
    raise InputError(f"line {line} has {' '.join(entries)[:60]!r} where numbers should be")
