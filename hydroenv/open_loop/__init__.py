"""The open-loop baseline: the best signal that a search finds among those that read no sensor."""

from hydroenv.open_loop.baseline import open_loop_signal
from hydroenv.open_loop.signal import Signal

__all__ = ["Signal", "open_loop_signal"]
