"""Frames into a GIF or an MP4."""

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import replacing

AddFrame = Callable[[np.ndarray], None]
"""Takes [row, column, 3] bytes."""


def require_encoder(path: Path) -> None:
    if path.suffix.lower() not in _ENCODERS:
        raise InputError(f"An animation's name must end in {' or '.join(_ENCODERS)}, not '{path}'.")
    if path.suffix.lower() == ".mp4":
        require("imageio_ffmpeg", extra="plot")


@contextmanager
def movie(path: Path, fps: float) -> Iterator[AddFrame]:
    """Gives a function that adds a frame. The file appears, whole, when the block ends."""
    require_encoder(path)
    with replacing(path) as file, _ENCODERS[path.suffix.lower()](file, fps) as add:
        yield add


@contextmanager
def _gif(file: BinaryIO, fps: float) -> Iterator[AddFrame]:
    """The frames wait in memory, at one byte a pixel."""
    from PIL import Image

    # These cover rare colours, as an actuator's. One round of k-means then keeps white white.
    colours: dict[str, Any] = {"method": Image.Quantize.MAXCOVERAGE, "kmeans": 10**9}
    frames: list[Image.Image] = []
    yield lambda frame: frames.append(Image.fromarray(frame).quantize(**colours))
    first, *rest = frames
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)


@contextmanager
def _mp4(file: BinaryIO, fps: float) -> Iterator[AddFrame]:
    """Each frame goes to the encoder at once."""
    with TemporaryDirectory() as folder:
        draft = Path(folder, "movie.mp4")
        with closing(encoder := _h264(draft, fps)):
            next(encoder)
            yield encoder.send
        with draft.open("rb") as encoded:
            shutil.copyfileobj(encoded, file)


def _h264(path: Path, fps: float) -> Generator[None, np.ndarray, None]:
    """Is sent frames. FFmpeg starts with the first, as it must be told their size."""
    from imageio_ffmpeg import write_frames

    frame = yield
    to_even = [(0, side % 2) for side in frame.shape[:2]] + [(0, 0)]  # As H.264 needs.
    rows, columns, _ = np.pad(frame, to_even).shape
    settings = {"fps": fps, "quality": 7, "macro_block_size": 2, "output_params": ["-threads", "1"]}
    with closing(write_frames(path, (columns, rows), **settings)) as ffmpeg:
        next(ffmpeg)
        while True:
            ffmpeg.send(np.ascontiguousarray(np.pad(frame, to_even, mode="edge")))
            frame = yield


_ENCODERS = {".gif": _gif, ".mp4": _mp4}
