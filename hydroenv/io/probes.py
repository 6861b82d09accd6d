"""A table of probe positions, as spreadsheets and scripts save it."""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import dropwhile
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple

from hydroenv.io.probe_lists import read_probe_list
from hydroenv.runtime.errors import InputError

MAX_BYTES = 20_000_000
_DELIMITERS = "\t;|, "  # In order of preference, as a comma or a space may be part of a cell.
_COMMENT = re.compile(r'[\s"]*#(?!N/A\b|[A-Z/0]+[!?])')  # But not a spreadsheet's error.
_AXIS_NAME = re.compile(r"(?:([xyz])|points[:_ ]([012]))(?:\s*[(\[/].*)?", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)
_PLANE_REMEDY = ": give two, or a header that names the columns x and y"
_SPAN_REMEDY = ": give two in every line or three, or a header that names the columns x, y and z"


class _Row(NamedTuple):
    """The cells of one line, without the empty cells at its end."""

    line: int
    cells: list[str]
    is_comment: bool


def read_probes(
    path: Path, in_span: bool = False, dropped_axis: Callable[[], int] = lambda: 2
) -> list[list[float]]:
    """Return the points in a UTF-8 table, or in a list of probes of OpenFOAM or Nek5000.

    A header may name the columns x and y among others. A table without a header must hold only the
    coordinates. Titles above a header, empty lines and comments are skipped.

    Args:
        path: The table's file.
        in_span: Whether the flow has a span, so that a column z is read too if there is one.
        dropped_axis: Returns the axis of the mesh's file that is normal to the flow's plane. It is
            called only for a solver's list, whose points are in the axes of that file.

    Raises:
        InputError: If the file cannot be read, or if a line could be understood in two ways.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        text = path.read_text(encoding="utf-8-sig")
        points = read_probe_list(text)
        if points is None:
            return _parse_points(text.splitlines(), in_span)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text: save it as CSV UTF-8"
    except OSError as error:
        cause = str(error.strerror)
    except (InputError, csv.Error) as error:
        cause = str(error)
    else:
        return points if len(points[0]) == 2 else _in_flow_axes(points, dropped_axis(), in_span)
    raise InputError(f"Cannot use the probes '{path}': {cause}.")


def _in_flow_axes(points: list[list[float]], dropped_axis: int, in_span: bool) -> list[list[float]]:
    """Return points of three coordinates as x and y in the plane, and for a span also z."""
    axes = [axis for axis in range(3) if axis != dropped_axis]
    if in_span:
        axes.append(dropped_axis)
    return [[point[axis] for axis in axes] for point in points]


def _parse_points(lines: list[str], in_span: bool) -> list[list[float]]:
    """Return the coordinates in each data line of a table."""
    delimiter = _sniff_delimiter(lines)
    rows = _split_rows(lines, delimiter)
    header = next((row for row in rows if _axis_columns(row.cells, in_span)), None)
    data = [row for row in rows if not row.is_comment]
    if header:
        _refuse_points_above(header, data)
        data = [row for row in data if row.line > header.line]
    if not data:
        raise InputError("it holds no point")

    if header:
        columns = _axis_columns(header.cells, in_span)
        width = len(header.cells)
        remedy = ""
    else:
        if delimiter == "\t":  # With no header to align with, leading tabs only indent.
            data = [row._replace(cells=list(dropwhile("".__eq__, row.cells))) for row in data]
        width = 3 if in_span and len(data[0].cells) > 2 else 2
        columns = list(range(width))
        remedy = _SPAN_REMEDY if in_span else _PLANE_REMEDY

    # Spaces cannot show which cell of a short line is missing: it may be one before an axis.
    may_shift = delimiter == " " and max(columns) >= len(columns)
    fewest_cells = width if may_shift else max(columns) + 1
    points = []
    for line, cells, _ in data:
        if not fewest_cells <= len(cells) <= width:
            raise InputError(f"line {line} has {len(cells)} entries, not {width}{remedy}")
        points.append([_coordinate(cells[column], line, delimiter) for column in columns])
    _refuse_mixed_decimal_marks(data, columns)
    _refuse_summary(data[-1])
    return points


def _sniff_delimiter(lines: list[str]) -> str:
    """Return the delimiter of the last line that has a digit outside a comment.

    `csv.Sniffer` gets only this line. It fails on a sample with a title, a comment or a ragged
    line, all of which a table may have. The line's quotation marks are removed, or the sniffer
    would take a space beside one for the delimiter.
    """
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    for index in reversed(range(len(lines))):
        if re.match(r"[^#]*\d", lines[index]):
            sample = re.sub("[\"']", "", lines[index]).strip()
            try:
                return sniffer.sniff(sample, _DELIMITERS).delimiter
            except csv.Error:
                raise InputError(f"line {index + 1} has 1 entries, not 2{_PLANE_REMEDY}") from None
    raise InputError("it holds no point")


def _split_rows(lines: list[str], delimiter: str) -> list[_Row]:
    """Return a row for each line that has any cells."""
    if delimiter != "\t":
        lines = [line.lstrip() for line in lines]
    reader = csv.reader([*lines, ""], delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = 1
    for raw_cells in reader:
        if raw_cells and reader.line_num > len(lines):  # The cell ran on into the added line.
            raise InputError(f"line {line} opens a quotation mark that is never closed")
        cells = [cell.strip(' "') for cell in raw_cells]
        if delimiter == " ":
            cells = [cell for cell in cells if cell not in ("", "#")]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            rows.append(_Row(line, cells, is_comment=bool(_COMMENT.match(lines[line - 1]))))
        line = reader.line_num + 1
    return rows


def _axis_columns(cells: list[str], in_span: bool) -> list[int]:
    """Return the columns of x, y and a span's z, or none if the cells are not a header."""
    axes = [_axis_named(cell) for cell in cells]
    wanted_axes = "xyz" if in_span and "z" in axes else "xy"
    if any(axes.count(axis) != 1 for axis in wanted_axes):
        return []
    return [axes.index(axis) for axis in wanted_axes]


