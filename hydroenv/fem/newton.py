"""The steady flow, by Newton's method with continuation in the Reynolds number."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import block_array, csr_array

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.inlet_profiles import check_steady_inlets
from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Saddle
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress

_FIRST_REYNOLDS = 10.0  # Viscous enough for Newton's method to converge from rest.
_CREEPING_REYNOLDS = 1e-4
# A stride of the continuation is the ratio of two successive Reynolds numbers.
_LONGEST_STRIDE = 3.0
_SHORTEST_STRIDE = 1.005
_MAX_SOLVES = 100
PROMISING_SHARE = 0.5
"""Past this share of the Reynolds number, a continuation is never given up."""
# Below each share of the Reynolds number, the failed solves at which a continuation may give up.
_FAILURES_TO_GIVE_UP = {0.1: 2, PROMISING_SHARE: 5}

# Newton's method takes few steps, and does not damp them. Where they do not converge, a shorter
# stride is the cheaper cure.
_MAX_FACTORISATIONS = 10
_MAX_GROWTH = 3  # A correction this many times the smallest so far means divergence.
_FAST_CONTRACTION = 0.25  # While the corrections shrink by this factor, the LU factors are reused.
# The tolerances for the last correction, relative to the greatest prescribed speed.
_INTERMEDIATE_TOLERANCE = 1e-4
_FINAL_TOLERANCE = 1e-12
_INERTIA = 1e-4


def solve_steady(
    physics: Physics,
    near: tuple[float, Fields] | None = None,
    enough: float = 1,
    may_give_up: bool = False,
) -> dict[str, np.ndarray]:
    """Return the variables of the uncontrolled steady flow, whether it is stable or not.

    Args:
        near: A Reynolds number and an approximation of its steady flow. The continuation starts
            there if Newton's method converges from it, and otherwise from rest.
        enough: The fraction of the Reynolds number that is accepted if the continuation stalls.
            The result then also holds the last converged Reynolds number, under "reached".
        may_give_up: Whether a few failed solves far below the Reynolds number count as a stall.
            Otherwise the continuation goes on until its stride is too short.

    Raises:
        SolverError: If the continuation stalls below that fraction, or if the profile at a
            pressure inlet is distorted.
    """
    saddle = Saddle(physics)
    unknowns, reached = _starting_point(physics, saddle, near)
    unknowns, reached = _continue_in_reynolds(physics, saddle, unknowns, reached, may_give_up)
    variables = _variables(physics, saddle, unknowns)
    check_steady_inlets(physics.at(reached), variables)
    if reached < enough * physics.reynolds:
        raise stalled(reached, physics.reynolds)

    if physics.boundary.has_zero_mean_pressure:
        mean_pressure = np.average(variables["pressure"], weights=physics.operators.lumped_mass)
        variables["pressure"] -= mean_pressure
    if physics.spring_coupling:
        force_on_fluid = equations.residuals(physics, variables)["velocity"]
        lift = -np.sum(physics.spring_coupling.velocity * force_on_fluid)
        variables["displacement"] = np.array([lift / physics.spring_coupling.stiffness])
    if reached != physics.reynolds:
        variables["reached"] = np.array(reached)
    return variables


def stalled(reached: float, target: float) -> SolverError:
    """Return the error for a continuation that stalled before the target Reynolds number."""
    return SolverError(
        f"The steady flow was followed up to Re {reached:.4g}, but not to {target:g}: use a "
        "finer mesh or a lower Reynolds number."
    )


def _starting_point(
    physics: Physics, saddle: Saddle, near: tuple[float, Fields] | None
) -> tuple[np.ndarray, float]:
    """Return the unknowns and the Reynolds number from which the continuation starts."""
    target = physics.reynolds
    if near:
        near_reynolds, near_fields = near
        reynolds = min(near_reynolds, target)
        guess = saddle.stack.T @ equations.stacked(physics, near_fields.__getitem__)
        solution = _newton(physics.at(reynolds), saddle, guess, _tolerance(reynolds, target))
        if solution is not None:
            return solution, reynolds
    at_rest = np.zeros(saddle.stack.shape[1])
    reynolds = min(_FIRST_REYNOLDS, target)
    solution = _newton(physics.at(reynolds), saddle, at_rest, _tolerance(reynolds, target))
    if solution is not None:
        return solution, reynolds
    # Rest is too poor a guess where the cells at an inlet are very large. Creeping flow has the
    # right stream there, and counts as the solution one stride below the first Reynolds number.
    creeping = _newton(physics.at(_CREEPING_REYNOLDS), saddle, at_rest, _INTERMEDIATE_TOLERANCE)
    return at_rest if creeping is None else creeping, reynolds / _LONGEST_STRIDE


def _continue_in_reynolds(
    physics: Physics, saddle: Saddle, unknowns: np.ndarray, reached: float, may_give_up: bool
) -> tuple[np.ndarray, float]:
    """Follow a solution from the Reynolds number `reached` towards the flow's Reynolds number.

    Returns:
        The last solution that converged, and its Reynolds number.
    """
    target = physics.reynolds
    stride = _LONGEST_STRIDE
    failures = 0
    with progress(f"Steady flow at Re {target:g}", "solves") as bar:
        for _ in range(_MAX_SOLVES):
            if reached == target or stride < _SHORTEST_STRIDE:
                break
            if may_give_up and _is_hopeless(reached / target, failures):
                break
            reynolds = min(reached * stride * (1 + 1e-12), target)
            solution = _newton(physics.at(reynolds), saddle, unknowns, _tolerance(reynolds, target))
            if solution is None:
                failures += 1
                stride = (reynolds / reached) ** 0.5
            else:
                unknowns = solution
                reached = reynolds
                stride = min(stride**1.25, _LONGEST_STRIDE)
            bar.set_postfix_str(f"reached Re {reached:g}", refresh=False)
            bar.update()
    return unknowns, reached


def _is_hopeless(reached_share: float, failures: int) -> bool:
    """Return whether a continuation has failed too often for its share of the Reynolds number."""
    limits = _FAILURES_TO_GIVE_UP.items()
    return any(reached_share < share and failures >= limit for share, limit in limits)


def _tolerance(reynolds: float, target: float) -> float:
    return _FINAL_TOLERANCE if reynolds == target else _INTERMEDIATE_TOLERANCE


def _newton(
    physics: Physics, saddle: Saddle, unknowns: np.ndarray, tolerance: float
) -> np.ndarray | None:
    """Run Newton's method from some unknowns. Return the solution, or None if it fails."""
    # With no wall to hold it, the mean velocity is free. A little inertia keeps it where it is.
    is_mean_free = not len(physics.boundary.given)
    inertia = _INERTIA * is_mean_free * equations.mass(physics)

    smallest_size = np.inf
    for _ in range(_MAX_FACTORISATIONS):
        jacobian = equations.jacobian(physics, _variables(physics, saddle, unknowns))
        solve = _solver(physics, saddle, saddle.matrix(jacobian + inertia))
        correction, size = _correction(physics, saddle, solve, unknowns)
        if not size < _MAX_GROWTH * smallest_size:  # This also holds for a NaN.
            return None
        is_limited_by_round_off = _FAST_CONTRACTION * smallest_size < size < 1e3 * tolerance
        if is_limited_by_round_off:
            return unknowns
        smallest_size = min(smallest_size, size)

        previous_size = np.inf
        while size < _FAST_CONTRACTION * previous_size:
            unknowns = unknowns + correction
            if size < tolerance:
                return unknowns
            previous_size = size
            correction, size = _correction(physics, saddle, solve, unknowns)
    return None


