"""The part of a step that moves a body."""

import numpy as np
from scipy.sparse import eye_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.spring_coupling import ACROSS, MOTION
from hydroenv.stepping.coupling import amendments
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.slots import Slots


class Motion:
    """Attributes:
    moves: [slot of the velocity, 1] what a body's velocity of 1 adds to the prescribed one.
    relative: The slots of the velocity past the mesh. It has the gradient of the absolute one, so
        the usual residual of it is that of the moving frame.
    """

    def __init__(self, physics: Physics, base_flow: np.ndarray, slots: Slots) -> None:
        assert physics.spring_coupling
        self._physics, self._base_flow, self._at = physics, base_flow, slots
        self.moves = physics.spring_coupling.velocity.reshape(-1, 1)[slots.order["velocity"]]
        self.relative, self._amount = slots.take(len(self.moves)), slots.take(1)

    def predict(self, turn: int) -> list[Operation]:
        """The velocity is extrapolated already."""
        at = self._at
        guesses = [at.extrapolation(at.history(name, turn), self._amount) for name in MOTION]
        return [*guesses, *self.find_relative(turn + 1)]

    def find_relative(self, turn: int) -> list[Operation]:
        """That of the newest level after `turn` steps."""
        u, s = (self._at.history(name, turn)[0] for name in ("velocity", "body_velocity"))
        across = np.resize(ACROSS, (len(u), 1))
        return [*self._at.sum(self.relative, {u: eye_array(len(u)), s: -across})]

    def amend(self, dt: float) -> list[list[Operation]]:
        """For each turn, in the lanes with this step."""
        at, turns = self._at, list[list[Operation]]()
        state, found = (
            range(len(at.places[0])),
            amendments(self._physics.plane, self._base_flow, dt),
        )
        for places in [*at.places[1:], at.places[0]]:
            turns.append([])
            for lack, change in found:
                row, column = (fields.values[np.argsort(places)] for fields in (lack, change))
                felt = np.flatnonzero(np.abs(column) > np.finfo(at.dtype).eps * dt)
                added = {state: eye_array(len(state)), self._amount: column[:, None]}
                turns[-1] += at.sum(self._amount, {state: row[None]}, dt=dt)
                turns[-1] += at.averaged(self._amount)
                turns[-1] += at.sum(state, added, rows=felt, dt=dt)
        return turns
