"""One step of the scheme in Firedrake, in operations that pyadjoint can tape."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.stepping.engines.firedrake.blocks import set_constant
from hydroenv.stepping.engines.firedrake.drive import flow_rate_holder
from hydroenv.stepping.engines.firedrake.motion import Motion
from hydroenv.stepping.engines.firedrake.nodal import NodalFields, combine, driven
from hydroenv.stepping.engines.firedrake.outlet import Outlet
from hydroenv.stepping.engines.firedrake.solvers import constrained_solver, diagonal, direct
from hydroenv.stepping.engines.firedrake.transport import Transport
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION

from pyadjoint import no_annotations  # isort: skip
from ufl import inner  # isort: skip


class _Rung(NamedTuple):
    """What depends on the time step."""

    solves: list[Callable[[], None]]
    reaction_solver: Any
    amends: list[Callable[[], None]]


class Scheme:
    """Forms and solvers are built once. After that only their coefficients change, so nothing is
    compiled again.

    Attributes:
        present: The newest level of each variable that the guard watches.
    """

    @no_annotations
    def __init__(
        self, physics: Physics, readout: Readout, spaces: Spaces, base_flow: np.ndarray
    ) -> None:
        self.physics, self._spaces, self._our_base_flow = physics, spaces, base_flow
        V, Q = spaces.V, spaces.Q
        self._state = state = NodalFields(physics, spaces)
        self._velocity, self._potential = state.levels["velocity"], state.levels["potential"]
        (self._pressure,), (self._reaction,) = state.levels["pressure"], state.levels["reaction"]
        self._base_flow, self._readings = spaces.function(V, base_flow), state.forms(readout)
        self._u, self._psi, self._divergence = fd.Function(V), fd.Function(Q), fd.Function(Q)
        self._unknowns = [self._u, self._psi, self._divergence, self._reaction]

        self._inputs = [fd.Function(spaces.R) for _ in physics.inputs]
        self._scalars = [
            Transport(physics, scalar, spaces, state, self._inputs, base_flow)
            for scalar in physics.scalars
        ]
        self._unknowns += [unknown for scalar in self._scalars for unknown in scalar.unknowns]
        self._new = {"velocity": self._u, "potential": self._psi} | {
            s.name: s.new for s in self._scalars
        }
        self.present = {
            name: state.levels[name][0] for name in [*physics.transported, *physics.motion]
        }

        self._lifting, self._forces = driven(physics, "velocity", V, spaces, self._inputs)
        self._forces += [scalar.buoyancy for scalar in self._scalars]
        self._forces += [spaces.function(V, physics.force)] if physics.force.any() else []
        self._motion = Motion(physics, spaces, state) if physics.spring_coupling else None
        if self._motion:
            self._new |= self._motion.new
            self._lifting = self._lifting + self._motion.moves
        if physics.flow_rate:
            self._forces.append(state.levels["drive"][0] * fd.Constant(physics.flow_rate.direction))
        self._u_star = combine(EXTRAPOLATION, self._velocity)
        self._carrier = self._u_star - self._motion.frame if self._motion else self._u_star
        extrapolated = {scalar.name: scalar.extrapolated for scalar in self._scalars}
        self._outlet = Outlet(physics, spaces, self._carrier, extrapolated)
        self._unknowns += self._outlet.unknowns

        psi, q = fd.TrialFunction(Q), fd.TestFunction(Q)
        div_u, poisson = forms.divergence(self._u, q), forms.poisson(psi, q, spaces.anchor)
        if physics.boundary.is_levelled:
            first = spaces.function(spaces.S, np.eye(1, len(physics.mesh.nodes))[0])
            poisson += spaces.at_nodes(first * psi * q)
        self._poisson_solver, self._mean = direct(poisson + div_u, self._psi), fd.Function(spaces.R)
        self._divergence_solver = diagonal(forms.lumped_mass(psi, q) - div_u, self._divergence)
        self._rungs: dict[float, _Rung] = {}

    @uninterrupted()  # An exception inside a solve leaves PETSc's solver unusable.
    def step(self, dt: float, inputs: Sequence[float]) -> None:
        if dt not in self._rungs:
            self._rungs[dt] = self._rung(dt)
        (solves, reaction_solver, amends), physics = self._rungs[dt], self.physics
        for coefficient, value in zip(self._inputs, inputs, strict=True):
            set_constant(coefficient, value)

        for solve in solves:
            solve()
        self._poisson_solver.solve()
        if physics.boundary.is_levelled:
            set_constant(
                self._mean, fd.assemble(self._psi * fd.dx) / float(physics.mesh.areas.sum())
            )
            self._psi.assign(self._psi - self._mean)
        self._divergence_solver.solve()
        p = self._pressure
        p.assign(p + BDF2[0] / dt * self._psi - CHI * physics.viscosity * self._divergence)
        reaction_solver.solve()

        for name, new in self._new.items():
            history = self._state.levels[name]
            for level in reversed(range(LEVELS)):
                history[level].assign(history[level - 1] if level else new)
        for amend in amends:
            amend()

    @uninterrupted()
    def read(self) -> list[float]:
        return [fd.assemble(form) if form else 0.0 for form in self._readings]

    def rate(self, functions: Mapping[str, fd.Function]) -> float:
        """`Physics.rate`, of those variables."""
        fields = {name: self._spaces.read(function) for name, function in functions.items()}
        return self._spaces.mesh.comm.bcast(self.physics.rate(fields, self._our_base_flow))

    def mix_history(self, weights: np.ndarray) -> None:
        """Replace each level by a row of weights times all of them."""
        for history in map(self._state.levels.__getitem__, self._new):
            old = [fd.Function(level.function_space()).assign(level) for level in history]
            for level, row in zip(history, weights.tolist(), strict=True):
                level.assign(combine(row, old))

    @no_annotations
    def load(self, fields: Fields) -> None:
        for unknown in self._unknowns:
            unknown.zero()  # A solve corrects what is there: another run's last bits, or its NaN.
        self._state.load(fields)

    def unload(self) -> Fields:
        return self._state.unload()

    @no_annotations
    def _rung(self, step: float) -> _Rung:
        motion, dt = self._motion, fd.Constant(step)
        spaces, U, nu = self._spaces, self._base_flow, fd.Constant(self.physics.viscosity)
        u_star = self._u_star
        carrier = self._carrier
        p_star = self._pressure - combine(BDF2[1:], self._potential[:2]) / dt

        def momentum(u: Any, p: Any, v: Any) -> fd.Form:
            dudt = combine(BDF2, [u, *self._velocity[:2]]) / dt
            return (
                forms.mass(sum((-force for force in self._forces), dudt), v)
                + forms.convection(U, u, v)
                + forms.convection(carrier - U, u_star, v)
                + forms.stress(u, p, v, nu)
                + self._outlet.explicit(U, v)
                + self._outlet.implicit(U, u - u_star, v)
            )

        solve, unknown = constrained_solver(
            self.physics.boundary,
            spaces,
            lambda u, v: momentum(u, p_star, v),
            self._lifting,
            self._u,
        )
        self._unknowns.append(unknown)
        solves = [self._outlet.update, solve]
        solves += [scalar.solver(dt, U, u_star) for scalar in self._scalars]
        if self.physics.flow_rate:

            def implicit(u: Any, v: Any) -> fd.Form:
                return (
                    forms.mass(BDF2[0] / dt * u, v)
                    + forms.convection(U, u, v)
                    + forms.diffusion(nu * u, v)
                    + self._outlet.implicit(U, u, v)
                )

            (drive,) = self._state.levels["drive"]
            solves.append(flow_rate_holder(self.physics, spaces, implicit, self._u, drive))
        # The residual vanishes in the fluid. On the boundary, it is the force on the fluid.
        r, v = fd.TrialFunction(spaces.V), fd.TestFunction(spaces.V)
        balance = spaces.at_nodes(inner(r, v)) + momentum(self._u, self._pressure, v)
        reaction = diagonal(balance, self._reaction)
        if motion:
            return _Rung(
                [motion.predict, *solves], reaction, [motion.amender(self._our_base_flow, step)]
            )
        return _Rung(solves, reaction, [])
