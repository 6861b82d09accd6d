"""A table of probes, as spreadsheets and scripts save it."""

import csv
import re
from math import isfinite
from pathlib import Path

from hydroenv.runtime.errors import InputError

MAX_BYTES = 20_000_000
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's error.
_NAMES_AXIS = re.compile(r"(?:([xyz])|points[:_ ]([012]))(?:\s*[(\[/].*)?", re.IGNORECASE)
_REMEDIES = {
    False: ": give two, or a header that names the columns x and y",
    True: ": give two in every line or three, or a header that names the columns x, y and z",
}


def read_probes(path: Path, in_span: bool = False) -> list[list[float]]:
    """The columns x and y, and for a span any z; or if no header names them, the only ones."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        return _points(path.read_text(encoding="utf-8-sig").splitlines(), in_span)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text: save it as CSV UTF-8"
    except OSError as error:
        cause = str(error.strerror)
    except (InputError, csv.Error) as error:
        cause = str(error)
    raise InputError(f"Cannot use the probes '{path}': {cause}.")


def _points(lines: list[str], in_span: bool) -> list[list[float]]:
    rows, has_decimal_commas = _rows(lines)
    header = next((number for number, cells in rows.items() if _columns(cells, in_span)), 0)
    data = {n: cells for n, cells in rows.items() if n > header and not _COMMENT.match(cells[0])}
    if not data:
        raise InputError("it holds no point")
    if header:
        columns, width, remedy = _columns(rows[header], in_span), len(rows[header]), ""
    else:
        width = 3 if in_span and len(next(iter(data.values()))) > 2 else 2
        columns, remedy = list(range(width)), _REMEDIES[in_span]
    points = []
    for number, cells in data.items():
        if not max(columns) < len(cells) <= width:
            raise InputError(f"line {number} has {len(cells)} entries, not {width}{remedy}")
        points.append([_number(cells[i], number, has_decimal_commas) for i in columns])
    return points


def _rows(lines: list[str]) -> tuple[dict[int, list[str]], bool]:
    """The cells of each line that has any, by its number; and whether a comma is a point."""
    last = next((line for line in lines[::-1] if re.match(r"[^#]*\d", line)), "".join(lines))
    delimiter = next((mark for mark in "\t;|," if mark in last), " ")
    reader, rows = csv.reader(map(str.lstrip, lines), delimiter=delimiter), {}
    for cells in reader:
        cells = [cell.strip(' "') for cell in cells if delimiter != " " or cell not in ("", "#")]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            comment = "#" * (delimiter == " " and lines[reader.line_num - 1].lstrip()[0] == "#")
            rows[reader.line_num] = [comment + cells[0], *cells[1:]]
    return rows, delimiter != ","


def _columns(cells: list[str], in_span: bool) -> list[int]:
    """Those of the axes, if these cells are a header. ParaView calls them Points:0 and so on."""
    found = [_NAMES_AXIS.fullmatch(cell.lstrip("# ")) for cell in cells]
    axes = [match and "xyz012".index((match[1] or match[2]).lower()) % 3 for match in found]
    wanted = range(3 if in_span and 2 in axes else 2)
    return [axes.index(k) for k in wanted] if all(axes.count(k) == 1 for k in wanted) else []


def _number(cell: str, line: int, has_decimal_commas: bool) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-")
    try:
        if isfinite(value := float(text.replace(",", ".") if has_decimal_commas else text)):
            return value
    except ValueError:
        pass
    raise InputError(f"line {line} has {cell!r} where a number should be")
