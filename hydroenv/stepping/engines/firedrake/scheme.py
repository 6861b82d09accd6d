"""One step of the scheme in Firedrake, in operations that pyadjoint can tape."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.controls import as_control
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.stepping.engines.firedrake.nodal import NodalFields
from hydroenv.stepping.engines.firedrake.solvers import constrained_solver, diagonal, direct
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION

from pyadjoint import no_annotations  # isort: skip
from ufl import inner  # isort: skip


class Scheme:
    """Forms and solvers are built once. After that only their coefficients change, so nothing is
    compiled again.

    Attributes:
        velocity: The levels of the history, newest first.
    """

    @no_annotations
    def __init__(
        self, physics: Physics, readout: Readout, spaces: Spaces, wind: np.ndarray
    ) -> None:
        self.physics, self._spaces, self._our_wind = physics, spaces, wind
        V, Q, R = spaces.V, spaces.Q, fd.FunctionSpace(spaces.mesh, "R", 0)
        self._state = state = NodalFields(physics, spaces)
        self.velocity, self._potential = state.levels["velocity"], state.levels["potential"]
        (self._pressure,), (self._reaction,) = state.levels["pressure"], state.levels["reaction"]
        self._wind, self._readings = spaces.function(V, wind), state.forms(readout)
        self._u, self._psi, self._divergence = fd.Function(V), fd.Function(Q), fd.Function(Q)
        self._unknowns = [self._u, self._psi, self._divergence, self._reaction]

        # The boundary's velocity is lifted into the forms. As Dirichlet data, a control would
        # silently get a wrong gradient from pyadjoint.
        self._inputs = [fd.Function(R) for _ in physics.inputs]
        self._lifting, self._forces = spaces.function(V, physics.inflow), []
        for value, each in zip(self._inputs, physics.inputs, strict=True):
            if each.velocity.any():
                self._lifting = self._lifting + value * spaces.function(V, each.velocity)
            if each.force.any():
                self._forces.append(value * spaces.function(V, each.force))

        psi, q = fd.TrialFunction(Q), fd.TestFunction(Q)
        div_u = forms.divergence(self._u, q)
        self._poisson_solver = direct(forms.poisson(psi, q, spaces.anchor) + div_u, self._psi)
        self._divergence_solver = diagonal(forms.lumped_mass(psi, q) - div_u, self._divergence)
        self._rungs: dict[float, tuple[Callable[[], None], Any]] = {}

    @uninterrupted()  # An exception inside a solve leaves PETSc's solver unusable.
    def step(self, dt: float, inputs: Sequence[float]) -> None:
        if dt not in self._rungs:
            self._rungs[dt] = self._rung(fd.Constant(dt))
        (solve_momentum, reaction_solver), nu = self._rungs[dt], self.physics.viscosity
        for coefficient, value in zip(self._inputs, inputs, strict=True):
            coefficient.assign(as_control(value))

        solve_momentum()
        self._poisson_solver.solve()
        self._divergence_solver.solve()
        p = self._pressure
        p.assign(p + BDF2[0] / dt * self._psi - CHI * nu * self._divergence)
        reaction_solver.solve()

        for history, new in [(self.velocity, self._u), (self._potential, self._psi)]:
            for level in reversed(range(LEVELS)):
                history[level].assign(history[level - 1] if level else new)

    @uninterrupted()
    def read(self) -> list[float]:
        return [fd.assemble(form) if form else 0.0 for form in self._readings]

    def crossing_rate(self, velocity: fd.Function) -> float:
        rate = self.physics.mesh.crossing_rate(self._spaces.read(velocity) - self._our_wind)
        return self._spaces.mesh.comm.bcast(rate)

    def mix_history(self, weights: np.ndarray) -> None:
        """Replace each level by a row of weights times all of them."""
        for history in (self.velocity, self._potential):
            old = [fd.Function(level.function_space()).assign(level) for level in history]
            for level, row in zip(history, weights.tolist(), strict=True):
                level.assign(_combine(row, old))

    @no_annotations
    def load(self, fields: Fields) -> None:
        for unknown in self._unknowns:
            unknown.zero()  # A solve corrects what is there: another run's last bits, or its NaN.
        self._state.load(fields)

    def unload(self) -> Fields:
        return self._state.unload()

    @no_annotations
    def _rung(self, dt: fd.Constant) -> tuple[Callable[[], None], Any]:
        """The solvers that depend on the time step."""
        spaces, U, nu = self._spaces, self._wind, fd.Constant(self.physics.viscosity)
        u_star = _combine(EXTRAPOLATION, self.velocity)
        p_star = self._pressure - _combine(BDF2[1:], self._potential[:2]) / dt

        def momentum(u: Any, p: Any, v: Any) -> fd.Form:
            dudt = _combine(BDF2, [u, *self.velocity[:2]]) / dt
            return (
                forms.mass(sum((-force for force in self._forces), dudt), v)
                + forms.convection(U, u, v)
                + forms.convection(u_star - U, u_star, v)
                + forms.stress(u, p, v, nu)
                + forms.backflow(u_star, v, spaces.outlet)
            )

        solve, unknown = constrained_solver(
            self.physics.boundary,
            spaces,
            lambda u, v: momentum(u, p_star, v),
            self._lifting,
            self._u,
        )
        self._unknowns.append(unknown)
        # The residual vanishes in the fluid. On the boundary, it is the force on the fluid.
        r, v = fd.TrialFunction(spaces.V), fd.TestFunction(spaces.V)
        balance = spaces.at_nodes(inner(r, v)) + momentum(self._u, self._pressure, v)
        return solve, diagonal(balance, self._reaction)


def _combine(weights: Sequence[Any], terms: Sequence[Any]) -> Any:
    return sum(weight * term for weight, term in zip(weights, terms, strict=True))
