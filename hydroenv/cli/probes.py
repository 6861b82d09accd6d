"""A table of probes, as spreadsheets and scripts save it."""

import csv
import re
from math import isfinite
from pathlib import Path

from hydroenv.runtime.errors import InputError

MAX_BYTES = 20_000_000
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's error.
_NAMES_AXIS = re.compile(r"(?:([xy])|points[:_ ]([01]))(?:\s*[(\[/].*)?", re.IGNORECASE)


def read_probes(path: Path) -> list[list[float]]:
    """The columns x and y; or if no header names them, the only two."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        return _points(path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text: save it as CSV UTF-8"
    except OSError as error:
        cause = str(error.strerror)
    except (InputError, csv.Error) as error:
        cause = str(error)
    raise InputError(f"Cannot use the probes '{path}': {cause}.")


def _points(lines: list[str]) -> list[list[float]]:
    rows, has_decimal_commas = _rows(lines)
    header = next((number for number, cells in rows.items() if _columns(cells)), 0)
    columns = _columns(rows[header]) if header else [0, 1]
    width, points = len(rows[header]) if header else 2, []
    for number, cells in rows.items():
        if number <= header or _COMMENT.match(cells[0]):
            continue
        if not max(columns) < len(cells) <= width:
            remedy = "" if header else ": give two, or a header that names the columns x and y"
            raise InputError(f"line {number} has {len(cells)} entries, not {width}{remedy}")
        points.append([_number(cells[i], number, has_decimal_commas) for i in columns])
    if not points:
        raise InputError("it holds no point")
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


def _columns(cells: list[str]) -> list[int]:
    """Those of x and y, if these cells are a header. ParaView calls them Points:0 and Points:1."""
    found = [_NAMES_AXIS.fullmatch(cell.lstrip("# ")) for cell in cells]
    axes = [match and "xy01".index((match[1] or match[2]).lower()) % 2 for match in found]
    return [axes.index(0), axes.index(1)] if axes.count(0) == axes.count(1) == 1 else []


def _number(cell: str, line: int, has_decimal_commas: bool) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-")
    try:
        if isfinite(value := float(text.replace(",", ".") if has_decimal_commas else text)):
            return value
    except ValueError:
        pass
    raise InputError(f"line {line} has {cell!r} where a number should be")
