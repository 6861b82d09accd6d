"""Each id goes as it did in release 0d99707, to within that release's own time-step error."""

from functools import cache

import numpy as np
import pytest
from pytest import approx

from .cases import STARTS, TRAJECTORIES, trajectory
from .driving import fixed_actions, from_our_first_reading, make, make_vec, play, released

ROUND_OFF = 1e-6  # Of a quantity's greatest size: observations are in single precision.

# As a share of the cost. The wakes have their time-step error from
# docs/performance.md, rounded up. The cavity's spin-up stops at a drift of 0.4 % in the energy,
# and the step's mean over one path of its noise is uncertain by 2 % (docs/flows/step.md).
BASELINE_UNCERTAINTY = {
    "CylinderRotary": 5e-4,
    "CylinderJets": 5e-4,
    "same_sign": 5e-4,
    "ChannelCylinderJets": 2e-3,
    "Pinball": 1e-4,
    "Cavity": 5e-3,
    "BackwardStep": 2e-2,
}
# Three standard errors of the step's. The release took the cavity's over five time units, and such
# means range from 3.31 to 3.61.
SHEAR_UNCERTAINTY = {"BackwardStep": 0.06, "Cavity": 0.15}


@cache
def environment(case):
    name, keywords, _ = TRAJECTORIES[case]
    return make(name, **keywords)


def assert_as_released(run, case, start, round_off=ROUND_OFF):
    errors = released(f"{case}/{start}/errors")
    values = from_our_first_reading(released(f"{case}/{start}/values"), run)
    for key, expected in values.items():
        assert (run[key].shape, run[key].dtype) == (expected.shape, expected.dtype), key
        distance = abs(run[key] - expected).reshape(len(expected), -1).max(axis=1)
        allowed = errors[key] + round_off * abs(expected).max()
        assert (distance <= allowed).all(), f"{key} is off by {distance}, past {allowed}"


@pytest.mark.parametrize(
    ("case", "start"), [(case, s) for case, (*_, starts) in TRAJECTORIES.items() for s in starts]
)
def test_a_trajectory_is_the_releases(case, start):
    run = trajectory(environment(case), start)
    assert_as_released(run, case, start)
    assert not run["solver_failed"].any()
    assert run["substeps"][0] == 0 and (run["substeps"][1:] > 0).all()
    assert run["cfl"].shape == run["time"].shape and (run["cfl"][1:] > 0).all()


def test_a_batch_in_single_precision_goes_as_the_releases_one_environment():
    name, keywords, _ = TRAJECTORIES["ChannelCylinderJets"]
    envs = make_vec(name, 2, precision="single", **keywords)
    actions = fixed_actions(environment(name), 4)
    run = play(envs, np.stack([-actions, actions], axis=1), seed=STARTS["developed"]["seed"] - 1)
    assert_as_released({key: v[:, 1] for key, v in run.items()}, name, "developed", round_off=1e-4)


@pytest.mark.parametrize("case", BASELINE_UNCERTAINTY)
def test_a_baseline_is_the_releases(case):
    baseline, expected = environment(case).unwrapped.baseline, released(f"{case}/baseline")
    for key, value in expected.items():
        allowed = BASELINE_UNCERTAINTY[case] * expected["cost"]
        allowed = SHEAR_UNCERTAINTY[case] if key == "shear" else allowed
        assert baseline[key] == approx(value, abs=allowed)
        assert np.shape(baseline[key]) == value.shape
