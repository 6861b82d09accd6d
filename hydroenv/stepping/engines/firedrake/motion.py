"""The motion of a body on a spring, in Firedrake. `coupling.py` explains the method."""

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
    """The displacement and the velocity of a body, whose frame the mesh follows.

    Attributes:
        new: The extrapolated displacement and velocity with which a step is taken, by name.
        mesh_velocity: The velocity of the mesh.
        wall_velocity: What the body's motion adds to the prescribed velocity on the boundary.
    """

    def __init__(self, physics: Physics, spaces: Spaces, state: NodalFields) -> None:
        assert physics.spring_coupling
        self._physics = physics
        self._state = state
        self._amount = fd.Function(spaces.R)
        self.new = {name: fd.Function(spaces.R) for name in MOTION}
        body_velocity = self.new["body_velocity"]
        self.mesh_velocity = body_velocity * fd.Constant(ACROSS)
        unit_wall_velocity = spaces.function(spaces.V, physics.spring_coupling.velocity)
        self.wall_velocity = body_velocity * unit_wall_velocity

    def predict(self) -> None:
        """Extrapolate the body's motion to the end of the step."""
        for name, guess in self.new.items():
            guess.assign(combine(EXTRAPOLATION, self._state.levels[name]))

    def amender(self, base_flow: np.ndarray, dt: float) -> Callable[[], None]:
        """Return a function that corrects the state after a step, so the body's equations hold."""
        corrections = [
            (self._state.dot(defect), self._state.paired_with(change))
            for defect, change in amendments(self._physics, base_flow, dt)
        ]

        def amend() -> None:
            for defect_form, changes in corrections:
                set_constant(self._amount, fd.assemble(defect_form))
                for function, change in changes:
                    function.assign(function + self._amount * change)

        return amend
