"""A scalar's step in Firedrake."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hydroenv.fem import equations, forms
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.nodal import NodalFields, combine, driven
from hydroenv.stepping.engines.firedrake.solvers import diagonal, direct
from hydroenv.stepping.ipcs import BDF2, EXTRAPOLATION


class Transport:
    """Attributes:
    buoyancy: Its force on the fluid, extrapolated.
    new: Its value after the step.
    """

    def __init__(
        self,
        physics: Physics,
        scalar: Scalar,
        spaces: Spaces,
        state: NodalFields,
        inputs: Sequence[Any],
        base_flow: np.ndarray,
    ) -> None:
        self._spaces = spaces
        self.name = scalar.name
        self._conditions = spaces.zero_on(spaces.S, scalar.facets)
        self._opening = spaces.measure(physics.opening_of(scalar).facets)
        self._ambient = spaces.function(spaces.S, equations.ambient(physics, scalar, base_flow))
        self._levels, (self._flux,) = state.levels[scalar.name], state.levels[scalar.flux]
        self._diffusivity = fd.Constant(physics.viscosity / scalar.prandtl)
        self._lifting, self._sources = driven(physics, scalar.name, spaces.S, spaces, inputs)
        self.new, self._interior = fd.Function(spaces.S), fd.Function(spaces.S)
        self.unknowns = [self._interior, self._flux]
        self.extrapolated = combine(EXTRAPOLATION, self._levels)
        self.buoyancy = self.extrapolated * fd.Constant(scalar.buoyancy)

    def solver(self, dt: fd.Constant, base_flow: Any, u_star: Any) -> Callable[[], None]:
        spaces, star = self._spaces, self.extrapolated
        trial, test = fd.TrialFunction(spaces.S), fd.TestFunction(spaces.S)

        def residual(f: Any) -> fd.Form:
            dfdt = combine(BDF2, [f, *self._levels[:2]]) / dt
            form = (
                forms.mass(sum((-source for source in self._sources), dfdt), test)
                + forms.convection(base_flow, f, test)
                + forms.convection(u_star - base_flow, star, test)
                + forms.diffusion(self._diffusivity * f, test)
            )
            if self._opening:
                form += forms.scalar_inflow(u_star, star - self._ambient, test, self._opening)
                form += forms.scalar_inflow(base_flow, f - star, test, self._opening)
            return form

        inside = direct(residual(self._lifting + trial), self._interior, self._conditions)
        at_walls = diagonal(spaces.at_nodes(trial * test) - residual(self.new), self._flux)

        def solve() -> None:
            inside.solve()
            self.new.assign(self._lifting + self._interior)
            at_walls.solve()

        return solve
