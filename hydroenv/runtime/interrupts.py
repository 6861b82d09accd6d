"""Ctrl-C: delayed during code that must not be interrupted, and never lost."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_REPEAT_SECONDS = 0.01  # After this time, the finaliser that lost a Ctrl-C has returned.


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver a Ctrl-C only when the block has ended."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # In these cases a signal raises no exception in the block.
        return
    pending = []  # The arguments of each delayed call of the handler.
    signal.signal(signal.SIGINT, lambda *arguments: pending.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pending:
            handler(*pending[0])


@contextmanager
def repeating_lost_interrupts() -> Iterator[None]:
    """Deliver a Ctrl-C again if it strikes a finaliser, where Python would print it and go on."""
    former_hook = sys.unraisablehook
    timers: list[threading.Timer] = []

    def repeat_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            timer = threading.Timer(_REPEAT_SECONDS, _thread.interrupt_main)
            timers.append(timer)
            timer.start()
        else:
            former_hook(unraisable)

    sys.unraisablehook = repeat_interrupt
    try:
        yield
    finally:
        sys.unraisablehook = former_hook
        for timer in timers:
            timer.cancel()
