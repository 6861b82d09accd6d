"""Markdown tables: printed row by row as the results come, or put into a page of the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table's text."""
    header, *lines = (f"| {' | '.join(cells)} |" for cells in [headings, *rows])
    return "\n".join([header, "|---" * len(headings) + "|", *lines])


def page_with_table(
    page: Path,
    mark: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    missing: list[str],
) -> str:
    """Return a page's text, with a new table from a mark up to the next heading or the end.

    Args:
        missing: The names of what has not been measured, for a line below the table.
    """
    lines = [markdown_table(headings, rows)]
    if missing:
        lines += ["", f"Not measured: {', '.join(missing)}."]
    table = "\n".join([mark, "", *lines, ""])
    text = page.read_text(encoding="utf-8")
    return re.sub(rf"{re.escape(mark)}.*?(?=\n#|\Z)", lambda _: table, text, flags=re.S)


def in_percent(figure: Sequence[float | None]) -> str:
    """Return a stored share and its error as a table's cell, which is empty if there is none."""
    # Adding 0.0 turns -0.0 into 0.0.
    return " ± ".join(f"{round(100 * x, 1) + 0.0:.1f}" for x in figure if x is not None)


def print_header(*headings: str) -> None:
    """Start a table, after an empty line."""
    print()
    print_row(*headings)
    print("|---" * len(headings) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
