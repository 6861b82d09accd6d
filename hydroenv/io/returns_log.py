"""A training's episode returns, as a table and for TensorBoard."""

from io import BytesIO
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter

from hydroenv.io.training_file import EPISODE_COLUMNS
from hydroenv.runtime.files import replacing

TABLE = "returns.csv"


class ReturnsLog:
    """A log of a training's episode returns, in `returns.csv` and in a file for TensorBoard.

    Both files are written from the training's own list of episodes. A killed training may have lost
    the last points of its log, or logged some past its last save. So a resumed training begins the
    log anew.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last_logged_step = 0
        for old_log in folder.glob("events.out.tfevents.*"):
            old_log.unlink()
        # Absolute, or a folder named like "s3:" would be taken for an address.
        self._writer = SummaryWriter(str(folder.absolute()))

    def write(self, episodes: np.ndarray) -> None:
        """Rewrite the table, and log the mean return at each step that is not logged yet.

        Args:
            episodes: Every episode so far, as rows of `EPISODE_COLUMNS`.
        """
        table = BytesIO()
        np.savetxt(
            table,
            episodes,
            fmt=["%d", "%d", "%d", "%.8g"],
            delimiter=",",
            header=",".join(EPISODE_COLUMNS),
            comments="",
        )
        with replacing(self._folder / TABLE) as file:
            file.write(table.getvalue())

        steps, *_, returns = episodes.T
        for step in np.unique(steps[steps > self._last_logged_step]):
            self._writer.add_scalar("episode/return", returns[steps == step].mean(), int(step))
            self._last_logged_step = step

    def close(self) -> None:
        """Flush and close the file for TensorBoard."""
        self._writer.close()
