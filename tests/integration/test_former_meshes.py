"""Files that were stored on the former default meshes keep those, and also work on today's."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from release.b4eb18c.flows import heated_channel
from support import DATA, episode, flow_of, make, make_vec

import hydroenv
from hydroenv.cli.arguments import parse
from hydroenv.envs.base import batch_of
from hydroenv.flows.registry import RECORDS

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore:The result may differ"),
]

FORMER = "coarse-0.1"
ROTARY = "hydroenv/CylinderRotary-v0"
OLD_POLICY = DATA / "policy-format-1.npz"


def write_old_record(id=ROTARY, inputs=None, **settings):
    """Write a run record of format 1 into the working folder."""
    record = json.loads((DATA / "run-format-1" / "run.json").read_text())
    record |= {"id": id, "settings": {"time": 0.25, "checkpoint": True} | settings}
    record["inputs"] = inputs or {}
    Path("run.json").write_text(json.dumps(record))


def write_old_policy(path, id=ROTARY, **keywords):
    entries = dict(np.load(OLD_POLICY))
    keywords = json.loads(entries["keywords"].item()) | keywords
    np.savez(path, **entries | {"env_id": id, "keywords": json.dumps(keywords)})


def mesh_in(checkpoint):
    with h5py.File(checkpoint) as file:
        return json.loads(file["settings"][()])["keywords"]["mesh"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, FORMER),
        ({"mesh": "coarse"}, FORMER),
        ({"reynolds": 400}, FORMER),
        ({"level": "hard"}, FORMER),
        ({"policy": "pd", "kp": [1]}, FORMER),
        ({"mesh": "medium"}, "medium"),
    ],
)
def test_an_old_record_keeps_its_mesh(settings, expected):
    write_old_record(**settings)
    assert parse(["repeat", "."]).mesh == expected


def test_the_repeat_of_an_old_run_is_repeated_on_the_same_mesh(cli):
    write_old_record()
    cli("repeat .")
    cli("repeat runs/CylinderRotary-1")
    first, second = sorted(Path("runs").glob("*/checkpoint.h5"))
    assert mesh_in(first) == FORMER
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(("trained_on", "expected"), [(None, FORMER), ("medium", "medium")])
def test_an_old_run_of_a_policy_keeps_the_policys_mesh(cli, trained_on, expected):
    write_old_policy("input-policy.npz", mesh=trained_on)
    write_old_record(inputs={"policy": "input-policy.npz"})
    cli("repeat .")
    assert mesh_in("runs/CylinderRotary-1/checkpoint.h5") == expected


@pytest.mark.parametrize(
    ("change_meshes", "expected"),
    [
        (lambda meshes: meshes, FORMER),
        (lambda meshes: {"coarse": meshes["medium"]}, None),
        (lambda meshes: {"own": meshes["medium"]} | meshes, None),
        (lambda meshes: meshes | {"coarse": meshes["medium"]}, None),
    ],
    ids=["inherited", "own", "own default", "replaced"],
)
def test_a_users_flow_keeps_the_former_mesh_only_if_it_used_it(register, change_meshes, expected):
    flow = flow_of("CylinderRotary")
    id = register(replace(flow, meshes=change_meshes(flow.meshes)))
    write_old_record(id)
    write_old_policy("policy.npz", id)
    assert parse(["repeat", "."]).mesh == expected
    assert hydroenv.load_policy("policy.npz").keywords.get("mesh") == expected


def test_an_old_training_stays_on_its_mesh_when_it_is_saved_again(cli, monkeypatch):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 2)
    folder = Path(shutil.copytree(DATA / "training-format-1", "stored"))
    for _ in range(2):
        cli("train --resume", folder)
        assert mesh_in(folder / "training.h5") == FORMER
        policy = hydroenv.load_policy(folder)
        assert policy.file_format > 2
        assert policy.keywords["mesh"] == FORMER


def test_an_old_policy_runs_on_its_own_mesh_unless_another_is_named(cli):
    for number, (flags, expected) in enumerate([("", FORMER), ("--mesh coarse", "coarse")], 1):
        cli(f"run CylinderRotary --time 0.25 --checkpoint {flags} --policy", OLD_POLICY)
        assert mesh_in(f"runs/CylinderRotary-{number}/checkpoint.h5") == expected


def test_an_old_policy_lowers_the_drag_on_todays_mesh():
    result = hydroenv.evaluate(ROTARY, OLD_POLICY, 1, steps=160, mesh="coarse")
    assert result.keywords["mesh"] == "coarse"
    assert result.saving.mean > 0.08


def test_the_shipped_policies_take_todays_mesh():
    for record in RECORDS:
        for level in record.benchmarks:
            assert "mesh" not in hydroenv.load_policy(record.id, level).keywords


@pytest.mark.parametrize("policy", [OLD_POLICY, "shipped"])
def test_a_policy_is_evaluated_on_the_tasks_mesh(policy):
    result = hydroenv.evaluate(ROTARY, policy, 1, steps=2)
    assert result.keywords["mesh"] == "coarse"
    assert "mesh" not in result.departures


# Each checkpoint's flow, the size of its batch, and the quantities to compare.
CHECKPOINTS = {
    "checkpoint-format-1.h5": ("ChannelCylinderJets", 1, ["drag", "lift"]),
    "release-0.1.0/two-winds-after-a-rollback.h5": ("ChannelCylinderJets", 2, ["drag", "lift"]),
    "release-0.1.0/rotary.h5": ("CylinderRotary", 1, ["drag", "lift"]),
    "release-0.1.0/pinball.h5": ("Pinball", 1, ["drag", "lift"]),
    "release-b4eb18c/checkpoint-jets.h5": ("CylinderJets", 2, ["drag", "lift"]),
    "release-b4eb18c/checkpoint-convection.h5": ("RayleighBenard", 1, ["nusselt"]),
}


@pytest.mark.parametrize("file", CHECKPOINTS)
def test_an_old_checkpoint_goes_on_alike_on_todays_mesh(file):
    flow_name, num_envs, quantities = CHECKPOINTS[file]
    former = make_vec(num_envs, flow_name, mesh=FORMER)
    _, info = former.reset(seed=0, options={"start": DATA / file})
    assert info["control"].any()
    held_actions = [info["control"] / former.actuator_limit] * 3
    expected = episode(former, held_actions, start=DATA / file)

    run = episode(make_vec(num_envs, flow_name, start=DATA / file), held_actions)
    as_option = episode(make_vec(num_envs, flow_name), held_actions, start=DATA / file)
    assert_equal(run, as_option)
    assert not run["solver_failed"].any()
    assert_allclose(run["time"], expected["time"])
    allowed = 0.03 * np.abs(expected[quantities[0]]).max()
    for quantity in quantities:
        for key in (quantity, f"mean_{quantity}"):
            assert_allclose(run[key], expected[key], rtol=0, atol=allowed, err_msg=key)


def test_a_checkpoint_of_format_1_keeps_its_reynolds_number_on_another_mesh():
    path = DATA / "checkpoint-format-1.h5"
    env = make("ChannelCylinderJets", mesh="medium", reynolds=[90, 100], start=path)
    (start,) = batch_of(env).options().starts
    assert start.reynolds.tolist() == [100]


def test_files_of_the_newest_formats_keep_todays_mesh():
    folder = DATA / "formats-0.2"
    assert parse(["repeat", str(folder / "run-format-2")]).mesh is None
    policy = hydroenv.load_policy(folder / "policy-format-3.npz")
    assert "mesh" not in policy.keywords
    env = gym.make(policy.env_id, **policy.keywords)
    policy.check_fits(env.observation_space, env.action_space)


def test_a_checkpoint_of_format_4_takes_the_step_in_the_recording_of_format_3(register):
    folder = DATA / "formats-0.2"
    with h5py.File(folder / "recording-format-3.h5") as recording:
        keywords = json.loads(recording["settings"][()])["keywords"]
        action = recording["steps/action"][2]
        expected = recording["steps/info/nusselt"][2]
    env = gym.make(register(heated_channel), **keywords)
    run = episode(env, [action], start=folder / "checkpoint-format-4.h5")
    assert_allclose(run["nusselt"], expected, rtol=1e-8)


@pytest.mark.parametrize("flow_name", ["CylinderJets", "CylinderRotary"])
def test_a_gently_actuated_state_fits_its_own_actuators_on_another_wall(flow_name):
    env = make(flow_name, mesh=FORMER)
    episode(env, [1e-4])
    state = env.unwrapped.get_state()
    make(flow_name, mesh="medium", start=state)
    with pytest.raises(hydroenv.InputError, match="other actuators"):
        make("CylinderJets", same_sign=True, mesh="medium", start=state)
