"""The returns of a training's episodes."""

import numpy as np

from hydroenv.io.training_file import EPISODE_COLUMNS


class Returns:
    """The lengths and the returns of a batch's episodes.

    Attributes:
        ended: A row of `EPISODE_COLUMNS` for each episode that has ended. The column "steps"
            counts the steps of the whole training up to that end.
        running: [environment, 2] the length and the return so far of each current episode. They
            are NaN if the episode's beginning is unknown.
    """

    def __init__(self, num_envs: int) -> None:
        self.ended = np.empty((0, len(EPISODE_COLUMNS)))
        self.running = np.zeros((num_envs, 2))

    def add(self, total_steps: int, rewards: np.ndarray, has_ended: np.ndarray) -> None:
        """Add one step of the batch. An episode whose beginning is unknown gets no row.

        Args:
            total_steps: The steps of all environments so far, with this one.
            has_ended: [environment] whether this step ended the episode.
        """
        self.running[:, 0] += 1
        self.running[:, 1] += rewards
        is_known = ~np.isnan(self.running[:, 1])
        for environment in np.flatnonzero(has_ended & is_known):
            length, episode_return = self.running[environment]
            row = np.array([total_steps, environment, length, episode_return])
            self.ended = np.vstack([self.ended, row])
        self.running[has_ended] = 0
