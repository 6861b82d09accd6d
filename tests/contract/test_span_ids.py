"""The ids in three dimensions. Their long runs belong to the verification and the benchmarks."""

import shlex

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import SPANS, episode, flow_of, make, make_vec, physics_of

import hydroenv
from contract import test_contract as contract
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import classical_for
from hydroenv.flows.convection import diagonal_rolls
from hydroenv.runtime.solutions import shipped_file
from hydroenv.starts.attractor import split_by_pattern
from hydroenv.starts.volume import volume_name

# These take whole episodes, or a perturbation that would need thousands of steps.
LONG = ("without_control", "always_has_the_same_form")
PROMISES = [name for name in vars(contract) if name.startswith("test_")]


@pytest.mark.parametrize("promise", [p for p in PROMISES if not any(part in p for part in LONG)])
def test_the_channel_keeps_the_contract(promise):
    test = getattr(contract, promise)
    test("TurbulentChannel", *["single"] * (test.__code__.co_argcount - 1))


@pytest.mark.filterwarnings("error::hydroenv.SolverWarning")
@pytest.mark.parametrize("name", SPANS)
def test_each_level_is_harder(name):
    physics = [
        physics_of(make(name, level=x, observation="time")) for x in ("easy", "medium", "hard")
    ]
    sizes = [each.reynolds * each.span.length * len(each.mesh.cells) for each in physics]
    assert (np.diff(sizes) > 0).all()


@pytest.mark.parametrize("name", SPANS)
def test_a_start_ships_that_is_developed_and_three_dimensional(name):
    env = make(name, precision="single")
    for physics in split_by_pattern(physics_of(env)):
        assert shipped_file(volume_name(physics)).exists()
    run = episode(env, np.zeros((2, *env.action_space.shape)))
    assert np.abs(env.unwrapped.field("velocity")[:, 2]).max() > 0.05
    spent, usual = next(iter(env.unwrapped.baseline.items()))
    assert_allclose(run[spent], usual, rtol=0.3 if name == "TurbulentChannel" else 0.1)


def test_convection_starts_from_both_patterns_that_last():
    envs = make_vec(6, "RayleighBenard3D", precision="single", observation="time")
    found = episode(envs, np.zeros((10, 6, 64)))["mean_nusselt"].mean(axis=0)
    # Those of verification/spectral_box.py, for wavy rolls and for diagonal ones.
    assert_allclose([found.min(), found.max()], [2.011, 2.225], rtol=0.01)
    assert_allclose(envs.baseline["nusselt"], found, rtol=0.01)


@pytest.mark.parametrize("planes", [8, 16])
def test_the_guard_keeps_oblique_rolls_still(planes):
    keywords = {"precision": "single", "observation": "time", "spin_up": False, "planes": planes}
    run = episode(make("RayleighBenard3D", start=diagonal_rolls, **keywords), np.zeros((100, 64)))
    assert np.ptp(run["nusselt"][-20:]) < 1e-4


@pytest.mark.parametrize("name", SPANS)
def test_a_policy_and_a_classical_controller_ship_and_fit(name):
    policy = hydroenv.load_policy(name)
    envs = gym.make_vec(policy.env_id, 2, **policy.keywords)
    policy.check_fits(envs.single_observation_space, envs.single_action_space)
    assert policy.windows and 0 < policy.minutes <= 60
    assert physics_of(envs).span.count == flow_of(name).span.planes
    program, command, trained_id, *_ = shlex.split(policy.command)
    assert (program, command) == ("hydroenv", "train")
    assert find_spec(trained_id).id == find_spec(name).id

    _, keywords, controller_for = classical_for(policy.env_id, "hard")
    envs = make_vec(2, name, **keywords)
    assert (
        controller_for(envs)(np.ones(envs.observation_space.shape)).shape == envs.action_space.shape
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "policy", "steps", "least"),
    [
        ("RayleighBenard3D", "shipped", 40, 0.15),
        ("TurbulentChannel", "classical", 200, 0.05),
        ("TurbulentChannel", "shipped", 200, 0.15),  # One that chatters nets 0.12.
    ],
)
def test_a_controller_saves_within_a_short_episode(name, policy, steps, least):
    result = hydroenv.evaluate(name, policy, 1, steps=steps)
    assert result.net_saving.mean > least
    # Where the cost already pays for the power, the two are equal but for round-off.
    assert result.saving.mean >= result.net_saving.mean - 1e-12


def test_the_channels_power_is_shared_out_over_its_wall():
    task = batch_of(make("TurbulentChannel")).simulations.first.task
    assert_allclose(task.measured.quantities["friction"].worth_of_power, 1 / 2.67)


def test_convections_rayleigh_number_may_be_one_of_numpys():
    flow = hydroenv.get_flow("RayleighBenard3D", rayleigh=np.float64(6e3))
    assert diagonal_rolls in flow.patterns
