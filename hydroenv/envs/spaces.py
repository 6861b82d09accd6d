"""The space of observations."""

from copy import deepcopy
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
from gymnasium.spaces import Box

_LARGEST = np.finfo(np.float32).max


def observation_box(size: int) -> Box:
    """No bounds: the guard keeps every sensor finite, but no more."""
    return _Unbounded(-np.inf, np.inf, (size,), np.float32)


class _Unbounded(Box):
    """Equal also to the box of all finite float32 values, which has the same members.

    Models saved with hydroenv 0.1.0 hold that box, and Stable-Baselines3 loads a model only
    beside an environment whose space equals the saved one.
    """

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) or Box(-_LARGEST, _LARGEST, self.shape, np.float32) == other

    def __reduce__(self) -> tuple:
        """Files get a plain `Box`, so that a model loads without hydroenv."""
        return Box, (self.low, self.high), vars(self)

    def __deepcopy__(self, memo: dict) -> Box:
        duplicate = observation_box(self.shape[0])
        vars(duplicate).update(deepcopy(vars(self), memo))
        return duplicate


# A space that a worker process sends to its parent stays what it is.
ForkingPickler.register(_Unbounded, lambda box: (observation_box, box.shape, vars(box)))
