"""Maps of where an actuator and a sensor work best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from hydroenv.analysis.field import Field
from hydroenv.analysis.modes import Mode
from hydroenv.analysis.resolvent import Resolvent

_FREQUENCY_TOLERANCE = 0.02
# A mesh splits the repeated gains and eigenvalues of a periodic flow a little. They count as one
# if they differ by less than these shares of the gain, and of the growth rate.
_SAME_GAIN = 0.01
_SAME_EIGENVALUE = 0.1


@dataclass(frozen=True, eq=False)
class Placement:
    """Two maps from 0 to 1, which are 1 at the best place.

    A map's "magnitude" is for a force in the fluid, or for a probe of the velocity. In a heated
    flow, its "temperature" is for a source of heat, or for a thermometer.

    Attributes:
        actuator: How strongly an actuator at each point acts.
        sensor: How strong a signal a sensor at each point gets.
        omega: The angular frequency for which the maps hold. It is None if they hold for the
            unstable modes.
    """

    actuator: Field = field(repr=False)
    sensor: Field = field(repr=False)
    omega: float | None


def placement_for_modes(modes: Sequence[Mode]) -> Placement:
    """Return the maps for a controller that must reach and see every one of these modes."""
    by_eigenvalue: list[list[Mode]] = []
    for mode in modes:
        radius = _SAME_EIGENVALUE * mode.eigenvalue.real
        for group in by_eigenvalue:
            if abs(group[0].eigenvalue - mode.eigenvalue) < radius:
                group.append(mode)
                break
        else:
            by_eigenvalue.append([mode])
    return Placement(
        actuator=_weakest([[mode.adjoint for mode in group] for group in by_eigenvalue]),
        sensor=_weakest([[mode.direct for mode in group] for group in by_eigenvalue]),
        omega=None,
    )


def placement_for_resolvent(resolvent: Resolvent) -> Placement:
    """Return the maps for the forcing and the response with the greatest gain."""
    is_leading = resolvent.gains > (1 - _SAME_GAIN) * resolvent.gains[0]
    count = np.count_nonzero(is_leading)
    actuator = _weakest([resolvent.forcings[:count]])
    return Placement(actuator, _weakest([resolvent.responses[:count]]), resolvent.omega)


def peak_frequency(gain_at: Callable[[float], float], candidates: np.ndarray) -> float:
    """Return the frequency of the greatest gain, between the neighbours of the best candidate."""
    from scipy.optimize import minimize_scalar  # It is slow to import.

    gain_at = cache(gain_at)
    candidates = np.unique(candidates)
    best = int(np.argmax([gain_at(omega) for omega in candidates]))
    bounds = candidates[np.clip([best - 1, best + 1], 0, len(candidates) - 1)]
    options = {"xatol": _FREQUENCY_TOLERANCE * (candidates[best] or bounds[1])}
    peak = minimize_scalar(lambda omega: -gain_at(omega), bounds=bounds, options=options)
    return float(max(peak.x, candidates[best], key=gain_at))


def _weakest(groups: Sequence[Sequence[Field]]) -> Field:
    """Return the map of the weakest group at each point, with each group's peak counting as 1.

    The fields of a group belong to one repeated eigenvalue or gain. Any mixture of them would do as
    well, so they count by the root of their summed squares, which is the same for all mixtures.
    """
    first = groups[0][0]
    vector_name, *scalar_names = first.variables
    maps = {}
    for name in (vector_name, *scalar_names):
        strengths = []
        for group in groups:
            strength = np.linalg.norm([member.magnitude(name) for member in group], axis=0)
            strengths.append(_with_peak_of_one(strength))
        maps[name] = _with_peak_of_one(np.min(strengths, axis=0))
    return Field(first.mesh, {"magnitude": maps.pop(vector_name), **maps})


def _with_peak_of_one(values: np.ndarray) -> np.ndarray:
    return values / (values.max() or 1)
