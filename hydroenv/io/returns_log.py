"""A training's episode returns, as a table and for TensorBoard."""

from io import BytesIO
from pathlib import Path

import numpy as np

from hydroenv.io.training_file import EPISODE_COLUMNS
from hydroenv.runtime.errors import require
from hydroenv.runtime.files import replacing

require("tensorboardX", extra="train")

from tensorboardX import SummaryWriter  # noqa: E402

TABLE = "returns.csv"


class ReturnsLog:
    """Writes both from the training's own list of episodes.

    A killed training may have lost the last points of its log, or logged some past its last save.
    So a training that goes on begins the log anew.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._done = 0
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        # Absolute, or a folder named like "s3:" would be taken for an address.
        self._writer = SummaryWriter(str(folder.absolute()))

    def write(self, episodes: np.ndarray) -> None:
        """All of them so far, as rows of `EPISODE_COLUMNS`."""
        formats, header = ["%d", "%d", "%d", "%.8g"], ",".join(EPISODE_COLUMNS)
        np.savetxt(table := BytesIO(), episodes, formats, ",", header=header, comments="")
        with replacing(self._folder / TABLE) as file:
            file.write(table.getvalue())
        steps, *_, returns = episodes.T
        for step in np.unique(steps[steps > self._done]):
            self._writer.add_scalar("episode/return", returns[steps == step].mean(), int(step))
            self._done = step

    def close(self) -> None:
        self._writer.close()
