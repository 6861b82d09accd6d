"""The returns of a training's episodes."""

import numpy as np

from hydroenv.io.training_file import EPISODE_COLUMNS


class Returns:
    """Attributes:
    ended: A row of `EPISODE_COLUMNS` for each episode. The steps are the training's, when it ended.
    running: [environment, 2] the length and the return of each present one.
    """

    def __init__(self, num_envs: int) -> None:
        self.ended, self.running = np.empty((0, len(EPISODE_COLUMNS))), np.zeros((num_envs, 2))

    def add(self, steps: int, rewards: np.ndarray, ends: np.ndarray) -> None:
        """One step of the batch. An episode whose beginning is unknown, as NaN, is left out."""
        self.running += np.column_stack([np.ones(len(rewards)), rewards])
        for number in np.flatnonzero(ends & ~np.isnan(self.running[:, 1])):
            self.ended = np.vstack([self.ended, [steps, number, *self.running[number]]])
        self.running[ends] = 0
