"""One step of the scheme in Firedrake, in operations that pyadjoint can tape."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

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
from hydroenv.stepping.engines.firedrake.ducts import Duct, gradient_adder
from hydroenv.stepping.engines.firedrake.motion import Motion
from hydroenv.stepping.engines.firedrake.nodal import NodalFields, combine, driven
from hydroenv.stepping.engines.firedrake.outlet import Outlet
from hydroenv.stepping.engines.firedrake.pressures import GivenPressures
from hydroenv.stepping.engines.firedrake.solvers import constrained_solver, diagonal, direct
from hydroenv.stepping.engines.firedrake.transport import Transport
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION

from pyadjoint import no_annotations  # isort: skip
from ufl import inner  # isort: skip
from ufl.core.expr import Expr  # isort: skip


class _StepSolvers(NamedTuple):
    """The parts of a step that depend on the time step.

    Attributes:
        solves: The functions that find the new velocity and the new scalars, in order.
        reaction_solver: The solver for the fluid's force on the boundary.
        amends: The functions that end the step, by coupling the fluid to a body on a spring.
    """

    solves: list[Callable[[], None]]
    reaction_solver: fd.LinearVariationalSolver
    amends: list[Callable[[], None]]


class Scheme:
    """The forms and solvers of the scheme in `ipcs.py`, with the functions that hold the state.

    Forms and solvers are built once. After that only their coefficients change, so nothing is
    compiled again.

    Attributes:
        present: The newest level of each variable that the guard watches, by name.
    """

    @no_annotations
    def __init__(
        self, physics: Physics, readout: Readout, spaces: Spaces, base_flow: np.ndarray
    ) -> None:
        self.physics = physics
        self._spaces = spaces
        self._base_flow_values = base_flow
        self._state = NodalFields(physics, spaces)
        levels = self._state.levels
        self._velocity = levels["velocity"]
        self._potential = levels["potential"]
        (self._pressure,) = levels["pressure"]
        (self._reaction,) = levels["reaction"]
        self.present = {name: levels[name][0] for name in [*physics.transported, *physics.motion]}
        self._base_flow = spaces.function(spaces.V, base_flow)
        self._readers = self._state.readers(readout)

        self._u = fd.Function(spaces.V)
        self._psi = fd.Function(spaces.Q)
        self._divergence = fd.Function(spaces.Q)
        # Every function that a solver writes to.
        self._unknowns = [self._u, self._psi, self._divergence, self._reaction]
        # The next level of each variable that has a history.
        self._new_levels = {"velocity": self._u, "potential": self._psi}

        self._inputs = [fd.Function(spaces.R) for _ in physics.inputs]
        self._scalars = [
            Transport(physics, scalar, spaces, self._state, self._inputs, base_flow)
            for scalar in physics.scalars
        ]
        for scalar in self._scalars:
            self._unknowns += scalar.unknowns
            self._new_levels[scalar.name] = scalar.new

        self._set_up_momentum_terms()
        self._set_up_projection()
        self._solvers_by_dt: dict[float, _StepSolvers] = {}

    @uninterrupted()  # An exception inside a solve leaves PETSc's solver unusable.
    def step(self, dt: float, inputs: Sequence[float]) -> None:
        """Take one time step, which ends at the given values of the inputs."""
        if dt not in self._solvers_by_dt:
            self._solvers_by_dt[dt] = self._make_solvers(dt)
        solvers = self._solvers_by_dt[dt]
        for coefficient, value in zip(self._inputs, inputs, strict=True):
            set_constant(coefficient, value)

        for solve in solvers.solves:
            solve()
        self._correct_pressure(dt)
        solvers.reaction_solver.solve()
        self._shift_history()
        for amend in solvers.amends:
            amend()

    @uninterrupted()
    def read(self) -> list[float]:
        """Return the readings of the present fields."""
        return [read() for read in self._readers]

    def rate(self, functions: Mapping[str, fd.Function]) -> float:
        """Return rank 0's `Physics.rate`, given a function for each variable in `present`."""
        fields = {name: self._spaces.read(function) for name, function in functions.items()}
        return self._spaces.mesh.comm.bcast(self.physics.rate(fields, self._base_flow_values))

    def mix_history(self, weights: np.ndarray) -> None:
        """Replace the history's levels by their combinations `weights[new level, old level]`."""
        for name in self._new_levels:
            history = self._state.levels[name]
            old_levels = [fd.Function(level.function_space()).assign(level) for level in history]
            for level, row in zip(history, weights.tolist(), strict=True):
                level.assign(combine(row, old_levels))

    @no_annotations
    def load(self, fields: Fields) -> None:
        """Set the state to some fields."""
        # A solve corrects what its unknown holds, which may be another run's last bits or a NaN.
        for unknown in self._unknowns:
            unknown.zero()
        self._state.load(fields)

    def unload(self) -> Fields:
        """Return the present state as fields."""
        return self._state.unload()

    def _set_up_momentum_terms(self) -> None:
        """Set up the terms of the momentum equation that do not depend on the time step."""
        physics = self.physics
        spaces = self._spaces
        self._lifting, self._forces = driven(physics, "velocity", spaces.V, spaces, self._inputs)
        self._forces += [scalar.buoyancy for scalar in self._scalars]
        if physics.force.any():
            self._forces.append(spaces.function(spaces.V, physics.force))
        self._motion = Motion(physics, spaces, self._state) if physics.spring_coupling else None
        if self._motion:
            self._new_levels |= self._motion.new
            self._lifting = self._lifting + self._motion.wall_velocity
        if physics.flow_rate:
            (drive,) = self._state.levels["drive"]
            self._forces.append(drive * fd.Constant(physics.flow_rate.direction))

        self._u_star = combine(EXTRAPOLATION, self._velocity)
        # The carrier is the extrapolated velocity relative to the mesh.
        self._carrier = self._u_star - self._motion.mesh_velocity if self._motion else self._u_star
        extrapolated_scalars = {scalar.name: scalar.extrapolated for scalar in self._scalars}
        self._outlet = Outlet(physics, spaces, self._carrier, extrapolated_scalars)
        self._unknowns += self._outlet.unknowns
        self._given_pressures = GivenPressures(physics, spaces, self._state, self._inputs)
        self._ducts = [Duct(physics, spaces, section) for section in physics.ducts.sections]

    def _set_up_projection(self) -> None:
        """Set up the solvers for the potential psi, and for the divergence of the new velocity."""
        spaces = self._spaces
        psi = fd.TrialFunction(spaces.Q)
        q = fd.TestFunction(spaces.Q)
        div_u = forms.divergence(self._u, q)
        poisson = forms.poisson(psi, q, spaces.anchor)
        if self.physics.boundary.has_zero_mean_pressure:
            # Pinning the first node makes the matrix regular. A step then removes the mean.
            first_node = spaces.function(spaces.S, np.eye(1, len(self.physics.mesh.nodes))[0])
            poisson += spaces.at_nodes(first_node * psi * q)
        self._poisson_solver = direct(poisson + div_u, self._psi)
        self._psi_mean = fd.Function(spaces.R)
        self._divergence_solver = diagonal(forms.lumped_mass(psi, q) - div_u, self._divergence)

    def _correct_pressure(self, dt: float) -> None:
        """Find the potential of the new velocity, and update the pressure with it."""
        physics = self.physics
        self._poisson_solver.solve()
        if physics.boundary.has_zero_mean_pressure:
            area = float(physics.mesh.areas.sum())
            set_constant(self._psi_mean, fd.assemble(self._psi * fd.dx) / area)
            self._psi.assign(self._psi - self._psi_mean)
        self._divergence_solver.solve()
        p = self._pressure
        p.assign(p + BDF2[0] / dt * self._psi - CHI * physics.viscosity * self._divergence)

    def _shift_history(self) -> None:
        """Make each level of the history one step older, and store the new level."""
        for name, new_level in self._new_levels.items():
            history = self._state.levels[name]
            for age in reversed(range(1, LEVELS)):
                history[age].assign(history[age - 1])
            history[0].assign(new_level)

    @no_annotations
    def _make_solvers(self, time_step: float) -> _StepSolvers:
        spaces = self._spaces
        dt = fd.Constant(time_step)
        nu = fd.Constant(self.physics.viscosity)
        U = self._base_flow
        u_star = self._u_star
        p_star = self._pressure - combine(BDF2[1:], self._potential[:2]) / dt
        per_dt = BDF2[0] / dt

        def acceleration(u: Expr) -> Expr:
            return combine(BDF2, [u, *self._velocity[:2]]) / dt

        def ducts(u: Expr, dudt: Expr, v: Expr) -> fd.Form:
            return sum((duct.term(u, dudt, v) for duct in self._ducts), fd.Form([]))

        def momentum(u: Expr, p: Expr, v: Expr) -> fd.Form:
            dudt_minus_forces = sum((-force for force in self._forces), acceleration(u))
            return (
                forms.mass(dudt_minus_forces, v)
                + forms.convection(U, u, v)
                + forms.convection(self._carrier - U, u_star, v)
                + forms.stress(u, p, v, nu)
                + self._outlet.explicit(U, v)
                + self._outlet.implicit(U, u - u_star, v)
            )

        def implicit_part(u: Expr, v: Expr) -> fd.Form:
            return (
                forms.mass(per_dt * u, v)
                + forms.convection(U, u, v)
                + forms.diffusion(nu * u, v)
                + self._outlet.implicit(U, u, v)
                + ducts(u, per_dt * u, v)
            )

        def residual(u: Expr, v: Expr) -> fd.Form:
            in_fluid = momentum(u, p_star, v) - self._given_pressures.load(v)
            return in_fluid + ducts(u, acceleration(u), v)

        solve_momentum, unknown = constrained_solver(
            self.physics.boundary,
            spaces,
            residual=residual,
            lifting=self._lifting,
            velocity=self._u,
        )
        self._unknowns.append(unknown)
        solves = [self._given_pressures.follow, self._outlet.update, solve_momentum]
        if self._ducts:
            solves.append(
                gradient_adder(
                    self.physics, spaces, self._ducts, implicit_part, self._u, acceleration, per_dt
                )
            )
        solves += [scalar.solver(dt, U, u_star) for scalar in self._scalars]
        if self.physics.flow_rate:
            (drive,) = self._state.levels["drive"]
            solves.append(flow_rate_holder(self.physics, spaces, implicit_part, self._u, drive))

        # The residual vanishes in the fluid. On the boundary, it is the force on the fluid, to
        # which the given pressures belong.
        reaction = fd.TrialFunction(spaces.V)
        v = fd.TestFunction(spaces.V)
        balance = spaces.at_nodes(inner(reaction, v)) + momentum(self._u, self._pressure, v)
        reaction_solver = diagonal(balance, self._reaction)

        amends = []
        if self._motion:
            solves.insert(0, self._motion.predict)
            amends.append(self._motion.amender(self._base_flow_values, time_step))
        return _StepSolvers(solves, reaction_solver, amends)
