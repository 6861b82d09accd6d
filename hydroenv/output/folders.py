"""Where a run's results go."""

from itertools import count
from pathlib import Path


def new_run_folder(parent: Path, name: str) -> Path:
    """Make the first of name-1, name-2, ... that is free, so that no result is overwritten."""
    parent.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        try:
            (folder := parent / f"{name}-{next(numbers)}").mkdir()
        except FileExistsError:
            continue
        return folder
