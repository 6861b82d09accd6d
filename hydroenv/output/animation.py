"""A run as an animated GIF."""

from math import ceil
from pathlib import Path

from PIL import Image

from hydroenv.envs.single import FlowEnv

MAX_FRAMES = 200  # They wait in memory, and take some 40 kB each in the file.


class Animation:
    """Frames of an environment, evenly spread over a run of any length."""

    def __init__(self, env: FlowEnv) -> None:
        self._env = env
        self._frames: list[Image.Image] = []

    def on_step(self, step: int, steps: int) -> None:
        if step % ceil(steps / MAX_FRAMES) == 0:
            frame = Image.fromarray(self._env.render())
            self._frames.append(frame.quantize(method=Image.Quantize.MAXCOVERAGE))

    def save(self, path: Path) -> None:
        first, *rest = self._frames
        milliseconds = 1000 / self._env.metadata["render_fps"]
        first.save(path, save_all=True, append_images=rest, duration=milliseconds, loop=0)
