"""No action in range blows a flow up, and a step has a bounded cost."""

import dataclasses
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal
from support import CYLINDERS, episode, flow_of, make, make_vec, play, random_actions, velocity

import hydroenv
from hydroenv.envs.base import batch_of
from hydroenv.envs.single import FlowEnv
from hydroenv.fem.fields import Fields
from hydroenv.stepping.guard import LIMIT, SAFE_STEPS_TO_COARSEN, TARGET, Guard


@pytest.mark.slow
@pytest.mark.parametrize("name", CYLINDERS)
@pytest.mark.parametrize("keywords", [{}, {"start": "rest"}, {"reynolds": 200, "spin_up": False}])
def test_violent_actions_never_fail(name, keywords):
    envs = make_vec(7, name, precision="single", **keywords)
    observations, _ = envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for step in range(48):
        noise = [rng.uniform(-1, 1), rng.choice([-1, 1])]
        square_waves = [(-1) ** (step // length) for length in (1, 4, 11)]
        feedback = np.sign(observations[-2:, 1]) * [1, -1]
        observations, rewards, *_, info = envs.step([*noise, *square_waves, *feedback])
        assert np.abs(observations).max() < 50 and np.abs(rewards).max() < 20
        assert not info["solver_failed"].any() and info["cfl"].max() <= LIMIT


@pytest.mark.parametrize("name", CYLINDERS)
def test_the_guard_alone_holds_a_flow_whose_longest_step_would_blow_it_up(name):
    flow = dataclasses.replace(flow_of(name), max_dt=0.25)
    env = FlowEnv(flow, spin_up=False, perturbation=0.3, precision="single")
    assert batch_of(env).simulations.guard.substep_counts[0] == 1
    run = episode(env, np.sign(random_actions(env, 30)))
    assert not run["solver_failed"].any() and np.abs(run["obs"]).max() < 50
    assert run["cfl"].max() <= LIMIT and run["substeps"].min() > 4


def misjudged(env, **changes):
    """The environment's state, with the guard's memory falsified."""
    return env.unwrapped.get_state().changed(**changes)


def test_a_breach_is_rolled_back_and_leaves_no_trace():
    env = make("CylinderJets")
    env.reset(seed=0, options={"start": "rest", "perturbation": 1.0})
    honest = env.unwrapped.get_state()
    longest = honest.fields_for(0.025)
    careless = misjudged(env, rate=0.0, dt=0.025, fields=longest)

    run = episode(env, [0.0], start=careless)
    (substeps,) = run["substeps"]
    assert substeps > 10 and run["cfl"][0] <= LIMIT
    straight = make("CylinderJets", max_dt=0.25 / substeps)
    assert_equal(episode(straight, [0.0], start=careless)["reward"], run["reward"])
    assert_equal(velocity(straight), velocity(env))


@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
def test_out_of_substeps_the_last_good_state_comes_back_with_one_warning(engine):
    env = make("CylinderJets", max_substeps=15, engine=engine)
    good = episode(env, [0.0])
    with pytest.warns(hydroenv.SolverWarning, match=r"time 0\.25.*CFL number of \d.*max_substeps"):
        observation, reward, terminated, truncated, info = env.step(1.0)
    assert truncated and info["solver_failed"] and not terminated
    assert_equal([observation, info["time"], info["control"]], [good["obs"][0], 0.25, [0]])
    assert reward < -100

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert env.step(-1.0)[1] == reward
    assert not env.step(0.0)[3]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
@pytest.mark.parametrize("poison", [np.nan, 1e200])
def test_a_blow_up_never_reaches_the_caller(engine, poison):
    env = make(engine=engine, max_substeps=40)
    clean = episode(env, [0.0])
    (fields,) = env.unwrapped.get_state().fields
    values = fields.values.copy()
    values[1000] = poison
    with pytest.warns(hydroenv.SolverWarning):
        run = episode(env, [0.0], start=misjudged(env, fields=Fields(values, fields.layout)))
    assert run["solver_failed"][0] and all(np.isfinite(series).all() for series in run.values())
    assert_equal(episode(env, [0.0]), clean)


def test_the_step_shrinks_at_once_and_grows_back_rung_by_rung():
    env = make("CylinderJets", mesh="coarse-0.1")  # Here the guard foresees the jets' whole rate.
    substeps = episode(env, [0, 1] + [0] * 14)["substeps"].tolist()
    assert substeps[:2] == [10, 50]
    assert list(dict.fromkeys(substeps[2:])) == [50, 40, 30, 25, 20, 15, 13, 10]


@pytest.mark.filterwarnings("ignore:With time steps")
def test_a_state_with_a_tiny_step_serves_an_environment_with_a_long_one():
    brief, usual = make(action_interval=1e-6, precision="single"), make(precision="single")
    episode(brief, [0.0] * 3)
    run = episode(usual, [0.0], start=brief.unwrapped.get_state())
    assert run["substeps"][0] < 20
    assert_allclose(run["obs"], episode(usual, [0.0])["obs"], atol=0.01)


def test_a_long_interval_equals_several_short_ones():
    long, short = make(action_interval=2, max_dt=0.0125), make(max_dt=0.0125)
    one, eight = episode(long, [0.2]), episode(short, [0.2] * 8)
    assert_allclose(one["obs"][0], eight["obs"][-1], rtol=1e-6)
    assert_allclose(one["reward"][0], eight["reward"].mean(), rtol=1e-9)
    assert play(long, [0.2])["time"] == 4


@given(interval=st.floats(1e-3, 10), budget=st.integers(1, 5000), rate=st.floats(0, 1e4))
def test_the_tries_of_one_step_never_pass_the_budget(interval, budget, rate):
    budget += Guard(interval, 0.025).substep_counts[0] - 1
    guard, fresh = Guard(interval, 0.025, budget), (np.array([0]), np.array([False]))
    steps, *_ = guard.choose(
        np.array([interval / guard.substep_counts[0]]), np.array([rate]), *fresh
    )
    if 0 < interval * rate / TARGET < budget / 2 - guard.substep_counts[0]:
        assert rate * interval / steps[0] <= TARGET * (1 + 1e-12)
    spent, breaches = np.array([0]), np.array([0])
    while steps[0]:
        assert steps[0] in guard.substep_counts
        spent, breaches = spent + steps, breaches + 1
        steps = guard.retry(steps, breaches, spent)
    assert spent[0] <= budget


@pytest.mark.parametrize("precision", ["double", "single"])
def test_the_round_off_that_a_blow_up_amplifies_does_not_choose_the_next_try(precision):
    """The second interval breaches in 40 steps, and the next try is one rung up."""
    env = make("BackwardStep", precision=precision, perturbation=1.0)
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 9))[:, 8]
    assert episode(env, actions, seed=3)["substeps"].tolist() == [40, 50, 50]


