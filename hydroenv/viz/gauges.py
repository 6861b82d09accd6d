"""Gauges from which the actions can be read, along the bottom of a frame."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_WIDTH, _HEIGHT, _GAP = 124, 18, 4  # Of one gauge in a default frame, in pixels.
_ZERO, _REACH = 40, 34  # The middle of its bar, and the length of a full one.
_PAPER, _TRACK, _BORDER, _INK = (255, 255, 255), (222, 222, 222), (130, 130, 130), (40, 40, 40)
_MOST_ROOM = 1 / 3  # Of the frame's height.


class Gauges:
    """One for each actuator, in reading order: a bar on a track from -1 to 1, and its number.

    They shrink until they fit, and a frame that is too small for them has none.
    """

    def __init__(self, count: int, shape: tuple[int, ...], zoom: float) -> None:
        self._corners: list[tuple[int, int]] = []
        in_one_row = (shape[1] - count) / (max(count, 1) * (_WIDTH + _GAP))  # That hides least.
        first = in_one_row if 0.55 * zoom < in_one_row < zoom else zoom
        for self._zoom in np.arange(first, 0.45, -0.1):
            width, height, gap = (round(self._zoom * n) for n in (_WIDTH, _HEIGHT, _GAP))
            across = (shape[1] - gap) // (width + gap)
            if across and (tall := -(-count // across) * (height + gap)) <= _MOST_ROOM * shape[0]:
                places = (divmod(number, across) for number in range(count))
                self._corners = [
                    (shape[0] - tall + row * (height + gap), gap + column * (width + gap))
                    for row, column in places
                ]
                break
        self._size, self._font = (width, height), ImageFont.load_default(13 * self._zoom)

    def draw(self, frame: np.ndarray, actions: np.ndarray, colours: np.ndarray) -> None:
        width, height = self._size
        for (top, left), action, colour in zip(self._corners, actions, colours, strict=False):
            frame[top : top + height, left : left + width] = self._gauge(action, tuple(colour))

    def _gauge(self, action: float, colour: tuple[int, ...]) -> Image.Image:
        gauge = Image.new("RGB", self._size, _PAPER)
        pen, zoom = ImageDraw.Draw(gauge), self._zoom

        def bar(start: float, end: float, inset: int, fill: tuple[int, ...]) -> None:
            left, right = sorted(round(zoom * (_ZERO + _REACH * x)) for x in (start, end))
            pen.rectangle((left, zoom * inset, right, zoom * (_HEIGHT - inset) - 1), fill)

        pen.rectangle((0, 0, gauge.width - 1, gauge.height - 1), outline=_BORDER)
        bar(-1, 1, 4, _TRACK)
        bar(0, action, 4, colour)
        bar(0, 0, 2, _INK)
        number = f"{action:+z.2f}"
        pen.text((zoom * (_WIDTH - 6), zoom * _HEIGHT / 2), number, _INK, self._font, anchor="rm")
        return gauge
