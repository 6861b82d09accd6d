"""A stored state, with its stored settings, goes on as if it had never stopped."""

import json
from dataclasses import replace

import gymnasium as gym
import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from support import episode, make, physics_of, play

import hydroenv
from hydroenv.geometry.mesh import as_mesh
from hydroenv.starts.attractor import attractor_name
from hydroenv.starts.steady import steady_name
from hydroenv.starts.volume import volume_name

KEYWORDS = {
    "reynolds": st.sampled_from([15, np.float32(25.1), [15, 20]]),
    "precision": st.sampled_from(["single", "double"]),
    "action_interval": st.floats(0.02, 0.1),
    "max_dt": st.floats(0.005, 0.025),
    "max_substeps": st.integers(500, 900),
    "observation": st.sampled_from(["forces", ["control", {"pressure": np.array([[1.0, 0]])}]]),
    "actuator_limit": st.floats(0.1, 2),
    "actuator_lag": st.sampled_from([0, 0.03, np.array([0.2])]),
    "start": st.sampled_from(["steady", "rest", ["steady", "rest"]]),
    "perturbation": st.floats(0.01, 0.3),
    "cost": st.just({"drag": 1, "power": 0.5}),
    "control_weight": st.floats(0, 1),
    "quantities": st.sampled_from([["torque"], "power"]),
    "num_threads": st.just(2),
}
OPTIONS = {
    "reynolds": st.sampled_from([10, 20]),
    "start": st.just("rest"),
    "perturbation": st.sampled_from([0, 0.2]),
}


def from_stored_settings(path, num_envs=None):
    with h5py.File(path) as file:
        stored = json.loads(file["settings"][()])
    keywords = stored["keywords"] | {"start": path}
    if num_envs:
        return gym.make_vec(stored["id"], num_envs, **keywords)
    return gym.make(stored["id"], **keywords)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    keywords=st.fixed_dictionaries({}, optional=KEYWORDS),
    options=st.fixed_dictionaries({}, optional=OPTIONS),
    num_envs=st.sampled_from([None, 2]),
    steps=st.integers(0, 2),
)
def test_any_run_goes_on_from_its_checkpoint(small, tmp_path, keywords, options, num_envs, steps):
    env = small(num_envs=num_envs, spin_up=False, **keywords)
    actions = np.random.default_rng(steps).uniform(-1, 1, (steps + 2, *env.action_space.shape))
    env.reset(seed=3, options=options)
    for action in actions[:steps]:
        env.step(action)
    env.unwrapped.save(tmp_path / "saved.h5")
    later = from_stored_settings(tmp_path / "saved.h5", num_envs)
    assert_equal(episode(later, actions[steps:], seed=99), play(env, actions[steps:]))


@pytest.mark.parametrize("as_file", [True, False])
def test_a_perturbed_flow_is_perturbed_again_only_on_request(small, tmp_path, as_file):
    env = small(perturbation=0.2)
    episode(env, [0.5])
    env.unwrapped.save(tmp_path / "saved.h5")
    start = tmp_path / "saved.h5" if as_file else env.unwrapped.get_state()
    unbroken = play(env, [0.2])["reward"]
    assert episode(small(perturbation=0.2, start=start), [0.2])["reward"] == unbroken
    assert episode(small(perturbation=0.1, start=start), [0.2])["reward"] != unbroken
    assert episode(env, [0.2], start=start, perturbation=0.2)["reward"] != unbroken


def test_the_stored_settings_have_each_reynolds_number_that_an_option_chose(small, tmp_path):
    envs = small(num_envs=3, spin_up=False)
    envs.reset(seed=0, options={"reynolds": [10, 30, 10]})
    envs.save(tmp_path / "saved.h5")
    later = from_stored_settings(tmp_path / "saved.h5", 3)
    actions = np.full((2, 3, 1), 0.5)
    np.testing.assert_allclose(episode(later, actions)["drag"], play(envs, actions)["drag"], 1e-12)
    assert later.reynolds.tolist() == [10, 30, 10]


def test_a_state_keeps_a_reynolds_number_that_an_earlier_episode_had(small):
    env = small(spin_up=False).unwrapped
    env.reset(seed=0, options={"reynolds": 10})
    state = env.get_state()
    unbroken = play(env, [0.2])
    env.reset(seed=0)
    env.set_state(state)
    assert_equal(play(env, [0.2]), unbroken)


def test_numpys_numbers_among_a_flows_own_keywords_are_stored_as_numbers(tmp_path):
    env = make("RayleighBenard", heaters=np.int64(12), rolls=np.int32(1))
    env.reset(seed=0)
    env.unwrapped.save(tmp_path / "saved.h5")
    actions = np.linspace(-1, 1, 12)[None]
    assert_equal(episode(from_stored_settings(tmp_path / "saved.h5"), actions), play(env, actions))


def with_other_last_bits(name):
    """The flow as a machine would make it whose sines and tangents round the other way."""
    flow = hydroenv.get_flow(name)
    mesh = as_mesh(flow.meshes["coarse"])
    source = mesh.source.copy()
    heights = source.points[:, 1]
    heights[:] = np.where((heights > 0) & (heights < 1), np.nextafter(heights, 2), heights)
    return replace(flow, meshes={"coarse": replace(mesh, source=source)})


@pytest.mark.parametrize("name", ["RayleighBenard", "TurbulentChannel"])
def test_a_shipped_start_is_found_whatever_the_last_bits_of_the_mesh(register, name):
    ours = physics_of(make(name))
    theirs = physics_of(make(register(with_other_last_bits(name))))
    assert not np.array_equal(ours.mesh.nodes, theirs.mesh.nodes)
    assert steady_name(ours.section) == steady_name(theirs.section)
    name_of = volume_name if ours.span else attractor_name
    assert name_of(ours) == name_of(theirs)


def test_a_checkpoint_goes_on_whatever_the_last_bits_of_the_mesh(register, tmp_path):
    env = make("RayleighBenard")
    actions = np.linspace(-1, 1, 12)[None]
    episode(env, actions)
    env.unwrapped.save(tmp_path / "saved.h5")
    elsewhere = make(register(with_other_last_bits("RayleighBenard")), start=tmp_path / "saved.h5")
    rewards = episode(elsewhere, -actions)["reward"]
    np.testing.assert_allclose(rewards, play(env, -actions)["reward"], rtol=1e-11)
