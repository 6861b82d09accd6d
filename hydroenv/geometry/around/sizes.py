"""The size that the cells should have, along the bodies' walls and in the fluid.

Most sizes are multiples of the thickness sqrt(viscosity * size) of a body's boundary layer. They
follow the meshes that the search in `meshes/` found for the cylinder and for the airfoil.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.layout import Layout
from hydroenv.geometry.around.recipe import Box
from hydroenv.geometry.cells import MAX_CELLS
from hydroenv.runtime.errors import InputError

# In units of the boundary layer's thickness.
_WALL_EDGE = 1.0
_FIRST_ROW = 0.35  # The height of the cells on the wall.
_SHARP_EDGE = 0.25  # At a corner. No curvature makes an edge shorter than this.
_WAKE_CELL = 1.8
# The thickest boundary layer that sizes are based on, as a share of the body's size.
_MAX_THICKNESS = 0.1

_FAR_WAKE_CELL = 3.0  # In units of the wake's own thickness, sqrt(viscosity * distance).
_SIDE_WALL_EDGE = 1.2  # In the same units, with the distance from the inlet.
# Above this Reynolds number on a body's height, its vortices blow up on cells of that size. At the
# greatest strength, the cells resolve the vortices' cores, and need be no finer.
_WEAK_VORTEX_REYNOLDS = 250
_MAX_STRENGTH = 2.2

_TURN_PER_EDGE = 0.3  # In radians.
_FEWEST_EDGES = 8  # Around a body.
_EDGES_PER_GAP = 3  # A wall's edges are this many times as short as the fluid there is wide.
_EDGES_ACROSS_JET = 3

# The gain in size for each unit of distance.
_GROWTH_ALONG_WALL = 0.25
_GROWTH_FROM_WALL = 0.3
_GROWTH_ALONG_WAKE = 0.07
_GROWTH_BESIDE_WAKE = 0.45
_MAX_GROWTH = 0.65  # A coarsened mesh grows no faster than this, or its cells would be slivers.

_MIN_CELLS_ACROSS_BOX = 6
_CELLS_PER_WALL_EDGE = 6  # At least.
_CELL_AREA = np.sqrt(3) / 4  # Of a cell of size 1.


class _Wake(NamedTuple):
    """The strip behind a body in which vortices form and drift away.

    Attributes:
        start: The middle of the strip's upstream end.
        length: The length over which the cells keep their size.
        half_width: The strip's half-width at its start.
        size: The size of the cells near the start.
        viscosity: The viscosity, which spreads the wake.
        strength: The factor, of 1 or more, by which strong vortices need finer cells downstream.
            They also stray further from the strip's middle.
    """

    start: complex
    length: float
    half_width: float
    size: float
    viscosity: float
    strength: float

    def least_cell_count(self, box: Box) -> float:
        """Return the number of cells in the rear half of the strip."""
        left = self.start.real + self.length / 2
        length = min(self.length / 2, box.right - left)
        bottom = max(self.start.imag - self.half_width, box.bottom)
        top = min(self.start.imag + self.half_width, box.top)
        return length * (top - bottom) / (_CELL_AREA * self.size**2)

    def sizes_at(self, points: np.ndarray, refine: float) -> np.ndarray:
        """Return the sizes that the wake asks for at some points."""
        offsets = points - self.start
        downstream = offsets.real.clip(min=0)
        half_width = self.half_width + self._gain(downstream, _FAR_WAKE_CELL * self.strength**2)
        beside = (np.abs(offsets.imag) - half_width).clip(min=0)
        distance = np.hypot(beside, offsets.real.clip(max=0))
        gain = self._gain((downstream - self.length).clip(min=0), _FAR_WAKE_CELL / self.strength)
        return self.size + gain / refine + _growth(_GROWTH_BESIDE_WAKE, refine) * distance

    def _gain(self, distance: np.ndarray, thicknesses: float) -> np.ndarray:
        """Return the gain in a length over some distances, up to some of the wake's thicknesses.

        Far downstream, the cells must not outgrow the wake. An unresolved wake sends wiggles
        upstream, which change the speed of the stream at the body.
        """
        thickness = np.sqrt(self.viscosity * distance)
        return np.minimum(_GROWTH_ALONG_WAKE * distance, thicknesses * thickness)


class Sizes:
    """The sizes of the cells of one layout.

    Args:
        refine: The factor by which all sizes are divided.

    Attributes:
        wall_edges: For each body, the length of the wall's edges at each sample of its curve.
        first_rows: For each body, the height of the cells on its wall.

    Raises:
        InputError: If the mesh would have more cells than the limit.
    """

    def __init__(self, layout: Layout, refine: float = 1) -> None:
        self.layout = layout
        self.refine = refine
        self.first_rows = [_FIRST_ROW * self._thickness(curve) / refine for curve in layout.curves]
        self._wakes = [self._wake_of(curve) for curve in layout.curves]
        self.wall_edges = [self._wall_edges(body) for body in range(len(layout.curves))]
        self._check_cell_count()

    def at(self, points: np.ndarray, box: Box) -> np.ndarray:
        """Return the size of the cells at some points of a box."""
        narrow_side = min(box.right - box.left, box.top - box.bottom)
        sizes = np.full(points.shape, narrow_side / max(_MIN_CELLS_ACROSS_BOX * self.refine, 3))
        for wake in self._wakes:
            sizes = np.minimum(sizes, wake.sizes_at(points, self.refine))
        if self.layout.has_side_walls:
            sizes = np.minimum(sizes, self._beside_side_walls(points))
        growth = _growth(_GROWTH_FROM_WALL, self.refine)
        walls = list(zip(self.layout.curves, self.wall_edges, strict=True))
        # A search for the nearest sample is slow, so cheap bounds first rule out most bodies.
        for curve, edges in walls:
            furthest = np.abs(points - curve.middle) + curve.radius
            sizes = np.minimum(sizes, edges.max() + growth * furthest)
        for curve, edges in walls:
            may_rule = edges.min() + growth * (np.abs(points - curve.middle) - curve.radius) < sizes
            distances, nearest = curve.nearest(points[may_rule])
            sizes[may_rule] = np.minimum(sizes[may_rule], edges[nearest] + growth * distances)
        return sizes

    def tiles(self, box: Box) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
        """Cover a box with squares that are so small that none hides a patch of finer cells.

        Yields:
            The centres of the squares of one width, that width, and the cells' size at the centres.
            The widest squares come first.
        """
        width = 1.01 * max(box.right - box.left, box.top - box.bottom)
        centres = np.array([box.corners().mean()])
        cells_across = 0.9 / _growth(_GROWTH_BESIDE_WAKE, self.refine)
        while len(centres):
            sizes = self.at(centres, box)
            is_small = width <= cells_across * sizes
            yield centres[is_small], width, sizes[is_small]
            width /= 2
            quarters = centres[~is_small, None] + width / 2 * np.array([1, 1j, -1, -1j]) * (1 + 1j)
            centres = quarters[box.clearance(quarters) >= -width / 2]

    def graded(self, curve: Curve, edges: np.ndarray) -> np.ndarray:
        """Return the lengths of a wall's edges, lowered so that they grow only slowly along it."""
        rise = _growth(_GROWTH_ALONG_WALL, self.refine) * curve.arcs_over_three_laps()
        three_laps = np.tile(edges, 3)
        from_behind = np.minimum.accumulate(three_laps - rise) + rise
        from_ahead = np.minimum.accumulate((three_laps + rise)[::-1])[::-1] - rise
        middle_lap = np.minimum(from_behind, from_ahead)[len(edges) : 2 * len(edges)]
        return middle_lap.clip(min=edges.min())  # Round-off could take a tiny length below 0.

    def _beside_side_walls(self, points: np.ndarray) -> np.ndarray:
        """Return the sizes that a channel's walls ask for at some points.

        The walls' boundary layers grow from the inlet. The cells are smallest in its corners,
        because a uniform inflow falls to zero within one cell there, and so loses some of its flux.
        """
        box = self.layout.boxes[-1]
        downstream = (points.real - box.left).clip(min=0)
        from_wall = np.minimum(points.imag - box.bottom, box.top - points.imag).clip(min=0)
        corner = _SHARP_EDGE * max(map(self._thickness, self.layout.curves))
        thickness = np.sqrt(self.layout.viscosity * downstream)
        gain = np.minimum(_GROWTH_ALONG_WALL * downstream, _SIDE_WALL_EDGE * thickness)
        return (corner + gain) / self.refine + _growth(_GROWTH_FROM_WALL, self.refine) * from_wall

    def _is_past_limit(self) -> bool:
        """Return whether an estimate of the number of cells is past the limit."""
        box = self.layout.boxes[0]
        # These two bounds are at hand at once, even for absurd sizes.
        walls = zip(self.layout.curves, self.wall_edges, strict=True)
        on_walls = _CELLS_PER_WALL_EDGE * sum(np.sum(curve.steps / edges) for curve, edges in walls)
        in_one_wake = max(wake.least_cell_count(box) for wake in self._wakes)
        if max(on_walls, in_one_wake) > MAX_CELLS:
            return True
        count = 0.0
        for centres, width, sizes in self.tiles(box):
            share_in_box = (box.clearance(centres) / width + 0.5).clip(0, 1)
            areas = share_in_box * ~self._is_in_body(centres) * width**2
            count += np.sum(areas / (_CELL_AREA * sizes**2))
            if count > MAX_CELLS:
                return True
        return False

    def _check_cell_count(self) -> None:
        if not self._is_past_limit():
            return
        curves = self.layout.curves
        body = int(np.argmin([edges.min() for edges in self.wall_edges]))
        finest = curves[body].samples[self.wall_edges[body].argmin()]
        remedy = "refine" if self.refine > 1 else "reynolds"
        raise InputError(
            f"it would have more cells than the limit of {MAX_CELLS:,}, with the smallest on "
            f"{self.layout.names[body]!r} at {self.layout.position(finest)}; lower {remedy}"
        )

    def _is_in_body(self, points: np.ndarray) -> np.ndarray:
        is_inside = np.zeros(len(points), dtype=bool)
        for curve in self.layout.curves:
            is_near = np.abs(points - curve.middle) < curve.radius
            _, nearest = curve.nearest(points[is_near])
            heights = ((points[is_near] - curve.samples[nearest]) / curve.normals[nearest]).real
            is_inside[is_near] |= heights < 0
        return is_inside

    def _thickness(self, curve: Curve) -> float:
        """Return the thickness of a body's boundary layer."""
        return min(np.sqrt(self.layout.viscosity * curve.size), _MAX_THICKNESS * curve.size)

    def _wake_of(self, curve: Curve) -> _Wake:
        x, y = curve.samples.real, curve.samples.imag
        thickness = self._thickness(curve)
        width = np.ptp(y) + 2 * thickness
        vortex_reynolds = np.ptp(y) / self.layout.viscosity
        return _Wake(
            start=complex((x.min() + x.max()) / 2, (y.min() + y.max()) / 2),
            length=np.ptp(x) / 2 + 1.5 * width,
            half_width=0.6 * width,
            size=_WAKE_CELL * thickness / self.refine,
            viscosity=self.layout.viscosity,
            strength=np.clip(np.sqrt(vortex_reynolds / _WEAK_VORTEX_REYNOLDS), 1, _MAX_STRENGTH),
        )

    def _wall_edges(self, body: int) -> np.ndarray:
        """Return the length of a wall's edges at each sample."""
        curve = self.layout.curves[body]
        longest = _WALL_EDGE * self._thickness(curve)
        shortest = _SHARP_EDGE * self._thickness(curve)

        # The turn is summed over the shortest edge, so that rounded digits add no curvature.
        reach = int(shortest / 2 / curve.steps.mean())
        turn = np.abs(_moving_sums(curve.turns, reach))
        curvature = turn / _moving_sums(curve.steps, reach)
        edges = _TURN_PER_EDGE / curvature.clip(min=_TURN_PER_EDGE / longest)
        edges = np.minimum(edges, _own_gaps(curve, longest) / _EDGES_PER_GAP)
        edges = edges.clip(min=shortest)

        edges = np.minimum(edges, self._gaps_to_others(curve, longest) / _EDGES_PER_GAP)
        for start, end in self.layout.jets[body]:
            jet_width = (end - start) % curve.perimeter
            from_middle = curve.distances_along(start + jet_width / 2, curve.arcs)
            is_on_jet = from_middle <= jet_width / 2 + curve.steps
            edges[is_on_jet] = edges[is_on_jet].clip(max=jet_width / _EDGES_ACROSS_JET)
        return self.graded(curve, np.minimum(edges / self.refine, curve.perimeter / _FEWEST_EDGES))

    def _gaps_to_others(self, curve: Curve, longest_edge: float) -> np.ndarray:
        """Return the distance from each sample of a curve to the box or to a nearby body."""
        gaps = self.layout.boxes[0].clearance(curve.samples)
        wide_gap = _EDGES_PER_GAP * longest_edge
        for other in self.layout.curves:
            if other is not curve and curve.is_near(other, wide_gap):
                gaps = np.minimum(gaps, other.gaps(curve.samples, most=wide_gap))
        return gaps


