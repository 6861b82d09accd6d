"""The cells of `mesh_around`, its recipe in stored files, and what it refuses."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx

from hydroenv import InputError, Mesh, mesh_around, shapes
from hydroenv.geometry.around import sizes
from hydroenv.geometry.around.curve import Curve
from hydroenv.geometry.around.generation import generated
from hydroenv.geometry.around.polygons import signed_area
from hydroenv.geometry.mesh import as_mesh, to_json, with_larger_box
from hydroenv.geometry.reading import read_mesh

BOX = (-3, 6, -2, 2)
CIRCLE = {"body": shapes.circle()}
SLOT = [(0, 0), (1, 0), (1, 0.47), (0.3, 0.47), (0.3, 0.53), (1, 0.53), (1, 1), (0, 1)]


def cells_of(mesh):
    names = [obstacle.name for obstacle in mesh.source.obstacles]
    return read_mesh(mesh, ["inlet", "outlet", "sides", *names])


def edges_on(cells, name="body"):
    """[edge, 2] the ends of a boundary's edges, as complex numbers."""
    return cells.facet_points[cells.boundaries[name], :2] @ [1, 1j]


def lengths_on(cells, name="body"):
    return np.abs(np.diff(edges_on(cells, name))).ravel()


def angles_of(cells):
    corners = cells.corners @ [1, 1j]
    edges = np.roll(corners, 1, axis=1) - corners
    return np.degrees(np.abs(np.angle(-np.roll(edges, 1, axis=1) / edges)))


def as_set(cells):
    return {frozenset(corners) for corners in (cells.corners @ [1, 1j]).tolist()}


@pytest.mark.parametrize(
    "bodies",
    [
        [shapes.circle()],
        [shapes.rectangle(angle=45)],
        [shapes.rectangle(1, 0.002, angle=20)],
        [shapes.ellipse(1, 0.01)],
        [shapes.naca("9401", angle=5)],
        [shapes.outline(SLOT)],
        [shapes.circle(), shapes.circle(0.1, centre=(0.6, 0.3))],
        [shapes.circle(), shapes.circle(centre=(2, 0.7)), shapes.circle(centre=(2, -0.7))],
    ],
    ids=["circle", "diamond", "plate", "needle", "sail", "slot", "rod", "pinball"],
)
def test_good_cells_fill_the_box_around_bodies_of_the_true_area(bodies):
    cells = cells_of(mesh_around({f"b{n}": body for n, body in enumerate(bodies)}, 200, box=BOX))
    area = sum(signed_area(Curve(body).samples) for body in bodies)
    assert 36 - cells.areas.sum() == approx(area, rel=2e-4, abs=1e-4)
    assert angles_of(cells).min() > 20 and angles_of(cells).max() < 130
    assert (edges_on(cells, "inlet").real == -3).all()
    assert (edges_on(cells, "outlet").real == 6).all()
    assert (np.abs(edges_on(cells, "sides").imag) == 2).all()
    for number, body in enumerate(bodies):
        distances, _ = Curve(body).nearest(edges_on(cells, f"b{number}").ravel())
        assert distances.max() < 0.003


def test_the_boundary_layer_and_the_wake_follow_the_reynolds_number():
    for reynolds in (100, 1600):
        cells = cells_of(mesh_around(CIRCLE, reynolds, box=BOX))
        heights = 2 * cells.areas[cells.facet_cells[cells.boundaries["body"]]] / lengths_on(cells)
        assert heights * reynolds**0.5 == approx(0.35, rel=0.05)
        in_wake = np.abs(cells.corners.mean(axis=1) @ [1, 1j] - 1.5) < 0.4
        assert np.sqrt(cells.areas[in_wake].mean() / 0.433 * reynolds) == approx(1.8, rel=0.15)


def test_the_far_wake_of_a_bluff_body_resolves_its_vortices():
    """On cells of 0.5, the vortices of a circle at Re 1000 blow up 25 diameters downstream."""
    cells = cells_of(mesh_around(CIRCLE, 1000))
    in_wake = np.abs(cells.corners.mean(axis=1) @ [1, 1j] - 25) < 2
    assert np.sqrt(cells.areas[in_wake].mean() / 0.433) < 0.3


