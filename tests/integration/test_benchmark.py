"""Levels, and the controllers that ship."""

import shlex

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import NAMES, episode, flow_of, make, make_vec, physics_of

import hydroenv
from hydroenv.control.heaters import Merging, Opposing
from hydroenv.control.laws import FeedForward
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import classical_for
from hydroenv.flows.registry import RECORDS

TASKS = [
    (record.id, level)
    for record in RECORDS
    for level in record.benchmarks
    if not record.make_flow().span
]


@pytest.mark.filterwarnings("error::hydroenv.SolverWarning")
@pytest.mark.parametrize("name", NAMES)
def test_each_level_is_harder(name):
    envs = [make(name, level=level) for level in ("easy", "medium", "hard")]
    assert envs[0].unwrapped.reynolds == flow_of(name).reynolds
    noises = [sum(np.abs(n.force).max() for n in physics_of(env).noises) for env in envs]
    assert (np.diff([env.unwrapped.reynolds for env in envs]) + np.diff(noises) > 0).all()
    assert (np.diff([len(physics_of(env).mesh.cells) for env in envs]) >= 0).all()
    with pytest.raises(hydroenv.InputError, match=r"level.*'hard'"):
        make(name, level="harder")


def test_the_second_pinball_pays_for_its_power_and_a_bare_name_is_the_newest():
    assert find_spec("Pinball").id == "hydroenv/Pinball-v1"
    free, paying = (
        episode(make("Pinball", cost=cost, start="steady"), [[0, -0.2, 0.2]])
        for cost in ({"drag": 1}, None)
    )
    assert paying["mean_power"] > 1
    assert_allclose(free["reward"] - paying["reward"], paying["mean_power"])


@pytest.mark.parametrize(("name", "level"), TASKS)
def test_a_policy_and_a_classical_controller_ship_and_fit(name, level):
    policy = hydroenv.load_policy(name, level=level)
    envs = gym.make_vec(policy.env_id, 2, **policy.keywords)
    policy.check_fits(envs.single_observation_space, envs.single_action_space)
    assert policy.keywords.get("level", "easy") == level and 0 < policy.minutes <= 60
    program, command, trained_name, *_ = shlex.split(policy.command)
    assert (program, command) == ("hydroenv", "train")
    assert find_spec(trained_name).id == policy.env_id == find_spec(name).id

    _, keywords, controller_for = classical_for(policy.env_id, level)
    envs = make_vec(2, name, **keywords)  # The sensors are those of any level.
    assert controller_for(envs)(envs.reset(seed=0)[0]).shape == envs.action_space.shape


@pytest.mark.slow
def test_a_shipped_policys_command_trains_such_a_policy(cli):
    shipped = hydroenv.load_policy("CylinderRotary")
    small = "--steps 1300 --num-envs 2"
    cli("", *shlex.split(shipped.command)[1:], *small.split())
    ours = hydroenv.load_policy("runs/CylinderRotary-1")
    assert ours.keywords == shipped.keywords and ours.mean.shape == shipped.mean.shape


@pytest.mark.parametrize(
    ("name", "policy", "steps", "least"),
    [
        ("CylinderRotary", "shipped", 120, 0.08),
        ("CylinderRotary", "classical", 120, 0.05),
        ("ElasticCylinder", "shipped", 160, 0.8),
    ],
)
def test_what_ships_saves(name, policy, steps, least):
    result = hydroenv.evaluate(name, policy, 2, steps=steps, mesh="coarse")
    assert result.saving.mean > least and not result.failed


def test_where_nothing_ships_the_error_says_what_to_do():
    with pytest.raises(hydroenv.InputError, match="`hydroenv train Cavity --level hard`"):
        hydroenv.evaluate("Cavity", "shipped", level="hard")
    with pytest.raises(hydroenv.InputError, match="No classical controller"):
        hydroenv.evaluate("Cavity", "classical", level="hard")


def test_feed_forward_weighs_the_last_departures():
    envs = make_vec(1, observation="velocity", probes=[(2, 0)])
    steady, _ = envs.reset(options={"start": "steady"})
    controller = FeedForward(envs, ["u_0", "v_0"], [[1, 10], [100, 1000]])
    actions = [controller(steady + change) for change in ([1, 2], [3, 0], [0, 0])]
    assert_allclose(np.ravel(actions), [21, 2103, 300], rtol=1e-6)


def test_merging_feeds_the_longest_wave_only_while_a_shorter_is_stronger():
    long, short = np.cos(np.outer([1, 2], np.arange(12)) * np.pi / 6)
    v = np.array([long + 0.1 * short, 0.1 * long + short])
    envs = make_vec(2, "RayleighBenard", observation="velocity")
    observations = np.repeat(v, 2 * 4 * 8, axis=1)  # u and v, at the probes above each heater.
    actions = Merging(envs, opposing=2, feeding=5)(observations)
    assert_allclose(actions, [-2 * v[0], 0.5 * long], atol=1e-12)


@pytest.mark.parametrize("sensors", [1, 4])
def test_each_heater_of_the_box_opposes_the_flow_above_itself(sensors):
    flow = hydroenv.get_flow("RayleighBenard3D", sensors=sensors)
    envs = make_vec(1, "RayleighBenard3D", sensors=sensors, observation="velocity")
    observations = np.repeat(flow.probes @ [0.01, 0.1, 0.2], 3)[None]  # The same in u, v and w.
    z, x = (np.indices((8, 8)).reshape(2, -1) + 0.5) * np.pi / 8
    assert_allclose(Opposing(envs, gain=1)(observations)[0], -(0.01 * x + 0.05 + 0.2 * z))
