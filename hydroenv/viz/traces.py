"""Drawing time series, whether a quantity has one component or thousands."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MAX_LINES = 32


class Curves(NamedTuple):
    """The time series that a plot shows of a run.

    Attributes:
        time: The time of each step.
        quantities: Each quantity's name and its [step] values. The first is the objective.
        control: The controls, as [step, actuator].
    """

    time: np.ndarray
    quantities: list[tuple[str, np.ndarray]]
    control: np.ndarray


def draw_traces(axes: "Axes", time: np.ndarray, values: np.ndarray, **style: Any) -> list["Line2D"]:
    """Draw a line for each component of `values[step, ...]`, and return the lines.

    If there are too many components to tell apart, only the first gets a line. Two bands then show
    the components' extremes, and their mean with a standard deviation on each side.
    """
    if values[0].size <= _MAX_LINES:
        return axes.plot(time, values, **style)
    (line,) = axes.plot(time, values[:, 0], **style)
    mean = values.mean(axis=1)
    deviation = values.std(axis=1)
    bands = [(values.min(axis=1), values.max(axis=1)), (mean - deviation, mean + deviation)]
    for low, high in bands:
        axes.fill_between(time, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    return [line]