def test_corners_are_nodes_with_small_cells():
    cells = cells_of(mesh_around({"body": shapes.rectangle()}, 100, box=BOX))
    at_corner = (np.abs(edges_on(cells) - (0.5 + 0.5j)) < 1e-9).any(axis=1)
    assert at_corner.sum() == 2
    assert lengths_on(cells)[at_corner].max() < 0.4 * lengths_on(cells).max()


def test_a_blunt_edge_gets_its_own_cell_only_if_that_is_not_tiny():
    wedge = {"body": shapes.outline([(0, 0.1), (0, -0.1), (1, -0.002), (1, 0.002)])}
    assert lengths_on(cells_of(mesh_around(wedge, 100, box=BOX))).min() > 0.02
    finer = cells_of(mesh_around(wedge, 4000, box=BOX))
    assert np.abs(edges_on(finer) - (0.75 + 0.002j)).min() < 1e-9


def test_a_gap_has_cells_that_are_smaller_than_it():
    pair = CIRCLE | {"rear": shapes.circle(centre=(1.03, 0))}
    cells = cells_of(mesh_around(pair, 100, box=BOX))
    assert lengths_on(cells).min() == approx(0.03 / 3, rel=0.1)
    assert np.abs(cells.corners @ [1, 1j] - 0.515).min() < 0.003  # A vertex lies in its middle.


def test_a_symmetric_case_has_a_symmetric_mesh():
    cells = as_set(cells_of(mesh_around({"body": shapes.naca("0012")}, 100)))
    assert cells == {frozenset(corner.conjugate() for corner in cell) for cell in cells}


@pytest.mark.parametrize(
    ("jet", "edge_angles"),
    [
        (lambda x, y: np.abs(x) < 0.5 * np.sin(0.1), np.pi / 2 + np.array([-0.1, 0.1])),
        (lambda x, y: x > 0 and abs(y) < 0.5 * np.sin(0.05), [-0.05, 0.05]),
        (lambda x, y: (0, (0.2 - np.abs(np.arctan2(y, x) - 1)).clip(min=0)), [0.8, 1.2]),
    ],
    ids=["a pair", "across the first point", "a profile"],
)
def test_a_jet_has_nodes_on_its_edges_and_cells_across(jet, edge_angles):
    nodes = edges_on(cells_of(mesh_around(CIRCLE, 100, box=BOX, jets=[jet])))[:, 0]
    for angle in edge_angles:
        assert np.abs(nodes - 0.5 * np.exp(1j * angle)).min() < 1e-6
    assert np.sum(np.abs(np.angle(nodes) - np.mean(edge_angles)) < 0.51 * np.ptp(edge_angles)) >= 4


@pytest.mark.parametrize("refine", [0.7, 2])
def test_refine_divides_all_sizes(refine):
    mesh = mesh_around(CIRCLE, 100)
    cells, refined = cells_of(mesh), cells_of(replace(mesh, refine=refine))
    assert len(refined.cells) / len(cells.cells) == approx(refine**2, rel=0.15)
    assert lengths_on(cells).mean() / lengths_on(refined).mean() == approx(refine, rel=0.05)


@pytest.mark.parametrize("angle", [0, 10])
def test_a_larger_box_keeps_every_cell(angle):
    mesh = mesh_around({"body": shapes.ellipse(angle=angle)}, 100, box=BOX)
    larger = cells_of(with_larger_box(mesh, 2))
    assert as_set(cells_of(mesh)) < as_set(larger)
    assert_equal([larger.nodes.min(axis=0), larger.nodes.max(axis=0)], [(-6, -4), (12, 4)])
    assert with_larger_box(Mesh("wing.msh"), 2) is None


def test_the_sizes_and_the_default_box_follow_the_bodies():
    def pair(unit):
        wing = shapes.naca("2412", unit, angle=8)
        return {"wing": wing, "rod": shapes.circle(0.3 * unit, centre=(-unit, 0.1 * unit))}

    small, scaled = (generated(mesh_around(pair(unit), 200).source) for unit in (0.013, 1))
    assert_equal(small.triangles, scaled.triangles)
    assert_allclose(small.points / 0.013, scaled.points, atol=1e-12)


def test_reynolds_is_based_on_the_length_of_a_flow_unless_the_body_is_far_from_that():
    def on_own_size(length, **keywords):
        return mesh_around({"body": shapes.rectangle(length)}, 100, **keywords).source.reynolds

    assert [on_own_size(length) for length in (0.01, 1, 5, 50)] == [100, 100, 500, 100]
    assert on_own_size(0.05, reynolds_length=0.01) == approx(500)


