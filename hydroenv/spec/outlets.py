"""The given pressures on a flow's open boundaries."""

from collections.abc import Mapping, Sequence

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.checks import signed_number

Outlets = Sequence[Label] | Mapping[Label, float]
"""The pressure on each open boundary, or a list of the boundaries if it is 0 on all."""


def outlet_pressures(outlets: Outlets) -> dict[Label, float]:
    """Return the given pressure on each open boundary.

    Raises:
        InputError: If a pressure is not a finite number.
    """
    if not isinstance(outlets, Mapping):
        return dict.fromkeys(outlets, 0.0)
    return {
        label: signed_number(f"The pressure on {label!r}", pressure)
        for label, pressure in outlets.items()
    }


def pressure_inlets(outlets: Outlets) -> list[Label]:
    """Return the open boundaries with the highest pressure, or none if all pressures are equal."""
    pressures = outlet_pressures(outlets)
    if len(set(pressures.values())) < 2:
        return []
    highest = max(pressures.values())
    return [label for label, pressure in pressures.items() if pressure == highest]


def outlets_by_pressure(outlets: Outlets) -> list[list[Label]]:
    """Return the open boundaries in groups that each have one pressure."""
    groups: dict[float, list[Label]] = {}
    for label, pressure in outlet_pressures(outlets).items():
        groups.setdefault(pressure, []).append(label)
    return list(groups.values())