def _solver(
    physics: Physics, saddle: Saddle, matrix: csr_array
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that solves for Newton's correction.

    The correction keeps the mean of a floating scalar, which starts at 0. The multiplier of that
    constraint is a uniform sink, which takes up the scalar's net flux.
    """
    floating = [scalar.name for scalar in physics.scalars if scalar.is_floating]
    if not floating:
        return saddle.solver(matrix)
    layout = physics.layout
    integrals = [layout.fields(**{name: physics.operators.weights}) for name in floating]
    on_stack = [equations.stacked(physics, integral.__getitem__) for integral in integrals]
    means = csr_array(np.array(on_stack)) @ saddle.stack
    solve = saddle.solver(csr_array(block_array([[matrix, means.T], [means, None]])))
    return lambda right_side: solve(np.pad(right_side, (0, len(floating))))[: len(right_side)]


def _correction(
    physics: Physics,
    saddle: Saddle,
    solve: Callable[[np.ndarray], np.ndarray],
    unknowns: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Return Newton's correction, and its size relative to the greatest prescribed speed."""
    variables = _variables(physics, saddle, unknowns)
    residuals = equations.residuals(physics, variables)
    stacked_residuals = equations.stacked(physics, residuals.__getitem__)
    stacked_values = equations.stacked(physics, variables.__getitem__)
    correction = solve(-saddle.residual(stacked_residuals, stacked_values))
    speed = np.abs(physics.inflow).max() or 1.0
    return correction, np.abs(saddle.stack @ correction).max() / speed


def _variables(physics: Physics, saddle: Saddle, unknowns: np.ndarray) -> dict[str, np.ndarray]:
    """Return the flow's variables by name, from the saddle's unknowns and the prescribed values."""
    stack = equations.stacked(physics, physics.prescribed) + saddle.stack @ unknowns
    variables = equations.unstacked(physics, stack)
    variables["pressure"] = saddle.pressure @ unknowns
    if physics.flow_rate:
        variables["drive"] = unknowns[-1:]
    return variables
