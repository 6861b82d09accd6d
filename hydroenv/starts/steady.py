"""The steady flow, as a cached or shipped solution."""

from functools import partial

import numpy as np

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.newton import PROMISING_SHARE, solve_steady, stalled
from hydroenv.fem.physics import Physics
from hydroenv.runtime.cache import digest
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.known import similar_built_in_flow
from hydroenv.starts.transfer import interpolated

_VERSION = 3


def steady_flow(physics: Physics) -> Fields:
    """Return the steady flow, without the forces and fluxes on its boundary.

    Raises:
        SolverError: If the branch of steady flows ends below the Reynolds number.
    """
    solution = _find_steady_solution(physics)
    was_given_up = nearest_steady_reynolds(physics) < PROMISING_SHARE * physics.reynolds
    if was_given_up:
        keep_trying = partial(steady_solution, physics, may_give_up=False)
        solution = find_solution(f"{steady_name(physics)}-to-the-end", keep_trying)
    if "reached" in solution:
        raise stalled(float(solution["reached"]), physics.reynolds)
    return physics.layout.fields(**solution)


def nearest_steady_flow(physics: Physics) -> Fields:
    """Return the steady flow, or else the last one that was found at a lower Reynolds number.

    A run needs only a flow to set out from and to measure distances from, so the last one will do.
    """
    solution = _find_steady_solution(physics)
    variables = {name: values for name, values in solution.items() if name != "reached"}
    return physics.layout.fields(**variables)


def nearest_steady_reynolds(physics: Physics) -> float:
    """Return the Reynolds number of `nearest_steady_flow`."""
    return float(_find_steady_solution(physics).get("reached", physics.reynolds))


def steady_name(physics: Physics) -> str:
    """Return the name under which a steady flow is cached or shipped."""
    return f"steady-{digest(physics.solution_key, _VERSION)}"


def steady_solution(physics: Physics, may_give_up: bool = True) -> dict[str, np.ndarray]:
    """Follow the steady flow towards the Reynolds number, from any similar built-in flow.

    Args:
        may_give_up: As for `solve_steady`.
    """
    near = None
    similar = similar_built_in_flow(physics)
    if similar is not None:
        guess = interpolated(steady_flow(similar), physics)
        near = (physics.reynolds_length / similar.viscosity, guess)
    return solve_steady(physics, near, enough=0, may_give_up=may_give_up)


def with_reaction(physics: Physics, steady: Fields) -> Fields:
    """Return a steady flow with its boundary forces and fluxes, which otherwise a step computes."""
    return steady.with_added(**equations.boundary_variables(physics, steady))


def _find_steady_solution(physics: Physics) -> dict[str, np.ndarray]:
    return find_solution(steady_name(physics), partial(steady_solution, physics))
