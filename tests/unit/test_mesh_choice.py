"""The coarse mesh follows the Reynolds number, and stored settings keep the mesh that was used."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import h5py
import pytest
from support import DATA, flow_of

import hydroenv
from hydroenv.cli.arguments import parse
from hydroenv.config.config import Config
from hydroenv.config.mesh_choice import is_tuned
from hydroenv.config.setup import Setup
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, stored_flow
from hydroenv.evaluation.departures import task_departures
from hydroenv.flows.registry import RECORDS
from hydroenv.geometry.mesh import as_mesh
from hydroenv.io.migration import StoredSettings, migrated
from hydroenv.spec.meshing import triangulate


def setup_of(name, **keywords):
    return Setup.of(find_spec(name).kwargs["flow"], Config.from_keywords(keywords))


def coarse_mesh(name, level):
    return as_mesh(hydroenv.get_flow(name, level=level).meshes["coarse"])


@pytest.mark.parametrize("mesh", [None, "coarse"])
@pytest.mark.parametrize(
    ("id", "keywords", "level"),
    [
        ("CylinderRotary", {"reynolds": 20}, "easy"),
        ("CylinderRotary", {"reynolds": 150}, "easy"),
        ("CylinderRotary", {"reynolds": 151}, "medium"),
        ("CylinderJets", {"reynolds": [100, 400, 200]}, "hard"),
        ("ChannelCylinderJets", {"reynolds": 100, "level": "medium"}, "medium"),
        ("ChannelCylinderJets", {"reynolds": 400, "level": "medium"}, "hard"),
        ("Pinball", {"reynolds": 50}, "medium"),
        ("ElasticCylinder", {"reynolds": 300}, "medium"),
        ("Cavity", {"reynolds": 16_000}, "hard"),
        ("Airfoil", {"reynolds": 4500}, "hard"),  # On the medium level's, the lift is 40 % low.
        ("AirfoilGust", {"reynolds": 3000}, "medium"),
        ("CylinderJets3D", {"reynolds": 500}, "hard"),
    ],
)
def test_the_coarse_mesh_is_that_of_the_lowest_level_that_serves(id, keywords, level, mesh):
    setup = setup_of(id, mesh=mesh, **keywords)
    assert setup.mesh == coarse_mesh(id, level)
    assert setup_of(id, **setup.stored_keywords).mesh == setup.mesh


def cell_count(name, **keywords):
    setup = setup_of(name, **keywords)
    return len(triangulate(setup.flow, setup.mesh).cells)


@pytest.mark.parametrize("level", ["easy", "hard"])
@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.id)
def test_every_flow_keeps_its_mesh_at_its_own_reynolds_number_only(record, level):
    setup = setup_of(record.id, level=level)
    assert setup.config.mesh == "coarse"
    assert is_tuned(setup_of(record.id, level=level, reynolds=2 * setup.reynolds[0]).config.mesh)


@pytest.mark.parametrize(
    ("name", "keywords", "cells"),
    [
        ("CylinderRotary", {"reynolds": 1000}, 9 * 1094),
        ("CylinderJets", {"reynolds": 1000, "level": "hard"}, 9 * 1458),
        ("CylinderRotary", {"reynolds": 1e6}, 25 * 1094),
        ("CylinderRotary", {"reynolds": 1000, "refine": 2}, 36 * 1094),
        ("Kolmogorov", {"reynolds": 100}, 2 * 48**2),
        ("RayleighBenard", {"heaters": 6, "reynolds": 1400}, 2 * 48 * 24),
    ],
)
def test_the_cells_multiply_with_the_reynolds_number(name, keywords, cells):
    assert cell_count(name, **keywords) == cells


def test_the_planes_of_convection_follow_the_rayleigh_number():
    flows = [hydroenv.get_flow("RayleighBenard3D", rayleigh=number) for number in (2e4, 1.6e5)]
    assert [flow.span.planes for flow in flows] == [16, 32]
    stored = StoredSettings("hydroenv/RayleighBenard3D-v0", {"rayleigh": 1.6e5})
    assert migrated(stored, "run record", 1, stored_flow).keywords["planes"] == 16


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("Cavity", {"reynolds": 12_000}, "coarse-re7500"),
        ("Cavity", {"reynolds": 8000}, None),
        ("Airfoil", {"reynolds": 4500, "mesh": "coarse-re3000"}, "coarse-re2200"),
        ("CylinderJets", {"reynolds": [500, 1000], "level": "hard"}, "coarse-re500"),
        ("CylinderJets", {"reynolds": 1000, "mesh": "coarse-re500"}, "coarse-re500"),
    ],
)
def test_a_record_keeps_a_coarse_mesh_that_now_gives_way(tmp_path, name, settings, expected):
    record = json.loads((DATA / "formats-0.2/run-format-2/run.json").read_text())
    record |= {"id": find_spec(name).id, "settings": settings, "inputs": {}}
    (tmp_path / "run.json").write_text(json.dumps(record))
    with warnings.catch_warnings(action="ignore"):  # The record is of other versions.
        assert parse(["repeat", str(tmp_path)]).mesh == expected


@pytest.mark.parametrize("mesh", ["coarse-0.1", "coarse-re100", "medium"])
def test_another_named_mesh_is_kept_at_any_reynolds_number(mesh):
    setup = setup_of("CylinderRotary", mesh=mesh, reynolds=400)
    assert setup.mesh == as_mesh(flow_of("CylinderRotary").meshes[mesh])
    assert setup.config.mesh == mesh


def test_the_file_of_the_coarse_mesh_is_stored_by_a_name_that_keeps_it():
    path = flow_of("CylinderRotary").meshes["coarse"]
    assert setup_of("CylinderRotary", mesh=path, reynolds=400).config.mesh == "coarse-re100"


def test_a_users_flow_follows_the_rule_unless_it_has_its_own_coarse_mesh(register, small_flow):
    flow = replace(flow_of("CylinderRotary"), reynolds=250)
    assert setup_of(register(flow)).mesh == coarse_mesh("CylinderRotary", "medium")
    own_mesh = small_flow.meshes["small"]
    for meshes in ({"coarse": own_mesh}, flow.meshes | {"coarse": own_mesh}):
        assert setup_of(register(replace(flow, meshes=meshes))).mesh == as_mesh(own_mesh)


@pytest.mark.parametrize("reynolds", [100, 250, 500])
def test_an_evaluation_lists_the_mesh_that_a_reynolds_number_brings(reynolds):
    config = Config(reynolds=reynolds, precision="single")
    expected = {} if reynolds == 100 else {"reynolds": reynolds, "mesh": f"coarse-re{reynolds}"}
    assert task_departures("CylinderRotary", config) == expected


@pytest.fixture
def tuned_flow(register, small_flow, tmp_path):
    """The id of the small flow, with a coarse mesh for Re 10 and a copy of that for Re 20."""
    path = small_flow.meshes["small"]
    copy = tmp_path / "copy.msh"
    copy.write_bytes(path.read_bytes())
    meshes = {"coarse": path, "coarse-re10": path, "coarse-re20": copy}
    return register(replace(small_flow, meshes=meshes, reynolds=10))


def test_a_checkpoint_keeps_its_mesh_after_a_reset_to_a_higher_reynolds_number(
    tuned_flow, tmp_path
):
    env = gym.make(tuned_flow, spin_up=False)
    env.reset(seed=0, options={"reynolds": 20})
    env.unwrapped.save(tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        keywords = json.loads(file["settings"][()])["keywords"]
    assert keywords["reynolds"] == 20
    assert setup_of(tuned_flow, **keywords).mesh == batch_of(env).setup.mesh


def test_a_record_and_a_policy_name_the_mesh_that_the_reynolds_number_chose(
    tuned_flow, cli, monkeypatch
):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 2)
    flags = "Own --reynolds 20 --no-spin-up"
    cli(f"run {flags} --time 0.1 --checkpoint")
    cli(f"train {flags} --steps 4 --num-envs 2 --rollout-steps 2 --minibatch 4")
    for folder in ("runs/Own-1", "runs/Own-2"):
        assert json.loads(Path(folder, "run.json").read_text())["settings"]["mesh"] == "coarse-re20"
    assert hydroenv.load_policy("runs/Own-2").keywords["mesh"] == "coarse-re20"
