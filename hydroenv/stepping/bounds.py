"""The range within which a transported scalar must stay.

A temperature or a dye obeys a maximum principle: it stays within the values that its boundaries,
its jets and its sources give it. A given flux widens that range by as much as it would in a fluid
at rest, where no convection helps to carry it off. The CFL number does not show a scalar that
leaves this range, since a passive scalar has no effect on the velocity.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.scalars import Scalar
from hydroenv.runtime.arrays import Array

# A sharp front makes the elements overshoot, by up to about the range itself. A scalar may stray
# this many half-ranges from the middle, which is past any such ripple.
_MARGIN = 5
_ROUND_OFF = 1e-3  # Relative to the scalar's size. It gives a constant scalar a range too.


class _ScalarRange(NamedTuple):
    """The values that one scalar's boundaries and inputs can give it.

    Attributes:
        where: The place of the scalar's present values in `Fields.values`.
        middle, half_width: The range of its boundary values while every input is 0, with the values
            of its jets and the effect of its given fluxes.
        drift: How fast the fluxes change the scalar's mean, if nothing holds its level.
        wall_effects: [node, input] how far an input of 1 moves a boundary value.
        source_effects: [node, input] how fast an input of 1 changes the scalar in the fluid.
    """

    where: slice
    middle: float
    half_width: float
    drift: float
    wall_effects: np.ndarray
    source_effects: np.ndarray


class ScalarBounds:
    """The check that each of a flow's scalars has values that its equation could give."""

    def __init__(self, physics: Physics) -> None:
        self._control_limits = physics.limits[: len(physics.controls)]
        # The scalar w is a velocity, which the CFL number watches.
        self._ranges = [
            _range_of(scalar, physics) for scalar in physics.scalars if scalar.name != SPANWISE
        ]
        has_sources = any(scalar.source_effects.any() or scalar.drift for scalar in self._ranges)
        self._is_constant = not physics.forcings and not has_sources

    def __len__(self) -> int:
        return len(self._ranges)

    def allowed(self, signals: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Return [environment, scalar] how far each scalar may be from the middle of its range.

        Args:
            signals: [step, environment, forcing] the noise and disturbances over the interval.
            time: [environment] the time at the interval's end.
        """
        if self._is_constant:
            return self._allowed_under_controls.repeat(len(time), axis=0)
        return self._allowed(np.abs(signals).max(axis=0).clip(min=1), time)

    @cached_property
    def _allowed_under_controls(self) -> np.ndarray:
        """[1, scalar] the result of `allowed`, for a flow in which it never changes."""
        return self._allowed(max_signals=np.zeros((1, 0)), time=np.zeros(1))

    def _allowed(self, max_signals: np.ndarray, time: np.ndarray) -> np.ndarray:
        max_controls = np.broadcast_to(self._control_limits, (len(time), len(self._control_limits)))
        max_inputs = np.hstack([max_controls, max_signals])
        allowed = np.empty((len(time), len(self)))
        for number, scalar in enumerate(self._ranges):
            by_walls = (max_inputs @ scalar.wall_effects.T).max(axis=1)
            by_sources = ((max_inputs @ scalar.source_effects.T).max(axis=1) + scalar.drift) * time
            allowed[:, number] = _MARGIN * (scalar.half_width + by_walls + by_sources)
        return allowed

    def are_met(self, start: Array, end: Array, allowed: Array) -> Array:
        """Return whether one environment's scalars are in range at the end of an interval.

        A scalar may begin out of range, as in a state from a hotter flow. It then passes unless
        its distance from the middle has more than doubled.

        Args:
            start, end: The environment's `Fields.values` before and after the interval.
            allowed: [scalar] the environment's row of the result of `allowed`.
        """
        in_range = True
        for number, scalar in enumerate(self._ranges):
            limit = allowed[number]
            before = abs(start[scalar.where] - scalar.middle).max()
            after = abs(end[scalar.where] - scalar.middle).max()
            has_not_doubled = (before > limit) & (after <= 2 * before)
            in_range = in_range & ((after <= limit) | has_not_doubled)
        return in_range


def _range_of(scalar: Scalar, physics: Physics) -> _ScalarRange:
    """Return a scalar's range. Nodes at which the inputs have the same effects share one row."""
    levels = [0.0] if scalar.is_floating else scalar.values[scalar.is_fixed]
    given = np.append(levels, list(physics.jet_slots(scalar)))
    middle = float(given.min() + given.max()) / 2
    effects = np.zeros((2, len(scalar.values), len(physics.inputs)))
    for number, flow_input in enumerate(physics.inputs):
        effects[..., number] = np.abs(flow_input.on(scalar.name))
    return _ScalarRange(
        where=physics.layout.slices[scalar.name],
        middle=middle,
        half_width=np.ptp(given) / 2 + _reach_of_fluxes(scalar) + _ROUND_OFF * max(abs(middle), 1),
        drift=abs(physics.drift(scalar)),
        wall_effects=np.unique(effects[0], axis=0),
        source_effects=np.unique(effects[1], axis=0),
    )


def _reach_of_fluxes(scalar: Scalar) -> float:
    """Return how far a scalar's given fluxes take it from its level, in a fluid at rest.

    The fluxes that heat and those that cool are taken apart, as a flow may keep them apart.
    """
    parts = [scalar.flux_load.clip(min=0), scalar.flux_load.clip(max=0)]
    fields = [scalar.conducted(np.zeros(len(part)), part) for part in parts if part.any()]
    return float(sum(np.ptp(field) for field in fields))
