"""The curves that a mesh's boundary stands for, recovered from its vertices.

Points are complex numbers x + iy. A position along a loop is counted in edges: the position 2.5 is
the middle of the loop's third edge.
"""

import numpy as np

from hydroenv.geometry.refinement.circles import circle_of_equal_area
from hydroenv.geometry.triangulation import Triangulation

_FLAT_TURN = 1e-7  # In radians. Two edges that turn by less lie on one straight line.
_LEAST_CORNER = np.radians(0.2)  # A smaller turn may come from a file's rounding.
_SHARP_TURN = np.radians(50)  # A larger turn is always a corner.
# A smaller turn is a corner if its curvature is this many times that at both of its neighbours.
_CURVATURE_JUMP = 4
# From this turn on, a jump from one neighbour is enough. It must then be twice as large.
_CLEAR_TURN = np.radians(20)


class Loop:
    """A closed chain of facets, and the curve through its vertices.

    Between its corners the curve has a continuous tangent. It reproduces straight lines and
    circles exactly.

    Args:
        facets: The mesh's facets, in their order along the loop.
        is_break: [vertex] whether the curve must be broken at each vertex of the mesh.

    Attributes:
        facets: The mesh's facets, in their order along the loop.
        vertices: The vertex at the start of each facet.
        lengths: The length of each facet.
        turns: The angle by which the loop turns to the left at each vertex.
        is_corner: Whether the curve has a corner at each vertex.
    """

    def __init__(self, mesh: Triangulation, facets: np.ndarray, is_break: np.ndarray) -> None:
        self.facets = facets
        self.vertices = mesh.facets[facets, 0]
        points = mesh.nodes[self.vertices] @ [1, 1j]
        self._circle = circle_of_equal_area(points)
        self._points = self._circle.nearest(points) if self._circle else points
        self._chords = np.roll(self._points, -1) - self._points
        self.lengths = np.abs(self._chords)
        self.turns = np.angle(self._chords / np.roll(self._chords, 1))

        is_flat = np.abs(self.turns) < _FLAT_TURN
        ends_straight_edge = is_flat | np.roll(is_flat, 1) | np.roll(is_flat, -1)
        is_broken = is_break[self.vertices] | ends_straight_edge | self._is_kink()
        self.is_corner = is_broken & (np.abs(self.turns) > _LEAST_CORNER)
        self._start_angles, self._end_angles = self._tangent_angles(is_broken)

    def polygon(self, positions: np.ndarray) -> np.ndarray:
        """Return [vertex, 2] the polygon with vertices at successive positions along the curve.

        If the loop has the area of the circle that it stands for, the polygon has that area too.
        """
        whole_edges, shares = np.divmod(positions, 1)
        edges = whole_edges.astype(int) % len(self.facets)
        # The curve blends the two circular arcs that have the edge's tangent at either end.
        angles = (1 - shares) * self._start_angles[edges] + shares * self._end_angles[edges]
        reach = shares * np.sinc(shares * angles / np.pi) / np.sinc(angles / np.pi)
        direction = self._chords[edges] * np.exp(-1j * angles * (1 - shares))
        points = self._points[edges] + reach * direction
        if self._circle:
            points = self._circle.equal_area_polygon(points)
        return np.column_stack([points.real, points.imag])

    def _is_kink(self) -> np.ndarray:
        """Return whether the turn at each vertex is too large for a smooth curve."""
        turns = np.abs(self.turns)
        curvatures = turns / (self.lengths + np.roll(self.lengths, 1))
        neighbours = np.array([np.roll(curvatures, 1), np.roll(curvatures, -1)])
        jumps_from_both = curvatures > _CURVATURE_JUMP * neighbours.max(axis=0)
        jumps_from_one = curvatures > 2 * _CURVATURE_JUMP * neighbours.min(axis=0)
        return (turns > _SHARP_TURN) | jumps_from_both | (jumps_from_one & (turns > _CLEAR_TURN))

    def _tangent_angles(self, is_broken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the angles between each edge and the curve, at the edge's start and at its end.

        The tangent at a vertex is that of the circle through the vertex and its two neighbours.
        Where the curve is broken, an edge takes the angle from its other end.
        """
        lengths_before = np.roll(self.lengths, 1)
        at_start = np.arctan2(
            self.lengths * np.sin(self.turns), lengths_before + self.lengths * np.cos(self.turns)
        )
        at_end = np.roll(self.turns - at_start, -1)
        is_end_broken = np.roll(is_broken, -1)
        at_start[is_broken] = 0
        at_end[is_end_broken] = 0
        return np.where(is_broken, at_end, at_start), np.where(is_end_broken, at_start, at_end)


def loops_of(mesh: Triangulation, is_break: np.ndarray) -> list[Loop]:
    """Return the loops of a mesh's boundary. The fluid is on the left of each.

    Args:
        is_break: [vertex] whether the curves must be broken at each vertex.
    """
    following = following_facets(mesh)
    is_visited = np.zeros(len(mesh.facets), dtype=bool)
    loops = []
    for facet in np.argsort(mesh.facets[:, 0], kind="stable"):
        facets = []
        while not is_visited[facet]:
            is_visited[facet] = True
            facets.append(facet)
            facet = following[facet]
        if facets:
            loops.append(Loop(mesh, np.array(facets), is_break))
    return loops


def following_facets(mesh: Triangulation) -> np.ndarray:
    """Return, for each facet, the facet that starts where it ends."""
    by_start = np.argsort(mesh.facets[:, 0], kind="stable")
    by_end = np.argsort(mesh.facets[:, 1], kind="stable")
    following = np.empty_like(by_start)
    following[by_end] = by_start
    return following


def ends_of(mesh: Triangulation, facets: np.ndarray) -> np.ndarray:
    """Return [vertex] whether each vertex is an end of a chain of these facets."""
    return np.bincount(mesh.facets[facets, :2].ravel(), minlength=mesh.num_vertices) == 1
