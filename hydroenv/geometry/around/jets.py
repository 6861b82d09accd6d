"""Finding the edges of a user's jets on the bodies' outlines."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hydroenv.geometry.around.curve import Curve
from hydroenv.runtime.errors import InputError

Jet = Callable[[np.ndarray, np.ndarray], Any]
"""A function of x and y that is true, or not zero, on a jet. It may return two components."""

_BISECTIONS = 32
_DIGITS = 10


def find_jets(
    jets: Sequence[Jet], curves: Sequence[Curve]
) -> list[tuple[tuple[float, float], ...]]:
    """Return, for each curve, the start and the end of each jet on it, as shares of its perimeter.

    Raises:
        InputError: If a function fails, or has no edge on any curve.
    """
    if not isinstance(jets, list | tuple) or not all(map(callable, jets)):
        raise InputError(f"jets must be a list of functions of x and y, not {jets!r}.")
    stretches: list[list[tuple[float, float]]] = [[] for _ in curves]
    for index, jet in enumerate(jets):
        name = f"jets[{index}]"
        by_curve = [_stretches(name, jet, curve) for curve in curves]
        if not any(by_curve):
            points = np.concatenate([curve.samples for curve in curves])
            raise InputError(
                f"{name} has no edge on any body: it must be true, or not zero, on a part of an "
                "outline, and false or zero on the rest. The bodies lie from x = "
                f"{points.real.min():.4g} to {points.real.max():.4g}, and from y = "
                f"{points.imag.min():.4g} to {points.imag.max():.4g}."
            )
        for of_curve, of_jet in zip(stretches, by_curve, strict=True):
            of_curve += of_jet
    return [tuple(sorted(set(of_curve))) for of_curve in stretches]


def _stretches(name: str, jet: Jet, curve: Curve) -> list[tuple[float, float]]:
    """Return the start and the end of each stretch of a curve on which a jet's function holds."""
    # A profile may pass through zero at a corner or a pole, but hardly at an odd share of a step.
    arcs = curve.arcs + 0.382 * curve.steps
    is_on_jet = _is_on_jet(name, jet, curve.at(arcs))
    changes = np.flatnonzero(is_on_jet != np.roll(is_on_jet, -1))
    if not len(changes):
        return []
    before = arcs[changes]
    after = np.append(arcs, arcs[0] + curve.perimeter)[changes + 1]
    for _ in range(_BISECTIONS):
        middle = (before + after) / 2
        is_unchanged = _is_on_jet(name, jet, curve.at(middle)) == is_on_jet[changes]
        before = np.where(is_unchanged, middle, before)
        after = np.where(is_unchanged, after, middle)
    shares = np.round(after / curve.perimeter, _DIGITS) % 1
    if is_on_jet[changes[0]]:
        shares = np.roll(shares, -1)
    return [(start, end) for start, end in shares.reshape(-1, 2).tolist() if start != end]


def _is_on_jet(name: str, jet: Jet, points: np.ndarray) -> np.ndarray:
    """Return whether a jet's function is true, or not zero, at each of some points."""

    def holds(x: Any, y: Any) -> np.ndarray:
        value = jet(x, y)
        is_vector = isinstance(value, tuple | list) or np.ndim(value) > np.ndim(x)
        components = value if is_vector else [value]
        return np.any(
            [np.broadcast_to(np.abs(each) > 0, np.shape(x)) for each in components], axis=0
        )

    try:
        try:
            return holds(points.real, points.imag)
        except (TypeError, ValueError):  # A test that uses `and` or `math` needs single points.
            return np.array(list(map(holds, points.real, points.imag)))
    except Exception as error:
        raise InputError(f"{name} fails on x and y, with {error!r}.") from error
