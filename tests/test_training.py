"""`hydroenv train`: its results, its resumption and its repetition."""

import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import DATA, figure

from hydroenv.control.hyperparameters import Hyperparameters
from hydroenv.control.policy import Policy
from hydroenv.control.ppo import Training

# Episodes end in the middle of a rollout, and updates in the middle of an episode.
SMALL = "CylinderRotary --steps 480 --num-envs 2 --rollout-steps 8 --episode-steps 11 --minibatch 8"


def arrays(folder):
    return dict(np.load(Path(folder, "policy.npz")))


def test_a_training_is_judged_resumed_and_repeated_to_the_bit(cli):
    (earlier := Path("runs/CylinderRotary-1")).mkdir(parents=True)
    printed = cli(f"train {SMALL}")
    before, after = (figure(f"mean drag with{w}", printed) for w in ("out control", " the policy"))
    saving = re.fullmatch(r"drag saving: (-?\d+\.\d) %", printed.splitlines()[-1])
    assert float(saving[1]) == approx(100 * (1 - after / before), abs=0.06)
    unbroken = Path("runs/CylinderRotary-2")
    assert not any(earlier.iterdir())
    assert (unbroken / "training.png").read_bytes().startswith(b"\x89PNG")
    again = cli("run CylinderRotary --seed 2 --policy", unbroken)
    assert figure("mean drag", again) == approx(after, rel=1e-3)

    # Repeat it, with a Ctrl-C after an update, and a kill after a later one.
    broken = Path("runs/CylinderRotary-3")
    status, errors = stop(["repeat", unbroken], broken, signal.SIGINT)
    assert status == 130 and errors.endswith(f"go on with: hydroenv train --resume {broken}\n")
    assert "Traceback" not in errors
    stop(["train", "--resume", broken], broken, signal.SIGKILL)
    assert not np.array_equal(arrays(broken)["weights_0"], arrays(unbroken)["weights_0"])
    assert cli("train --resume", broken).splitlines()[-3:] == printed.splitlines()[-3:]
    assert_equal(arrays(broken), arrays(unbroken))


def stop(words, folder, how):
    """Send a command a signal once it has saved a new policy."""

    def saved():
        return [path.stat().st_mtime_ns for path in folder.glob("policy.npz")]

    before = saved()
    process = subprocess.Popen(
        ["hydroenv", *words],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # As in a terminal.
    )
    while process.poll() is None and saved() == before:
        time.sleep(0.005)
    process.send_signal(how)
    _, errors = process.communicate(timeout=120)
    return process.returncode, errors


def test_a_policy_acts_as_the_model_that_it_came_from(tmp_path):
    tuning = Hyperparameters(steps=8, num_envs=2, rollout_steps=4, minibatch=8, learning_rate=0.01)
    training = Training("CylinderRotary", {"observation": ["control", "forces"]}, tuning, seed=0)
    training.update(on_step=lambda: None)
    training.policy().save(tmp_path / "policy.npz")
    policy = Policy.load(tmp_path / "policy.npz")
    for observation in np.random.default_rng(0).normal(size=(5, 3)):
        seen = training._env.normalize_obs(observation)
        expected, _ = training._model.predict(seen, deterministic=True)
        assert_allclose(policy(observation), expected, atol=1e-6)


def test_a_stored_training_of_format_1_is_still_resumed(cli):
    folder = Path(shutil.copytree(DATA / "training-format-1", "stored"))
    with h5py.File(folder / "training.h5") as stored:
        history = stored["training/history"][:]
    assert "drag saving" in cli("train --resume", folder)
    with h5py.File(folder / "training.h5") as resumed:
        assert len(resumed["training/history"]) > len(history)
        assert_equal(resumed["training/history"][: len(history)], history)
