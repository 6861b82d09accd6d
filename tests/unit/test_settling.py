"""The spin-up runs until the flow has settled, and its starts cover the attractor."""

import numpy as np
import pytest
from pytest import approx
from support import episode, make_vec

import hydroenv
from hydroenv.starts.ensemble import compressed, ensemble_state
from hydroenv.starts.oscillation import fundamental_period
from hydroenv.starts.settling import has_settled, is_stationary

WINDOWS = np.arange(1, 1001)
JITTER = 1 + 2e-4 * np.random.default_rng(0).normal(size=len(WINDOWS))


def first(test, sizes):
    """The size at which a test first passes."""
    return next(sizes[n - 1] for n in range(24, len(sizes)) if test(sizes[:n, None]))


@pytest.mark.parametrize("time_constant", [3, 20, 60])
def test_slow_growth_is_not_taken_for_a_settled_flow(time_constant):
    sizes = (1 - 0.3 * np.exp(-WINDOWS / time_constant)) * JITTER
    assert first(has_settled, sizes) == approx(1, abs=0.01)
    assert first(is_stationary, sizes) == approx(1, abs=0.01)


def test_chaos_is_stationary_and_never_settled():
    sizes = 1 + 0.05 * np.random.default_rng(0).normal(size=(40, 1))
    assert is_stationary(sizes) and not any(has_settled(sizes[:n]) for n in range(40))


@pytest.mark.slow
def test_the_baseline_of_a_heavy_body_is_that_of_its_full_swing(small):
    """The wake settles in a few windows, and the swing in more than fifty."""
    spring = hydroenv.Spring(mass_ratio=60, damping=0.02, reduced_velocity=4.5)
    changes = {"bodies": [hydroenv.Body(boundary="cylinder", spring=spring)], "reynolds": 80}
    env = small(changes | {"settling_time": 10}, cost={"displacement": 1}, action_interval=2)
    run = episode(env.unwrapped, np.zeros(200))
    baseline = env.unwrapped.baseline["cost"]
    assert baseline > 1e-4 and run["reward"][100:].mean() == approx(0, abs=0.02 * baseline)


def test_an_ensemble_keeps_its_states():
    rng = np.random.default_rng(0)
    states = 5 + rng.normal(size=(20, 4)) @ rng.normal(size=(4, 300))
    ensemble = compressed(states)
    assert len(ensemble["modes"]) == 4
    assert np.std(ensemble_state(ensemble, 7) - states[7]) < 0.03 * states.std()


@pytest.mark.parametrize("name", ["Cavity", "BackwardStep"])
def test_the_default_starts_cover_the_attractor(name):
    envs = make_vec(32, name, precision="single")
    _, info = envs.reset(seed=0)
    _, same = envs.reset(seed=0, options={"start": "attractor"})
    assert np.array_equal(info["energy"], same["energy"])
    assert info["energy"].mean() == approx(envs.baseline["energy"], rel=0.1)
    # Those within one period are shifted copies of each other, with few distinct shapes.
    velocities = envs.field("velocity").reshape(32, -1)
    strengths = np.linalg.svd(velocities - velocities.mean(axis=0), compute_uv=False)
    assert strengths[20] > 0.01 * strengths[0]


def test_the_cavitys_baseline_is_that_of_its_vortex_at_full_speed():
    """The energy creeps up by 8 % over 500 time units, and then scatters about 0.02068."""
    assert make_vec(1, "Cavity").baseline["energy"] == approx(0.02068, rel=0.005)


def test_a_flows_period_is_not_halved_by_a_strong_signal_at_twice_its_frequency():
    time = 0.25 * np.arange(200)
    lift = 0.3 * np.sin(2 * np.pi * time / 12)
    energy = np.cos(2 * np.pi * time / 6)
    assert fundamental_period(np.column_stack([lift, energy]), 0.25) == pytest.approx(12, rel=1e-3)
    assert fundamental_period(np.column_stack([0 * lift, energy]), 0.25) == pytest.approx(
        6, rel=1e-3
    )
