"""A run's frames, as a GIF or an MP4."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import ceil
from pathlib import Path

import numpy as np

from hydroenv.viz.movies import movie

MAX_GIF_FRAMES = 200  # They wait in memory, and take some 40 kB each in the file.


@contextmanager
def animations(
    render: Callable[[], np.ndarray], fps: float, paths: Sequence[Path]
) -> Iterator[Callable[[int, int], None]]:
    """Gives an `on_step` for a run. An MP4 gets every step, and a GIF some evenly spread ones."""
    with ExitStack() as stack:
        adders = {p: stack.enter_context(movie(p, fps)) for p in paths}

        def on_step(step: int, steps: int) -> None:
            for path, add in adders.items():
                if path.suffix != ".gif" or step % ceil(steps / MAX_GIF_FRAMES) == 0:
                    add(render())

        yield on_step