def _growth(rate: float, refine: float) -> float:
    """Return a gain in size for each unit of distance, after a refinement."""
    return min(rate / refine, _MAX_GROWTH)


def _moving_sums(values: np.ndarray, reach: int) -> np.ndarray:
    """Return the sum of each value of a closed curve and of its `reach` neighbours on each side."""
    return np.convolve(np.pad(values, reach, mode="wrap"), np.ones(2 * reach + 1), mode="valid")


def _own_gaps(curve: Curve, longest_edge: float) -> np.ndarray:
    """Return the width of the fluid at each sample of a curve that has slots or hollows.

    The width is the diameter of the largest circle in the fluid that touches the sample. A circle
    is shrunk until it holds no other sample. It starts as wide as a gap that needs no finer cells.
    """
    radii = np.full(len(curve.samples), _EDGES_PER_GAP * longest_edge / 2)
    unsettled = np.arange(len(radii))
    for _ in range(10):
        samples = curve.samples[unsettled]
        normals = curve.normals[unsettled]
        distances, nearest = curve.nearest(samples + radii[unsettled] * normals)
        is_cut = (distances < 0.95 * radii[unsettled]) & (nearest != unsettled)
        chords = (curve.samples[nearest] - samples)[is_cut] / normals[is_cut]
        unsettled = unsettled[is_cut]
        radii[unsettled] = np.abs(chords) ** 2 / (2 * chords.real)
    return 2 * radii
