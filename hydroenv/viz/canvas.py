"""A frame's pixels, and where they lie in the flow."""

import numpy as np

from hydroenv.runtime.errors import InputError
from hydroenv.viz.options import RenderOptions

MAX_PIXELS = 4_000_000
_DEFAULT_PIXELS = 240_000
_LONGEST_DEFAULT_SIDE = 1600
_MARGIN = 8  # In pixels, around a flow that is shown whole.


class Canvas:
    """A grid of square pixels that covers the window, or without a window all the points.

    A pixel's number counts row by row from the top left.

    Attributes:
        shape: The numbers of rows and columns.
        zoom: The factor by which marks are drawn larger than in a default frame.
    """

    def __init__(self, points: np.ndarray, options: RenderOptions) -> None:
        bounds = options.bounds(points)
        margin = 0 if options.window else _MARGIN
        sides, scale = _fit_frame(np.ptp(bounds, axis=1), options.size, margin)
        if sides.prod() > MAX_PIXELS:
            raise InputError(
                f"A frame of {sides[0]:g} by {sides[1]:g} is past the limit of {MAX_PIXELS:,} "
                "pixels: give a smaller size."
            )
        self._sides = sides.astype(int)
        self._scale = scale
        self._top_left = bounds.mean(axis=1) + (-1, 1) * (sides - 1) / (2 * scale)
        self.shape = tuple(self._sides[::-1].tolist())
        self.zoom = max(1.0, 0.8 * np.sqrt(sides.prod() / _DEFAULT_PIXELS))

    def centres(self) -> np.ndarray:
        """Return the pixels' centres in the flow's coordinates, as [pixel, 2]."""
        return np.stack(np.meshgrid(*self.axes()), axis=-1).reshape(-1, 2)

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the x of each column, and the y of each row."""
        left, top = self._top_left
        rows, columns = self.shape
        return left + np.arange(columns) / self._scale, top - np.arange(rows) / self._scale

    def dots(self, points: np.ndarray, radius: float) -> np.ndarray:
        """Return the numbers of the pixels within `radius * zoom` pixels of some points."""
        return self._pixels_near(self._to_pixel_coordinates(points), radius)

    def lines(self, starts: np.ndarray, ends: np.ndarray, radius: float) -> np.ndarray:
        """Return the numbers of the pixels within `radius * zoom` pixels of some segments."""
        start = self._to_pixel_coordinates(starts)
        end = self._to_pixel_coordinates(ends)
        # Clip to the frame first: in a small window a segment may be millions of pixels long.
        # A segment is start + t * direction, and lies in the frame from t_enter to t_leave.
        direction = np.where(start == end, 1e-9, end - start)
        frame_corners = np.array([(-1, -1), self._sides])
        t_at_edges = (frame_corners[:, None] - start) / direction
        t_enter = t_at_edges.min(axis=0).max(axis=1, initial=0)[:, None]
        t_leave = t_at_edges.max(axis=0).min(axis=1, initial=1)[:, None]
        is_visible = (t_enter <= t_leave)[:, 0]
        first = (start + t_enter * direction)[is_visible]
        last = (start + t_leave * direction)[is_visible]

        sample_count = 2 + int(np.abs(last - first).max(initial=0))
        samples = np.linspace(first, last, sample_count).reshape(-1, 2)
        return self._pixels_near(samples, radius)

    def _to_pixel_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return the fractional column and row of each point."""
        return (points - self._top_left) * (1, -1) * self._scale

    def _pixels_near(self, positions: np.ndarray, radius: float) -> np.ndarray:
        """Return the numbers of the pixels in a disc around each (column, row) position."""
        radius = radius * self.zoom
        reach = int(radius)
        side = 2 * reach + 1
        square = np.indices((side, side)).reshape(2, -1).T - reach
        disc = square[np.hypot(*square.T) <= radius]
        centres = np.unique(np.rint(positions), axis=0)
        covered = (centres[:, None] + disc).reshape(-1, 2)
        is_inside = ((covered >= 0) & (covered < self._sides)).all(axis=1)
        columns, rows = covered[is_inside].astype(int).T
        return np.unique(rows * self._sides[0] + columns)


def _fit_frame(
    extent: np.ndarray, size: tuple[int, ...] | None, margin: int
) -> tuple[np.ndarray, float]:
    """Return a frame's width and height in pixels, and its pixels per unit of length.

    Args:
        extent: The width and the height of the region to show.
        size: The requested width, or width and height, or None for the default size.
        margin: The pixels to leave free on each side. A small frame gets fewer.
    """
    if size is None:
        scale = min(np.sqrt(_DEFAULT_PIXELS / extent.prod()), _LONGEST_DEFAULT_SIDE / extent.max())
        # Video codecs want multiples of 16.
        sides = 16 * np.ceil((extent * scale + 2 * margin) / 16)
        return sides, scale
    margin = min(margin, min(size) // 16)
    inner_sides = np.array(size) - 2 * margin
    scale = (inner_sides / extent[: len(size)]).min()
    if len(size) == 2:
        return np.array(size), scale
    height = max(1, round(extent[1] * scale) + 2 * margin)
    return np.array([size[0], height]), scale