def _axis_named(cell: str) -> str | None:
    """Return the axis that a header's cell names, as "x [D]" or ParaView's "Points:0" does."""
    match = _AXIS_NAME.fullmatch(cell.lstrip("# "))
    if not match:
        return None
    letter, digit = match.groups()
    return letter.lower() if letter else "xyz"[int(digit)]


def _coordinate(cell: str, line: int, delimiter: str) -> float:
    """Return the finite number in a cell. Between commas, a comma is not a decimal mark."""
    value = _as_float(cell)
    if not isfinite(value) or (delimiter == "," and "," in cell):
        raise InputError(f"line {line} has {cell!r} where a number should be")
    return value


def _as_float(cell: str) -> float:
    """Return a cell's number, with a point or a comma as its decimal mark, or else NaN.

    Neither `csv` nor NumPy reads a decimal comma, and `locale` would change the whole process.
    """
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return nan


def _refuse_points_above(header: _Row, rows: Sequence[_Row]) -> None:
    """Raise if a line of numbers would be skipped as a title."""
    for line, cells, _ in rows:
        if line < header.line and len(cells) > 1 and all(isfinite(_as_float(c)) for c in cells):
            raise InputError(
                f"line {line} has numbers above the header in line {header.line}: move the header "
                "up, or begin the line with #"
            )


def _refuse_summary(last_row: _Row) -> None:
    """Raise if a spreadsheet's row of totals would be read as a point."""
    label = last_row.cells[0]
    if _SUMMARY_LABEL.fullmatch(label):
        raise InputError(
            f"line {last_row.line} is labelled {label!r}, as a summary is: remove the line, or "
            "rename the probe"
        )


def _refuse_mixed_decimal_marks(rows: Sequence[_Row], columns: list[int]) -> None:
    """Raise if the coordinates have both points and commas, as one may then group thousands."""
    examples: dict[str, str] = {}
    for line, cells, _ in rows:
        for column in columns:
            for mark in {".", ","}.intersection(cells[column]):
                examples.setdefault(mark, f"line {line} has {cells[column]!r}")
    if len(examples) > 1:
        raise InputError(
            f"{' and '.join(examples.values())}: use one decimal mark, and no mark for thousands"
        )
