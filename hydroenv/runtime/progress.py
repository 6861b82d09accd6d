"""Progress of long work, on standard error."""

import sys

from tqdm import tqdm


def progress(title: str, unit: str, total: float | None = None, done: float = 0) -> tqdm:
    """A progress bar, which is redrawn seldom when it goes to a log."""
    seconds = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        desc=title,
        unit=f" {unit}",
        total=total,
        initial=done,
        mininterval=seconds,
        maxinterval=seconds,
    )


def announce(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
