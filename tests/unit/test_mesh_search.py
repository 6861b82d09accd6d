"""The parts of the search for default meshes, and the meshes that it has found."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.spatial import KDTree
from support import flow_of, make, physics_of

import hydroenv
from hydroenv.fem.sampling import in_fluid
from hydroenv.flows.registry import RECORDS
from hydroenv.spec.meshing import triangulate
from meshes import search
from meshes.build import SEARCHED
from meshes.cases import CASES, Tolerance, errors_of
from meshes.families import FAMILIES
from meshes.rings import equal_area_radii, triangles_between
from meshes.stored import CONVERGED, WINNERS, load, store
from meshes.trial import Trial, expected_maximum, last_periods


def default_mesh(id):
    flow = hydroenv.get_flow(id)
    return triangulate(flow, flow.meshes["coarse"])


def signed_areas(triangles):
    first, second, third = triangles.T
    return ((second - first).conj() * (third - first)).imag / 2


def test_a_polygon_with_uneven_edges_has_the_circles_area():
    even = np.linspace(0, 2 * np.pi, 28, endpoint=False)
    angles = even + 0.2 * np.sin(2 * even)
    vertices = equal_area_radii(angles) * np.exp(1j * angles)
    area = (vertices.conj() * np.roll(vertices, -1)).imag.sum() / 2
    assert area == approx(np.pi / 4, rel=1e-5)


@pytest.mark.parametrize("outer_count", [9, 12, 17])
def test_triangles_fill_the_gap_between_two_loops(outer_count):
    inner = np.exp(2j * np.pi * np.arange(12) / 12)
    outer = 1.5 * np.exp(2j * np.pi * (np.arange(outer_count) + 0.5) / outer_count)
    areas = signed_areas(triangles_between(inner, outer))
    outer_area = outer_count * 1.5**2 * np.sin(2 * np.pi / outer_count) / 2
    assert areas.min() > 0
    assert areas.sum() == approx(outer_area - 3)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_default_mesh_comes_from_its_stored_parameters(name, tmp_path):
    family = FAMILIES[name]
    mesh, cells = family.build(load(WINNERS)[name], tmp_path / "mesh.msh")
    for id in family.ids:
        packaged = default_mesh(id)
        if name in SEARCHED.values():
            # Gmsh's triangles depend on the last bit of its arithmetic, and so on the machine.
            assert len(packaged.cells) == approx(cells, rel=0.02)
        else:
            assert packaged.key == triangulate(hydroenv.get_flow(id), mesh).key


@pytest.mark.parametrize("id", ["CylinderRotary-v0", "CylinderJets-v0", "Pinball-v1"])
def test_a_default_mesh_in_a_symmetric_domain_is_its_own_mirror_image(id):
    nodes = default_mesh(id).nodes
    distances, _ = KDTree(nodes).query(nodes * (1, -1))
    assert distances.max() < 1e-12


@pytest.mark.parametrize("id", ["CylinderRotary-v0", "CylinderJets-v0", "ChannelCylinderJets-v0"])
def test_a_probe_may_be_anywhere_on_the_true_circle_but_not_inside(id):
    mesh = default_mesh(id)
    angles = np.radians(np.arange(0, 360, 0.5))
    circle = 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_allclose(in_fluid(mesh, circle, "probe").quadratic() @ mesh.nodes, circle, atol=0.003)
    with pytest.raises(hydroenv.InputError, match="not in the fluid"):
        in_fluid(mesh, 0.98 * circle[:1], "probe")


@pytest.mark.parametrize("id", ["CylinderJets-v0", "ChannelCylinderJets-v0"])
def test_the_jets_have_their_flux_and_their_converged_power_on_the_default_mesh(id):
    physics = physics_of(make(id.removesuffix("-v0")))
    fluxes = physics.boundary.fluxes(physics.controls[0].velocity)
    assert [fluxes.clip(max=0).sum(), fluxes.clip(min=0).sum()] == approx([-1, 1])

    errors = errors_of(Trial(CASES[id], "coarse", spin_up=True).violent(), load(CONVERGED)[id])
    assert errors == approx({"pulse power": 0, "random power": 0}, abs=0.1)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.id)
@pytest.mark.parametrize("level", ["easy", "hard"])
def test_every_flow_offers_its_former_coarse_mesh_after_the_usual_three(record, level):
    names = list(record.make_flow(level=level).meshes)
    assert names[:4] == ["coarse", "medium", "fine", "coarse-0.1"]
    assert all(name.startswith("coarse-re") for name in names[4:])


@pytest.mark.parametrize("keywords", [{"level": "medium"}, {"width": 4}, {"rayleigh": 5e4}])
def test_convection_has_its_searched_mesh_only_at_the_searched_settings(keywords):
    flow = hydroenv.get_flow("RayleighBenard", **keywords)
    coarse, former = (triangulate(flow, flow.meshes[name]) for name in ("coarse", "coarse-0.1"))
    assert coarse.key == former.key


def test_periods_are_found_between_the_samples():
    signal = 3 + np.sin(2 * np.pi * np.arange(100) / 13.3)
    times = last_periods(signal, 3)
    assert len(times) * (times[1] - times[0]) == approx(3 * 13.3, rel=1e-4)
    with pytest.raises(hydroenv.SolverError, match="fewer than 3 periods"):
        last_periods(signal[:30], 3)


def test_the_expected_maximum_is_that_of_two_dice():
    assert expected_maximum(np.array([3, 1, 2, 6, 5, 4]), draws=2) == approx(161 / 36)


def test_an_error_is_relative_or_absolute_and_a_lists_is_its_root_mean_square():
    assert Tolerance(0.1).error(-2.2, -2) == approx(-0.1)
    assert Tolerance(0.1, is_absolute=True).error([4, -4], [1, -1]) == approx(3)


def test_only_errors_past_the_margin_raise_the_score():
    assert search.Result(100, {("id", "drag"): -0.8}).score == 100
    assert search.Result(100, {("id", "drag"): -0.9}).score > 100


def test_a_change_stays_within_the_ranges_and_a_seed_repeats_it():
    family = FAMILIES["jets"]
    sizes = load(WINNERS)["jets"]
    for seed in range(20):
        changed = search.mutated(family, sizes, 1, np.random.default_rng(seed))
        assert changed == search.mutated(family, sizes, 1, np.random.default_rng(seed))
        for name, (least, most, _) in family.parameters.items():
            assert least <= changed[name] <= most


def test_a_search_stores_an_improvement_and_keeps_the_other_winners(tmp_path, monkeypatch):
    def work_is_the_cell_count(family, mesh):
        cells = len(triangulate(flow_of("CylinderRotary"), mesh).cells)
        yield search.Result(cells, {})

    winners = tmp_path / "winners.json"
    winners.write_text(WINNERS.read_text())
    store(winners, "rotary", load(WINNERS)["rotary"] | {"far": 1})
    before = load(winners)
    monkeypatch.setattr(search, "WINNERS", winners)
    monkeypatch.setattr(search, "_results_so_far", work_is_the_cell_count)
    search.search("rotary", candidates=5, step=0.2, seed=0)

    after = load(winners)
    _, cells_before = FAMILIES["rotary"].build(before.pop("rotary"), tmp_path / "before.msh")
    _, cells_after = FAMILIES["rotary"].build(after.pop("rotary"), tmp_path / "after.msh")
    assert cells_after < cells_before
    assert after == before
