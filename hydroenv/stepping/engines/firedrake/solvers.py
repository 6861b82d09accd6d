"""Linear solvers that are set up once."""

from collections.abc import Callable

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd

from ufl import Identity, inner  # isort: skip
from ufl.core.expr import Expr  # isort: skip

_LU = {"ksp_type": "preonly", "pc_type": "lu"}
# PETSc's own factorisation solves several times faster, but needs a single rank and no pivoting.
_FAST_LU = _LU | {"pc_factor_mat_solver_type": "petsc", "pc_factor_mat_ordering_type": "nd"}
_ROBUST_LU = _LU | {"pc_factor_mat_solver_type": "mumps", "mat_mumps_icntl_14": "200"}
_DIAGONAL = {"ksp_type": "preonly", "pc_type": "jacobi"}


def direct(
    residual: fd.Form, unknown: fd.Function, conditions: list[fd.DirichletBC] | None = None
) -> fd.LinearVariationalSolver:
    """Return a solver of residual = 0 by LU factorisation."""
    parameters = _FAST_LU if unknown.comm.size == 1 else _ROBUST_LU
    return _solver(residual, unknown, parameters, conditions)


def diagonal(residual: fd.Form, unknown: fd.Function) -> fd.LinearVariationalSolver:
    """Return a solver of residual = 0, for a residual whose matrix is diagonal."""
    return _solver(residual, unknown, _DIAGONAL)


def constrained_solver(
    boundary: Boundary,
    spaces: Spaces,
    residual: Callable[[Expr, Expr], fd.Form],
    lifting: Expr,
    velocity: fd.Function,
) -> tuple[Callable[[], None], fd.Function]:
    """Set up the solution of a linear equation for a velocity with prescribed boundary values.

    The velocity is `lifting` plus an interior part, which is 0 in every prescribed direction.

    Args:
        residual: Gives the equation's form, from a velocity and a test function.
        lifting: A velocity that has the prescribed values.
        velocity: The function that receives the solution.

    Returns:
        A function that solves the equation, and the unknown that its solver writes to.
    """
    V = spaces.V
    if boundary.is_oblique:
        # A slip wall that is not along an axis prescribes a mix of u and v. No Dirichlet condition
        # can hold that, so a Lagrange multiplier at each node does.
        unknown = fd.Function(V * V)
        tensor_space = fd.TensorFunctionSpace(spaces.mesh, "CG", 2)
        u, multiplier = fd.TrialFunctions(V * V)
        v, multiplier_test = fd.TestFunctions(V * V)
        P = spaces.function(tensor_space, boundary.held)  # Projects onto the prescribed directions.
        constraint_force = inner(P * multiplier, v)
        # In a prescribed direction u is 0, and in a free direction the multiplier is.
        constraint = inner(P * u + (Identity(2) - P) * multiplier, multiplier_test)
        equation = residual(lifting + u, v) + spaces.at_nodes(constraint_force + constraint)
        solver = _solver(equation, unknown, _ROBUST_LU)
        interior = fd.split(unknown)[0]
        set_velocity = velocity.interpolate
    else:
        unknown = fd.Function(V)
        equation = residual(lifting + fd.TrialFunction(V), fd.TestFunction(V))
        solver = direct(equation, unknown, spaces.homogeneous_conditions())
        interior = unknown
        set_velocity = velocity.assign

    def solve() -> None:
        solver.solve()
        set_velocity(lifting + interior)

    return solve, unknown


def _solver(
    residual: fd.Form,
    unknown: fd.Function,
    parameters: dict[str, str],
    conditions: list[fd.DirichletBC] | None = None,
) -> fd.LinearVariationalSolver:
    lhs, rhs = fd.system(residual)
    problem = fd.LinearVariationalProblem(lhs, rhs, unknown, conditions, constant_jacobian=True)
    return fd.LinearVariationalSolver(problem, solver_parameters=parameters)
