"""The space of observations."""

import numpy as np
from gymnasium.spaces import Box


def observation_box(size: int) -> Box:
    """Return a space without bounds. The guard keeps every sensor finite, but bounds none."""
    return Box(-np.inf, np.inf, (size,), np.float32)
