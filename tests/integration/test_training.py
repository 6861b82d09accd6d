"""`hydroenv train`: its results, its resumption and its repetition."""

import csv
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from pkgutil import resolve_name

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import DATA, figure

from hydroenv.config.config import Config
from hydroenv.policies.policy import Policy
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training import METHODS

# Episodes end in the middle of a rollout, and updates in the middle of an episode.
SMALL = "CylinderRotary --steps 480 --num-envs 2 --rollout-steps 8 --episode-steps 11 --minibatch 8"


def arrays(folder):
    return dict(np.load(Path(folder, "policy.npz")))


@pytest.mark.slow
def test_a_training_is_judged_resumed_and_repeated_to_the_bit(cli):
    (earlier := Path("runs/CylinderRotary-1")).mkdir(parents=True)
    printed = cli(f"train {SMALL}")
    before, after = (figure(f"mean drag with{w}", printed) for w in ("out control", " the policy"))
    saving = re.fullmatch(r"drag saving: (-?\d+\.\d) %", printed.splitlines()[-1])
    assert float(saving[1]) == approx(100 * (1 - after / before), abs=0.06)
    unbroken = Path("runs/CylinderRotary-2")
    assert not any(earlier.iterdir())
    assert (unbroken / "training.png").read_bytes().startswith(b"\x89PNG")
    # `run` averages the drag over whole periods, but the power over the same window as `train`.
    again = cli("run CylinderRotary --seed 2 --quantities power --policy", unbroken)
    assert figure("mean power", again) == figure("mean power with the policy", printed) > 0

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


def training_by(method, name="CylinderRotary", **changes):
    tuning = {"steps": 32, "num_envs": 2, "rollout_steps": 4, "episode_steps": 6, "minibatch": 8}
    tuning = Hyperparameters(**tuning | {"learning_rate": 0.01, "epochs": 2} | changes)
    keywords = {"action_interval": 0.05, "observation": ["control", "forces"]}
    config = Config(**keywords) if "Cyl" in name else Config()
    return resolve_name(METHODS[method])(name, config, tuning, seed=0)


def trained(training, updates=None):
    for _ in training.updates[:updates]:
        training.update(on_step=lambda: None)
    return training


@pytest.mark.parametrize("method", ["ppo", "sac"])
def test_a_policy_acts_as_the_model_that_it_came_from(method, tmp_path):
    training = trained(training_by(method), 1)
    training.policy().save(tmp_path / "policy.npz")
    policy = Policy.load(tmp_path / "policy.npz")
    for observation in np.random.default_rng(0).normal(size=(5, 3)):
        seen = training.env.normalize_obs(observation)
        expected, _ = training.model.predict(seen, deterministic=True)
        assert_allclose(policy(observation), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["sac", "gradient"])
@pytest.mark.parametrize("name", ["CylinderRotary", "RayleighBenard"])
def test_each_method_resumes_to_the_bit_with_or_without_agents(method, name, tmp_path):
    unbroken = trained(training_by(method, name), 2)
    unbroken.save(tmp_path / "training.h5")
    halfway = unbroken.policy().layers[0][0].copy()
    (resumed := training_by(method, name)).load(tmp_path / "training.h5")
    first, second = (trained(training).policy() for training in (unbroken, resumed))
    assert_equal(first.layers, second.layers)
    assert_equal(resumed.returns.ended, unbroken.returns.ended)
    assert len(resumed.returns.ended) == 4 and not np.array_equal(first.layers[0][0], halfway)


def test_the_gradient_method_learns_and_logs_its_returns(cli, register, small_flow):
    flags = "--steps 256 --num-envs 2 --rollout-steps 8 --episode-steps 32 --cost drag=1 torque=1"
    printed = cli(f"train {register(small_flow)} --method gradient {flags} --no-spin-up")
    assert figure("cost saving", printed) > 10  # Any spin that way is resisted.
    with Path("runs/Own-1/returns.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["steps"]) for row in rows] == [64, 64, 128, 128, 192, 192, 256, 256]
    assert float(rows[-1]["return"]) > float(rows[0]["return"])
    (events,) = Path("runs/Own-1").rglob("events.out.tfevents.*")
    assert b"episode/return" in events.read_bytes()
    assert "has no --epochs" in cli("train CylinderRotary --method gradient --epochs 2", status=2)


@pytest.mark.slow
def test_a_stored_training_of_format_1_is_still_resumed(cli):
    folder = Path(shutil.copytree(DATA / "training-format-1", "stored"))
    with h5py.File(folder / "training.h5") as stored:
        history = stored["training/history"][:]
    assert "drag saving" in cli("train --resume", folder)
    with h5py.File(folder / "training.h5") as resumed:
        assert len(resumed["training/history"]) > len(history)
        assert_equal(resumed["training/history"][: len(history)], history)
