"""The part of a step that moves a body on a spring."""

import numpy as np
from scipy.sparse import eye_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.spring_coupling import ACROSS, MOTION
from hydroenv.stepping.coupling import Amendment, amendments
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.slots import Slots


class Motion:
    """The operations that couple a body on a spring to the fluid: see `coupling.py`.

    Attributes:
        wall_velocity: [velocity slot, 1] what a body's velocity of 1 adds to the prescribed one.
        relative_velocity: The slots of the velocity relative to the moving mesh. It has the same
            gradient as the absolute velocity, so its ordinary residual is that of the moving frame.
    """

    def __init__(self, physics: Physics, base_flow: np.ndarray, slots: Slots) -> None:
        assert physics.spring_coupling
        self._physics = physics
        self._base_flow = base_flow
        self._slots = slots
        wall_velocity = physics.spring_coupling.velocity.reshape(-1, 1)
        self.wall_velocity = wall_velocity[slots.order["velocity"]]
        self.relative_velocity = slots.take(len(self.wall_velocity))
        self._scratch = slots.take(1)

    def predict(self, turn: int) -> list[Operation]:
        """Return the operations that extrapolate the body's motion and find the relative velocity.

        They must follow the extrapolation of the fluid's velocity.
        """
        slots = self._slots
        extrapolations = [
            slots.extrapolation(slots.history(name, turn), self._scratch) for name in MOTION
        ]
        return [*extrapolations, *self.find_relative_velocity(turn + 1)]

    def find_relative_velocity(self, turn: int) -> list[Operation]:
        """Return the operations that fill `relative_velocity`, after `turn` steps."""
        u = self._slots.history("velocity", turn)[0]
        body_velocity = self._slots.history("body_velocity", turn)[0]
        direction = np.resize(ACROSS, (len(u), 1))
        terms = {u: eye_array(len(u)), body_velocity: -direction}
        return [*self._slots.sum(self.relative_velocity, terms)]

    def amend(self, dt: float) -> list[list[Operation]]:
        """Return for each turn the operations that make the body's equations hold after a step.

        They change only the lanes with this dt.
        """
        updates = amendments(self._physics.plane, self._base_flow, dt)
        places_after_step = [*self._slots.places[1:], self._slots.places[0]]
        by_turn = []
        for places in places_after_step:
            operations: list[Operation] = []
            for update in updates:
                operations += self._apply(update, places, dt)
            by_turn.append(operations)
        return by_turn

    def _apply(self, update: Amendment, places: np.ndarray, dt: float) -> list[Operation]:
        """Return the operations of one update, on fields whose values are in the slots `places`."""
        slots = self._slots
        state = range(len(places))
        entry_of_slot = np.argsort(places)
        defect = update.defect.values[entry_of_slot]
        change = update.change.values[entry_of_slot]
        changed_rows = np.flatnonzero(np.abs(change) > np.finfo(slots.dtype).eps * dt)
        terms = {state: eye_array(len(state)), self._scratch: change[:, None]}
        return [
            *slots.sum(self._scratch, {state: defect[None]}, dt=dt),
            *slots.average_over_span(self._scratch),
            *slots.sum(state, terms, rows=changed_rows, dt=dt),
        ]