@pytest.mark.slow
def test_the_bursts_of_the_cavity_are_not_rolled_back_in_every_period(monkeypatch):
    rolled_back = []
    retry = Guard.retry

    def counting(guard, steps, breaches, spent):
        rolled_back.extend(steps[breaches == 1])
        return retry(guard, steps, breaches, spent)

    def rollbacks():
        rolled_back.clear()
        episode(make_vec(4, "Cavity", precision="single"), np.zeros((80, 4)))
        return len(rolled_back)

    monkeypatch.setattr(Guard, "retry", counting)
    usual = rollbacks()
    monkeypatch.setattr("hydroenv.stepping.guard.EXTRA_SAFE_STEPS_AFTER_ROLLBACK", 0)
    assert 0 < usual < rollbacks() / 2


def test_a_short_lull_does_not_lengthen_the_step():
    guard, dt, chosen = Guard(0.01, 0.025), np.array([0.005]), []
    memory = np.array([0]), np.array([False])
    for rate in [0] * (SAFE_STEPS_TO_COARSEN // 2 - 1) + [50] + [0] * (SAFE_STEPS_TO_COARSEN // 2):
        steps, *memory = guard.choose(dt, np.array([rate]), *memory)
        chosen.append(steps[0])
    assert chosen == [2] * (SAFE_STEPS_TO_COARSEN - 1) + [1]
