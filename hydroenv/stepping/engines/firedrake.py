"""The scheme as UFL forms, stepped by Firedrake: the plain twin of the compiled engine."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.problem import Problem
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.controls import as_control
from hydroenv.runtime.firedrake import fd, refuse_fork
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION, LEVELS
from hydroenv.stepping.state import Fields

from pyadjoint import no_annotations  # isort: skip
from ufl import div, dx, inner  # isort: skip

# PETSc's own factorisation solves several times faster than MUMPS at these sizes.
_DIRECT = {
    "ksp_type": "preonly",
    "pc_type": "lu",
    "pc_factor_mat_solver_type": "petsc",
    "pc_factor_mat_ordering_type": "nd",
}


class FiredrakeEngine:
    """Steps one environment at a time, so it is its own `Run`.

    Forms and solvers are built once. After that only their coefficients change, so nothing is
    compiled again.
    """

    width = 1

    @no_annotations
    def __init__(self, problem: Problem, steady: np.ndarray, wind: np.ndarray) -> None:
        refuse_fork()
        self._problem, self._wind = problem, wind
        self._spaces = spaces = Spaces(problem)
        V, Q, R = spaces.V, spaces.Q, fd.FunctionSpace(spaces.mesh, "R", 0)
        v, q = fd.TestFunction(V), fd.TestFunction(Q)

        self._velocity = [fd.Function(V) for _ in range(LEVELS)]
        self._potential = [fd.Function(Q) for _ in range(LEVELS)]
        self._pressure = p = fd.Function(Q)
        controls = [fd.Function(R) for _ in problem.profiles]
        noises = [fd.Function(R) for _ in problem.forcings]
        self._inputs = controls + noises
        self._dt = dt = fd.Constant(1)
        nu, U = fd.Constant(problem.viscosity), spaces.velocity(wind)

        # The boundary's velocity is lifted into the forms. As Dirichlet data, a control would
        # silently get a wrong gradient from pyadjoint.
        profiles = [spaces.velocity(profile) for profile in problem.profiles]
        lifting = spaces.velocity(problem.inflow) + _combine(controls, profiles)
        force = _combine(noises, [spaces.velocity(forcing) for forcing in problem.forcings])
        self._interior, self._psi = fd.Function(V), fd.Function(Q)
        self._new_velocity, self._u = lifting + self._interior, fd.Function(V)
        u_star = _combine(EXTRAPOLATION, self._velocity)
        p_star = p - _combine(BDF2[1:], self._potential[:2]) / dt

        def momentum(u: Any, p: Any) -> fd.Form:
            dudt = _combine(BDF2, [u, *self._velocity[:2]]) / dt
            return (
                inner(dudt - force if noises else dudt, v) * dx
                + forms.convection(U, u, v)
                + forms.convection(u_star - U, u_star, v)
                + forms.stress(u, p, v, nu)
                + forms.backflow(u_star, v, spaces.outlet)
            )

        self._momentum = fd.system(momentum(lifting + fd.TrialFunction(V), p_star))
        self._walls = spaces.homogeneous_conditions(V)
        self._momentum_solvers: dict[float, fd.LinearVariationalSolver] = {}

        poisson = forms.poisson(fd.TrialFunction(Q), q, spaces.anchor), -div(self._u) * q * dx
        self._poisson_solver = _solver(poisson, self._psi)

        # This rule has its points at the vertices, which lumps the mass matrix.
        lumped = fd.TrialFunction(Q) * q * dx(scheme="KMV", degree=1), div(self._u) * q * dx
        self._divergence = fd.Function(Q)
        self._divergence_solver = _solver(lumped, self._divergence)

        self._residual, self._reaction = momentum(self._u, p), fd.Cofunction(V.dual())
        fluctuation = self._u - spaces.velocity(steady)
        self._integrals = [forms.shear(self._u, spaces.sensor) if spaces.sensor else None]
        self._integrals += [inner(fluctuation, fluctuation) / 2 * dx] * len(problem.readings.energy)

    @no_annotations
    def begin(self, fields: Sequence[Fields], dt: float) -> Self:
        refuse_fork()
        (loaded,) = fields
        functions = [*self._velocity, *self._potential, self._pressure]
        arrays = [*loaded.velocity, *loaded.potential, loaded.pressure]
        for function, values in zip(functions, arrays, strict=True):
            self._spaces.write(function, values)
        for unknown in (self._interior, self._psi, self._divergence):
            unknown.zero()  # A solve corrects what is there: another run's last bits, or its NaN.
        self._dt.assign(dt)
        if dt not in self._momentum_solvers:
            self._momentum_solvers[dt] = _solver(self._momentum, self._interior, self._walls)
        return self

    @no_annotations
    @uninterrupted()  # An exception inside a solve leaves PETSc's solver unusable.
    def advance(self, inputs: np.ndarray) -> np.ndarray:
        for coefficient, value in zip(self._inputs, inputs[0], strict=True):
            coefficient.assign(as_control(value))
        dt, nu = float(self._dt), self._problem.viscosity

        self._momentum_solvers[dt].solve()
        self._u.assign(self._new_velocity)
        self._poisson_solver.solve()
        self._divergence_solver.solve()
        self._pressure += BDF2[0] / dt * self._psi - CHI * nu * self._divergence

        # The residual vanishes in the fluid; on a body, it is the force that the body exerts.
        reaction = fd.assemble(self._residual, tensor=self._reaction).dat.data_ro
        forces = -2 * np.einsum("bn,nd->db", self._problem.bodies[:, self._spaces.nodes], reaction)
        readings = np.append(forces, [fd.assemble(form) if form else 0 for form in self._integrals])

        for history, new in [(self._velocity, self._u), (self._potential, self._psi)]:
            for level in reversed(range(LEVELS)):
                history[level].assign(history[level - 1] if level else new)
        return readings[None]

    def crossing_rates(self) -> np.ndarray:
        velocity = self._spaces.read(self._velocity[0])
        return np.array([self._problem.mesh.crossing_rate(velocity - self._wind)])

    def finish(self) -> list[Fields]:
        read = self._spaces.read
        levels = zip(self._velocity, self._potential, strict=True)
        history = np.array([np.append(read(u), read(psi)) for u, psi in levels])
        return [Fields.of(history, read(self._pressure))]


def _combine(weights: Sequence[Any], terms: Sequence[Any]) -> Any:
    return sum(weight * term for weight, term in zip(weights, terms, strict=True))


def _solver(system: tuple[fd.Form, fd.Form], unknown: fd.Function, conditions: Any = None) -> Any:
    """A solver that factors its matrix once."""
    problem = fd.LinearVariationalProblem(*system, unknown, conditions, constant_jacobian=True)
    return fd.LinearVariationalSolver(problem, solver_parameters=_DIRECT)
