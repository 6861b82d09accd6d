"""The steady flow, as a cached or shipped solution."""

from functools import partial

import numpy as np

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.newton import solve_steady, stalled
from hydroenv.fem.physics import Physics
from hydroenv.runtime.cache import digest
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.known import similar_built_in_flow
from hydroenv.starts.transfer import interpolated

_VERSION = 3
# A continuation that stalls is still stored if it has reached this share of the Reynolds number.
_MIN_REYNOLDS_SHARE = 0.5


def steady_flow(physics: Physics) -> Fields:
    """Return the steady flow, without the forces and fluxes on its boundary.

    Raises:
        SolverError: If the branch of steady flows ends below the Reynolds number.
    """
    solution = _find_steady_solution(physics)
    if "reached" in solution:
        raise stalled(float(solution["reached"]), physics.reynolds)
    return physics.layout.fields(**solution)


def nearest_steady_flow(physics: Physics) -> Fields:
    """Return the steady flow, or the last one on a branch that ends a little below this Re.

    The branch of a stalled airfoil ends early. A spin-up needs only a flow to set out from and to
    measure distances from, so the last one will do.
    """
    solution = _find_steady_solution(physics)
    variables = {name: values for name, values in solution.items() if name != "reached"}
    return physics.layout.fields(**variables)


def steady_name(physics: Physics) -> str:
    """Return the name under which a steady flow is cached or shipped."""
    return f"steady-{digest(physics.solution_key, _VERSION)}"


def steady_solution(physics: Physics) -> dict[str, np.ndarray]:
    """Solve for the steady flow, starting from a similar built-in flow if there is one."""
    similar = similar_built_in_flow(physics)
    if similar is None:
        return solve_steady(physics, enough=_MIN_REYNOLDS_SHARE)
    guess_reynolds = physics.reynolds_length / similar.viscosity
    guess = interpolated(steady_flow(similar), physics)
    return solve_steady(physics, (guess_reynolds, guess), _MIN_REYNOLDS_SHARE)


def with_reaction(physics: Physics, steady: Fields) -> Fields:
    """Return a steady flow with its boundary forces and fluxes, which otherwise a step computes."""
    residuals = equations.residuals(physics, steady)
    nodes = physics.boundary.nodes
    fluxes = {scalar.flux: residuals[scalar.name][nodes] for scalar in physics.scalars}
    return steady.with_added(reaction=-residuals["velocity"][nodes], **fluxes)


def _find_steady_solution(physics: Physics) -> dict[str, np.ndarray]:
    return find_solution(steady_name(physics), partial(steady_solution, physics))
