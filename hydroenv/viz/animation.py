"""A run's frames, as a GIF or an MP4."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import ceil
from pathlib import Path

import numpy as np

from hydroenv.viz.movies import movie

MAX_GIF_FRAMES = 200  # A GIF's frames wait in memory, and take some 40 kB each in the file.


@contextmanager
def animations(
    render: Callable[[], np.ndarray], fps: float, paths: Sequence[Path]
) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback `on_step(step, steps)` that adds the rendered frame to a movie at each path.

    An MP4 gets every step. A GIF gets at most `MAX_GIF_FRAMES` evenly spaced steps. The choice is
    made here, and not by the encoders, so that a step which no movie shows is never rendered.
    """
    with ExitStack() as stack:
        frame_adders = {path: stack.enter_context(movie(path, fps)) for path in paths}

        def on_step(step: int, steps: int) -> None:
            for path, add_frame in frame_adders.items():
                stride = ceil(steps / MAX_GIF_FRAMES) if path.suffix == ".gif" else 1
                if step % stride == 0:
                    add_frame(render())

        yield on_step
