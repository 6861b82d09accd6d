"""How each two-dimensional flow is measured, and how accurate its default mesh must be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.flows.airfoil import AIRFOIL
from hydroenv.flows.cavity import CAVITY
from hydroenv.flows.channel import CHANNEL_CYLINDER_JETS
from hydroenv.flows.convection import RAYLEIGH_BENARD
from hydroenv.flows.cylinder import CYLINDER_JETS, CYLINDER_ROTARY
from hydroenv.flows.elastic import ELASTIC_CYLINDER
from hydroenv.flows.pinball import PINBALL
from hydroenv.flows.record import TaskRecord
from hydroenv.flows.step import BACKWARD_STEP


class Tolerance(NamedTuple):
    """The error that a figure may have, as a share of its converged value unless it is absolute."""

    allowed: float
    is_absolute: bool = False

    def error(self, value: ArrayLike, converged: ArrayLike) -> float:
        """Return a number's signed error, or the root mean square of a list's errors."""
        errors = np.subtract(value, converged)
        if not self.is_absolute:
            errors = errors / np.abs(converged)
        return float(np.sqrt(np.mean(errors**2)) if errors.ndim else errors)


TOLERANCES = {
    "mean drag": Tolerance(0.005),
    "Strouhal number": Tolerance(0.005),
    "lift amplitude": Tolerance(0.015),
    "lowest Nusselt number of one pair": Tolerance(0.005),
    "highest Nusselt number of one pair": Tolerance(0.005),
    "lowest Nusselt number of two pairs": Tolerance(0.005),
    "highest Nusselt number of two pairs": Tolerance(0.005),
    "pulse power": Tolerance(0.1),
    "random power": Tolerance(0.1),
    "controlled power": Tolerance(0.1),
    "saving": Tolerance(1, is_absolute=True),  # In percentage points.
    # The rest keep a search from a mesh whose errors cancel by luck in the figures above.
    "steady drag": Tolerance(0.005),
    "drag at Re 20": Tolerance(0.005),
    "lift at Re 20": Tolerance(0.025),
    "pressure drop at Re 20": Tolerance(0.005),
    "growth rate": Tolerance(0.002, is_absolute=True),
    "angular frequency": Tolerance(0.002, is_absolute=True),
    "plates' imbalance": Tolerance(0.01, is_absolute=True),  # As a share of the Nusselt number.
    "wake": Tolerance(0.01, is_absolute=True),  # In units of the stream's speed.
    "mean drag at 1.5 Re": Tolerance(0.01),
    "Strouhal number at 1.5 Re": Tolerance(0.01),
    "lift amplitude at 1.5 Re": Tolerance(0.03),
}


def errors_of(
    figures: Mapping[str, ArrayLike], converged: Mapping[str, ArrayLike]
) -> dict[str, float]:
    """Return the error of each figure that has a converged value."""
    names = [name for name in converged if name in figures]
    return {name: TOLERANCES[name].error(figures[name], converged[name]) for name in names}


@dataclass(frozen=True, kw_only=True)
class Case:
    """The settings of one id's runs.

    Attributes:
        runs: The names of the methods of `Trial` that apply, in the order in which a search calls
            them. It drops a candidate as soon as it can, so the cheap and strict ones come first.
        uncontrolled_steps: The length of a run without control.
        controlled_steps: The length of the classical controller's run.
        signal: The entry of `info` whose oscillation is measured, if any.
        is_periodic: Whether the uncontrolled flow repeats itself within that run.
        wake: The points at which the velocity's mean and standard deviation are compared.
        eigenvalue: A number near the leading eigenvalue.
    """

    record: TaskRecord
    runs: Sequence[str] = ("uncontrolled", "violent", "controlled")
    uncontrolled_steps: int
    controlled_steps: int
    signal: str = "lift"
    is_periodic: bool = True
    wake: Sequence[tuple[float, float]] = ()
    eigenvalue: complex = 0


_ROTARY = Case(
    record=CYLINDER_ROTARY,
    runs=("steady", "eigenvalue", "uncontrolled", "violent", "at_higher_reynolds", "controlled"),
    uncontrolled_steps=160,
    controlled_steps=400,
    wake=list(product([1, 2, 3, 5, 7, 9, 11, 13], [0, 0.5, 1, 1.7])),
    eigenvalue=0.15 + 0.87j,
)
_PINBALL = Case(
    record=PINBALL,
    runs=("steady", "uncontrolled", "violent", "at_higher_reynolds", "controlled"),
    uncontrolled_steps=200,
    controlled_steps=40,
    wake=list(product([3, 5, 7, 10, 14, 18], [0, 1.25, 2.5])),
)
_CASES = [
    _ROTARY,
    replace(_ROTARY, record=CYLINDER_JETS),
    Case(
        record=CHANNEL_CYLINDER_JETS,
        runs=("steady_at_re_20", "uncontrolled", "violent", "at_higher_reynolds", "controlled"),
        uncontrolled_steps=120,
        controlled_steps=400,
        wake=list(product([1, 2, 3, 4.5, 7, 11, 16], [-1.5, -0.5, 0, 1])),
    ),
    _PINBALL,
    Case(record=RAYLEIGH_BENARD, uncontrolled_steps=50, controlled_steps=200),
    Case(record=AIRFOIL, uncontrolled_steps=100, controlled_steps=40),
    Case(record=ELASTIC_CYLINDER, uncontrolled_steps=140, controlled_steps=100),
    Case(
        record=CAVITY,
        uncontrolled_steps=125,
        controlled_steps=125,
        signal="shear",
        is_periodic=False,
    ),
    Case(
        record=BACKWARD_STEP,
        uncontrolled_steps=120,
        controlled_steps=120,
        signal="",
        is_periodic=False,
    ),
]
CASES = {case.record.id: case for case in _CASES}
