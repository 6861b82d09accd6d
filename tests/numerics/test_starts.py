"""Where an episode begins, and at which Reynolds number."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import assert_near, episode, make, physics_of, play, velocity

import hydroenv
from hydroenv.fem.newton import solve_steady
from hydroenv.starts.known import similar_built_in_flow
from hydroenv.starts.spin_up import spin_up
from hydroenv.starts.steady import steady_solution

LISTED = [10, 20, 30]


def test_each_environment_of_a_mixed_batch_equals_its_single_run(small):
    keywords = {"observation": ["forces", "reynolds"], "spin_up": False, "perturbation": 0.1}
    envs = small(num_envs=7, reynolds=LISTED, num_threads=2, **keywords)
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 7))
    together = episode(envs, actions)
    drawn, gradients = together["reynolds"][0], envs.gradient(actions)[1]
    assert set(drawn) == set(LISTED)
    assert_equal([together["obs"][-1, :, 2], envs.reynolds], [drawn, drawn])
    for i, reynolds in enumerate(drawn):
        env = small(reynolds=reynolds, **keywords)
        alone = episode(env, actions[:, i], seed=i)
        assert_allclose(together["reward"][:, i], alone["reward"], rtol=0, atol=1e-11)
        assert_near(gradients[:, i], env.unwrapped.gradient(actions[:, i])[1], 1e-9)
        assert envs.baseline["drag"][i] == env.unwrapped.baseline["drag"]


def test_the_seed_draws_a_reynolds_number_for_each_episode_unless_the_option_names_one(small):
    env = small(reynolds=LISTED, spin_up=False)

    def drawn():
        return [env.reset(seed=seed)[1]["reynolds"] for seed in [3, *[None] * 19]]

    assert drawn() == drawn() and set(drawn()) == set(LISTED)
    _, info = env.reset(options={"reynolds": 15})
    assert info["reynolds"] == env.unwrapped.reynolds == 15
    assert info["drag"] == small(reynolds=15, spin_up=False).reset()[1]["drag"]
    envs = small(num_envs=2, reynolds=LISTED, spin_up=False, max_episode_steps=1)
    assert_equal(envs.reset(seed=0, options={"reynolds": [30, 15]})[1]["reynolds"], [30, 15])
    assert set(play(envs, np.zeros((30, 2)))["reynolds"][1:].flat) == set(LISTED)


def test_a_mixed_batch_goes_on_from_its_state_and_its_checkpoint(small, tmp_path):
    envs, other = (small(num_envs=4, reynolds=LISTED, spin_up=False) for _ in range(2))
    actions = np.full((2, 4), 0.3)
    episode(envs, actions)
    envs.save(tmp_path / "mixed.h5")
    other.set_state(envs.get_state())
    expected = play(envs, actions)
    assert len(set(envs.reynolds)) > 1
    assert_equal(play(other, actions), expected)
    assert_equal(episode(other, actions, seed=99, start=tmp_path / "mixed.h5"), expected)


def test_without_a_spin_up_the_steady_flow_is_the_start_the_wind_and_the_baseline(small, capsys):
    env = small(reynolds=90.5, spin_up=False)
    _, info = env.reset(seed=0)
    assert env.unwrapped.baseline["drag"] == approx(info["drag"], rel=1e-8) and info["cfl"] == 0
    assert_allclose(play(env, [0.0] * 2)["reward"], 0, atol=1e-8)
    assert "Spin-up" not in capsys.readouterr().err


def test_a_spin_up_tells_its_progress_and_guesses_no_end(small, capsys):
    spin_up(physics_of(small()))
    bars = [bar for bar in capsys.readouterr().err.split("\r") if bar.startswith("Spin-up")]
    assert len(bars) > 1 and " intervals [" in bars[-1] and not any("<" in bar for bar in bars)


def test_a_users_velocity_is_projected(small):
    def vortex(x, y):
        swirl = np.exp(-4 * ((x - 2.5) ** 2 + y**2))
        return -y * swirl, (x - 2.5) * swirl

    env = small(start=vortex)
    env.reset(options={"start": "rest"})
    rest, physics = velocity(env), physics_of(env)
    env.reset()
    assert np.abs(physics.operators.divergence @ velocity(env).ravel()).max() < 1e-12
    assert_near(velocity(env) - rest, np.column_stack(vortex(*physics.mesh.nodes.T)), 0.1)
    with pytest.raises(hydroenv.InputError, match="start's velocity must give two components"):
        env.reset(options={"start": lambda x, y: x})


def test_the_seed_draws_one_of_several_checkpoints(small, tmp_path):
    env, paths = small(), [tmp_path / f"{number}.h5" for number in range(3)]
    env.reset(seed=0)
    for path in paths:
        env.step(0.5)
        env.unwrapped.save(path)
    env = small(start=paths)

    def times():
        return [round(env.reset(seed=seed)[1]["time"], 9) for seed in [3, *[None] * 19]]

    assert times() == times() and set(times()) == {0.1, 0.2, 0.3}
    assert len(set(small(num_envs=8, start=paths).reset(seed=0)[1]["time"])) > 1


@pytest.mark.parametrize("name", ["CylinderRotary", "CylinderJets"])
def test_a_controlled_flow_goes_on_on_a_finer_mesh(name, tmp_path):
    coarse, finer = make(name), make(name, mesh="medium")
    episode(coarse, [0.2] * 6)
    coarse.unwrapped.save(tmp_path / "coarse.h5")
    state, expected = coarse.unwrapped.get_state(), play(coarse, [0.2, 0.1])
    run = episode(finer, [0.2, 0.1], start=tmp_path / "coarse.h5")
    assert_equal([run["time"], run["control"][:, 0]], [expected["time"], expected["control"][:, 0]])
    assert_allclose(run["obs"], expected["obs"], atol=0.02)
    assert_equal(episode(finer, [0.2], start=state)["obs"][0], run["obs"][0])


def test_the_attractor_of_a_periodic_flow_is_its_period():
    assert_equal(make(start="attractor").reset(seed=4), make().reset(seed=4))


def test_starts_cover_the_whole_attractor_of_a_flow_that_is_not_periodic(small):
    noise = hydroenv.Noise(
        profile=lambda x, y: (0, np.exp(-((x + 1.5) ** 2) - y**2)), deviation=1, correlation_time=2
    )
    envs = small({"noise": noise, "settling_time": 2}, num_envs=48)
    one, whole = (
        envs.reset(seed=0, options={"start": start})[1]["lift"]
        for start in ("developed", "attractor")
    )
    in_the_long_run = episode(envs, np.zeros((60, 48)))["lift"][-1]
    assert whole.std() == approx(in_the_long_run.std(), rel=0.4)
    assert_equal(one, whole)


def test_a_first_reset_sets_out_from_the_nearest_known_flow(small):
    known = physics_of(make(mesh="coarse-0.1"))
    for keywords in ({"reynolds": 150}, {"mesh": "medium"}):
        assert similar_built_in_flow(physics_of(make("CylinderJets", **keywords))).key == known.key
    others = [
        known,
        known.at(20),
        physics_of(small(reynolds=100)),
        replace(known, inflow=0 * known.inflow),
    ]
    assert list(map(similar_built_in_flow, others)) == [None] * 4

    near, from_rest = steady_solution(known.at(120)), solve_steady(known.at(120))
    assert_allclose(near["velocity"], from_rest["velocity"], atol=1e-9)


def test_a_poor_guess_does_not_stop_newtons_method(small):
    physics = physics_of(small())
    wild = physics.layout.fields(velocity=100 * np.sin(9 * physics.mesh.nodes))
    assert_allclose(
        solve_steady(physics, (20, wild))["velocity"], solve_steady(physics)["velocity"]
    )
