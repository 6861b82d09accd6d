"""The release's run records are repeated, and its stopped trainings are resumed."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from .cases import (
    RUN,
    TRAININGS,
    read_arrays,
    read_datasets,
    recorded_values,
    released,
    repeat,
    resume,
    training_progress,
)
from .comparing import PRINTED, assert_all_close

# A policy reads observations that are rounded to single precision, so a flipped bit moves the flow.
UNDER_A_POLICY = 1e-6
# The networks of PPO and SAC compute in single precision, whose round-off then enters the actions.
UNDER_A_TRAINING = 1e-4
# A share of what an array learnt after the stop. Adam divides a gradient by its own size, which
# amplifies the round-off of small ones.
LEARNT = 1e-2


def assert_ends_as_in_the_release(method, folder, means):
    at_the_stop = read_arrays(TRAININGS[method] / "policy.npz")
    policy = read_arrays(folder / "policy.npz")
    for name, expected in released(f"training-{method}-policy").items():
        if name.startswith(("weights", "biases", "mean", "scale")):
            learnt = np.linalg.norm(expected - at_the_stop[name])
            assert np.linalg.norm(policy[name] - expected) <= LEARNT * learnt, name
        elif name not in ("hydroenv_policy", "keywords"):  # A later release may add to these.
            assert_equal(policy[name], expected, err_msg=name)
    progress = training_progress(folder)
    assert_all_close(progress, released(f"training-{method}-progress"), UNDER_A_TRAINING)
    assert_all_close(means, released(f"training-{method}-means"), PRINTED + UNDER_A_TRAINING)


def test_a_run_is_repeated_with_its_policy_start_and_probes():
    folder, means = repeat(RUN)
    assert_all_close(means, released("run-means"), PRINTED)
    recording = recorded_values(folder / "recording.h5")
    assert_all_close(recording, released("run-recording"), UNDER_A_POLICY)


@pytest.mark.parametrize("method", TRAININGS)
def test_a_stopped_training_is_resumed_to_the_releases_policy(method):
    folder, means = resume(method)
    assert_ends_as_in_the_release(method, folder, means)

    stored = read_datasets(TRAININGS[method] / "training.h5")
    resumed = read_datasets(folder / "training.h5")
    assert resumed["training/seconds"] > stored["training/seconds"]
    assert (len(stored["training/history"]), len(resumed["training/history"])) == (8, 16)
    assert_equal(resumed["training/history"][:8], stored["training/history"])


@pytest.mark.slow
@pytest.mark.parametrize("method", TRAININGS)
def test_a_training_is_repeated_from_its_record_to_the_same_policy(method):
    folder, means = repeat(TRAININGS[method])
    assert_ends_as_in_the_release(method, folder, means)
