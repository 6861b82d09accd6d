"""Series over time, of one number or of thousands."""

from typing import Any, NamedTuple

import numpy as np

_MOST_LINES = 32


class Curves(NamedTuple):
    """What a plot shows of a run.

    Attributes:
        quantities: The name and the [action] values of each. The first is the objective.
        control: [action, actuator]
    """

    time: np.ndarray
    quantities: list[tuple[str, np.ndarray]]
    control: np.ndarray


def draw_traces(axes: Any, time: np.ndarray, values: np.ndarray, **style: Any) -> list[Any]:
    """The lines of `values[step, ...]`. Too many to tell apart become two bands: their extremes,
    and their mean with a standard deviation on each side. Only the first is then a line."""
    if values[0].size <= _MOST_LINES:
        return axes.plot(time, values, **style)
    (line,) = axes.plot(time, values[:, 0], **style)
    mean, spread = values.mean(axis=1), values.std(axis=1)
    for low, high in [(values.min(axis=1), values.max(axis=1)), (mean - spread, mean + spread)]:
        axes.fill_between(time, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    return [line]
