"""Meshes of cylinders in a rectangle: rings around each cylinder, and Gmsh's cells further out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import gmsh
import numpy as np
from scipy.spatial import KDTree

from hydroenv.flows.pinball import CENTRES
from hydroenv.flows.profiles import RADIUS
from meshes.gmsh_files import gmsh_session, number_by_neighbourhood
from meshes.rings import Rings, Sizes, rings_around

_SAME_POINT = 1e-8  # Points that are nearer than this are one point.
_WAKE_SPREAD = 0.08  # The slope at which the finely meshed band widens downstream.


@dataclass(frozen=True, kw_only=True)
class Domain:
    """A rectangle with cylinders in it. The inlet is on the left, and the outlet on the right.

    The mesh's upper half mirrors its lower half, so that the cells themselves cause no lift. If the
    top is further from the x axis than the bottom, the cells near the top are stretched.

    Attributes:
        cylinders: Each cylinder's centre, by the name of its wall.
        sides: The name of the bottom and the top together.
    """

    left: float
    right: float
    bottom: float
    top: float
    cylinders: Mapping[str, tuple[float, float]]
    sides: str = "sides"


CYLINDER = Domain(left=-5, right=15, bottom=-5, top=5, cylinders={"cylinder": (0, 0)})
PINBALL = Domain(left=-6, right=20, bottom=-6, top=6, cylinders=CENTRES)
CHANNEL = Domain(
    left=-2, right=20, bottom=-2, top=2.1, cylinders={"cylinder": (0, 0)}, sides="walls"
)


def build_wake(domain: Domain, sizes: Sizes, target: Path) -> int:
    """Mesh a domain, write the mesh in Gmsh's format, and return the number of cells."""
    centres = [complex(*centre) for centre in domain.cylinders.values()]
    all_rings = [rings_around(centre, sizes) for centre in centres]
    with gmsh_session():
        _add_surface(domain, centres, all_rings)
        _set_cell_sizes(centres, all_rings[0].rim - centres[0], sizes)
        gmsh.model.mesh.generate(2)
        triangles = np.vstack([_generated_triangles(), *(rings.triangles for rings in all_rings)])
        triangles = _stretched_to_top(_mirrored(triangles), domain)
        gmsh.clear()
        _add_mesh(domain, *_shared_points(triangles))
        number_by_neighbourhood()
        gmsh.write(str(target))
    return len(triangles)


