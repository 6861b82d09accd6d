"""A frame's colours: a scalar's colour scale, and the colours of marks and actuators."""

import numpy as np

from hydroenv.viz.shown import SOLID, Range, Scalar, interpolate_colours

_LEVEL_COUNT = 2001  # Odd, so that the middle of a range has a level.
# The marks' indices in a palette, and their colours.
NO_FLUID, WALL, PROBE, SENSOR = range(_LEVEL_COUNT, _LEVEL_COUNT + 4)
_MARK_COLOURS = [SOLID, (70, 70, 70), (0, 0, 0), (255, 170, 0)]
_ACTUATOR_COLOURS = [(170, 40, 220), (20, 95, 60), (40, 240, 70)]  # At an action of -1, 0 and 1.


class Palette:
    """A look-up table of colours for one scalar over one range.

    Attributes:
        colours: [index, 3] bytes for the scalar's levels, and then for the marks.
    """

    def __init__(self, scalar: Scalar, value_range: Range) -> None:
        self._range = value_range
        level_colours = scalar.colours(value_range, np.linspace(*value_range, _LEVEL_COUNT))
        self.colours = np.vstack([level_colours.round(), _MARK_COLOURS]).astype(np.uint8)

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Return the values as fractional levels, unclipped so that they can be interpolated."""
        low, high = self._range
        return ((values - low) * ((_LEVEL_COUNT - 1) / (high - low)) + 0.5).astype(np.float32)

    def indices(self, levels: np.ndarray) -> np.ndarray:
        """Return the index in `colours` of each fractional level, clipped to the range."""
        return levels.clip(0, _LEVEL_COUNT - 1).astype(np.int16)


def actuator_colours(actions: np.ndarray) -> np.ndarray:
    """Return the colour that shows each action, as [actuator, 3] bytes."""
    return interpolate_colours(_ACTUATOR_COLOURS, actions).astype(np.uint8)
