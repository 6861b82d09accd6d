"""The coarse mesh follows the Reynolds number, and stored settings keep the mesh that was used."""

import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import h5py
import pytest
from support import flow_of

import hydroenv
from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.departures import task_departures
from hydroenv.geometry.mesh import as_mesh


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
        ("ChannelCylinderJets", {"reynolds": 5000}, "hard"),
        ("ChannelCylinderJets", {"reynolds": 100, "level": "medium"}, "medium"),
        ("ChannelCylinderJets", {"reynolds": 400, "level": "medium"}, "hard"),
        ("ChannelCylinderJets", {"reynolds": 5000, "level": "hard"}, "hard"),
        ("Pinball", {"reynolds": 50}, "medium"),
    ],
)
def test_the_coarse_mesh_is_that_of_the_lowest_level_that_serves(id, keywords, level, mesh):
    setup = setup_of(id, mesh=mesh, **keywords)
    assert setup.mesh == coarse_mesh(id, level)
    assert setup_of(id, **setup.stored_keywords).mesh == setup.mesh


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
