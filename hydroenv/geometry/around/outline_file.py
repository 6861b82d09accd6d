"""Reading the points of an outline from a text file, as airfoil databases and spreadsheets save it.

The message of an `InputError` from here is a clause, which `hydroenv.shapes.outline` completes.
"""

import codecs
import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.around.recipe import MAX_POINTS
from hydroenv.runtime.errors import InputError

MAX_BYTES = 5_000_000

_DELIMITERS = " ;\t,|"
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|[.,]\d+)([ed][+-]?\d+)?", re.IGNORECASE | re.ASCII)
_DECIMAL = re.compile(r"\d*[.,]\d+")
_COMMENT = re.compile(r'[\s"]*(#(?!N/A\b|[A-Z/0]+[!?])|%|!|//)')  # But not a spreadsheet's error.
_REMARK = re.compile(r"\s[#!]\s.*")  # At the end of a line.
_NO_VALUE = re.compile(r"\b(nan|inf|null|none|n/?a)\b|#[A-Z/0]+[!?]", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")
_AXIS_NAME = re.compile(r"(?:([xyz])|points[:_ ]([012]))(?:\s*[(\[/_ -].*)?", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)
# Airfoil plotters add these lines' points below the outline's.
_OTHER_CURVE = re.compile(r'[\s"]*(camber|chord) line', re.IGNORECASE)


class _Row(NamedTuple):
    """A line of the file, with its number, and its cells without the empty ones at its end."""

    line: int
    text: str
    cells: list[str]


def read_points(path: Path) -> np.ndarray:
    """Return the [row, column] numbers of a file's table.

    If a header names the axes, only their columns are returned. Titles, comments and empty
    lines are skipped. A line that looks like a damaged point is refused, and never skipped.
    """
    lines = _read_lines(path)
    rows = max((_split(lines, delimiter) for delimiter in _DELIMITERS), key=_count_numbers)
    header = next((row for row in rows if _axis_columns(row.cells)), None)
    columns = _axis_columns(header.cells) if header else []
    rows = [row for row in rows if not _COMMENT.match(row.text)]
    if header:
        _refuse_points_above(header, rows)
        rows = [row for row in rows if row.line > header.line]

    point_rows = [row for row in rows if _is_point(row, columns)]
    if not point_rows:
        under_header = f" under the header in line {header.line}" if header else ""
        raise InputError(f"it has no line with the two numbers x and y{under_header}")
    for row in rows:
        is_among_points = point_rows[0].line < row.line < point_rows[-1].line
        if not _is_point(row, columns) and _looks_like_point(row, is_among_points):
            raise InputError(
                f"line {row.line} has {row.text.strip()!r:.60} in place of a point; correct it, "
                "or begin it with # if it is a remark"
            )
    if len(point_rows) > MAX_POINTS:
        raise InputError(f"its {len(point_rows):,} points are past the limit of {MAX_POINTS:,}")
    if header:
        _refuse_misaligned(header, point_rows)
    table = [row._replace(cells=_coordinate_cells(row, columns)) for row in point_rows]
    _refuse_mixed_decimal_marks(table)
    return _as_array(table)


def _read_lines(path: Path) -> list[str]:
    """Return a file's lines, up to any that begins another curve than the outline."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("it is not a file")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only the numbers matter, so a title may be in any encoding.
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("it is not text; save it as CSV")
    lines = text.replace("\N{MINUS SIGN}", "-").rstrip("\x1a").splitlines()
    if len(lines) > 3 * MAX_POINTS:
        raise InputError(f"its {len(lines):,} lines are past the limit of {MAX_POINTS:,} points")
    other_curves = [index for index, line in enumerate(lines) if _OTHER_CURVE.match(line)]
    return lines[: min(other_curves, default=len(lines))]


def _split(lines: list[str], delimiter: str) -> list[_Row]:
    """Return a row for each line that has any cells. The delimiter " " is any white space."""
    rows = []
    for line, text in enumerate(lines, start=1):
        content = text.lstrip("#% ") if _COMMENT.match(text) else _REMARK.sub("", text)
        if delimiter == " ":
            content = re.sub(r" (?=[(\[])", "", " ".join(content.split()))  # "x (mm)" is one cell.
        try:
            raw_cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            raise InputError(f"line {line} is too long to be a title or a point") from None
        cells = [cell.strip().strip("\"'").strip() for cell in raw_cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(_Row(line, text, cells))
    return rows


def _count_numbers(rows: list[_Row]) -> tuple[int, bool, int]:
    """Return a score for a way to split the lines, which is highest for the right delimiter."""
    counts = [sum(map(_is_number, row.cells)) for row in rows]
    has_header = any(_axis_columns(row.cells) for row in rows)
    # A line such as "0,5;0,25" has two numbers between commas too, but also a cell that is none.
    stray_cells = sum(len(row.cells) - n for row, n in zip(rows, counts, strict=True) if n > 1)
    return sum(n > 1 for n in counts), has_header, -stray_cells


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _axis_columns(cells: list[str]) -> list[int]:
    """Return the columns of the axes that a header names, or none if the cells are no header."""
    axes = []
    for cell in cells:
        match = _AXIS_NAME.fullmatch(cell)
        axes.append(match and (match[1] or "xyz"[int(match[2])]).lower())
    columns = [axes.index(axis) for axis in "xyz" if axes.count(axis) == 1]
    return columns if axes.count("x") == 1 and len(columns) > 1 else []


def _coordinate_cells(row: _Row, columns: list[int]) -> list[str]:
    """Return the cells in the header's columns, or else all but the empty first ones."""
    if columns:
        return [row.cells[column] if column < len(row.cells) else "" for column in columns]
    first = next(index for index, cell in enumerate(row.cells) if cell)
    return row.cells[first:]


def _is_point(row: _Row, columns: list[int]) -> bool:
    cells = _coordinate_cells(row, columns)
    return len(cells) > 1 and all(map(_is_number, cells))


def _looks_like_point(row: _Row, is_among_points: bool) -> bool:
    """Return whether a line that is no point may have been meant as one, and is no heading."""
    numbers = [cell for cell in row.cells if _is_number(cell)]
    has_decimals = bool(_DECIMAL.search(row.text))
    if is_among_points:
        return bool(numbers or has_decimals or _NO_VALUE.search(row.text))
    # Above or below the points stand titles, such as "NACA 4412", "E 387" and "63-412 AIRFOIL".
    words = _WORD.findall(_NO_VALUE.sub("", row.text))
    starts_with_number = _is_number(row.cells[0])
    if not words:
        return has_decimals or (starts_with_number and len(row.cells) > 1)
    has_coordinate = any(map(_DECIMAL.search, numbers))
    has_two_numbers = len(_NUMBER.findall(row.text)) > 1
    return has_coordinate and (starts_with_number or (has_two_numbers and len(words) == 1))


def _refuse_points_above(header: _Row, rows: list[_Row]) -> None:
    """Raise if a line of coordinates would be skipped as a title."""
    for row in rows:
        has_fraction = re.search(r"\.\d*[1-9]", row.text)  # Lednicer's counts have none.
        if row.line < header.line and _is_point(row, []) and has_fraction:
            raise InputError(
                f"line {row.line} has a point above the header in line {header.line}; move the "
                "header up"
            )


def _refuse_misaligned(header: _Row, rows: list[_Row]) -> None:
    """Raise if a line has cells beyond the header's, or if it holds a spreadsheet's totals."""
    for row in rows:
        if len(row.cells) > len(header.cells):
            raise InputError(
                f"line {row.line} has {len(row.cells)} entries, and the header in line "
                f"{header.line} has {len(header.cells)}"
            )
        if any(map(_SUMMARY_LABEL.fullmatch, row.cells)):
            raise InputError(f"line {row.line} is a summary, and no point; remove it")


def _refuse_mixed_decimal_marks(rows: list[_Row]) -> None:
    """Raise if the numbers have both points and commas, as one may then group thousands."""
    examples: dict[str, str] = {}
    for row in rows:
        for cell in row.cells:
            for mark in {".", ","}.intersection(cell):
                examples.setdefault(mark, f"line {row.line} has {cell!r}")
    if len(examples) > 1:
        raise InputError(
            f"{' and '.join(examples.values())}; use one decimal mark, and none for thousands"
        )


def _as_array(rows: list[_Row]) -> np.ndarray:
    """Return the numbers of rows that must all have the same number of cells."""
    width = int(np.median([len(row.cells) for row in rows]))
    for row in rows:
        if len(row.cells) != width:
            raise InputError(f"line {row.line} has {len(row.cells)} numbers, and most have {width}")
    to_python = str.maketrans(",dD", ".ee")  # Fortran writes 1.0D-03.
    return np.array([[float(cell.translate(to_python)) for cell in row.cells] for row in rows])
