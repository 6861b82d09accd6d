"""Gauges from which the actions can be read, along the bottom of a frame."""

from math import ceil

import numpy as np
from PIL import Image, ImageDraw, ImageFont

# Lengths of one gauge in a default frame, in pixels.
_WIDTH = 124
_HEIGHT = 18
_GAP = 4
_TRACK_CENTRE = 40
_FULL_BAR_LENGTH = 34

_BACKGROUND = (255, 255, 255)
_TRACK = (222, 222, 222)
_BORDER = (130, 130, 130)
_INK = (40, 40, 40)
_MAX_HEIGHT_SHARE = 1 / 3  # The gauges cover at most this share of the frame's height.


class Gauges:
    """A gauge for each actuator, in reading order: a bar on a track from -1 to 1, and a number.

    The gauges shrink until they fit. A frame that is too small for them has none.

    Args:
        count: The number of gauges.
        shape: The frame's numbers of rows and columns.
        zoom: The largest size of a gauge, relative to its size in a default frame.
    """

    def __init__(self, count: int, shape: tuple[int, ...], zoom: float) -> None:
        # A single row hides the least of the flow, so it is worth somewhat smaller gauges.
        one_row_zoom = (shape[1] - count) / (max(count, 1) * (_WIDTH + _GAP))
        largest_zoom = one_row_zoom if 0.55 * zoom < one_row_zoom < zoom else zoom
        for gauge_zoom in np.arange(largest_zoom, 0.45, -0.1):
            self._zoom = gauge_zoom
            self._size = (round(gauge_zoom * _WIDTH), round(gauge_zoom * _HEIGHT))
            self._corners = _arrange(count, shape, self._size, gap=round(gauge_zoom * _GAP))
            if len(self._corners) == count:
                break
        self._font = ImageFont.load_default(13 * self._zoom)

    def draw(self, frame: np.ndarray, actions: np.ndarray, colours: np.ndarray) -> None:
        """Draw the gauges into a frame, with a bar of each actuator's colour."""
        width, height = self._size
        for (top, left), action, colour in zip(self._corners, actions, colours, strict=False):
            frame[top : top + height, left : left + width] = self._gauge(action, tuple(colour))

    def _gauge(self, action: float, colour: tuple[int, ...]) -> Image.Image:
        """Return the image of one gauge."""
        gauge = Image.new("RGB", self._size, _BACKGROUND)
        pen = ImageDraw.Draw(gauge)
        zoom = self._zoom

        def draw_bar(start: float, end: float, inset: int, fill: tuple[int, ...]) -> None:
            columns = [round(zoom * (_TRACK_CENTRE + _FULL_BAR_LENGTH * x)) for x in (start, end)]
            left, right = sorted(columns)
            pen.rectangle((left, zoom * inset, right, zoom * (_HEIGHT - inset) - 1), fill)

        pen.rectangle((0, 0, gauge.width - 1, gauge.height - 1), outline=_BORDER)
        draw_bar(-1, 1, inset=4, fill=_TRACK)
        draw_bar(0, action, inset=4, fill=colour)
        draw_bar(0, 0, inset=2, fill=_INK)
        number = f"{action:+z.2f}"
        pen.text((zoom * (_WIDTH - 6), zoom * _HEIGHT / 2), number, _INK, self._font, anchor="rm")
        return gauge


def _arrange(
    count: int, shape: tuple[int, ...], size: tuple[int, int], gap: int
) -> list[tuple[int, int]]:
    """Return the top and the left of each gauge in a frame, or no places if they do not all fit."""
    frame_height, frame_width = shape
    width, height = size
    per_row = (frame_width - gap) // (width + gap)
    if not per_row:
        return []
    total_height = ceil(count / per_row) * (height + gap)
    if total_height > _MAX_HEIGHT_SHARE * frame_height:
        return []
    corners = []
    for number in range(count):
        row, column = divmod(number, per_row)
        top = frame_height - total_height + row * (height + gap)
        left = gap + column * (width + gap)
        corners.append((top, left))
    return corners
