"""The range within which a transported scalar must stay.

A temperature or a dye obeys a maximum principle: it stays within the values that its boundaries
and its sources give it. The CFL number cannot see one that leaves them, since a passive scalar has
no effect on the velocity.
"""

from typing import NamedTuple

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.runtime.arrays import Array, library_of

# A sharp front makes the elements overshoot, by up to about the range itself. This many times the
# half range is past any such ripple.
_MARGIN = 5
_ROUND_OFF = 1e-3  # Of the scalar's size, for one that should not change at all.


class _Range(NamedTuple):
    """What one scalar's boundaries and inputs can make of it.

    Attributes:
        where: Its present values, among those of the fields.
        at_walls, in_fluid: [node, input] how far an input of 1 can move it, and how fast.
    """

    where: slice
    middle: float
    half_width: float
    at_walls: np.ndarray
    in_fluid: np.ndarray


class ScalarBounds:
    """Tells whether each of a flow's scalars is still one that its equation could give."""

    def __init__(self, physics: Physics) -> None:
        self._limits = physics.limits[: len(physics.controls)]
        self._ranges: list[_Range] = []
        for scalar in physics.scalars:
            if scalar.name == SPANWISE:  # That is a velocity, which the CFL number watches.
                continue
            prescribed = scalar.values[scalar.is_fixed]
            middle = float(prescribed.min() + prescribed.max()) / 2
            half_width = np.ptp(prescribed) / 2 + _ROUND_OFF * max(abs(middle), 1)
            effects = np.zeros((2, len(scalar.values), len(physics.inputs)))
            for number, each in enumerate(physics.inputs):
                effects[..., number] = np.abs(each.on(scalar.name))
            at_walls, in_fluid = (np.unique(effect, axis=0) for effect in effects)
            where = physics.layout.slices[scalar.name]
            self._ranges.append(_Range(where, middle, half_width, at_walls, in_fluid))

    def __len__(self) -> int:
        return len(self._ranges)

    def allowed(self, signals: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Return [environment, scalar] how far each may be from the middle of its range.

        Args:
            signals: [step, environment, forcing] over the interval.
            time: [environment] at the interval's end.
        """
        limits = np.broadcast_to(self._limits, (len(time), len(self._limits)))
        sizes = np.hstack([limits, np.abs(signals).max(axis=0).clip(min=1)])
        allowed = np.empty((len(time), len(self)))
        for number, scalar in enumerate(self._ranges):
            by_walls = (sizes @ scalar.at_walls.T).max(axis=1)
            by_sources = (sizes @ scalar.in_fluid.T).max(axis=1) * time
            allowed[:, number] = _MARGIN * (scalar.half_width + by_walls + by_sources)
        return allowed

    def hold(self, start: Array, end: Array, allowed: Array) -> Array:
        """Return whether one environment's scalars are in range at the end of an interval.

        One that began out of range, as in a state of a hotter flow, need only not have doubled.

        Args:
            start, end: The values of its fields.
        """
        xp = library_of(allowed)
        holds = xp.ones_like(allowed.sum(), dtype=bool)
        for scalar, limit in zip(self._ranges, allowed, strict=True):
            before = abs(start[scalar.where] - scalar.middle).max()
            after = abs(end[scalar.where] - scalar.middle).max()
            holds = holds & (after <= xp.where(before > limit, 2 * before, limit))
        return holds
