"""A frame's colours: those of a scalar across its range, and those of the marks."""

import numpy as np

from hydroenv.viz.shown import SOLID, Range, Shown, shades

_LEVELS = 2001  # Odd, so that the middle of a range has one.
NO_FLUID, WALL, PROBE, SENSOR = range(_LEVELS, _LEVELS + 4)
_FLAT = [SOLID, (70, 70, 70), (0, 0, 0), (255, 170, 0)]
_ACTUATOR = [(170, 40, 220), (20, 95, 60), (40, 240, 70)]  # At a control of -1, 0 and 1.


class Palette:
    """Attributes:
    colours: [index, 3] bytes for the scalar's levels, and then for the marks.
    """

    def __init__(self, shown: Shown, ends: Range) -> None:
        self._ends, scale = ends, shown.colours(ends, np.linspace(*ends, _LEVELS))
        self.colours = np.vstack([scale.round(), _FLAT]).astype(np.uint8)

    def levels(self, values: np.ndarray) -> np.ndarray:
        """They are not yet cut to the range, so they can still be interpolated."""
        low, high = self._ends
        return ((values - low) * ((_LEVELS - 1) / (high - low)) + 0.5).astype(np.float32)

    def indices(self, levels: np.ndarray) -> np.ndarray:
        return levels.clip(0, _LEVELS - 1).astype(np.int16)


def actuator_colours(actions: np.ndarray) -> np.ndarray:
    """[actuator, 3] bytes."""
    return shades(_ACTUATOR, actions).astype(np.uint8)
