"""A body's motion in Firedrake."""

from collections.abc import Callable

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.spaces import Spaces
from hydroenv.fem.spring_coupling import ACROSS, MOTION
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.coupling import amendments
from hydroenv.stepping.engines.firedrake.blocks import set_constant
from hydroenv.stepping.engines.firedrake.nodal import NodalFields, combine
from hydroenv.stepping.ipcs import EXTRAPOLATION


class Motion:
    """Attributes:
    new: The extrapolated values, with which a step is taken.
    frame, moves: The velocity of the mesh, and what that adds to the prescribed one.
    """

    def __init__(self, physics: Physics, spaces: Spaces, state: NodalFields) -> None:
        assert physics.spring_coupling
        self._physics, self._state, self._amount = physics, state, fd.Function(spaces.R)
        self.new = {name: fd.Function(spaces.R) for name in MOTION}
        self.frame = self.new["body_velocity"] * fd.Constant(ACROSS)
        self.moves = self.new["body_velocity"] * spaces.function(
            spaces.V, physics.spring_coupling.velocity
        )

    def predict(self) -> None:
        for name, guess in self.new.items():
            guess.assign(combine(EXTRAPOLATION, self._state.levels[name]))

    def amender(self, base_flow: np.ndarray, dt: float) -> Callable[[], None]:
        found = [
            (self._state.dot(lack), self._state.paired_with(change))
            for lack, change in amendments(self._physics, base_flow, dt)
        ]

        def amend() -> None:
            for lack, pairs in found:
                set_constant(self._amount, fd.assemble(lack))
                for function, change in pairs:
                    function.assign(function + self._amount * change)

        return amend
