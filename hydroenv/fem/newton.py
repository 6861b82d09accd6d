"""The steady flow, by Newton's method with continuation in Re."""

import numpy as np

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Saddle
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress

_FIRST_REYNOLDS = 10.0  # Viscous enough for Newton's method to converge from rest.
_LONGEST_STRIDE, _SHORTEST_STRIDE = 3.0, 1.005  # As ratios of successive Reynolds numbers.
_MAX_SOLVES = 100
# Full steps, and few: where they do not converge, a shorter stride in Re is the cheaper cure.
_MAX_FACTORISATIONS, _MAX_GROWTH = 10, 3
_FAST = 0.25  # While the corrections shrink by this, the last factors serve again.
_ON_THE_WAY, _AT_THE_END = 1e-4, 1e-12  # The last correction, as a share of the greatest speed.
_INERTIA = 1e-4


def solve_steady(
    physics: Physics, near: tuple[float, Fields] | None = None, enough: float = 1
) -> dict[str, np.ndarray]:
    """The variables of the uncontrolled steady flow, stable or not.

    Args:
        near: A Reynolds number and about its steady flow, from which to set out if that converges.
        enough: The share of the Reynolds number that will do if the continuation stalls. The
            result then also has the one that it "reached".
    """
    saddle, target = Saddle(physics), physics.reynolds
    unknowns, stride = np.zeros(saddle.stack.shape[1]), _LONGEST_STRIDE
    reached = min(_FIRST_REYNOLDS, target) / stride
    if near:
        reynolds, guess = min(near[0], target), equations.stacked(physics, near[1].__getitem__)
        tolerance = _AT_THE_END if reynolds == target else _ON_THE_WAY
        found = _newton(physics.at(reynolds), saddle, saddle.stack.T @ guess, tolerance)
        if found is not None:
            unknowns, reached = found, reynolds
    with progress(f"Steady flow at Re {target:g}", "solves") as bar:
        for _ in range(_MAX_SOLVES):
            if reached == target or stride < _SHORTEST_STRIDE:
                break
            reynolds = min(reached * stride * (1 + 1e-12), target)
            tolerance = _AT_THE_END if reynolds == target else _ON_THE_WAY
            if (found := _newton(physics.at(reynolds), saddle, unknowns, tolerance)) is None:
                stride = (reynolds / reached) ** 0.5
            else:
                unknowns, reached, stride = found, reynolds, min(stride**1.25, _LONGEST_STRIDE)
            bar.set_postfix_str(f"reached Re {reached:g}", refresh=False)
            bar.update()
    if reached < enough * target:
        raise stalled(reached, target)
    flow = _variables(physics, saddle, unknowns)
    if physics.boundary.is_levelled:
        flow["pressure"] -= np.average(flow["pressure"], weights=physics.operators.lumped_mass)
    if spring_coupling := physics.spring_coupling:
        lift = -np.sum(spring_coupling.velocity * equations.residuals(physics, flow)["velocity"])
        flow["displacement"] = np.array([lift / spring_coupling.stiffness])
    return flow if reached == target else flow | {"reached": np.array(reached)}


def stalled(reached: float, target: float) -> SolverError:
    return SolverError(
        f"The steady flow was followed up to Re {reached:.4g}, but not to {target:g}: use a "
        "finer mesh or a lower Reynolds number."
    )


def _newton(
    physics: Physics, saddle: Saddle, unknowns: np.ndarray, tolerance: float
) -> np.ndarray | None:
    """The solution near some unknowns, or None if the method does not converge."""
    speed = np.abs(physics.inflow).max() or 1.0
    # With no wall to hold it, the mean velocity is free. A little inertia keeps it where it is.
    inertia = _INERTIA * (not len(physics.boundary.given)) * equations.mass(physics)

    def correction(unknowns: np.ndarray) -> tuple[np.ndarray, float]:
        variables = _variables(physics, saddle, unknowns)
        residuals = equations.stacked(physics, equations.residuals(physics, variables).__getitem__)
        change = solve(
            -saddle.residual(residuals, equations.stacked(physics, variables.__getitem__))
        )
        return change, np.abs(saddle.stack @ change).max() / speed

    least = np.inf
    for _ in range(_MAX_FACTORISATIONS):
        jacobian = equations.jacobian(physics, _variables(physics, saddle, unknowns))
        solve = saddle.solver(saddle.matrix(jacobian + inertia))
        change, size = correction(unknowns)
        if not size < _MAX_GROWTH * least:
            return None
        if _FAST * least < size < 1e3 * tolerance:  # Round-off has the last word.
            return unknowns
        least, last = min(least, size), np.inf
        while size < _FAST * last:
            unknowns, last = unknowns + change, size
            if size < tolerance:
                return unknowns
            change, size = correction(unknowns)
    return None


def _variables(physics: Physics, saddle: Saddle, unknowns: np.ndarray) -> dict[str, np.ndarray]:
    stack = equations.stacked(physics, physics.prescribed) + saddle.stack @ unknowns
    drive = {"drive": unknowns[-1:]} if physics.flow_rate else {}
    return equations.unstacked(physics, stack) | {"pressure": saddle.pressure @ unknowns} | drive
