"""The part of a step that holds a prescribed flow rate."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import eye_array

from hydroenv.fem.parts import FlowRate
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.slots import Slots


class Drive:
    """The operations that adjust the drive, which is the uniform force that holds the flow rate.

    A step is first solved with the previous drive. The step's response to one more unit of drive
    is linear, and is computed once for each dt. The multiple of that response which restores the
    flow rate is then added.

    Args:
        weights: [node] the weights that integrate a field over the domain.

    Attributes:
        load: [velocity slot] what a drive of 1 adds to the momentum equation. Its dot product with
            the velocity is the integral that is held.
        slot: The slot of the drive.
    """

    def __init__(self, rate: FlowRate, weights: np.ndarray, slots: Slots) -> None:
        self._slots = slots
        self._target_integral = rate.integral
        self.load = np.outer(weights, rate.direction).ravel()[slots.order["velocity"]]
        self.slot = slots.of("drive")
        self._deficit = slots.take(1)
        self._increment = slots.take(1)

    def predict(self, u: range) -> list[Operation]:
        """Return the operations that find how far the extrapolated velocity `u` falls short."""
        terms = {self._slots.one: np.array([[self._target_integral]]), u: -self.load[None]}
        return [*self._slots.sum(self._deficit, terms)]

    def solve(
        self, dt: float, correction: range, respond: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[list[Operation], range]:
        """Return the operations that restore the flow rate, and the slot of the drive's increment.

        Args:
            correction: The slots of the velocity's correction, solved with the previous drive.
            respond: A function that returns the velocity's response to a load in one step.
        """
        slots = self._slots
        response = respond(self.load)
        gain = 1 / (self.load @ response)
        one = eye_array(1)
        increment_terms = {self._deficit: gain * one, correction: -gain * self.load[None]}
        correction_terms = {
            correction: eye_array(len(correction)),
            self._increment: response[:, None],
        }
        operations: list[Operation] = [
            *slots.sum(self._increment, increment_terms, dt=dt),
            *slots.average_over_span(self._increment),
            *slots.sum(correction, correction_terms, dt=dt),
            *slots.sum(self.slot, {self.slot: one, self._increment: one}, dt=dt),
        ]
        return operations, self._increment