def test_a_stored_recipe_gives_the_same_cells_in_an_empty_cache(tmp_path, monkeypatch):
    wing = {"wing": shapes.naca("4412", angle=8)}
    mesh = mesh_around(wing, 100, box=BOX, jets=[lambda x, y: np.abs(x) < 0.05])
    mesh = replace(with_larger_box(mesh, 1.5), refine=0.8)
    key = cells_of(mesh).key
    stored = as_mesh(json.loads(json.dumps(to_json(mesh))))
    assert stored == mesh == pickle.loads(pickle.dumps(mesh)) and hash(stored) == hash(mesh)

    generated.cache_clear()
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    assert cells_of(stored).key == key
    assert len(list(tmp_path.rglob("around-*"))) == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda recipe: recipe.update(version=2), "needs a newer hydroenv"),
        (lambda recipe: recipe.pop("boxes"), "damaged: 'boxes'"),
        (lambda recipe: recipe["bodies"][0].update(corners=[999]), "not among its points"),
        (lambda recipe: recipe["bodies"][0].update(points=[[0, 0]] * 5), "no outline"),
        (lambda recipe: recipe.update(reynolds=1e12), "more cells than the limit"),
    ],
)
def test_a_damaged_recipe_is_refused(damage, message):
    stored = to_json(mesh_around(CIRCLE, 100))
    damage(stored["source"])
    with pytest.raises(InputError, match=message):
        cells_of(as_mesh(stored))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"bodies": CIRCLE | {"rear": shapes.circle(centre=(0.8, 0))}},
            r"'body' and 'rear' overlap or touch at \(0.4, -?0.3\)",
        ),
        ({"bodies": CIRCLE | {"rear": shapes.circle(centre=(1, 0))}}, r"touch at \(0.5, 0\)"),
        ({"bodies": CIRCLE | {"core": shapes.circle(0.2)}}, r"inside the other, at \(0.1, 0\)"),
        ({"box": (-3, 6, -0.4, 2)}, r"'body' leaves the box at \(0, -0.5\)"),
        ({"box": (-3, 6, -0.5, 2)}, r"'body' touches the box at \(0, -0.5\)"),
        ({"box": (-3, -2, 6, 2)}, r"box must be four numbers \(left, right, bottom, top\)"),
        ({"box": (-1e6, 1e6, -1e6, 1e6)}, "the box and the bodies in the same units"),
        ({"reynolds": 1e6}, "more cells than the limit of 500,000, with the smallest on 'body' at"),
        ({"reynolds": 1e90}, "more cells than the limit"),
        ({"reynolds": -1}, "reynolds must be a positive number"),
        ({"bodies": shapes.circle()}, "dictionary of shapes by name"),
        ({"bodies": {"inlet": shapes.circle()}}, "body's name must be"),
        ({"bodies": {"body": "wing.dat"}}, "'body' must be a shape"),
        ({"jets": [lambda x, y: x > 3]}, r"jets\[0\] has no edge on any body"),
        ({"jets": [lambda x: x]}, r"jets\[0\] fails on x and y"),
        ({"jets": [(0, 0.5)]}, "list of functions"),
    ],
)
def test_a_faulty_case_is_refused_at_once(changes, message):
    with pytest.raises(InputError, match=message):
        mesh_around(**{"bodies": CIRCLE, "reynolds": 100} | changes)


def test_the_limit_holds_for_the_cells_that_there_would_be(monkeypatch):
    count = len(cells_of(mesh_around(CIRCLE, 1600, box=BOX)).cells)
    monkeypatch.setattr(sizes, "MAX_CELLS", 1.1 * count)
    mesh_around(CIRCLE, 1600, box=BOX)
    monkeypatch.setattr(sizes, "MAX_CELLS", 0.8 * count)
    with pytest.raises(InputError, match="more cells than the limit"):
        mesh_around(CIRCLE, 1600, box=BOX)


def test_a_refinement_past_the_limit_is_refused_before_meshing():
    with pytest.raises(InputError, match=r"limit of 500,000, .*; lower refine"):
        cells_of(replace(mesh_around(CIRCLE, 100), refine=20))
