"""What a picture shows, and how large it is."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np

from hydroenv.runtime.checks import choice, count
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow
from hydroenv.viz.shown import ALL_SHOWN, Range

_SHORTEST_SIDE, _LONGEST_SIDE = 16, 8192


@dataclass(frozen=True)
class RenderOptions:
    """The checked `render_options`. None leaves the choice to the flow.

    Attributes:
        field: One of `ALL_SHOWN`.
        window: The left, right, bottom and top of what is shown.
        size: The width in pixels, and perhaps the height.
        range: The values at the two ends of the colours.
        gauges: Whether a frame has a gauge for each actuator.
        view_y, slice_z: In a span, the height of the view from above, and the place of the slice.
    """

    field: str = "vorticity"
    window: tuple[float, ...] | None = None
    size: tuple[int, ...] | None = None
    range: Range | None = None
    gauges: bool = True
    view_y: float | None = None
    slice_z: float | None = None

    @classmethod
    def of(cls, options: Any, **defaults: Any) -> Self:
        if not isinstance(options, Mapping | None):
            raise InputError(f"render_options must be a dictionary, not {options!r}.")
        checked: dict[str, Any] = {}
        for name, value in [*defaults.items(), *(options or {}).items()]:
            choice("render option", name, [field.name for field in fields(cls)])
            if value is not None:
                checked[name] = _CHECKS[name](value)
        return cls(**checked)

    def bounds(self, points: np.ndarray) -> np.ndarray:
        """[axis, end] of the window, or without one of a mesh's points."""
        whole = np.column_stack([points.min(axis=0), points.max(axis=0)])
        if self.window is None:
            return whole
        window = np.reshape(self.window, (2, 2))
        if (window[:, 1] <= whole[:, 0]).any() or (window[:, 0] >= whole[:, 1]).any():
            raise InputError(
                f"The window {self.window} misses the flow, whose left, right, bottom and top are "
                f"{', '.join(f'{end:g}' for end in whole.flat)}."
            )
        return window


def default_field(flow: Flow) -> str:
    if flow.heat:
        return "temperature"
    is_channel = flow.span and flow.flow_rate is not None and not flow.bodies
    return "u" if is_channel else "vorticity"  # Its streaks are a channel's structure.


def _intervals(name: str, value: Any, ends: tuple[str, ...]) -> tuple[float, ...]:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(0)
    # Within these bounds, rounding keeps a picture's pixels and colours apart.
    is_whole = numbers.shape == (len(ends),) and (np.abs(numbers) < 1e15).all()
    if not is_whole or (numbers[1::2] - numbers[::2] < 1e-12 * (1 + np.abs(numbers[::2]))).any():
        order = " and ".join(map(" < ".join, zip(ends[::2], ends[1::2], strict=True)))
        raise InputError(f"{name} must be ({', '.join(ends)}), with {order}, not {value!r}.")
    return tuple(numbers.tolist())


def _size(value: Any) -> tuple[int, ...]:
    sides = list(value) if isinstance(value, list | tuple) or np.ndim(value) else [value]
    if len(sides) not in (1, 2):
        raise InputError(f"size must be a width in pixels, or (width, height), not {value!r}.")
    size = tuple(count("A side in size", side, _SHORTEST_SIDE) for side in sides)
    if max(size) > _LONGEST_SIDE:
        raise InputError(f"A side in size must be at most {_LONGEST_SIDE}, not {max(size)}.")
    return size


def _gauges(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"gauges must be True or False, not {value!r}.")
    return bool(value)


def _place(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not abs(value) < 1e15:
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


_CHECKS: dict[str, Any] = {
    "field": lambda value: choice("field", value, ALL_SHOWN),
    "window": lambda value: _intervals("window", value, ("left", "right", "bottom", "top")),
    "size": _size,
    "range": lambda value: _intervals("range", value, ("low", "high")),
    "gauges": _gauges,
    "view_y": lambda value: _place("view_y", value),
    "slice_z": lambda value: _place("slice_z", value),
}
