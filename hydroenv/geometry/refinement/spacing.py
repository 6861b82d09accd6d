"""Dividing a graded row of edges into more or fewer edges with the same grading."""

import numpy as np


def edge_count(edges: int, factor: float) -> int:
    """Return the number of edges into which a row of edges is divided. It is at least 1."""
    return max(int(edges * factor + 0.5), 1)


def respaced(coordinates: np.ndarray, edges: int) -> np.ndarray:
    """Return the rising coordinates of `edges` edges, graded like the given ones.

    The coordinate is a smooth function of a vertex's number, and that function is sampled anew.
    """
    from scipy.interpolate import PchipInterpolator  # Slow to import, and seldom needed.

    numbers = np.arange(len(coordinates))
    new_coordinates = PchipInterpolator(numbers, coordinates)(
        np.linspace(0, numbers[-1], edges + 1)
    )
    new_coordinates[[0, -1]] = coordinates[[0, -1]]
    return new_coordinates