def _add_surface(domain: Domain, centres: list[complex], all_rings: list[Rings]) -> None:
    """Give Gmsh the upper half of the region outside the rings, before any stretching."""
    outline = [complex(domain.left, 0)]
    holes = []
    for centre, rings in zip(centres, all_rings, strict=True):
        if centre.imag > 0:
            holes.append(rings.rim)
        elif centre.imag == 0:
            upper_half = rings.rim[: len(rings.rim) // 2 + 1]
            outline.extend(upper_half[::-1])
    outline.append(complex(domain.right, 0))
    outline.append(complex(domain.right, -domain.bottom))
    outline.append(complex(domain.left, -domain.bottom))

    rim_points = {point for rings in all_rings for point in rings.rim}
    loops = [_add_loop(list(points), rim_points) for points in [outline, *holes]]
    gmsh.model.geo.addPlaneSurface(loops)
    gmsh.model.geo.synchronize()


def _add_loop(points: list[complex], rim_points: set[complex]) -> int:
    """Add a closed polygon, and return its tag. Gmsh may not divide the edges of a rim."""
    geo = gmsh.model.geo
    tags = [geo.addPoint(point.real, point.imag, 0) for point in points]
    lines = []
    for i in range(len(points)):
        line = geo.addLine(tags[i - 1], tags[i])
        if points[i - 1] in rim_points and points[i] in rim_points:
            geo.mesh.setTransfiniteCurve(line, 2)
        lines.append(line)
    return geo.addCurveLoop(lines)


def _set_cell_sizes(centres: list[complex], rim: np.ndarray, sizes: Sizes) -> None:
    """Let the cells grow from the rims, and stay small in a band along the wake.

    Args:
        rim: The vertices of a rim around the origin.
    """
    rim_lengths = np.abs(rim - np.roll(rim, 1))
    rim_radius = np.abs(rim).mean()
    growth = sizes["growth"]
    formulas = [f"{sizes['far']}"]
    for centre in centres:
        distance = f"Max({_distance_from(centre)} - {rim_radius}, 0)"
        formulas.append(f"{np.median(rim_lengths)} + {growth} * {distance}")
        if "jet_edges" in sizes:
            for above_jet in (centre + 1j * rim_radius, centre - 1j * rim_radius):
                formulas.append(f"{rim_lengths.min()} + {growth} * {_distance_from(above_jet)}")

    rear = max(centre.real for centre in centres)
    downstream = f"Max(x - {rear + sizes['wake_length']}, 0)"
    beside = f"Max(Abs(y) - {sizes['wake_width']} - {_WAKE_SPREAD} * Max(x, 0), 0)"
    outside = f"Sqrt({beside}^2 + Max({rear} - x, 0)^2)"
    in_wake = f"{sizes['wake']} + {sizes['wake_growth']} * {downstream}"
    formulas.append(f"{in_wake} + {sizes['side_growth']} * {outside}")

    field = gmsh.model.mesh.field
    tag = field.add("MathEval")
    field.setString(tag, "F", f"Min({', '.join(formulas)})")
    field.setAsBackgroundMesh(tag)
    gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
    gmsh.option.setNumber("Mesh.LcIntegrationPrecision", 1e-5)


def _distance_from(point: complex) -> str:
    """Return Gmsh's formula for the distance from a point."""
    return f"Sqrt((x - ({point.real}))^2 + (y - ({point.imag}))^2)"


def _generated_triangles() -> np.ndarray:
    """Return [cell, 3] the corners of Gmsh's triangles, as complex numbers."""
    _, coordinates, _ = gmsh.model.mesh.getNodesByElementType(2, returnParametricCoord=False)
    corners = coordinates.reshape(-1, 3, 3)
    return corners[..., 0] + 1j * corners[..., 1]


def _mirrored(triangles: np.ndarray) -> np.ndarray:
    """Return the triangles on the x axis and above it, and the mirror images of those above."""
    heights = triangles.imag.mean(axis=1)
    on_axis = triangles[np.abs(heights) < _SAME_POINT]
    above = triangles[heights >= _SAME_POINT]
    return np.vstack([on_axis, above, above[:, ::-1].conj()])


def _stretched_to_top(points: np.ndarray, domain: Domain) -> np.ndarray:
    """Return the points of a symmetric mesh, with the top quarter stretched to reach the top."""
    share_of_stretch = np.maximum(2 * points.imag / -domain.bottom - 1, 0)
    return points + 1j * (domain.top + domain.bottom) * share_of_stretch


def _shared_points(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct corners as [point, 2], and the triangles as [cell, 3] indices of them."""
    corners = np.column_stack([triangles.real.ravel(), triangles.imag.ravel()])
    first_copies = [
        min(copies) for copies in KDTree(corners).query_ball_point(corners, _SAME_POINT)
    ]
    distinct, indices = np.unique(first_copies, return_inverse=True)
    points = corners[distinct].round(8) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    return points, indices.reshape(-1, 3)


def _add_mesh(domain: Domain, points: np.ndarray, cells: np.ndarray) -> None:
    """Give Gmsh a finished mesh, with the groups that the flow's other meshes have."""
    model = gmsh.model
    surface = model.addDiscreteEntity(2)
    coordinates = np.pad(points, [(0, 0), (0, 1)])
    model.mesh.addNodes(2, surface, np.arange(len(points)) + 1, coordinates.ravel())
    model.mesh.addElementsByType(surface, 2, [], cells.ravel() + 1)
    model.addPhysicalGroup(2, [surface], 1, "fluid")

    all_edges = np.sort(cells[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    edges, cell_counts = np.unique(all_edges, axis=0, return_counts=True)
    edges = edges[cell_counts == 1]
    x, y = points[edges].mean(axis=1).T
    groups = {
        "inlet": x == domain.left,
        domain.sides: (y == domain.bottom) | (y == domain.top),
        "outlet": x == domain.right,
    }
    for name, (centre_x, centre_y) in domain.cylinders.items():
        groups[name] = np.hypot(x - centre_x, y - centre_y) < 1.1 * RADIUS
    for tag, (name, is_in_group) in enumerate(groups.items(), start=2):
        curve = model.addDiscreteEntity(1)
        model.mesh.addElementsByType(curve, 1, [], edges[is_in_group].ravel() + 1)
        model.addPhysicalGroup(1, [curve], tag, name)
    model.mesh.reclassifyNodes()
