"""The scalars that a picture can show, and their colours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

FieldSource = Callable[[str], np.ndarray]
"""Gives a field at the mesh's nodes by its name, as an environment's `field` does."""
Range = tuple[float, float]
Colour = tuple[int, int, int]

SOLID = (176, 176, 176)
_BLUES = [(8, 30, 78), (24, 84, 160), (72, 146, 204), (164, 204, 230)]
_REDS = [(248, 190, 160), (228, 110, 76), (182, 32, 42), (84, 2, 24)]
_BLUE_WHITE_RED = [*_BLUES, (250, 250, 250), *_REDS]
_DARK_TO_LIGHT = [(34, 22, 84), (44, 88, 158), (46, 154, 170), (150, 208, 168), (252, 248, 214)]
_ROUND_OFF = 1e-9  # A field that varies by less than this is uniform.


@dataclass(frozen=True)
class Shown:
    """One scalar.

    Attributes:
        label: For a colour bar.
        of: Its values at the nodes.
        signed: Whether zero is white, between blue and red. Otherwise it goes from dark to light.
        contrast: The larger it is, the more of a signed scalar's colours go to its weak values.
        clipped: The share of the fluid that the default range leaves beyond each of its ends.
    """

    label: str
    of: Callable[[FieldSource], np.ndarray]
    signed: bool = False
    contrast: float = 0.5
    clipped: float = 0.0

    def default_range(self, values: np.ndarray, areas: np.ndarray) -> Range:
        """From `values[..., node]`, with an area for each node."""
        shares, weights = [self.clipped, 1 - self.clipped], np.broadcast_to(areas, values.shape)
        low, high = np.quantile(values, shares, weights=weights, method="inverted_cdf").tolist()
        if self.signed:
            low, high = min(low, -high), max(high, -low)
        return (low, high) if high - low > _ROUND_OFF else (low - self.signed, high + 1)

    def steps(self, ends: Range, count: int) -> np.ndarray:
        """Values across a range, whose colours are evenly spaced."""
        if not self.signed:
            return np.linspace(*ends, count)
        first, last = np.arcsinh(self._gain(ends) * np.array(ends))
        return np.sinh(np.linspace(first, last, count)) / self._gain(ends)

    def colours(self, ends: Range, values: np.ndarray) -> np.ndarray:
        """[value, 3] from 0 to 255."""
        if not self.signed:
            return shades(_DARK_TO_LIGHT, np.interp(values, ends, (-1, 1)))
        places = np.arcsinh(self._gain(ends) * values) / np.arcsinh(self.contrast)
        return shades(_BLUE_WHITE_RED, places)

    def _gain(self, ends: Range) -> float:
        return self.contrast / max(map(abs, ends))


SHOWN = {
    # A wall's vorticity is tens of times a wake's, and must not set the range.
    "vorticity": Shown(
        "vorticity", lambda field: field("vorticity"), signed=True, contrast=8, clipped=0.001
    ),
    "pressure": Shown("pressure", lambda field: field("pressure"), signed=True, clipped=0.0001),
    "speed": Shown("speed", lambda field: np.hypot.reduce(field("velocity"), axis=-1)),
    "u": Shown("$u$", lambda field: field("velocity")[..., 0]),
    "v": Shown("$v$", lambda field: field("velocity")[..., 1], signed=True),
    "temperature": Shown("temperature", lambda field: field("temperature")),
}


def _vorticity_along(axis: int) -> Shown:
    label = rf"$\omega_{'xyz'[axis]}$"
    return replace(SHOWN["vorticity"], label=label, of=lambda field: field("vorticity")[..., axis])


ALL_SHOWN = SHOWN | {
    "w": Shown("$w$", lambda field: field("velocity")[..., 2], signed=True),
    **{f"vorticity-{name}": _vorticity_along(axis) for axis, name in enumerate("xyz")},
}
"""With those that only a span has."""


def in_span(name: str) -> tuple[str, str]:
    """What a field is in a slice, and from above. There, streamwise vortices tell the most."""
    return ("vorticity-z", "vorticity-x") if name == "vorticity" else (name, name)


def shades(colours: Sequence[Colour], places: np.ndarray) -> np.ndarray:
    """[place, 3] from colours that are evenly spread from -1 to 1."""
    stops = np.linspace(-1, 1, len(colours))
    return np.column_stack([np.interp(places, stops, band) for band in np.transpose(colours)])


def node_areas(points: np.ndarray, cells: np.ndarray, window: Sequence[float] | None) -> np.ndarray:
    """Each node's share of the quadratic triangles that it belongs to. Outside the flow's own
    window, where the fluid is calm, that all but vanishes."""
    areas = np.abs(np.linalg.det(points[cells[:, 1:3]] - points[cells[:, :1]])) / 2
    low, high = np.reshape([-np.inf, np.inf] * 2 if window is None else window, (2, 2)).T
    is_inside = ((low <= points) & (points <= high)).all(axis=1)
    shares = np.bincount(cells.ravel(), np.repeat(areas / 6, 6), len(points))
    return np.where(is_inside, shares, 1e-12 * shares)
