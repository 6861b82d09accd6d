"""Markdown tables, printed row by row as the results come."""


def print_header(*headings: str) -> None:
    """Start a table, after an empty line."""
    print()
    print_row(*headings)
    print("|---" * len(headings) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
