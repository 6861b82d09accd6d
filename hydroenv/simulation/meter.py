"""Counting the actions that this process simulates, in whichever environment and thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_counters: list[Callable[[int], None]] = []


def count_steps(steps: int) -> None:
    """Tell the counters that one action of so many environments is about to be simulated."""
    for counter in _counters:
        counter(steps)


@contextmanager
def counting_steps(counter: Callable[[int], None]) -> Iterator[None]:
    """Call a function before each step during a block. If it raises, the step is not taken.

    Args:
        counter: It gets the number of environments that take the step.
    """
    _counters.append(counter)
    try:
        yield
    finally:
        _counters.remove(counter)
