"""Progress of long work, on standard error."""

import sys
import time
from typing import Any

from tqdm import tqdm

_TRUSTED_AFTER = 3.0  # Seconds of work that an estimate of the time left needs.


class _Bar(tqdm):
    """Estimates the time left only from the work after the first item, which includes set-up."""

    _first: tuple[float, float] | None = None  # The count and the time when that was done.

    def update(self, n: float | None = 1) -> bool | None:
        if self._first is None:
            self._first = self.n + n, time.monotonic()
        return super().update(n)

    @property
    def format_dict(self) -> dict[str, Any]:
        shown = super().format_dict
        count, began = self._first or (self.n, time.monotonic())
        seconds = time.monotonic() - began
        if seconds > _TRUSTED_AFTER and self.n > count:
            return shown | {"rate": (self.n - count) / seconds}
        return shown | {"rate": 0}


def progress(title: str, unit: str, total: float | None = None, done: float = 0) -> tqdm:
    """A progress bar, which is redrawn seldom when it goes to a log.

    Give a total only if it is known, as the bar then tells the time that is left.
    """
    seconds = 0.2 if sys.stderr.isatty() else 20
    return _Bar(
        desc=title,
        unit=f" {unit}",
        total=total,
        initial=done,
        mininterval=seconds,
        maxinterval=seconds,
    )


def announce(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
