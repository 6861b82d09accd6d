"""A frame's pixels, and where they lie in the flow."""

import numpy as np

from hydroenv.runtime.errors import InputError
from hydroenv.viz.options import RenderOptions

MAX_PIXELS = 4_000_000
_PIXELS, _LONGEST_SIDE, _MARGIN = 240_000, 1600, 8


class Canvas:
    """Square pixels, numbered row by row from the top left, around the window or all the points.

    Attributes:
        shape: The rows and the columns.
        zoom: How much larger than in a default frame the marks are drawn.
    """

    def __init__(self, points: np.ndarray, options: RenderOptions) -> None:
        bounds, margin = options.bounds(points), 0 if options.window else _MARGIN
        extent = np.ptp(bounds, axis=1)
        if options.size is None:
            scale = min(np.sqrt(_PIXELS / extent.prod()), _LONGEST_SIDE / extent.max())
            sides = 16 * np.ceil((extent * scale + 2 * margin) / 16)  # As video codecs want.
        else:
            margin = min(margin, min(options.size) // 16)
            room = np.array(options.size) - 2 * margin
            scale = (room / extent[: len(room)]).min()
            sides = np.append(options.size, max(1, round(extent[1] * scale) + 2 * margin))[:2]
        if sides.prod() > MAX_PIXELS:
            raise InputError(
                f"A frame of {sides[0]:g} by {sides[1]:g} is past the limit of {MAX_PIXELS:,} "
                "pixels: give a smaller size."
            )
        self._sides, self._scale = sides.astype(int), scale
        self._corner = bounds.mean(axis=1) + (-1, 1) * (sides - 1) / (2 * scale)
        self.shape = tuple(self._sides[::-1].tolist())
        self.zoom = max(1.0, 0.8 * np.sqrt(sides.prod() / _PIXELS))

    def centres(self) -> np.ndarray:
        """[pixel, 2] in the flow's coordinates."""
        return np.stack(np.meshgrid(*self.axes()), axis=-1).reshape(-1, 2)

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column, and the y of each row."""
        (left, top), (rows, columns) = self._corner, self.shape
        return left + np.arange(columns) / self._scale, top - np.arange(rows) / self._scale

    def dots(self, points: np.ndarray, radius: float) -> np.ndarray:
        """The pixels within a radius of some points."""
        return self._around(self._in_pixels(points), radius)

    def lines(self, starts: np.ndarray, ends: np.ndarray, radius: float) -> np.ndarray:
        """The pixels within a radius of some segments."""
        start, end = self._in_pixels(starts), self._in_pixels(ends)
        # Cut to the frame first: in a small window a segment may be millions of pixels long.
        along = np.where(start == end, 1e-9, end - start)
        crossings = (np.array([(-1, -1), self._sides])[:, None] - start) / along
        enters = crossings.min(axis=0).max(axis=1, initial=0)[:, None]
        leaves = crossings.max(axis=0).min(axis=1, initial=1)[:, None]
        seen = (enters <= leaves)[:, 0]
        first, last = (start + enters * along)[seen], (start + leaves * along)[seen]
        count = 2 + int(np.abs(last - first).max(initial=0))
        return self._around(np.linspace(first, last, count).reshape(-1, 2), radius)

    def _in_pixels(self, points: np.ndarray) -> np.ndarray:
        return (points - self._corner) * (1, -1) * self._scale

    def _around(self, places: np.ndarray, radius: float) -> np.ndarray:
        reach = int(radius := radius * self.zoom)
        offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
        centres = np.unique(np.rint(places), axis=0)
        covered = (centres[:, None] + offsets[np.hypot(*offsets.T) <= radius]).reshape(-1, 2)
        inside = ((covered >= 0) & (covered < self._sides)).all(axis=1)
        return np.unique(covered[inside].astype(int) @ (1, self._sides[0]))
