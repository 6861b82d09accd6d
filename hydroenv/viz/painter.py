"""Painting frames. Each is one sparse product and one look-up in a palette."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hydroenv.fem.sampling import Points
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.viz.canvas import Canvas
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.palette import NO_FLUID, PROBE, SENSOR, WALL, Palette, actuator_colours
from hydroenv.viz.shown import ALL_SHOWN, FieldSource, node_areas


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
        from hydroenv.viz.gauges import Gauges  # Pillow is slow to import.

        mesh, self._shown, self._limits = scene.mesh.cut, ALL_SHOWN[options.field], scene.limits
        self.canvas = canvas = Canvas(mesh.nodes, options)
        pixels = Points(mesh, canvas.centres())
        self._to_pixels = pixels.quadratic().astype(np.float32)
        self._gauges = Gauges(len(scene.limits) * options.gauges, canvas.shape, canvas.zoom)

        ends = options.range or self._shown.default_range(
            self._shown.of(typical), node_areas(mesh.nodes, mesh.cells, scene.window)
        )
        self.palette = Palette(self._shown, ends)

        def along(facets: np.ndarray, radius: float) -> np.ndarray:
            starts, ends = scene.mesh.facet_points[facets, :2].transpose(1, 0, 2)
            return canvas.lines(starts, ends, radius)

        marks = np.where(pixels.in_fluid, 0, NO_FLUID)
        marks[along(scene.walls, 0.5)] = WALL
        marks[along(scene.sensor, 2)] = SENSOR
        if scene.probes is not None:
            marks[canvas.dots(scene.probes, 1.5)] = PROBE
        self._marked = np.flatnonzero(marks)
        self._marks = marks[self._marked]
        self._actuators = [along(facets, 2) for facets in scene.actuators]

    def paint(self, field: FieldSource, control: np.ndarray) -> np.ndarray:
        """[row, column, 3] bytes."""
        return self.draw(self._shown.of(field), control)

    def draw(self, values: np.ndarray, control: np.ndarray) -> np.ndarray:
        """The same, from the scalar at the nodes."""
        indices = self.palette.indices(self._to_pixels @ self.palette.levels(values))
        indices[self._marked] = self._marks
        frame, actions = self.palette.colours.take(indices, axis=0), control / self._limits
        colours = actuator_colours(actions)
        for pixels, colour in zip(self._actuators, colours, strict=True):
            frame[pixels] = colour
        frame = frame.reshape(*self.canvas.shape, 3)
        self._gauges.draw(frame, actions, colours)
        return frame
