"""The scalars that a picture can show, and their colours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

FieldSource = Callable[[str], np.ndarray]
"""A function that returns a named field at the mesh's nodes, as an environment's `field` does."""
Range = tuple[float, float]
Colour = tuple[int, int, int]

SOLID = (176, 176, 176)
PLAIN_POWERS = (-3, 4)  # From these powers of ten on, a colour bar's numbers share a factor.
_BLUES = [(8, 30, 78), (24, 84, 160), (72, 146, 204), (164, 204, 230)]
_REDS = [(248, 190, 160), (228, 110, 76), (182, 32, 42), (84, 2, 24)]
_BLUE_WHITE_RED = [*_BLUES, (250, 250, 250), *_REDS]
_DARK_TO_LIGHT = [(34, 22, 84), (44, 88, 158), (46, 154, 170), (150, 208, 168), (252, 248, 214)]
_ROUND_OFF = 1e-9  # A field that varies by less than this is uniform.


@dataclass(frozen=True)
class Scalar:
    """A scalar that a picture can show, with its colour scale.

    Attributes:
        label: The label of a colour bar.
        of: A function that computes the scalar at the nodes from a flow's fields.
        signed: Whether the scale is blue below zero, white at zero and red above. Otherwise the
            scale goes from dark to light.
        contrast: For a signed scalar, a larger contrast gives more of the colours to weak values.
        clipped: The share of the fluid's area that lies beyond each end of the default range.
    """

    label: str
    of: Callable[[FieldSource], np.ndarray]
    signed: bool = False
    contrast: float = 0.5
    clipped: float = 0.0

    def default_range(self, values: np.ndarray, areas: np.ndarray) -> Range:
        """Return a range for `values[..., node]`, from quantiles weighted by the nodes' areas.

        A signed scalar's range is symmetric about zero. A uniform field's range is widened.
        """
        quantiles = [self.clipped, 1 - self.clipped]
        weights = np.broadcast_to(areas, values.shape)
        low, high = np.quantile(values, quantiles, weights=weights, method="inverted_cdf").tolist()
        if self.signed:
            high = max(high, -low)
            low = -high
        if high - low > _ROUND_OFF:
            return low, high
        return (low - 1, high + 1) if self.signed else (low, high + 1)

    def contour_levels(self, value_range: Range, count: int) -> np.ndarray:
        """Return `count` values across a range, whose colours are evenly spaced."""
        if not self.signed:
            return np.linspace(*value_range, count)
        gain = self._gain(value_range)
        first, last = np.arcsinh(gain * np.array(value_range))
        return np.sinh(np.linspace(first, last, count)) / gain

    def colours(self, value_range: Range, values: np.ndarray) -> np.ndarray:
        """Return the values' colours as [value, 3], from 0 to 255.

        A signed scalar's position on its scale is arcsinh(gain * value) / arcsinh(contrast).
        """
        if not self.signed:
            return interpolate_colours(_DARK_TO_LIGHT, np.interp(values, value_range, (-1, 1)))
        positions = np.arcsinh(self._gain(value_range) * values) / np.arcsinh(self.contrast)
        return interpolate_colours(_BLUE_WHITE_RED, positions)

    def _gain(self, value_range: Range) -> float:
        """Return the factor that scales the range's largest magnitude to `contrast`."""
        return self.contrast / max(map(abs, value_range))


FLAT_SCALARS = {
    # A wall's vorticity is tens of times a wake's, and must not set the range.
    "vorticity": Scalar(
        "vorticity", lambda field: field("vorticity"), signed=True, contrast=8, clipped=0.001
    ),
    "pressure": Scalar("pressure", lambda field: field("pressure"), signed=True, clipped=0.0001),
    "speed": Scalar("speed", lambda field: np.hypot.reduce(field("velocity"), axis=-1)),
    "u": Scalar("$u$", lambda field: field("velocity")[..., 0]),
    "v": Scalar("$v$", lambda field: field("velocity")[..., 1], signed=True),
    "temperature": Scalar("temperature", lambda field: field("temperature")),
}
"""The scalars of a flow without a span, by name."""


def _vorticity_component(axis: int) -> Scalar:
    """Return the scalar for one component of a span's vorticity."""
    label = rf"$\omega_{'xyz'[axis]}$"
    return replace(
        FLAT_SCALARS["vorticity"], label=label, of=lambda field: field("vorticity")[..., axis]
    )


ALL_SCALARS = FLAT_SCALARS | {
    "w": Scalar("$w$", lambda field: field("velocity")[..., 2], signed=True),
    "vorticity-x": _vorticity_component(0),
    "vorticity-y": _vorticity_component(1),
    "vorticity-z": _vorticity_component(2),
}
"""Every scalar by name, including the scalars that only a span has."""


def names_in_span(name: str) -> tuple[str, str]:
    """Return the names of the scalars that show a field in a span's slice, and from above.

    From above, "vorticity" is the streamwise component, as streamwise vortices tell the most there.
    """
    return ("vorticity-z", "vorticity-x") if name == "vorticity" else (name, name)


def interpolate_colours(colours: Sequence[Colour], positions: np.ndarray) -> np.ndarray:
    """Return [position, 3] colours on a scale whose `colours` are evenly spread from -1 to 1."""
    stops = np.linspace(-1, 1, len(colours))
    channels = [np.interp(positions, stops, channel) for channel in np.transpose(colours)]
    return np.column_stack(channels)


def node_areas(points: np.ndarray, cells: np.ndarray, window: Sequence[float] | None) -> np.ndarray:
    """Return each node's share of the area of the quadratic triangles that it belongs to.

    Nodes outside the flow's default window get almost no area, as the fluid there is calm.
    """
    edge_vectors = points[cells[:, 1:3]] - points[cells[:, :1]]
    cell_areas = np.abs(np.linalg.det(edge_vectors)) / 2
    areas = np.bincount(cells.ravel(), np.repeat(cell_areas / 6, 6), len(points))
    if window is None:
        return areas
    low, high = np.reshape(window, (2, 2)).T
    is_inside = ((low <= points) & (points <= high)).all(axis=1)
    return np.where(is_inside, areas, 1e-12 * areas)
