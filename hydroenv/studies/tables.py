"""A study's results as plain text, CSV and LaTeX. A user's names stay text in each."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from hydroenv.studies.comparison import Block, Duel, Line
from hydroenv.studies.statistics import Interval


def _greek_in_latex(letter: str) -> str:
    name = unicodedata.name(letter).rpartition(" ")[2].lower().replace("lamda", "lambda")
    return f"$\\{name.capitalize() if letter.isupper() else name}$"


_FORMULA_SIGNS = ("=", "+", "-", "@")  # A spreadsheet runs a cell that begins with one of these.
_LATEX_OF_CHARACTER = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the end of a row, a bracket or a star would be taken for an option of `\\`.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",  # After "!" or "?", it would turn that sign upside down.
    # pdfLaTeX stops at these characters, unless they are written as mathematics.
    **{letter: _greek_in_latex(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "\N{MINUS SIGN}": "$-$",
}
_HEADINGS = ("method", "seeds", "failed", "score, %", "saving, %", "steps", "CPU seconds")


def block_as_text(block: Block) -> list[str]:
    """Return the lines of a block's table, without its title."""
    return _aligned([_HEADINGS, *map(_cells, block.lines)])


def duels_as_text(duels: Iterable[Duel]) -> list[str]:
    """Return the lines of the table of probabilities."""
    headings = ("probability, %, that", "tasks", "in score", "in saving")
    return _aligned([headings, *map(_cells_of_duel, duels)])


def as_csv(columns: Iterable[str], rows: Sequence[Mapping[str, object]]) -> str:
    """Return rows as CSV. All text is quoted, and an undefined number is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_as_cell, columns))
    writer.writerows(map(_as_cell, row.values()) for row in rows)
    return text.getvalue()


def blocks_as_latex(blocks: Sequence[Block], notes: Sequence[str]) -> str:
    """Return a `tabular` with a group of lines for each block."""
    headings = ("Method", "Seeds", "Failed", "Score (%)", "Saving (%)", "Steps", "CPU (s)")
    body = []
    for block in blocks:
        title = rf"\multicolumn{{{len(headings)}}}{{l}}{{\textit{{{_escaped(block.title)}}}}}"
        body += [r"\midrule", _latex_row([title])]
        body += [_latex_line(*_cells(line)) for line in block.lines]
    return _tabular(headings, body, notes)


def duels_as_latex(duels: Iterable[Duel], notes: Sequence[str]) -> str:
    """Return a `tabular` of the probabilities."""
    headings = ("Probability (%) that", "Tasks", "In score", "In saving")
    lines = [_latex_line(*_cells_of_duel(duel)) for duel in duels]
    return _tabular(headings, [r"\midrule", *lines], notes)


def _tabular(headings: Sequence[str], body: Sequence[str], notes: Sequence[str]) -> str:
    """Return a `tabular` for the package booktabs, after a comment for each note."""
    comments = [f"% {' '.join(note.split())}" for note in notes]
    columns = "l" + "r" * (len(headings) - 1)
    head = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _latex_row(map(_escaped, headings))]
    return "\n".join([*comments, *head, *body, r"\bottomrule", r"\end{tabular}", ""])


def _cells_of_duel(duel: Duel) -> tuple[str, ...]:
    return (
        f"{duel.first} beats {duel.second}",
        str(duel.cases),
        in_percent(duel.score, digits=0),
        in_percent(duel.saving, digits=0),
    )


def _cells(line: Line) -> tuple[str, ...]:
    return (
        line.method,
        str(line.seeds),
        str(line.failed),
        in_percent(line.score),
        in_percent(line.saving),
        f"{line.steps:,.0f}",
        f"{line.seconds:,.1f}",
    )


def in_percent(interval: Interval, digits: int = 1) -> str:
    """Return a text such as "12.0 [11.1, 12.4]", without the bounds if there are none."""
    value, low, high = (f"{100 * share:z.{digits}f}" for share in interval)
    if math.isnan(interval.value):
        return "undefined"
    return value if math.isnan(interval.low) else f"{value} [{low}, {high}]"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows as lines, with the first column flush left and the others flush right."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "   ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    ]


def _as_cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS):
        return f"'{value}"
    return value


def _latex_line(name: str, *numbers: str) -> str:
    return _latex_row([_escaped(name), *(number.replace("-", "$-$") for number in numbers)])


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    escaped = "".join(_LATEX_OF_CHARACTER.get(character, character) for character in text)
    return re.sub(r"-(?=-)", "-{}", " ".join(escaped.split()))  # Two hyphens would become a dash.
