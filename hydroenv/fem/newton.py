"""The steady flow, by Newton's method with continuation in Re. This runs in a worker."""

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.problem import Problem
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.progress import progress

_NEWTON = {
    # Full steps, and few: where they do not converge, a shorter stride in Re is the cheaper cure.
    "snes_linesearch_type": "none",
    "snes_max_it": 10,
    "snes_divergence_tolerance": 100,
    "snes_rtol": 1e-13,
    "snes_atol": 1e-12,
    "snes_stol": 1e-10,
    "ksp_type": "preonly",
    "pc_type": "lu",
    "pc_factor_mat_solver_type": "mumps",
}
_FIRST_REYNOLDS = 10.0  # Viscous enough for Newton's method to converge from rest.
_LONGEST_STRIDE, _SHORTEST_STRIDE = 3.0, 1.005  # As ratios of successive Reynolds numbers.
_MAX_SOLVES = 100


def solve_steady(problem: Problem) -> dict[str, np.ndarray]:
    """The velocity and pressure of the uncontrolled steady flow, stable or not."""
    spaces = Spaces(problem)
    W = spaces.V * spaces.Q
    solution, converged = fd.Function(W), fd.Function(W)
    (interior, p), (v, q) = fd.split(solution), fd.TestFunctions(W)
    inflow, nu = spaces.velocity(problem.inflow), fd.Constant(1)
    u = inflow + interior
    residual = forms.steady_momentum(u, p, v, nu, spaces.outlet) - fd.div(u) * q * fd.dx
    conditions = spaces.homogeneous_conditions(W.sub(0))
    if spaces.outlet is None:  # Then nothing else sets the pressure's level.
        conditions.append(pinned := fd.DirichletBC(W.sub(1), 0, "on_boundary"))
        pinned.nodes = np.flatnonzero(spaces.vertices == 0)
    equations = fd.NonlinearVariationalProblem(residual, solution, conditions)
    solver = fd.NonlinearVariationalSolver(equations, solver_parameters=_NEWTON)

    stride = _LONGEST_STRIDE
    reached = min(_FIRST_REYNOLDS, problem.reynolds) / stride
    with progress(f"Steady flow at Re {problem.reynolds:g}", "solves") as bar:
        for _ in range(_MAX_SOLVES):
            reynolds = min(reached * stride * (1 + 1e-12), problem.reynolds)
            nu.assign(problem.viscosity * problem.reynolds / reynolds)
            try:
                solver.solve()
            except fd.ConvergenceError:
                solution.assign(converged)
                stride = (reynolds / reached) ** 0.5
            else:
                converged.assign(solution)
                reached, stride = reynolds, min(stride**1.25, _LONGEST_STRIDE)
            bar.set_postfix_str(f"reached Re {reached:g}", refresh=False)
            bar.update()
            if reached == problem.reynolds or stride < _SHORTEST_STRIDE:
                break
    if reached < problem.reynolds:
        raise SolverError(
            f"The steady flow was followed up to Re {reached:.4g}, but not to "
            f"{problem.reynolds:g}: use a finer mesh or a lower Reynolds number."
        )
    velocity, pressure = map(spaces.read, solution.subfunctions)
    return {"velocity": problem.inflow + velocity, "pressure": pressure}
