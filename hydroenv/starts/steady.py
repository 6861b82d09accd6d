"""The record of the steady flow."""

from functools import partial

import numpy as np

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.newton import solve_steady
from hydroenv.fem.physics import Physics
from hydroenv.runtime.cache import digest
from hydroenv.runtime.records import find_record
from hydroenv.starts.known import known_near
from hydroenv.starts.transfer import interpolated

_VERSION = 2


def steady_flow(physics: Physics) -> Fields:
    """Without what acts on its boundary."""
    record = find_record(steady_name(physics), partial(steady_record, physics))
    return physics.layout.fields(**record)


def steady_record(physics: Physics) -> dict[str, np.ndarray]:
    if (known := known_near(physics)) is None:
        return solve_steady(physics)
    reynolds = physics.reynolds_length / known.viscosity
    return solve_steady(physics, (reynolds, interpolated(steady_flow(known), physics)))


def with_reaction(physics: Physics, steady: Fields) -> Fields:
    """The same with its forces and fluxes, which otherwise the first step finds."""
    residuals, nodes = equations.residuals(physics, steady), physics.boundary.nodes
    fluxes = {scalar.flux: residuals[scalar.name][nodes] for scalar in physics.scalars}
    return steady.with_added(reaction=-residuals["velocity"][nodes], **fluxes)


def steady_name(physics: Physics) -> str:
    return f"steady-{digest(physics.key, _VERSION)}"
