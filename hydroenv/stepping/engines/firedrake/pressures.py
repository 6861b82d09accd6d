"""The given pressures on open boundaries, in Firedrake: see `fem/pressures.py`."""

from collections.abc import Sequence

from hydroenv.fem.physics import Physics
from hydroenv.fem.pressures import DRIVEN_PRESSURE
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.nodal import NodalFields

from ufl import inner  # isort: skip
from ufl.core.expr import Expr  # isort: skip


class GivenPressures:
    """The load of the given pressures, and their changes' effect on the pressure field.

    Args:
        inputs: The coefficient that holds the value of each of `physics.inputs`.
    """

    def __init__(
        self, physics: Physics, spaces: Spaces, state: NodalFields, inputs: Sequence[fd.Function]
    ) -> None:
        self._spaces = spaces
        self._levels = state.levels
        self._loads: list[Expr] = []
        self._driven_parts: list[Expr] = []
        if physics.given_pressure.load.any():
            self._loads.append(spaces.function(spaces.V, physics.given_pressure.load))
        fields = physics.input_pressure_fields.T
        for value, flow_input, field in zip(inputs, physics.inputs, fields, strict=True):
            if flow_input.variable == "pressure":
                self._loads.append(value * spaces.function(spaces.V, flow_input.load))
                self._driven_parts.append(value * spaces.function(spaces.Q, field))

    def load(self, v: Expr) -> fd.Form:
        """Return the given pressures' force on the fluid, tested with v."""
        if not self._loads:
            return fd.Form([])
        return self._spaces.at_nodes(inner(sum(self._loads), v))

    def follow(self) -> None:
        """Exchange the pressure's driven part for that of the inputs' present values."""
        if not self._driven_parts:
            return
        (p,) = self._levels["pressure"]
        (driven,) = self._levels[DRIVEN_PRESSURE.name]
        p.assign(p - driven)
        driven.assign(sum(self._driven_parts))
        p.assign(p + driven)
