"""No stored file of any release changes, and each of release 0d99707 opens whole and goes on."""

import hashlib
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx

from hydroenv.wrappers import Recorder

from .cases import CHECKPOINTS, from_checkpoint, going_on, repeated_run, resumed_training
from .driving import (
    DATA,
    RELEASE,
    command,
    figure,
    from_our_first_reading,
    make,
    play,
    released,
    upgraded,
)

POLICY = DATA / "policy-format-1.npz"
HASHES = dict(
    line.split()[::-1] for line in Path(__file__).with_name("SHA256SUMS").read_text().splitlines()
)


def datasets(path):
    with h5py.File(path) as file:
        file.visit((names := []).append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


@pytest.mark.parametrize("name", HASHES)
def test_a_stored_file_is_as_it_was(name):
    assert hashlib.sha256((DATA / name).read_bytes()).hexdigest() == HASHES[name]


@pytest.mark.parametrize("path", CHECKPOINTS, ids=lambda path: path.stem)
def test_a_checkpoint_opens_whole_and_goes_on_as_in_the_release(path):
    stored, envs = datasets(path), from_checkpoint(path)
    _, info = envs.reset(seed=0)
    vertices = stored["pressure"].shape[1]
    assert_equal([info["time"], *info["control"].T], [stored["time"], *stored["control"].T])
    assert_allclose(envs.field("velocity"), stored["velocity"][:, 0], rtol=0, atol=1e-12)
    assert_allclose(envs.field("pressure")[:, :vertices], stored["pressure"], rtol=0, atol=1e-11)
    # The readings are the drags, the lifts and then any shear; without bodies, shear and energy.
    keys = ["drag", "lift"] if "drag" in info else ["shear", "energy"]
    readings = np.column_stack([info[key] for key in keys])
    # Those two follow from the fields, and the files have them as sums in single precision.
    rounding = 1e-12 if "drag" in info else 1e-5
    assert_allclose(readings, stored["readings"][:, : readings.shape[1]], rtol=rounding)

    # Far inside the time-step error, which is all that a lost wind or history would change.
    run = going_on(envs)
    for key, expected in from_our_first_reading(released(path.name), run).items():
        round_off = 1e-6 if key.startswith("observed") or key == "cfl" else 1e-8
        allowed = round_off * abs(expected).max()
        first = int(key.endswith(("shear", "energy")))  # Their first row is checked above.
        assert_allclose(run[key][first:], expected[first:], rtol=0, atol=allowed, err_msg=key)


def test_the_checkpoints_hold_all_that_could_be_lost():
    violent = datasets(RELEASE / "two-winds-after-a-rollback.h5")
    assert violent["calm"].min() < 0 and abs(np.subtract(*violent["wind"])).max() > 1e-3
    assert np.ptp(datasets(RELEASE / "noisy-batch.h5")["noise_seed"])


def test_a_checkpoints_settings_still_make_its_environment():
    path = DATA / "checkpoint-format-1.h5"
    settings = json.loads(datasets(path)["settings"])
    run = play(make(settings["id"], **settings["keywords"], start=str(path)), [0.1])
    last = [run[key][-1] for key in ("time", "drag", "lift")]
    assert last == approx([0.75, 3.1727, -0.2005], abs=1e-4)


def test_a_recording_made_again_has_all_that_the_stored_one_has():
    stored = datasets(DATA / "recording-format-1.h5")
    settings = json.loads(stored.pop("settings"))
    env = make(settings["id"], **settings["keywords"])
    with Recorder(env, "again.h5", fields=["pressure"], fields_every=9) as recorder:
        play(recorder, stored["steps/action"][1:])
    again = datasets("again.h5")
    keywords = upgraded(settings["id"], settings["keywords"])
    assert json.loads(again["settings"])["keywords"].items() >= keywords.items()
    for name, values in stored.items():
        assert (again[name].shape, again[name].dtype) == (values.shape, values.dtype), name
        if values.dtype.kind == "f" and name != "steps/info/cfl":
            assert_allclose(again[name], values, atol=0.02, err_msg=name)
        elif name not in ("steps/info/cfl", "steps/info/substeps"):
            assert_equal(again[name], values, err_msg=name)
    with h5py.File("again.h5") as file:
        assert file.attrs["hydroenv_recording"] >= 1 and file.attrs["written_by"]


def test_a_stored_policy_acts_as_its_format_says():
    """A violent start takes its inputs past their clip."""
    line = "run CylinderRotary --time 1.5 --start rest --perturbation 1 --record --policy"
    command(line, POLICY)
    run, policy = datasets("runs/CylinderRotary-1/recording.h5"), dict(np.load(POLICY))
    inputs = (run["steps/observation"][:-1] - policy["mean"]) / policy["scale"]
    signal = inputs.clip(-policy["clip"], policy["clip"])
    for layer in range(3):
        signal = np.tanh(signal) if layer else signal
        signal = signal @ policy[f"weights_{layer}"].T + policy[f"biases_{layer}"]
    assert abs(inputs).max() > policy["clip"]
    assert_allclose(run["steps/action"][1:], signal.clip(-1, 1), atol=1e-5)


def test_a_stored_policy_still_lowers_the_drag():
    printed = command("run CylinderRotary --time 70 --precision single --policy", POLICY)
    assert figure("mean drag", printed) == approx(1.3118, rel=2e-3)


def test_a_stored_run_is_repeated():
    printed = command("repeat", DATA / "run-format-1")
    assert figure("mean drag", printed) == approx(1.5276, rel=1e-3)
    assert Path("runs/CylinderJets-1/plot.png").is_file()


def test_a_stored_run_is_repeated_with_its_own_mesh_start_and_policy():
    """A little fluid flows back at the outlet, so the stored recording is 2e-6 from these."""
    again = repeated_run()
    for name, expected in released("repeated").items():
        assert_allclose(again[name], expected, atol=1e-6, err_msg=name)


def test_a_stored_training_is_resumed_to_the_releases_policy():
    stored = DATA / "training-format-1"
    before, after, expected = (
        np.load(stored / "policy.npz"),
        resumed_training(),
        released("resumed"),
    )
    assert (after["env_id"], after["clip"]) == (expected["env_id"], expected["clip"])
    for name in expected.keys() - {"hydroenv_policy", "env_id", "keywords", "clip"}:
        learnt = np.linalg.norm(expected[name] - before[name])
        assert np.linalg.norm(after[name] - expected[name]) < 0.02 * learnt, name

    old, new = (datasets(Path(f, "training.h5"))["training/history"] for f in (stored, "resumed"))
    assert len(new) == 16 and new[:8].tolist() == old.tolist()
