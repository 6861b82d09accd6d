"""The parts of a result's error, from the outcomes of a case and of its other versions."""

from collections.abc import Mapping
from math import inf, isnan
from typing import NamedTuple

from hydroenv.checking.extrapolation import (
    BOX_ORDER,
    TIME_ORDER,
    bounded_error,
    extrapolated_error,
    mesh_error,
    observed_order,
)
from hydroenv.checking.trial import Outcome

BOX_FACTOR = 2.0  # The larger box is so many times as long and as wide.


class Outcomes(NamedTuple):
    """The outcomes of all trials of a check.

    Attributes:
        by_refinement: The outcome on each mesh. The case itself has the factor 1.
        shorter_step: The outcome on the case's mesh with a shorter time step.
        larger_box: The outcome in a larger box, or None if the mesh has no box to enlarge.
    """

    by_refinement: Mapping[float, Outcome]
    shorter_step: Outcome
    larger_box: Outcome | None

    @property
    def case(self) -> Outcome:
        """The outcome of the case itself."""
        return self.by_refinement[1]

    @property
    def finest(self) -> Outcome:
        """The outcome on the finest mesh."""
        return self.by_refinement[max(self.by_refinement)]


class Errors(NamedTuple):
    """The parts of one result's error, each in the result's units.

    A part is infinite if the result has vanished in another version of the case, as a frequency
    does where the flow turns steady.

    Attributes:
        box: None if no larger box was tried.
        order: The observed order of convergence with the mesh, or NaN if the meshes show none.
    """

    mesh: float
    step: float
    averaging: float
    box: float | None
    order: float

    @property
    def parts(self) -> dict[str, float]:
        """The parts that were measured, by name."""
        parts = {"mesh": self.mesh, "step": self.step, "averaging": self.averaging}
        return parts if self.box is None else parts | {"box": self.box}

    @property
    def total(self) -> float:
        """The sum of the parts. They may all have one sign, so they are not added in quadrature."""
        return sum(self.parts.values())


def errors_of(name: str, outcomes: Outcomes) -> Errors:
    """Return the parts of the error of one of the case's results."""
    case = outcomes.case
    value, averaging = case.averages[name]
    with_shorter_step = outcomes.shorter_step.value(name)
    step_factor = case.dt / outcomes.shorter_step.dt
    step = bounded_error(value, with_shorter_step, step_factor, TIME_ORDER)

    # A finer mesh also takes shorter steps. That part of its change is not the mesh's error.
    signed_step_error = extrapolated_error(value, with_shorter_step, step_factor, TIME_ORDER)
    at_zero_step = {}
    for factor, outcome in outcomes.by_refinement.items():
        step_error = signed_step_error * (outcome.dt / case.dt) ** TIME_ORDER
        at_zero_step[factor] = outcome.value(name) - step_error

    box = None
    if outcomes.larger_box is not None:
        in_larger_box = outcomes.larger_box.value(name)
        box = _infinite_if_unknown(bounded_error(value, in_larger_box, BOX_FACTOR, BOX_ORDER))

    mesh = mesh_error(at_zero_step, outcomes.finest.is_resolved)
    changes = max(at_zero_step.values()) - min(at_zero_step.values())
    # Changes within the averaging's error are noise, whose order would mean nothing.
    order = observed_order(at_zero_step) if changes > averaging else float("nan")
    return Errors(_infinite_if_unknown(mesh), _infinite_if_unknown(step), averaging, box, order)


def _infinite_if_unknown(error: float) -> float:
    return inf if isnan(error) else error
