"""One step of the scheme in Firedrake, in operations that pyadjoint can tape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.problem import Problem
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.controls import as_control
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION, LEVELS
from hydroenv.stepping.state import Fields

from pyadjoint import no_annotations  # isort: skip
from ufl import div, dx, inner  # isort: skip

# PETSc's own factorisation solves several times faster than MUMPS, but needs a single rank.
_DIRECT = {
    "ksp_type": "preonly",
    "pc_type": "lu",
    "pc_factor_mat_solver_type": "petsc",
    "pc_factor_mat_ordering_type": "nd",
}
_DIRECT_ACROSS_RANKS = {
    "ksp_type": "preonly",
    "pc_type": "lu",
    "pc_factor_mat_solver_type": "mumps",
}


class _Rung(NamedTuple):
    """What depends on the time step."""

    momentum_solver: Any
    readings: list[fd.Form | None]


class Scheme:
    """Forms and solvers are built once. After that only their coefficients change, so nothing is
    compiled again.

    Attributes:
        velocity, potential: The levels of the history, newest first.
    """

    @no_annotations
    def __init__(
        self, problem: Problem, spaces: Spaces, steady: np.ndarray, wind: np.ndarray
    ) -> None:
        self._problem, self._spaces = problem, spaces
        V, Q, R = spaces.V, spaces.Q, fd.FunctionSpace(spaces.mesh, "R", 0)
        self._steady, self._wind = spaces.velocity(steady), spaces.velocity(wind)
        self.velocity = [fd.Function(V) for _ in range(LEVELS)]
        self.potential = [fd.Function(Q) for _ in range(LEVELS)]
        self.pressure = fd.Function(Q)
        self._interior, self._u = fd.Function(V), fd.Function(V)
        self._psi, self._divergence = fd.Function(Q), fd.Function(Q)

        # The boundary's velocity is lifted into the forms. As Dirichlet data, a control would
        # silently get a wrong gradient from pyadjoint.
        controls = [fd.Function(R) for _ in problem.profiles]
        profiles = [spaces.velocity(profile) for profile in problem.profiles]
        self._lifting = spaces.velocity(problem.inflow) + _combine(controls, profiles)
        self._forces = {fd.Function(R): spaces.velocity(force) for force in problem.forcings}
        self._inputs = [*controls, *self._forces]

        psi, q = fd.TrialFunction(Q), fd.TestFunction(Q)
        poisson = forms.poisson(psi, q, spaces.anchor), -div(self._u) * q * dx
        self._poisson_solver = _solver(poisson, self._psi)
        # This rule has its points at the vertices, which lumps the mass matrix.
        lumped = psi * q * dx(scheme="KMV", degree=1), div(self._u) * q * dx
        self._divergence_solver = _solver(lumped, self._divergence)
        self._rungs: dict[float, _Rung] = {}

    @uninterrupted()  # An exception inside a solve leaves PETSc's solver unusable.
    def step(self, dt: float, inputs: Sequence[float]) -> list[float]:
        """Advance to the controls and noises, and return the readings."""
        if dt not in self._rungs:
            self._rungs[dt] = self._rung(fd.Constant(dt))
        rung, nu = self._rungs[dt], self._problem.viscosity
        for coefficient, value in zip(self._inputs, inputs, strict=True):
            coefficient.assign(as_control(value))

        rung.momentum_solver.solve()
        self._u.assign(self._lifting + self._interior)
        self._poisson_solver.solve()
        self._divergence_solver.solve()
        self.pressure.assign(self.pressure + BDF2[0] / dt * self._psi - CHI * nu * self._divergence)
        readings = [fd.assemble(form) if form else 0.0 for form in rung.readings]

        for history, new in [(self.velocity, self._u), (self.potential, self._psi)]:
            for level in reversed(range(LEVELS)):
                history[level].assign(history[level - 1] if level else new)
        return readings

    def mix_history(self, weights: np.ndarray) -> None:
        """Replace each level by a row of weights times all of them."""
        for history in (self.velocity, self.potential):
            old = [fd.Function(level.function_space()).assign(level) for level in history]
            for level, row in zip(history, weights.tolist(), strict=True):
                level.assign(_combine(row, old))

    @no_annotations
    def load(self, fields: Fields) -> None:
        functions = [*self.velocity, *self.potential, self.pressure]
        arrays = [*fields.velocity, *fields.potential, fields.pressure]
        for function, values in zip(functions, arrays, strict=True):
            self._spaces.write(function, values)
        for unknown in (self._interior, self._psi, self._divergence):
            unknown.zero()  # A solve corrects what is there: another run's last bits, or its NaN.

    def unload(self) -> Fields:
        read = self._spaces.read
        levels = zip(self.velocity, self.potential, strict=True)
        history = np.array([np.append(read(u), read(psi)) for u, psi in levels])
        return Fields.of(history, read(self.pressure))

    @no_annotations
    def _rung(self, dt: fd.Constant) -> _Rung:
        problem, spaces, U = self._problem, self._spaces, self._wind
        nu = fd.Constant(problem.viscosity)
        u_star = _combine(EXTRAPOLATION, self.velocity)
        p_star = self.pressure - _combine(BDF2[1:], self.potential[:2]) / dt

        def momentum(u: Any, p: Any, v: Any) -> fd.Form:
            dudt = _combine(BDF2, [u, *self.velocity[:2]]) / dt
            return (
                inner(sum((-noise * force for noise, force in self._forces.items()), dudt), v) * dx
                + forms.convection(U, u, v)
                + forms.convection(u_star - U, u_star, v)
                + forms.stress(u, p, v, nu)
                + forms.backflow(u_star, v, spaces.outlet)
            )

        u, v = self._lifting + fd.TrialFunction(spaces.V), fd.TestFunction(spaces.V)
        walls = spaces.homogeneous_conditions(spaces.V)
        solver = _solver(fd.system(momentum(u, p_star, v)), self._interior, walls)

        # The residual vanishes in the fluid. On a body, it is the force that the body exerts.
        pushes = [np.outer(body, -2 * axis) for axis in np.eye(2) for body in problem.bodies]
        forces = [momentum(self._u, self.pressure, spaces.velocity(push)) for push in pushes]
        shear = forms.shear(self._u, spaces.sensor) if spaces.sensor else None
        energy = inner(self._u - self._steady, self._u - self._steady) / 2 * dx
        return _Rung(solver, [*forces, shear, energy][: problem.readings.size])


def _combine(weights: Sequence[Any], terms: Sequence[Any]) -> Any:
    return sum(weight * term for weight, term in zip(weights, terms, strict=True))


def _solver(system: tuple[fd.Form, fd.Form], unknown: fd.Function, conditions: Any = None) -> Any:
    """A solver that factors its matrix once."""
    problem = fd.LinearVariationalProblem(*system, unknown, conditions, constant_jacobian=True)
    parameters = _DIRECT if unknown.comm.size == 1 else _DIRECT_ACROSS_RANKS
    return fd.LinearVariationalSolver(problem, solver_parameters=parameters)
