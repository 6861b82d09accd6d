"""Painting frames. Each is one sparse product and one look-up in a palette."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hydroenv.envs.picture.canvas import Canvas
from hydroenv.envs.picture.options import RenderOptions
from hydroenv.envs.picture.shown import SHOWN, SOLID, FieldSource, node_areas, shades
from hydroenv.fem.sampling import Points
from hydroenv.geometry.triangulation import Triangulation

_LEVELS = 2001  # Odd, so that the middle of a range has one.
_SOLID, _WALL, _PROBE, _SENSOR = range(_LEVELS, _LEVELS + 4)
_FLAT = [SOLID, (70, 70, 70), (0, 0, 0), (255, 170, 0)]
_ACTUATOR = [(170, 40, 220), (20, 95, 60), (40, 240, 70)]  # At a control of -1, 0 and 1.


@dataclass(frozen=True, kw_only=True)
class Scene:
    """What stays the same from frame to frame.

    Attributes:
        walls, sensor: The facets to mark as such, by their numbers or as a mask.
        actuators: Those of each actuator. A body force has none.
        limits: The control that an action of 1 asks of each.
        probes: [probe, 2], if any.
        window: The flow's own.
    """

    mesh: Triangulation
    walls: np.ndarray
    sensor: np.ndarray
    actuators: Sequence[np.ndarray]
    limits: np.ndarray
    probes: np.ndarray | None
    window: Sequence[float] | None = None


class Painter:
    """Draws one field of a scene.

    Args:
        typical: A flow that sets the default range, which is then the same in every frame.
    """

    def __init__(self, scene: Scene, options: RenderOptions, typical: FieldSource) -> None:
        from hydroenv.envs.picture.gauges import Gauges  # Pillow is slow to import.

        mesh, self._shown, self._limits = scene.mesh.cut, SHOWN[options.field], scene.limits
        canvas = Canvas(mesh.nodes, options)
        pixels = Points(mesh, canvas.centres())
        self._shape, self._to_pixels = canvas.shape, pixels.quadratic().astype(np.float32)
        self._gauges = Gauges(len(scene.limits) * options.gauges, canvas.shape, canvas.zoom)

        self._range = options.range or self._shown.default_range(
            self._shown.of(typical), node_areas(mesh.nodes, mesh.cells, scene.window)
        )
        colours = self._shown.colours(self._range, np.linspace(*self._range, _LEVELS))
        self._palette = np.vstack([colours.round(), _FLAT]).astype(np.uint8)

        def along(facets: np.ndarray, radius: float) -> np.ndarray:
            starts, ends = scene.mesh.facet_points[facets, :2].transpose(1, 0, 2)
            return canvas.lines(starts, ends, radius)

        marks = np.where(pixels.in_fluid, 0, _SOLID)
        marks[along(scene.walls, 0.5)] = _WALL
        marks[along(scene.sensor, 2)] = _SENSOR
        if scene.probes is not None:
            marks[canvas.dots(scene.probes, 1.5)] = _PROBE
        self._marked = np.flatnonzero(marks)
        self._marks = marks[self._marked]
        self._actuators = [along(facets, 2) for facets in scene.actuators]

    def paint(self, field: FieldSource, control: np.ndarray) -> np.ndarray:
        """[row, column, 3] bytes."""
        low, high = self._range
        levels = (self._shown.of(field) - low) * ((_LEVELS - 1) / (high - low)) + 0.5
        indices = (
            (self._to_pixels @ levels.astype(np.float32)).clip(0, _LEVELS - 1).astype(np.int16)
        )
        indices[self._marked] = self._marks
        frame, actions = self._palette.take(indices, axis=0), control / self._limits
        colours = shades(_ACTUATOR, actions).astype(np.uint8)
        for pixels, colour in zip(self._actuators, colours, strict=True):
            frame[pixels] = colour
        frame = frame.reshape(*self._shape, 3)
        self._gauges.draw(frame, actions, colours)
        return frame
