"""The record of the steady flow."""

from functools import partial

from hydroenv.fem import momentum
from hydroenv.fem.fields import Fields
from hydroenv.fem.newton import solve_steady
from hydroenv.fem.physics import Physics
from hydroenv.runtime.cache import digest
from hydroenv.runtime.records import find_record

_VERSION = 2


def steady_flow(physics: Physics) -> Fields:
    """Its velocity and pressure."""
    record = find_record(steady_name(physics), partial(solve_steady, physics))
    return physics.layout.fields(**record)


def with_reaction(physics: Physics, steady: Fields) -> Fields:
    """The same with its forces, which otherwise the first step finds."""
    residual = momentum.residual(physics, steady["velocity"], steady["pressure"])
    return steady.with_added(reaction=-residual[physics.boundary.nodes])


def steady_name(physics: Physics) -> str:
    return f"steady-{digest(physics.key, _VERSION)}"
