"""The time step of a transported scalar, in Firedrake."""

from collections.abc import Callable, Sequence

import numpy as np

from hydroenv.fem import equations, forms
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.nodal import NodalFields, combine, driven
from hydroenv.stepping.engines.firedrake.solvers import diagonal, direct
from hydroenv.stepping.ipcs import BDF2, EXTRAPOLATION

from ufl.core.expr import Expr  # isort: skip


class Transport:
    """The convection-diffusion equation of one scalar.

    Attributes:
        name: The scalar's name.
        new: The scalar after the step.
        extrapolated: The scalar at the end of the step, extrapolated from its history.
        buoyancy: The force of the extrapolated scalar on the fluid.
        unknowns: The functions that the solvers write to.
    """

    def __init__(
        self,
        physics: Physics,
        scalar: Scalar,
        spaces: Spaces,
        state: NodalFields,
        inputs: Sequence[fd.Function],
        base_flow: np.ndarray,
    ) -> None:
        self._spaces = spaces
        self.name = scalar.name
        self._conditions = spaces.zero_on(spaces.S, scalar.facets)
        self._openings = _openings(physics, scalar, spaces, base_flow)
        load = physics.scalar_load(scalar)
        self._load = spaces.function(spaces.S, load) if load.any() else None
        self._levels = state.levels[scalar.name]
        (self._flux,) = state.levels[scalar.flux]
        self._diffusivity = fd.Constant(physics.viscosity / scalar.prandtl)
        self._lifting, self._sources = driven(physics, scalar.name, spaces.S, spaces, inputs)
        self.new = fd.Function(spaces.S)
        self._interior = fd.Function(spaces.S)
        self.unknowns = [self._interior, self._flux]
        self.extrapolated = combine(EXTRAPOLATION, self._levels)
        self.buoyancy = self.extrapolated * fd.Constant(scalar.buoyancy)

    def solver(self, dt: fd.Constant, base_flow: Expr, u_star: Expr) -> Callable[[], None]:
        """Return a function that finds the new scalar, and then its flux through the walls.

        Args:
            u_star: The extrapolated velocity.
        """
        spaces = self._spaces
        f_star = self.extrapolated
        trial = fd.TrialFunction(spaces.S)
        test = fd.TestFunction(spaces.S)

        def residual(f: Expr) -> fd.Form:
            dfdt = combine(BDF2, [f, *self._levels[:2]]) / dt
            dfdt_minus_sources = sum((-source for source in self._sources), dfdt)
            form = (
                forms.mass(dfdt_minus_sources, test)
                + forms.convection(base_flow, f, test)
                + forms.convection(u_star - base_flow, f_star, test)
                + forms.diffusion(self._diffusivity * f, test)
            )
            for opening, ambient in self._openings:
                form += forms.scalar_inflow(u_star, f_star - ambient, test, opening)
                form += forms.scalar_inflow(base_flow, f - f_star, test, opening)
            if self._load is not None:
                form -= spaces.at_nodes(self._load * test)
            return form

        interior_solver = direct(residual(self._lifting + trial), self._interior, self._conditions)
        flux_solver = diagonal(spaces.at_nodes(trial * test) - residual(self.new), self._flux)

        def solve() -> None:
            interior_solver.solve()
            self.new.assign(self._lifting + self._interior)
            flux_solver.solve()

        return solve


def _openings(
    physics: Physics, scalar: Scalar, spaces: Spaces, base_flow: np.ndarray
) -> list[tuple[fd.Measure, Expr]]:
    """Return each part of a scalar's opening, with the value that entering fluid brings there."""
    facets = physics.opening_of(scalar).facets
    parts = []
    for jet_value, slot in physics.jet_slots(scalar).items():
        parts.append((spaces.measure(slot), fd.Constant(jet_value)))
        facets = np.setdiff1d(facets, slot)
    ambient = spaces.function(spaces.S, equations.ambient(physics, scalar, base_flow))
    parts.append((spaces.measure(facets), ambient))
    return [(measure, value) for measure, value in parts if measure]
