"""The part of a step that holds a flow rate."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import eye_array

from hydroenv.fem.physics import FlowRate
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.slots import Slots


class Drive:
    """A step is solved with the last drive. Its response to one more unit of that is linear, and is
    found once for each time step; so much of it is added as the flow rate still lacks.

    Attributes:
        load: [slot of the velocity] what a drive of 1 adds to the momentum equation.
    """

    def __init__(self, rate: FlowRate, weights: np.ndarray, slots: Slots) -> None:
        self._at, self._integral = slots, rate.integral
        self.load = np.outer(weights, rate.direction).ravel()[slots.order["velocity"]]
        self.slot, self._lack, self._more = slots.of("drive"), slots.take(1), slots.take(1)

    def predict(self, u: range) -> list[Operation]:
        terms = {self._at.one: np.array([[self._integral]]), u: -self.load[None]}
        return [*self._at.sum(self._lack, terms)]

    def solve(
        self, dt: float, correction: range, respond: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[list[Operation], range]:
        """The operations, and the slot of what the drive has gained."""
        at, response, one = self._at, respond(self.load), eye_array(1)
        gain = 1 / (self.load @ response)
        added = {correction: eye_array(len(correction)), self._more: response[:, None]}
        return [
            *at.sum(
                self._more, {self._lack: gain * one, correction: -gain * self.load[None]}, dt=dt
            ),
            *at.averaged(self._more),
            *at.sum(correction, added, dt=dt),
            *at.sum(self.slot, {self.slot: one, self._more: one}, dt=dt),
        ], self._more
