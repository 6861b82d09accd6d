"""Progress bars and messages, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_SECONDS_BEFORE_ESTIMATE = 3.0  # The time left is shown only after this much work.
_is_quiet = ContextVar("is_quiet", default=False)


class _Bar(tqdm):
    """A progress bar whose estimate of the time left omits the first item, which includes setup."""

    _first_update: tuple[float, float] | None = None  # The count and the time after that item.

    def update(self, n: float | None = 1) -> bool | None:
        if self._first_update is None:
            self._first_update = (self.n + n, time.monotonic())
        return super().update(n)

    @property
    def format_dict(self) -> dict[str, object]:
        """The values that tqdm shows, with the rate measured since the first update."""
        values = super().format_dict
        if self._first_update is not None:
            first_count, first_time = self._first_update
            seconds = time.monotonic() - first_time
            if seconds > _SECONDS_BEFORE_ESTIMATE and self.n > first_count:
                return values | {"rate": (self.n - first_count) / seconds}
        return values | {"rate": 0}


def progress(title: str, unit: str, total: float | None = None, done: float = 0) -> tqdm:
    """Return a progress bar. If standard error is not a terminal, the bar is seldom redrawn.

    Give a total only if it is known, because the bar then shows the time that is left.
    """
    redraw_seconds = 0.2 if sys.stderr.isatty() else 20
    return _Bar(
        desc=title,
        unit=f" {unit}",
        total=total,
        initial=done,
        mininterval=redraw_seconds,
        maxinterval=redraw_seconds,
        disable=_is_quiet.get(),
    )


def announce(message: str) -> None:
    """Print a message to standard error without breaking a progress bar."""
    if not _is_quiet.get():
        tqdm.write(message, file=sys.stderr)


@contextmanager
def quietly() -> Iterator[None]:
    """Show no progress bar and no message from this thread during a block."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)
