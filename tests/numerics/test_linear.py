"""The linear model, its eigenvalues, and PD control."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.sparse.linalg import splu
from stable_baselines3.common.evaluation import evaluate_policy
from support import episode, every_sensor, make, make_vec

import hydroenv
from hydroenv.analysis.model import linear_model


@pytest.mark.parametrize(
    "name",
    [
        "CylinderRotary",
        "ChannelCylinderJets",
        "Cavity",
        "Pinball",
        "RayleighBenard",
        "ElasticCylinder",
    ],
)
def test_the_linear_model_answers_small_actions_as_the_environment_does(name):
    interval, substeps = 0.05, 40
    env = make(
        name, observation=every_sensor(name), action_interval=interval, max_dt=interval / substeps
    )
    actions = 0.01 * np.random.default_rng(0).uniform(-1, 1, (2, *env.action_space.shape))
    ahead, back = (episode(env, sign * actions, start="steady")["obs"] for sign in (1, -1))
    measured = (ahead - back) / 2

    E, A, B, C, D = env.unwrapped.linearize()
    # Implicit Euler with steps so short that only the environment's own error is left.
    dt, x, predicted = interval / 200, np.zeros(A.shape[0]), []
    solve = splu((E - dt * A).tocsc()).solve
    for action in actions:
        for _ in range(200):
            x = solve(E @ x + dt * (B @ action))
        predicted.append(C @ x + D @ action)
    sizes = np.abs(predicted).max(axis=0)
    assert (np.abs(measured - predicted) < 0.03 * sizes + 1e-3 * sizes.max()).all()


def test_a_small_disturbance_grows_as_the_leading_eigenvalue_says():
    env = make(start="steady", perturbation=1e-5)
    value = linear_model("CylinderRotary").modes(1)[0].eigenvalue
    assert value == approx(0.1511 + 0.8667j, abs=0.002)
    lift = episode(env, np.zeros(200))["lift"][140:]
    # A growing wave obeys a recurrence of two terms, whose roots give its eigenvalue.
    terms, *_ = np.linalg.lstsq(np.column_stack([lift[4:-4], lift[:-8]]), lift[8:])
    roots = np.log(np.roots([1, *-terms]))
    assert roots[roots.imag.argmax()] == approx(value, abs=0.001)


def test_linearizing_needs_no_reset_and_no_spin_up(capsys):
    E, A, B, C, D = make(reynolds=37.5).unwrapped.linearize()
    assert E.shape == A.shape and B.shape == (A.shape[0], 1) and C.shape == (2, A.shape[0])
    assert D.shape == (2, 1) and "Spin-up" not in capsys.readouterr().err


def test_pd_has_its_gains_filter_and_saturation():
    env = make(action_interval=0.1)
    sharp = hydroenv.PDController(env, 2, 0.5, sensor="drag", setpoint=1, filter_time=0, limit=5)
    assert_allclose([sharp([y, 9]) for y in (1.5, 1.7, 1.7, 9)], [[-1], [-2.4], [-1.4], [-5]])
    sharp.reset()
    assert sharp([1.5, 9]) == -1

    smooth = hydroenv.PDController(env, 0, -1, filter_time=0.3)
    ramp = [smooth([9, 0.05 * step])[0] for step in range(10)]
    assert_allclose(ramp, 0.5 * (1 - np.exp(-0.1 * np.arange(10) / 0.3)))


def test_pd_takes_a_gain_for_each_environment_or_actuator():
    sweep = hydroenv.PDController(make_vec(3), [0, 1, 2], 0.25, filter_time=0)
    sweep(np.zeros((3, 2)))
    sweep.reset([False, False, True])
    assert_allclose(sweep(np.full((3, 2), 0.1)), [[-0.1], [-0.2], [-0.2]])
    pinball = hydroenv.PDController(make("Pinball"), [0, 1, -1], sensor="lift_0")
    assert_equal(pinball(np.arange(6) / 4), [0, -0.75, 0.75])
    with pytest.raises(hydroenv.InputError, match=r"kp must be.*\(3, 1\)"):
        hydroenv.PDController(make_vec(3), [1, 2])
    with pytest.raises(hydroenv.InputError, match="Did you mean 'lift'"):
        hydroenv.PDController(make(), 1, sensor="lifts")


def test_pd_serves_gymnasiums_own_batch_and_a_wrapped_single_environment():
    envs = make_vec(2, vectorization_mode="sync")
    assert_allclose(hydroenv.PDController(envs, [1, 2])(np.full((2, 2), 0.1)), [[-0.1], [-0.2]])
    controller = hydroenv.PDController(make(), 1)
    assert controller.predict(np.ones((1, 2)), episode_start=[True])[0].shape == (1, 1)
    assert controller(np.ones(2)).shape == (1,)


def test_pd_serves_as_a_stable_baselines3_policy():
    venv = hydroenv.sb3.make_vec_env("CylinderRotary", 2, seed=0, max_episode_steps=4)
    returns, _ = evaluate_policy(
        hydroenv.PDController(venv, 0.5, 0.1), venv, 4, return_episode_rewards=True
    )

    env, expected = make(), []
    controller = hydroenv.PDController(env, 0.5, 0.1)
    for seed in (0, None):
        (observation, _), total = env.reset(seed=seed), 0
        controller.reset()
        for _ in range(4):
            observation, reward, *_ = env.step(controller(observation))
            total += reward
        expected.append(total)
    assert_allclose(returns[::2], expected, atol=1e-6)
