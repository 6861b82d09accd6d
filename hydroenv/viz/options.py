"""What a picture shows, and how large it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np

from hydroenv.runtime.checks import choice, count, flag
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow
from hydroenv.viz.shown import ALL_SCALARS, Range

_SHORTEST_SIDE = 16
_LONGEST_SIDE = 8192


@dataclass(frozen=True)
class RenderOptions:
    """The checked `render_options`. None leaves the choice to the flow.

    Attributes:
        field: The name of the scalar to show, which is a key of `ALL_SCALARS`.
        window: The left, right, bottom and top of the region to show.
        size: The width in pixels, or the width and the height.
        range: The values at the two ends of the colour scale.
        gauges: Whether a frame has a gauge for each actuator.
        view_y, slice_z: In a span, the height of the view from above, and the z of the slice.
    """

    field: str = "vorticity"
    window: tuple[float, ...] | None = None
    size: tuple[int, ...] | None = None
    range: Range | None = None
    gauges: bool = True
    view_y: float | None = None
    slice_z: float | None = None

    @classmethod
    def of(cls, options: Any, **defaults: object) -> Self:
        """Check a user's `render_options`. Where an option is missing or None, `defaults` apply."""
        if not isinstance(options, Mapping | None):
            raise InputError(f"render_options must be a dictionary, not {options!r}.")
        checked: dict[str, Any] = {}
        known_names = [field.name for field in fields(cls)]
        for name, value in [*defaults.items(), *(options or {}).items()]:
            choice("render option", name, known_names)
            if value is not None:
                checked[name] = _CHECKS[name](value)
        return cls(**checked)

    def bounds(self, points: np.ndarray) -> np.ndarray:
        """Return [[left, right], [bottom, top]] of the window, or else of a mesh's points."""
        mesh_bounds = np.column_stack([points.min(axis=0), points.max(axis=0)])
        if self.window is None:
            return mesh_bounds
        window = np.reshape(self.window, (2, 2))
        if (window[:, 1] <= mesh_bounds[:, 0]).any() or (window[:, 0] >= mesh_bounds[:, 1]).any():
            edges = ", ".join(f"{edge:g}" for edge in mesh_bounds.flat)
            raise InputError(
                f"The window {self.window} misses the flow, whose left, right, bottom and top are "
                f"{edges}."
            )
        return window


def default_field(flow: Flow) -> str:
    """Return the name of the scalar that shows a flow's structures best."""
    if flow.heat:
        return "temperature"
    is_channel = flow.span and flow.flow_rate is not None and not flow.bodies
    return "u" if is_channel else "vorticity"  # A channel's structures are streaks of u.


def _check_intervals(name: str, value: object, end_names: tuple[str, ...]) -> tuple[float, ...]:
    """Return a number for each of `end_names`, which name the low and high ends of intervals."""
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(0)
    if numbers.shape != (len(end_names),) or not _are_resolvable_intervals(numbers):
        pairs = zip(end_names[::2], end_names[1::2], strict=True)
        order = " and ".join(f"{low} < {high}" for low, high in pairs)
        raise InputError(f"{name} must be ({', '.join(end_names)}), with {order}, not {value!r}.")
    return tuple(numbers.tolist())


def _are_resolvable_intervals(ends: np.ndarray) -> bool:
    """Return whether each (low, high) pair keeps pixels and colours apart despite rounding."""
    if not (np.abs(ends) < 1e15).all():
        return False
    lows = ends[::2]
    highs = ends[1::2]
    return bool((highs - lows >= 1e-12 * (1 + np.abs(lows))).all())


def _check_size(value: Any) -> tuple[int, ...]:
    is_sequence = isinstance(value, list | tuple) or np.ndim(value) > 0
    sides = list(value) if is_sequence else [value]
    if len(sides) not in (1, 2):
        raise InputError(f"size must be a width in pixels, or (width, height), not {value!r}.")
    size = tuple(count("A side in size", side, _SHORTEST_SIDE) for side in sides)
    if max(size) > _LONGEST_SIDE:
        raise InputError(f"A side in size must be at most {_LONGEST_SIDE}, not {max(size)}.")
    return size


def _check_coordinate(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not abs(value) < 1e15:
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


_CHECKS: dict[str, Callable[[object], object]] = {
    "field": lambda value: choice("field", value, ALL_SCALARS),
    "window": lambda value: _check_intervals("window", value, ("left", "right", "bottom", "top")),
    "size": _check_size,
    "range": lambda value: _check_intervals("range", value, ("low", "high")),
    "gauges": lambda value: flag("gauges", value),
    "view_y": lambda value: _check_coordinate("view_y", value),
    "slice_z": lambda value: _check_coordinate("slice_z", value),
}
