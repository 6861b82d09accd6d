"""The batches that a user's method trains on."""

from typing import Any

import gymnasium as gym
import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.runtime.errors import KeywordError, unknown

_BATCH_KEYWORDS = ("max_episode_steps", "autoreset_mode")
_STREAM = 0x57D1  # Keeps a batch's default seeds apart from all else that is drawn from a seed.


class BatchMaker:
    """The `make_envs` of a user's method.

    Attributes:
        id, keywords: What `gymnasium.make` or `hydroenv.sb3.make_vec_env` needs to pose the task.
    """

    def __init__(self, id: str, config: Config, seed: int) -> None:
        self.id = id
        self.keywords = config.to_keywords()
        self._rng = np.random.default_rng([seed, _STREAM])

    def __call__(self, num_envs: int, **options: Any) -> FlowVectorEnv:
        """Return a batch of the task. Its starts follow from the run's seed, unless it is seeded.

        Args:
            options: `max_episode_steps` or `autoreset_mode`, as for `gymnasium.make_vec`.
        """
        for name in options.keys() - _BATCH_KEYWORDS:
            raise KeywordError(unknown("keyword of make_envs", name, _BATCH_KEYWORDS))
        envs: Any = gym.make_vec(self.id, num_envs, **self.keywords, **options)
        episodes_of(envs).rngs = self._rng.spawn(num_envs)
        for space in (envs.action_space, envs.single_action_space):
            space.seed(int(self._rng.integers(2**32)))
        return envs
