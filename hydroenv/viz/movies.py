"""Writing frames to a GIF with Pillow, or to an MP4 with imageio-ffmpeg."""

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import replacing

AddFrame = Callable[[np.ndarray], None]
"""A function that adds a frame of [row, column, 3] bytes to a movie."""


@contextmanager
def movie(path: Path, fps: float) -> Iterator[AddFrame]:
    """Yield a function that adds a frame. The file appears, whole, when the block ends."""
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4"):
        raise InputError(f"An animation's name must end in .gif or .mp4, not '{path}'.")
    if suffix == ".mp4":
        require("imageio_ffmpeg", extra="plot")
    writer = _gif_writer if suffix == ".gif" else _mp4_writer
    with replacing(path) as file, writer(file, fps) as add_frame:
        yield add_frame


@contextmanager
def _gif_writer(file: BinaryIO, fps: float) -> Iterator[AddFrame]:
    """Collect frames, and save them with Pillow when the block ends.

    Each frame is quantized as it arrives, rather than by `save`, so that it waits in memory at one
    byte a pixel. Maximum coverage keeps rare colours, such as an actuator's. One round of k-means
    then keeps white white.
    """
    from PIL import Image

    frames: list[Image.Image] = []

    def add_frame(frame: np.ndarray) -> None:
        image = Image.fromarray(frame)
        frames.append(image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=10**9))

    yield add_frame
    first, *rest = frames
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)


@contextmanager
def _mp4_writer(file: BinaryIO, fps: float) -> Iterator[AddFrame]:
    """Stream frames to FFmpeg, which starts at the first frame as it must be told their size.

    H.264 needs even sides. An odd side gets a copy of its last pixels, because imageio-ffmpeg would
    resample the whole frame instead. FFmpeg cannot write an MP4 to an open file, so it writes a
    temporary one. Matplotlib's writers are of no use here: they take figures, not arrays.
    """
    from imageio_ffmpeg import count_frames_and_secs, write_frames

    ffmpeg: Generator[None, np.ndarray | None, None] | None = None

    def add_frame(frame: np.ndarray) -> None:
        nonlocal ffmpeg
        rows, columns, _ = frame.shape
        frame = np.pad(frame, [(0, rows % 2), (0, columns % 2), (0, 0)], mode="edge")
        if ffmpeg is None:
            size = (frame.shape[1], frame.shape[0])
            ffmpeg = write_frames(
                draft, size, fps=fps, quality=7, macro_block_size=2, output_params=["-threads", "1"]
            )
            cleanup.enter_context(closing(ffmpeg))
            next(ffmpeg)
        ffmpeg.send(np.ascontiguousarray(frame))

    with TemporaryDirectory() as folder:
        draft = Path(folder, "movie.mp4")
        with ExitStack() as cleanup:
            yield add_frame
        count_frames_and_secs(draft)  # It raises if FFmpeg failed, which `write_frames` does not.
        with draft.open("rb") as encoded:
            shutil.copyfileobj(encoded, file)
