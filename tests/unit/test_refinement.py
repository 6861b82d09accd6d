"""Refined meshes have the cells asked for, and keep the true shape of their boundaries."""

from dataclasses import replace

import meshio
import numpy as np
import pytest
from meshing import NAMED, save
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.spatial import KDTree
from scipy.stats import gmean
from support import flow_of

from hydroenv import InputError, Mesh
from hydroenv.flows.airfoil import JET_POSITIONS, half_thickness
from hydroenv.flows.profiles import JET_WIDTH
from hydroenv.geometry.mesh import as_mesh
from hydroenv.geometry.periodic import joined
from hydroenv.geometry.reading import read_mesh
from hydroenv.geometry.rectangle import rectangle
from hydroenv.geometry.refinement.grids import grid_of
from hydroenv.geometry.refinement.refine import refined
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.meshing import triangulate

FACTORS = [0.7, 1.5, 2]
SIDES = ["left", "right", "bottom", "top"]


def default_mesh(name, refine):
    flow = flow_of(name)
    return triangulate(flow, replace(as_mesh(flow.meshes["coarse"]), refine=refine))


def vertices_on(mesh, label):
    """A boundary's vertices, as complex numbers."""
    return mesh.nodes[np.unique(mesh.facets[mesh.boundaries[label], :2])] @ [1, 1j]


def has_vertices(mesh, points):
    distances, _ = KDTree(mesh.nodes[: mesh.num_vertices]).query(points)
    return distances.max() < 1e-7


def wall_heights(mesh, label):
    facets = mesh.boundaries[label]
    return 2 * mesh.areas[mesh.facet_cells[facets]] / np.hypot(*mesh.normals[facets].T)


@pytest.fixture(scope="module")
def small_mesh(tmp_path_factory):
    path = save(tmp_path_factory.mktemp("refinement") / "small.msh", NAMED)
    return read_mesh(Mesh(path), ["inlet", "sides", "outlet", "cylinder"])


@pytest.mark.parametrize("factor", [*FACTORS, 3])
def test_the_cells_shrink_by_the_factor_and_the_wall_stays_on_its_circle(small_mesh, factor):
    mesh = refined(small_mesh, factor)
    assert len(mesh.cells) == approx(factor**2 * len(small_mesh.cells), rel=0.03)
    assert_allclose(np.abs(vertices_on(mesh, "cylinder")), 0.5, rtol=1e-9)
    assert has_vertices(mesh, [(-3, -2), (-3, 2), (5, -2), (5, 2)])
    for label, facets in small_mesh.boundaries.items():
        assert len(mesh.boundaries[label]) == approx(factor * len(facets), abs=1)
    assert sum(map(len, mesh.boundaries.values())) == len(mesh.facets)
    assert_equal(vertices_on(mesh, "inlet").real, -3)


@pytest.mark.parametrize(
    ("name", "area"),
    [
        ("CylinderRotary", 200 - np.pi / 4),
        ("CylinderJets", 200 - np.pi / 4),
        ("ChannelCylinderJets", 22 * 4.1 - np.pi / 4),
        ("Pinball", 26 * 12 - 3 * np.pi / 4),
    ],
)
def test_a_polygon_of_the_circles_area_keeps_that_area(name, area):
    assert default_mesh(name, 2).areas.sum() == approx(area, abs=1e-6)


def test_a_polygon_of_the_circles_area_converges_to_that_circle():
    radii = [np.abs(vertices_on(default_mesh("CylinderRotary", n), "cylinder")) for n in (1, 2, 4)]
    gaps = np.array([each.max() - 0.5 for each in radii])
    assert gaps[:-1] / gaps[1:] == approx(4, rel=0.05)


@pytest.mark.parametrize("factor", [0.7, 2])
def test_the_edges_of_a_cylinders_jets_stay_vertices(factor):
    angles = np.angle(vertices_on(default_mesh("CylinderJets", factor), "cylinder"))
    for edge in np.add.outer([-np.pi / 2, np.pi / 2], [-JET_WIDTH / 2, JET_WIDTH / 2]).ravel():
        assert np.abs(angles - edge).min() < 1e-7


@pytest.mark.parametrize("factor", [0.7, 2])
def test_an_airfoil_keeps_its_shape_its_sharp_tail_and_its_jets_edges(factor):
    points = vertices_on(default_mesh("Airfoil", factor), "foil") * np.exp(1j * np.radians(10))
    x = np.linspace(0, 1, 200_001) ** 2
    outline = KDTree(np.column_stack([x - 0.25, half_thickness(x)]))
    distances, _ = outline.query(np.column_stack([points.real, np.abs(points.imag)]))
    assert distances.max() < 5e-5  # The old edges' midpoints are up to 5e-4 away.
    assert np.abs(points - 0.75).min() < 1e-9
    upper_side = points[points.imag > 0].real + 0.25
    for edge in np.add.outer(JET_POSITIONS, [-0.04, 0.04]).ravel():
        assert np.abs(upper_side - edge).min() < 1e-7


