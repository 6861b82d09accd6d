"""A training's episode returns, as a table and for TensorBoard."""

from io import BytesIO
from pathlib import Path

import numpy as np

from hydroenv.control.training.returns import COLUMNS
from hydroenv.runtime.errors import InstallationError, require
from hydroenv.runtime.files import replacing
from hydroenv.runtime.progress import announce

TABLE = "returns.csv"


class ReturnsLog:
    """Args:
    done: The training's steps so far. TensorBoard drops what a killed one logged past those.
    """

    def __init__(self, folder: Path, done: int) -> None:
        self._folder, self._done, self._writer = folder, done, None
        try:
            require("tensorboardX", extra="train")
        except InstallationError as error:  # The first release trained without it.
            announce(f"No log is written for TensorBoard. {error}")
        else:
            from tensorboardX import SummaryWriter

            # Absolute, or a folder named like "s3:" would be taken for an address.
            self._writer = SummaryWriter(str(folder.absolute()), purge_step=done + 1)

    def write(self, episodes: np.ndarray) -> None:
        """All of them so far, as rows of `COLUMNS`."""
        formats, header = ["%d", "%d", "%d", "%.8g"], ",".join(COLUMNS)
        np.savetxt(table := BytesIO(), episodes, formats, ",", header=header, comments="")
        with replacing(self._folder / TABLE) as file:
            file.write(table.getvalue())
        steps, *_, returns = episodes.T
        for step in np.unique(steps[steps > self._done]) if self._writer else ():
            self._writer.add_scalar("episode/return", returns[steps == step].mean(), int(step))  # type: ignore[union-attr]
            self._done = step

    def close(self) -> None:
        if self._writer:
            self._writer.close()
