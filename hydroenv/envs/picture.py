"""Pictures of the vorticity. A frame is one sparse product and one look-up in a palette."""

import numpy as np

from hydroenv.envs.sampler import Sampler
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.stepping.state import Fields

_PIXELS, _LONGEST_SIDE, _MARGIN = 240_000, 1600, 8
_SATURATED = 0.04  # The share of the fluid that is past the ends of the scale, in a typical frame.

# Blue for clockwise, through white, to red; then the flat colours.
_SCALE = [(12, 52, 112), (66, 140, 200), (250, 250, 250), (226, 102, 70), (120, 8, 32)]
_LEVELS = 251
_SOLID, _WALL, _PROBE, _SENSOR = range(_LEVELS, _LEVELS + 4)
_FLAT = [(176, 176, 176), (70, 70, 70), (0, 0, 0), (255, 170, 0)]
_ACTUATOR = [(170, 40, 220), (20, 95, 60), (40, 240, 70)]  # At a control of -1, 0 and 1.


class Painter:
    """Draws a problem's flow with its walls, actuators, shear sensor and probes.

    Args:
        typical: A flow that sets the scale of the colours, which is then the same in every frame.
    """

    def __init__(
        self, problem: Problem, sampler: Sampler, probes: np.ndarray | None, typical: Fields
    ) -> None:
        mesh, self._sampler, self._limits = problem.mesh, sampler, problem.limits
        size, centre = np.ptp(mesh.nodes, axis=0), (mesh.nodes.min(0) + mesh.nodes.max(0)) / 2
        self._scale = min(np.sqrt(_PIXELS / size.prod()), _LONGEST_SIDE / size.max())
        # Video codecs want multiples of 16.
        self._shape = (16 * np.ceil((size * self._scale + 2 * _MARGIN) / 16)).astype(int)[::-1]
        self._corner = centre + (-1, 1) * (self._shape[::-1] - 1) / (2 * self._scale)
        rows, columns = np.indices(self._shape).reshape(2, -1)
        pixels = Points(mesh, self._corner + np.column_stack([columns, -rows]) / self._scale)
        self._to_pixels = pixels.quadratic().astype(np.float32)

        sizes = np.abs(self._vorticity(typical))[pixels.in_fluid]
        self._strongest = max(float(np.quantile(sizes, 1 - _SATURATED)), 1e-6)
        shades = _shades(_SCALE, np.linspace(-1, 1, _LEVELS))
        self._palette = np.vstack([shades, _FLAT]).astype(np.uint8)

        def along(facets: np.ndarray, radius: float) -> np.ndarray:
            start, end = mesh.nodes[mesh.facets[facets, :2].T]
            count = 2 + int(self._scale * np.abs(end - start).max(initial=0))
            return self._dots(np.linspace(start, end, count).reshape(-1, 2), radius)

        marks = np.where(pixels.in_fluid, 0, _SOLID)
        marks[along(problem.held.all(axis=1), 0.5)] = _WALL
        if not len(problem.bodies):  # Otherwise it is all of a body's wall.
            marks[along(problem.sensed, 2)] = _SENSOR
        if probes is not None:
            marks[self._dots(probes, 1.5)] = _PROBE
        self._marked = np.flatnonzero(marks)
        self._marks = marks[self._marked]
        moves = np.abs(problem.profiles[:, mesh.facets[:, 2]]).max(axis=2) > 1e-9
        self._actuators = [along(facets, 2) for facets in moves]

    def paint(self, fields: Fields, control: np.ndarray) -> np.ndarray:
        """[row, column, 3] bytes."""
        half = (_LEVELS - 1) / 2
        levels = (self._vorticity(fields) * (half / self._strongest)).clip(-half, half) + half + 0.5
        indices = levels.astype(np.uint8)
        indices[self._marked] = self._marks
        frame = self._palette.take(indices, axis=0)
        colours = _shades(_ACTUATOR, control / self._limits)
        for pixels, colour in zip(self._actuators, colours, strict=True):
            frame[pixels] = colour
        return frame.reshape(*self._shape, 3)

    def _vorticity(self, fields: Fields) -> np.ndarray:
        return self._to_pixels @ self._sampler.sample("vorticity", [fields])[0].astype(np.float32)

    def _dots(self, points: np.ndarray, radius: float) -> np.ndarray:
        """The pixels within a radius of some points, which the margin keeps in the picture."""
        offsets = np.indices((5, 5)).reshape(2, -1).T - 2
        centres = np.rint((points - self._corner) * (1, -1) * self._scale).astype(int)
        covered = centres[:, None] + offsets[np.hypot(*offsets.T) <= radius]
        return np.unique(covered @ (1, self._shape[1]))


def _shades(colours: list[tuple[int, int, int]], values: np.ndarray) -> np.ndarray:
    """[value, 3] from colours that are evenly spread from -1 to 1."""
    stops = np.linspace(-1, 1, len(colours))
    return np.column_stack([np.interp(values, stops, band) for band in np.transpose(colours)])