def mapped_square(mapping, columns, rows):
    """A structured mesh of the unit square, with its points moved by a function of x and y."""
    square = rectangle(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1))
    source = square.source
    moved = meshio.Mesh(np.column_stack(mapping(*source.points.T)), source.cells)
    moved.cell_data = source.cell_data
    return read_mesh(replace(square, source=moved), SIDES)


@pytest.mark.parametrize("factor", FACTORS)
def test_a_shallow_corner_stays_sharp(factor):
    ramp = mapped_square(lambda x, y: (x, y + 0.1 * np.maximum(x - 0.5, 0)), 10, 10)
    mesh = refined(ramp, factor)
    floor = vertices_on(mesh, "bottom")
    assert_allclose(floor.imag, 0.1 * np.maximum(floor.real - 0.5, 0), atol=1e-12)
    assert mesh.areas.sum() == approx(1, rel=1e-12)


@pytest.mark.parametrize("factor", FACTORS)
def test_curved_periodic_sides_stay_matched_around_a_kept_vertex(factor):
    wavy = mapped_square(lambda x, y: (x + 0.1 * np.sin(3 * y**2), y**2), 10, 10)
    kept = wavy.facets[wavy.boundaries["left"][3], :1]
    pairs = [("left", "right")]
    mesh = refined(wavy, factor, pairs, kept)
    assert_allclose(joined(mesh, pairs).periods, [(1, 0)], atol=1e-9)
    assert has_vertices(mesh, wavy.nodes[kept] + np.array([(0, 0), (1, 0)]))


@pytest.mark.parametrize("factor", FACTORS)
def test_a_boundary_layer_on_a_curved_wall_keeps_its_thin_cells(factor):
    def half_ring(x, y):
        radius = 1 + 0.002 * np.expm1(6 * y)
        return radius * np.cos(np.pi * x), radius * np.sin(np.pi * x)

    ring = mapped_square(half_ring, 24, 12)  # At the wall, cells are 100 times as long as high.
    mesh = refined(ring, factor)
    assert_allclose(np.abs(vertices_on(mesh, "bottom")), 1, rtol=1e-9)
    height = gmean(wall_heights(mesh, "bottom")) * factor / gmean(wall_heights(ring, "bottom"))
    assert 0.7 < height < 2.5  # Cells of the same area that are not stretched would give 10.


@pytest.mark.parametrize("alternating", [False, True])
@pytest.mark.parametrize("factor", FACTORS)
def test_a_grid_stays_a_grid_with_its_grading_and_its_diagonals(factor, alternating):
    def grid(cells):
        even = np.linspace(0, 1, cells + 1)
        return read_mesh(rectangle(2 * even, np.expm1(2 * even), alternating=alternating), SIDES)

    mesh = refined(grid(20), factor)
    expected = grid(round(20 * factor))
    assert_equal(mesh.cells, expected.cells)
    assert_equal(mesh.boundaries, expected.boundaries)
    assert_allclose(mesh.nodes, expected.nodes, rtol=5e-3, atol=1e-12)


def test_a_grid_with_a_step_keeps_the_step():
    square = read_mesh(rectangle(np.linspace(0, 1, 11), np.linspace(0, 1, 11)), SIDES)
    is_in_step = (square.corners.mean(axis=1) < (0.3, 0.5)).all(axis=1)
    mesh = refined(Triangulation(square.nodes, square.cells[~is_in_step, :3], {}), 1.5)
    assert grid_of(mesh) is not None
    assert mesh.areas.sum() == approx(1 - 0.3 * 0.5, rel=1e-12)


def test_separate_parts_are_each_meshed_again(small_mesh):
    points = np.vstack([small_mesh.nodes, small_mesh.nodes + np.array([1, 5])])
    triangles = small_mesh.cells[:, :3]
    both = Triangulation(points, np.vstack([triangles, triangles + len(small_mesh.nodes)]), {})
    assert refined(both, 0.7).areas.sum() == approx(both.areas.sum(), rel=1e-3)


def test_the_same_factor_gives_the_same_mesh_whatever_was_meshed_before(
    small_mesh, monkeypatch, tmp_path
):
    keys = []
    for cache, factor in [("a", 1.3), ("a", 0.8), ("b", 1.3), ("a", 1.3)]:
        monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path / cache))
        keys.append(refined(small_mesh, factor).key)
    assert keys[0] == keys[2] == keys[3] != keys[1]


@pytest.mark.parametrize(
    ("factor", "cause"),
    [
        (30, "1,094 cells by 30 would make 984,600 cells, and the limit is 500,000"),
        (1e50, "the limit is 500,000; it can be refined by up to 21.3"),
        (0.05, "its corners and curves need"),
    ],
)
def test_a_factor_that_cannot_be_honoured_is_refused(factor, cause):
    with pytest.raises(InputError, match=cause):
        default_mesh("CylinderRotary", factor)
