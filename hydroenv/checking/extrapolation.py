"""Errors by Richardson extrapolation, from one result at several resolutions.

A result at the spacing h is taken to be `exact + constant * h ** order`. The estimates carry a
factor of safety, as the grid convergence index does (Roache 1994).
"""

from collections.abc import Mapping
from math import isnan, nan

TIME_ORDER = 2
# Quadratic velocities would give more, but straight edges on a curved wall hold a force to this.
MESH_ORDER = 2
# A cylinder's drag in a box approaches the unbounded one as one over the box's size.
BOX_ORDER = 1

_SAFETY = 1.25
_SAFETY_WITH_TWO_MESHES = 2.0
_SAFETY_IF_UNRESOLVED = 3.0
_HIGHEST_POSSIBLE_ORDER = 4  # That of an integral of quadratic velocities.
_LOWEST_TRUSTED_ORDER = 1.0
_ORDERS_SEARCHED = (0.05, 12.0)


def extrapolated_error(value: float, refined_value: float, factor: float, order: float) -> float:
    """Return a value less its limit, given the value at a spacing that is `factor` times finer."""
    return (value - refined_value) / (1 - factor**-order)


def observed_order(values: Mapping[float, float]) -> float:
    """Return the order of convergence of three values, given by their factors of refinement.

    The order is NaN if there are fewer values, or if they do not approach a limit from one side.
    """
    from scipy.optimize import brentq  # Slow to import, and seldom needed.

    if len(values) < 3:
        return nan
    coarse, middle, fine = sorted(values)
    coarse_change = values[coarse] - values[middle]
    fine_change = values[middle] - values[fine]
    if not coarse_change * fine_change > 0:
        return nan

    def mismatch(order: float) -> float:
        expected_ratio = (coarse**-order - middle**-order) / (middle**-order - fine**-order)
        return expected_ratio - coarse_change / fine_change

    lowest, highest = _ORDERS_SEARCHED
    if mismatch(lowest) * mismatch(highest) > 0:
        return nan
    return brentq(mismatch, lowest, highest)


def mesh_error(values: Mapping[float, float], finest_resolves: bool) -> float:
    """Return a bound on the error of `values[1]`, from values by their factors of refinement.

    A high observed order is often luck, so none above the method's own is trusted.

    Args:
        finest_resolves: Whether the finest mesh resolves the flow. If not, all the meshes may agree
            on a wrong value.
    """
    finest = max(values)
    observed = observed_order(values)
    order = MESH_ORDER if isnan(observed) else min(max(observed, _LOWEST_TRUSTED_ORDER), MESH_ORDER)
    safety = _SAFETY if len(values) > 2 else _SAFETY_WITH_TWO_MESHES
    if not finest_resolves:
        safety = _SAFETY_IF_UNRESOLVED
    error = safety * abs(extrapolated_error(values[1], values[finest], finest, order))

    # Two meshes can agree by chance. The change from the third shows how small the error can be.
    for factor in values.keys() - {1, finest}:
        at_best = extrapolated_error(values[1], values[factor], factor, _HIGHEST_POSSIBLE_ORDER)
        if abs(at_best) > error:
            error = abs(at_best)
    return error


def bounded_error(value: float, refined_value: float, factor: float, order: float) -> float:
    """Return a bound on a value's error, from one refinement at a known order."""
    return _SAFETY * abs(extrapolated_error(value, refined_value, factor, order))
