"""The airfoil, its angle and its gusts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import episode, flow_of, make, physics_of

import hydroenv
from hydroenv.flows.airfoil import GUST_EVERY, gusts
from verification.steady import Steady


@pytest.mark.slow
@pytest.mark.parametrize(("angle", "lift", "drag"), [(0, 0, 0.120), (5, 0.247, 0.130)])
def test_the_steady_forces_at_other_angles_are_those_of_kurtulus(angle, lift, drag):
    (ours,), (our_lift,) = Steady(hydroenv.get_flow("Airfoil", angle=angle), "coarse").forces()
    assert ours == approx(drag, rel=0.03) and our_lift == approx(lift, abs=0.008)


@pytest.mark.parametrize("angle", [-25, 10, 25])
def test_the_jets_turn_with_the_airfoil_and_blow_from_its_upper_side(angle):
    physics = physics_of(make("Airfoil", angle=angle))
    along_chord = np.exp(1j * np.radians(angle))
    for jet, place in zip(physics.controls, (0.2, 0.4, 0.6), strict=True):
        blown = jet.on("velocity", physics.inflow.shape)[0] @ [1, 1j] * along_chord
        at = physics.mesh.nodes[np.abs(blown) > 1e-6] @ [1, 1j] * along_chord + 0.25
        assert np.abs(at.real - place).max() < 0.04 and at.imag.min() > 0
        assert blown.imag.max() == approx(1, abs=0.05)


@pytest.mark.parametrize("angle", [26, np.nan, "steep"])
def test_a_bad_angle_is_refused(angle):
    with pytest.raises(hydroenv.InputError, match="angle"):
        make("Airfoil", angle=angle)


@pytest.mark.parametrize("power_weight", [1, 0])
def test_the_reward_is_the_rise_of_mean_lift_over_mean_drag_and_power(power_weight):
    env = make("Airfoil", power_weight=power_weight, quantities=["power"])
    run = episode(env, [[0.2, 0, -0.2]] * 2)
    assert run["mean_power"].max() > 1e-4
    ratio = run["mean_lift"] / (run["mean_drag"] + power_weight * run["mean_power"])
    assert_allclose(run["reward"], ratio + env.unwrapped.baseline["cost"])
    assert -env.unwrapped.baseline["cost"] == approx(0.418 / 0.165, rel=0.03)


def test_each_seed_has_its_own_gusts_of_either_direction():
    def signal(seed):
        times = np.linspace(0, 2 * GUST_EVERY, 200, endpoint=False)
        return np.reshape([gusts(time, np.random.default_rng(seed)) for time in times], (2, -1))

    signals = np.vstack([signal(seed) for seed in range(8)])
    peaks = signals.max(axis=1) + signals.min(axis=1)
    assert len(set(peaks)) == 16 and set(np.sign(peaks)) == {-1, 1}
    assert (np.abs(peaks) > 0.149).all() and (np.abs(peaks) <= 0.3).all()
    assert not signals[:, [0, -1]].any()
    assert_equal(signal(0), signals[:2])


def test_a_gust_moves_the_lift_and_the_cost_is_its_error():
    env = make("AirfoilGust", precision="single", quantities=["lift", "drag"])
    run = episode(env, np.zeros((flow_of("AirfoilGust").episode_steps, 3)))
    usual = make("AirfoilGust", reward_baseline="flow").unwrapped.baseline
    errors = np.abs(run["mean_lift"] - usual["lift"]), np.abs(run["mean_drag"] - usual["drag"])
    assert errors[0].max() > 0.1
    # The mean of an error's size is more than that only where it changes sign.
    excess = run["cost"] - errors[0] - errors[1] / 4
    assert excess.min() > -1e-7 and np.median(excess) < 1e-7
