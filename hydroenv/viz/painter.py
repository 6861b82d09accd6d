"""Painting frames. A frame takes one sparse product and one look-up in a palette."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hydroenv.fem.sampling import Points
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.viz.canvas import Canvas
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.palette import NO_FLUID, PROBE, SENSOR, WALL, Palette, actuator_colours
from hydroenv.viz.shown import ALL_SCALARS, FieldSource, node_areas


@dataclass(frozen=True, kw_only=True)
class Scene:
    """The parts of a picture that stay the same from frame to frame.

    Attributes:
        mesh: The mesh of one plane.
        walls, sensor: The facets to mark as walls and as the shear sensor, as numbers or a mask.
        actuators: The facets of each actuator. A body force has no facets.
        limits: Each actuator's control at an action of 1.
        probes: The probes' positions as [probe, 2], if there are any.
        window: The flow's default window, inside which the default range is measured.
    """

    mesh: Triangulation
    walls: np.ndarray
    sensor: np.ndarray
    actuators: Sequence[np.ndarray]
    limits: np.ndarray
    probes: np.ndarray | None
    window: Sequence[float] | None = None


class Painter:
    """A painter of frames that show one scalar in a scene.

    Args:
        scene: The mesh and its marks.
        options: The scalar to show, and the window, size and range.
        typical: The fields of a typical flow. They set the default range, once for all frames.
    """

    def __init__(self, scene: Scene, options: RenderOptions, typical: FieldSource) -> None:
        from hydroenv.viz.gauges import Gauges  # Pillow is slow to import.

        mesh = scene.mesh.cut
        self._scalar = ALL_SCALARS[options.field]
        self._limits = scene.limits
        canvas = Canvas(mesh.nodes, options)
        self.canvas = canvas
        pixels = Points(mesh, canvas.centres())
        self._nodes_to_pixels = pixels.quadratic().astype(np.float32)
        gauge_count = len(scene.limits) if options.gauges else 0
        self._gauges = Gauges(gauge_count, canvas.shape, canvas.zoom)

        value_range = options.range or self._scalar.default_range(
            self._scalar.of(typical), node_areas(mesh.nodes, mesh.cells, scene.window)
        )
        self.palette = Palette(self._scalar, value_range)

        def pixels_along(facets: np.ndarray, radius: float) -> np.ndarray:
            starts, ends = scene.mesh.facet_points[facets, :2].transpose(1, 0, 2)
            return canvas.lines(starts, ends, radius)

        marks = np.where(pixels.in_fluid, 0, NO_FLUID)  # The palette's indices, or 0 for no mark.
        marks[pixels_along(scene.walls, 0.5)] = WALL
        marks[pixels_along(scene.sensor, 2)] = SENSOR
        if scene.probes is not None:
            marks[canvas.dots(scene.probes, 1.5)] = PROBE
        self._marked_pixels = np.flatnonzero(marks)
        self._marks = marks[self._marked_pixels]
        self._actuator_pixels = [pixels_along(facets, 2) for facets in scene.actuators]

    def paint(self, field: FieldSource, control: np.ndarray) -> np.ndarray:
        """Return a frame of a flow's fields and control, as [row, column, 3] bytes."""
        return self.paint_values(self._scalar.of(field), control)

    def paint_values(self, values: np.ndarray, control: np.ndarray) -> np.ndarray:
        """Return a frame of the scalar's values at the nodes, as [row, column, 3] bytes."""
        indices = self.palette.indices(self._nodes_to_pixels @ self.palette.levels(values))
        indices[self._marked_pixels] = self._marks
        frame = self.palette.colours.take(indices, axis=0)

        actions = control / self._limits
        colours = actuator_colours(actions)
        for pixels, colour in zip(self._actuator_pixels, colours, strict=True):
            frame[pixels] = colour
        frame = frame.reshape(*self.canvas.shape, 3)
        self._gauges.draw(frame, actions, colours)
        return frame
