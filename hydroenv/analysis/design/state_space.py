"""A flow's reduced model, for a user's own design."""

from typing import TYPE_CHECKING

from hydroenv.analysis.design.full_model import FullModel
from hydroenv.analysis.design.plant import Plant
from hydroenv.analysis.design.reduction import Reduction, reduced
from hydroenv.runtime.checks import flag, number
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.threads import single_threaded_blas

if TYPE_CHECKING:
    from control import StateSpace

DEFAULT_TOLERANCE = 1e-3
_LEAST_TOLERANCE = 1e-7  # Below this, the round-off of the full equations' solutions shows.


def reduction_of(model: FullModel, tolerance: float, disturbances: bool) -> Reduction:
    """Return the reduction of a linear model, from its inputs to its sensors."""
    if not _LEAST_TOLERANCE <= number("tolerance", tolerance) < 1:
        raise InputError(
            f"tolerance must be at least {_LEAST_TOLERANCE:g} and below 1, not {tolerance:g}."
        )
    if not model.input_names(flag("disturbances", disturbances)):
        raise InputError(
            "A reduced model needs an input: an actuator, or with disturbances=True a disturbance."
        )
    with single_threaded_blas():
        return reduced(Plant(model, disturbances), tolerance)


def state_space_of(model: FullModel, tolerance: float, disturbances: bool) -> "StateSpace":
    """Return a linear model's reduction as python-control's system, with named signals."""
    require("control", extra="control")
    from control import StateSpace  # It is optional, and slow to import.

    reduction = reduction_of(model, tolerance, disturbances)
    system = StateSpace(
        *reduction.model,
        dt=0,
        inputs=model.input_names(disturbances),
        outputs=model.sensor_names,
        remove_useless_states=False,
    )
    system.error = reduction.error
    system.omegas = reduction.omegas
    return system
