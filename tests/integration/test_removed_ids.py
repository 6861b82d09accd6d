"""A removed id says what to write instead, and the files that name it open as its successor."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from release.driving import UPGRADES
from support import DATA, flow_of, make, play

import hydroenv
from hydroenv.cli.arguments import parse
from hydroenv.cli.keywords import config_of
from hydroenv.envs.base import batch_of
from hydroenv.flows.removed import REMOVED_IDS

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore:The result may differ"),
    pytest.mark.filterwarnings("ignore:.*is out of date"),
]

POLICIES = DATA / "release-b4eb18c" / "removed-ids"
each_removed_id = pytest.mark.parametrize("removed", REMOVED_IDS, ids=lambda removed: removed.id)


def repeated_keywords(id, command="run", **settings):
    """Return the id and the keywords with which a run record of release 0.1 is repeated."""
    record = json.loads((DATA / "run-format-1" / "run.json").read_text())
    record |= {"command": command, "id": f"hydroenv/{id}", "settings": settings}
    Path("run.json").write_text(json.dumps(record))
    arguments = parse(["repeat", "."] if command == "run" else ["train", "--resume", "."])
    return arguments.id, config_of(arguments).to_keywords()


def assert_holds(keywords, expected):
    for name, value in expected.items():
        np.testing.assert_equal(np.ravel(keywords[name]), np.ravel(value), err_msg=name)


@each_removed_id
def test_every_use_of_a_removed_id_gives_the_line_to_write(removed, cli):
    full_id = f"hydroenv/{removed.id}"
    uses = [
        lambda: gym.make(full_id),
        lambda: gym.make_vec(full_id, 2),
        lambda: gym.make_vec(full_id, 2, vectorization_mode="sync"),
        lambda: hydroenv.get_flow(removed.id),
        lambda: hydroenv.prepare(full_id),
        lambda: hydroenv.load_policy(removed.id),
        lambda: hydroenv.evaluate(removed.id, "none"),
    ]
    for use in uses:
        with pytest.raises(hydroenv.InputError) as error:
            use()
        assert removed.line in str(error.value)
    for command in ("run", "train", "evaluate", "stability", "cache fill"):
        assert removed.line in cli(command, removed.id, status=2)


@each_removed_id
def test_the_line_and_the_flags_in_the_error_make_the_same_environment(removed):
    env = eval(removed.line, {"gym": gym})
    assert env.spec.id == f"hydroenv/{removed.successor}"
    arguments = parse(["run", *removed.message.partition("command: ")[2].split()])
    assert_holds(config_of(arguments).to_keywords(), removed.keywords)
    assert gym.make(f"hydroenv/{env.spec.name}").spec.id == env.spec.id


@each_removed_id
@pytest.mark.parametrize("command", ["run", "train"])
def test_a_record_of_a_removed_id_poses_its_old_problem(removed, command):
    successor, expected = UPGRADES[f"hydroenv/{removed.id}"]
    id, keywords = repeated_keywords(removed.id, command)
    assert id == successor
    assert_holds(keywords, expected | {"mesh": "coarse-0.1"})


@each_removed_id
def test_a_policy_of_a_removed_id_fits_its_old_problem(removed):
    successor, expected = UPGRADES[f"hydroenv/{removed.id}"]
    policy = hydroenv.load_policy(POLICIES / f"{removed.id}.npz")
    assert policy.env_id == successor
    assert_holds(policy.keywords, {k: v for k, v in expected.items() if k != "observation"})
    env = gym.make(policy.env_id, **policy.keywords)
    policy.check_fits(env.observation_space, env.action_space)


@pytest.mark.parametrize(
    ("id", "settings", "name", "expected"),
    [
        ("Pinball-v0", {"cost": ["lift=1"]}, "cost", {"lift": 1}),
        ("BackwardStep-v0", {"policy": "pd", "kp": [1]}, "observation", ["shear"]),
        ("BackwardStep-v0", {"policy": "pd", "kp": [1], "sensor": "v_0"}, "observation", None),
        ("TurbulentChannel-v0", {"level": "hard"}, "box", None),
        ("TurbulentChannel-v0", {"max_dt": 0.02}, "max_dt", 0.0125),
        ("TurbulentChannel-v0", {"policy": "policy.npz"}, "box", None),
        ("ChannelCylinderJets-v0", {"level": "hard"}, "lift_weight", 0.2),
        ("ChannelCylinderJets-v0", {"level": "hard", "cost": ["drag=1"]}, "lift_weight", None),
        ("RayleighBenard-v0", {}, "reward_baseline", "flow"),
        ("AirfoilGust-v0", {}, "reward_baseline", "flow"),
        ("Cavity-v0", {}, "reward_baseline", None),
    ],
)
def test_a_record_keeps_its_own_settings_and_its_releases_defaults(id, settings, name, expected):
    _, keywords = repeated_keywords(id, **settings)
    assert keywords.get(name) == expected


def test_the_repeat_of_a_removed_ids_run_can_itself_be_repeated(cli):
    repeated_keywords("Pinball-v0", time=0.5, checkpoint=True)
    cli("repeat . Pinball")
    cli("repeat runs/Pinball-1")
    first, second = sorted(Path("runs").glob("*/checkpoint.h5"))
    assert first.read_bytes() == second.read_bytes()
    assert batch_of(hydroenv.load_checkpoint(second)).setup.task.cost == {"drag": 1}


@pytest.mark.parametrize(
    ("file", "id"),
    [
        ("release-0.1.0/pinball.h5", "Pinball-v0"),
        ("release-0.1.0/noisy-batch.h5", "BackwardStep-v0"),
        ("release-b4eb18c/checkpoint-airfoil.h5", "Airfoil-v0"),
    ],
)
def test_a_checkpoint_of_a_removed_id_goes_on_with_its_old_problem(file, id):
    loaded = hydroenv.load_checkpoint(DATA / file)
    successor, keywords = UPGRADES[f"hydroenv/{id}"]
    assert loaded.spec.id == successor
    run = play(loaded, [np.full(loaded.action_space.shape, 0.05)])

    env = make(successor, **keywords, mesh="coarse-0.1", precision="single")
    env.reset(options={"start": loaded.unwrapped.get_state()[0]})
    assert loaded.unwrapped.observation_names == env.unwrapped.observation_names
    assert env.unwrapped.baseline["cost"] == loaded.unwrapped.baseline["cost"]
    old_costs = {
        "Pinball-v0": lambda: run["mean_drag"].sum(),
        "BackwardStep-v0": lambda: run["mean_energy"],
        "Airfoil-v0": lambda: -run["mean_lift"] / run["mean_drag"],
    }
    assert_allclose(run["cost"], old_costs[id]())


def test_the_channels_box_sets_its_patches():
    sizes = {(2.67, 0.8): 16 * 16, None: 16 * 32, (2 * np.pi, np.pi): 40 * 64}
    for box, patches in sizes.items():
        assert hydroenv.get_flow("TurbulentChannel", box=box).num_actions == patches
    assert flow_of("TurbulentChannel").cost == {"friction": 1, "power": 1 / 2.67}
    for box in (2.67, (2.67,), (2.67, -1), "wide", (2.67, 100)):
        with pytest.raises(hydroenv.InputError, match="box"):
            hydroenv.get_flow("TurbulentChannel", box=box)


@pytest.mark.parametrize("id", ["Airfoil", "TurbulentChannel"])
def test_a_power_weight_that_a_cost_would_override_is_refused(id):
    with pytest.raises(hydroenv.InputError, match="power_weight"):
        make(id, power_weight=2, cost={"power": 1})


def test_the_lift_weighs_as_in_fluidgym():
    levels = ("easy", "medium", "hard")
    flows = [hydroenv.get_flow("ChannelCylinderJets", level=level) for level in levels]
    assert [flow.lift_weight for flow in flows] == [0.2, 1, 1]
