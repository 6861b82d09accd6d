"""The contract, over drawn actions, intervals, seeds and points of save and restore."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal
from support import NAMES, episode, every_sensor, flow_of, make, make_vec, play

from hydroenv.stepping.guard import LIMIT


@st.composite
def cases(draw):
    """An id's keywords, a seed, and some actions, which may be far outside their space."""
    name = draw(st.sampled_from(NAMES))
    flow = flow_of(name)
    keywords = {
        "name": name,
        "action_interval": flow.action_interval * draw(st.floats(0.02, 0.4)),
        "precision": draw(st.sampled_from(["double", "single"])),
        "start": draw(st.sampled_from(["developed", "steady", "rest"])),
        "observation": every_sensor(name),
    }
    action = st.tuples(*[st.floats(-1, 1) | st.floats(allow_nan=False)] * len(flow.actuators))
    actions = draw(st.lists(action, min_size=2, max_size=5))
    return keywords, draw(st.integers(0, 2**63)), np.array(actions)


@pytest.mark.slow
@given(cases())
def test_any_actions_give_finite_results_and_the_exact_lag(case):
    keywords, seed, actions = case
    env = make(**keywords)
    run, sim = episode(env, actions, seed), env.unwrapped
    assert all(np.isfinite(series).all() for series in run.values())
    assert all(map(env.observation_space.contains, run["obs"]))
    assert not run["solver_failed"].any() and run["cfl"].max() <= LIMIT
    assert_allclose(run["time"], sim.action_interval * np.arange(1, len(actions) + 1))
    shares = actions.clip(-1, 1)
    if flow_of(keywords["name"]).balanced:
        shares -= shares.mean(axis=1, keepdims=True)
        shares /= np.abs(shares).max(axis=1, keepdims=True).clip(1)
    targets = sim.actuator_limit * shares
    before = np.vstack([0 * run["control"][0], run["control"][:-1]])
    memory = np.exp(-sim.action_interval / sim.actuator_lag)
    assert_allclose(run["control"], targets + memory * (before - targets), atol=1e-12)


@pytest.mark.slow
@given(case=cases(), cut=st.integers(0, 4), through_a_file=st.booleans())
def test_a_run_may_be_cut_anywhere(tmp_path_factory, case, cut, through_a_file):
    keywords, seed, actions = case
    env, cut = make(**keywords), cut % len(actions)
    env.reset(seed=seed)
    for action in actions[:cut]:
        env.step(action)
    start = (
        tmp_path_factory.mktemp("cut") / "run.h5" if through_a_file else env.unwrapped.get_state()
    )
    if through_a_file:
        env.unwrapped.save(start)
    expected = play(env, actions[cut:])
    assert_equal(episode(env, actions[cut:], seed + 1, start=start), expected)


@pytest.mark.slow
@given(cases(), st.integers(0, 2), st.floats(-1, 1))
def test_an_environment_does_not_feel_its_neighbours(case, place, others):
    keywords, seed, actions = case
    envs, runs = make_vec(3, **keywords), []
    for place_now, others_now in [(place, others), ((place + 1) % 3, 0.0)]:
        is_ours = np.arange(3) == place_now
        together = np.where(is_ours[:, None], actions[:, None], others_now)
        run = episode(envs, together, [seed if ours else place_now for ours in is_ours])
        runs.append({name: series[:, place_now] for name, series in run.items()})
    assert_equal(*runs)
