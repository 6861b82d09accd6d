"""The record of the steady flow."""

from functools import partial

import numpy as np

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.newton import solve_steady, stalled
from hydroenv.fem.physics import Physics
from hydroenv.runtime.cache import digest
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.known import known_near
from hydroenv.starts.transfer import interpolated

_VERSION = 3
_NEAR_ENOUGH = 0.5  # Of the Reynolds number.


def steady_flow(physics: Physics) -> Fields:
    """Without what acts on its boundary."""
    if "reached" in (record := _record(physics)):
        raise stalled(float(record["reached"]), physics.reynolds)
    return physics.layout.fields(**record)


def nearest_steady_flow(physics: Physics) -> Fields:
    """The same, or where its branch ends a little below this Reynolds number, the last one on it.

    A stalled airfoil's does, and a spin-up needs only somewhere to set out and to measure from.
    """
    return physics.layout.fields(**{k: v for k, v in _record(physics).items() if k != "reached"})


def steady_solution(physics: Physics) -> dict[str, np.ndarray]:
    if (known := known_near(physics)) is None:
        return solve_steady(physics, enough=_NEAR_ENOUGH)
    reynolds = physics.reynolds_length / known.viscosity
    near = reynolds, interpolated(steady_flow(known), physics)
    return solve_steady(physics, near, _NEAR_ENOUGH)


def with_reaction(physics: Physics, steady: Fields) -> Fields:
    """The same with its forces and fluxes, which otherwise the first step finds."""
    residuals, nodes = equations.residuals(physics, steady), physics.boundary.nodes
    fluxes = {scalar.flux: residuals[scalar.name][nodes] for scalar in physics.scalars}
    return steady.with_added(reaction=-residuals["velocity"][nodes], **fluxes)


def steady_name(physics: Physics) -> str:
    return f"steady-{digest(physics.solution_key, _VERSION)}"


def _record(physics: Physics) -> dict[str, np.ndarray]:
    return find_solution(steady_name(physics), partial(steady_solution, physics))
