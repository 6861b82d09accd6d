"""The flows on which the solvers are compared, with their converged values and allowed errors."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline


class Target(NamedTuple):
    """A figure's converged value, and the relative error that a solver is allowed in it."""

    name: str
    value: float
    tolerance: float


class Problem(NamedTuple):
    """An uncontrolled flow, and what a solver must find in it.

    Attributes:
        id: The flow's id in hydroenv.
        keywords: That id's keywords.
        sampled: The quantities in a sample, by their keys in hydroenv's `info`.
        figures: A function from samples[time, quantity] and their spacing to a figure for each
            target.
    """

    title: str
    id: str
    keywords: Mapping[str, object]
    sampled: Sequence[str]
    figures: Callable[[np.ndarray, float], Sequence[float]]
    targets: Sequence[Target]

    def errors(self, samples: Sequence[Sequence[float]], spacing: float) -> np.ndarray:
        """Return the relative error of each figure."""
        converged = np.array([target.value for target in self.targets])
        return self.figures(np.array(samples), spacing) / converged - 1

    def is_accurate(self, errors: np.ndarray) -> bool:
        return bool(np.all(np.abs(errors) <= [target.tolerance for target in self.targets]))


def shedding(forces: np.ndarray, spacing: float) -> tuple[float, float, float]:
    """Return the mean drag, the lift's amplitude and the Strouhal number, over whole periods.

    Args:
        forces: [time, 2] the drag and lift coefficients. They must span two periods or more.
        spacing: The time between two samples.
    """
    times = spacing * np.arange(len(forces))
    drag = CubicSpline(times, forces[:, 0])
    lift = CubicSpline(times, forces[:, 1])
    zeros = lift.roots(extrapolate=False)
    period_starts = zeros[lift(zeros, 1) > 0]
    if len(period_starts) < 2:
        return np.nan, np.nan, np.nan
    duration = period_starts[-1] - period_starts[0]
    mean_drag = drag.integrate(period_starts[0], period_starts[-1]) / duration
    last_period = np.linspace(period_starts[-2], period_starts[-1], 1000)
    amplitude = np.ptp(lift(last_period)) / 2
    return mean_drag, amplitude, (len(period_starts) - 1) / duration


def final_mean(samples: np.ndarray, spacing: float) -> np.ndarray:
    """Return the mean of each quantity over the last ten time units."""
    return samples[-round(10 / spacing) :].mean(axis=0)


# The converged values are those of hydroenv's `medium` mesh, in docs/verification.md.
CYLINDER = Problem(
    title="The open cylinder at Re 100",
    id="CylinderRotary",
    keywords={},
    sampled=["drag", "lift"],
    figures=shedding,
    targets=[
        Target("Mean drag", 1.4884, 0.005),
        Target("Lift amplitude", 0.3587, 0.015),
        Target("Strouhal number", 0.1791, 0.005),
    ],
)

# The rolls are steady. Dedalus gives this value on both 64 x 32 and 96 x 40 modes.
CONVECTION = Problem(
    title="Convection at Ra 8e4, with two pairs of rolls",
    id="RayleighBenard",
    keywords={"rolls": 2},
    sampled=["nusselt"],
    figures=final_mean,
    targets=[Target("Nusselt number", 4.9328, 0.005)],
)

PROBLEMS = {"cylinder": CYLINDER, "convection": CONVECTION}
