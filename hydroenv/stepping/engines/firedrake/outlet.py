"""The outlet's terms in Firedrake: those for fluid that enters, and the hydrostatic pressure."""

from collections.abc import Mapping

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.edges import Edges
from hydroenv.fem.hydrostatics import stratification
from hydroenv.fem.physics import Physics
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.blocks import set_constant
from hydroenv.stepping.engines.firedrake.solvers import direct

from ufl.core.expr import Expr  # isort: skip

_TINY = 1e-100  # Keeps a quotient defined where nothing enters.


class Outlet:
    """The outlet's terms in the momentum equation.

    The terms hold integrals over the outlet, so `update` must be called before each step.

    Args:
        carrier: The extrapolated velocity relative to the mesh.
        scalars: The extrapolated value of each scalar, by its name.

    Attributes:
        unknowns: The functions that the outlet's solvers write to.
    """

    def __init__(
        self, physics: Physics, spaces: Spaces, carrier: Expr, scalars: Mapping[str, Expr]
    ) -> None:
        self._spaces = spaces
        self._carrier = carrier
        self._integrals: list[tuple[fd.Function, fd.Form]] = []
        self._counterflows: list[tuple[Expr, fd.Measure]] = []
        for facets in physics.boundary.outlet_sides:
            side = spaces.measure(facets)
            assert side
            outward = forms.outward_speed(carrier, side)
            leaving = self._integral(forms.crossing(outward, 1, side))
            entering = self._integral(forms.crossing(-outward, 1, side))
            share = fd.conditional(entering > leaving, leaving / (entering + _TINY), 1)
            self._counterflows.append((share, side))

        self.unknowns: list[fd.Function] = []
        self._solvers: list[fd.LinearVariationalSolver] = []
        is_buoyant = bool(spaces.outlet and physics.buoyancy_loads)
        self._pressure = self._hydrostatic_pressure(physics, scalars) if is_buoyant else None

    def update(self) -> None:
        """Recompute the hydrostatic pressure and the integrals from the present fields."""
        for solver in self._solvers:
            solver.solve()
        for constant, form in self._integrals:
            set_constant(constant, fd.assemble(form))

    def explicit(self, base_flow: Expr, v: Expr) -> fd.Form:
        """Return all of the outlet's terms at the extrapolated fields, tested with v."""
        form = fd.Form([])
        for counterflow, side in self._counterflows:
            form += forms.backflow(self._carrier, base_flow, v, counterflow, side)
        outlet = self._spaces.outlet
        if outlet and self._pressure is not None:
            form += self._pressure * forms.outward_speed(v, outlet) * outlet
        return form

    def implicit(self, base_flow: Expr, u: Expr, v: Expr) -> fd.Form:
        """Return the term on a step's correction u, where the base flow enters."""
        outlet = self._spaces.outlet
        return forms.implicit_backflow(base_flow, u, v, outlet) if outlet else fd.Form([])

    def _integral(self, form: fd.Form) -> fd.Function:
        """Return a constant that `update` keeps equal to a form."""
        constant = fd.Function(self._spaces.R)
        self._integrals.append((constant, form))
        return constant

    def _hydrostatic_pressure(self, physics: Physics, scalars: Mapping[str, Expr]) -> Expr:
        """Set up the solve for the outlet's hydrostatic pressure p, and return its expression.

        With t the outlet's tangent, grad p . t is a least-squares fit to buoyancy . t. The mean of
        p over each connected part of the outlet is 0. The buoyancy leaves out that of the ambient
        stratification. `hydrostatics.outlet_load` gives the same pressure as a matrix.
        """
        spaces = self._spaces
        mesh = physics.mesh
        forces = []
        for scalar in physics.scalars:
            background = spaces.function(spaces.S, stratification(physics.boundary, scalar))
            forces.append((scalars[scalar.name] - background) * fd.Constant(scalar.buoyancy))
        buoyancy = sum(forces)

        pressure = fd.Function(spaces.S)
        # The solve pins the pressure off the outlet, and at one node of each connected part of the
        # outlet. Each part's mean is subtracted afterwards.
        zero_mean_pressure = pressure
        is_pinned = np.ones(len(mesh.nodes))
        for facets in physics.boundary.connected_outlets:
            nodes = np.unique(mesh.facets[facets])
            is_pinned[nodes[1:]] = 0
            length = float(Edges(mesh, facets).weight.sum())
            mean = self._integral(pressure / length * spaces.measure(facets))
            is_on_part = np.isin(np.arange(len(mesh.nodes)), nodes)
            on_part = spaces.function(spaces.S, 1.0 * is_on_part)
            zero_mean_pressure = zero_mean_pressure - mean * on_part

        p = fd.TrialFunction(spaces.S)
        q = fd.TestFunction(spaces.S)
        tangent = fd.perp(fd.FacetNormal(spaces.mesh))
        balance = fd.dot(fd.grad(p) - buoyancy, tangent) * fd.dot(fd.grad(q), tangent)
        pinning = spaces.at_nodes(spaces.function(spaces.S, is_pinned) * p * q)
        self._solvers.append(direct(balance * spaces.outlet + pinning, pressure))
        self.unknowns.append(pressure)
        return zero_mean_pressure
