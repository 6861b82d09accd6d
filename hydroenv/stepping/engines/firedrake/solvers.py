"""Linear solvers that are set up once."""

from collections.abc import Callable
from typing import Any

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd

from ufl import Identity, inner  # isort: skip

_LU = {"ksp_type": "preonly", "pc_type": "lu"}
# PETSc's own factorisation solves several times faster, but needs a single rank and no pivoting.
_FAST_LU = _LU | {"pc_factor_mat_solver_type": "petsc", "pc_factor_mat_ordering_type": "nd"}
_ROBUST_LU = _LU | {"pc_factor_mat_solver_type": "mumps", "mat_mumps_icntl_14": "200"}
_DIAGONAL = {"ksp_type": "preonly", "pc_type": "jacobi"}


def direct(residual: fd.Form, unknown: fd.Function, conditions: Any = None) -> Any:
    return _solver(
        residual, unknown, _FAST_LU if unknown.comm.size == 1 else _ROBUST_LU, conditions
    )


def diagonal(residual: fd.Form, unknown: fd.Function) -> Any:
    return _solver(residual, unknown, _DIAGONAL)


def constrained_solver(
    boundary: Boundary,
    spaces: Spaces,
    residual: Callable[[Any, Any], fd.Form],
    lifting: Any,
    velocity: fd.Function,
) -> tuple[Callable[[], None], fd.Function]:
    """A function that sets `velocity` to the solution which equals `lifting` in all that is
    prescribed; and the unknown that it uses."""
    V = spaces.V
    if boundary.is_oblique:
        # No Dirichlet condition can hold a mix of u and v, so a multiplier at each node does.
        unknown, held = fd.Function(V * V), fd.TensorFunctionSpace(spaces.mesh, "CG", 2)
        (u, push), (v, test) = fd.TrialFunctions(V * V), fd.TestFunctions(V * V)
        P = spaces.function(held, boundary.held)
        hold = inner(P * push, v) + inner(P * u + (Identity(2) - P) * push, test)
        solver = _solver(residual(lifting + u, v) + spaces.at_nodes(hold), unknown, _ROBUST_LU)
        interior, set_velocity = fd.split(unknown)[0], velocity.interpolate
    else:
        unknown = interior = fd.Function(V)
        equation = residual(lifting + fd.TrialFunction(V), fd.TestFunction(V))
        solver = direct(equation, unknown, spaces.homogeneous_conditions())
        set_velocity = velocity.assign

    def solve() -> None:
        solver.solve()
        set_velocity(lifting + interior)

    return solve, unknown


def _solver(
    residual: fd.Form, unknown: fd.Function, parameters: dict[str, str], conditions: Any = None
) -> Any:
    system = fd.system(residual)
    problem = fd.LinearVariationalProblem(*system, unknown, conditions, constant_jacobian=True)
    return fd.LinearVariationalSolver(problem, solver_parameters=parameters)
