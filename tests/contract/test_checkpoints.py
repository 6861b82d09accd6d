"""A checkpoint goes on as if unbroken, and a bad one is refused."""

import dataclasses
import json
import pickle
import resource
import shutil
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import (
    DATA,
    NAMES,
    brisk,
    episode,
    kept_bytes,
    make,
    make_vec,
    play,
    python,
    random_actions,
)

import hydroenv
from hydroenv.stepping.state import BaseFlow

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def saved(in_empty_folder):
    """An environment in mid-actuation, whose state is in run.h5."""
    env = make(action_interval=0.05)
    episode(env, [1.0, -0.5])
    env.unwrapped.save("run.h5")
    return env


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_new_process_goes_on_bit_for_bit(name):
    runs = {}
    for precision, num_envs in [("double", 1), ("single", 3)]:
        envs = make_vec(num_envs, name, precision=precision, **brisk(name))
        # The control is then on its way back, and the guard on a fine rung and about to relax.
        actions = random_actions(envs, 7) * np.array([1, 9, 9, 0, 0, 0, 0.1])[:, None, None]
        episode(envs, actions[:4], perturbation=0.1)
        envs.save(f"{precision}.h5")
        runs[precision] = actions[4:], play(envs, actions[4:])
    Path("runs.pickle").write_bytes(pickle.dumps(runs))
    code = """
import pickle
from support import *
name, runs = sys.argv[1], pickle.loads(Path("runs.pickle").read_bytes())
for precision, (actions, expected) in runs.items():
    envs = make_vec(actions.shape[1], name, precision=precision, **brisk(name))
    np.testing.assert_equal(episode(envs, actions, 99, start=f"{precision}.h5"), expected)
    print(precision)
"""
    assert python(code, name).split() == list(runs)


@pytest.mark.slow
def test_a_checkpoint_moves_between_engines_and_starts_a_batch(saved):
    expected = play(saved, [0.3, 0.1])["reward"]
    firedrake = make(engine="firedrake", action_interval=0.05, start="run.h5")
    assert_allclose(episode(firedrake, [0.3])["reward"], expected[:1], rtol=0, atol=1e-8)
    firedrake.unwrapped.save("run.h5")
    batch = episode(make_vec(2, action_interval=0.05), [[0.1, 0.1]], start=Path("run.h5"))
    assert_allclose(batch["reward"], expected[1], rtol=0, atol=1e-8)


def test_the_settings_in_a_checkpoint_make_its_environment_again():
    env = make("CylinderJets", same_sign=True, observation="pressure", probes=[(1, 0)], max_dt=0.01)
    episode(env, [0.2])
    env.unwrapped.save("run.h5")
    with h5py.File("run.h5") as file:
        settings = json.loads(file["settings"][()])
    assert settings["id"] == "hydroenv/CylinderJets-v0"
    twin = make("CylinderJets", start="run.h5", **settings["keywords"])
    assert_equal(episode(twin, [0.1]), play(env, [0.1]))


def test_a_checkpoint_keeps_the_wind_of_another_machine(saved):
    state = saved.unwrapped.get_state()
    foreign = dataclasses.replace(
        state, base_flow=np.array([BaseFlow.of(0.99 * state.base_flow[0].velocity)])
    )
    usual = episode(saved, [0.3], start=state)["reward"]
    saved.unwrapped.set_state(foreign)
    saved.unwrapped.save("run.h5")
    expected = play(saved, [0.3])["reward"]
    assert episode(make(action_interval=0.05), [0.3], start="run.h5")["reward"] == expected != usual


@pytest.mark.slow
def test_a_checkpoint_from_another_reynolds_number_is_a_start(saved):
    run = episode(make(reynolds=200, start="run.h5"), [0.0] * 4)
    assert run["time"][-1] == approx(1.1) and run["drag"][-1] == approx(1.35, abs=0.15)


def test_each_reset_follows_its_own_start(saved):
    usual = make(action_interval=0.05).reset(seed=1)
    assert episode(saved, [0.3], start="run.h5")["time"] == approx(0.15)
    for _ in range(2):
        assert_equal(saved.reset(seed=1), usual)

    from_file = make(action_interval=0.05, start="run.h5")
    first = episode(from_file, [0.3])
    Path("run.h5").unlink()  # It was read at construction.
    assert_equal(episode(from_file, [0.3]), first)


@pytest.mark.slow
def test_resets_from_a_file_keep_no_memory_and_no_file(saved):
    files = psutil.Process().num_fds()
    kept = kept_bytes(lambda: saved.reset(options={"start": "run.h5"}), repeats=200)
    assert kept < Path("run.h5").stat().st_size and psutil.Process().num_fds() <= files


def test_a_full_disk_leaves_the_earlier_checkpoint_whole(saved):
    before, limits = Path("run.h5").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    saved.step(0.3)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            saved.unwrapped.save("run.h5")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"run.h5": before}


def test_a_stored_checkpoint_of_format_1_still_goes_on():
    env = make("ChannelCylinderJets", precision="single", mesh="coarse-0.1")
    run = episode(env, [0.1], start=DATA / "checkpoint-format-1.h5")
    assert [run["time"][0], run["drag"][0], run["lift"][0]] == approx(
        [0.75, 3.1727, -0.2005], abs=1e-3
    )


def test_a_stored_checkpoint_of_format_2_still_goes_on():
    with h5py.File(path := DATA / "checkpoint-format-2.h5") as file:
        settings, temperature = json.loads(file["settings"][()]), file["temperature"][0, 0]
    env = gym.make(settings["id"], **settings["keywords"] | {"mesh": "coarse-0.1"}, start=path)
    assert env.reset()[1]["time"] == 2
    assert_equal(env.unwrapped.get_state().fields[0]["temperature"], temperature)
    assert env.step(np.zeros(12))[4]["nusselt"] == approx(4.9145, abs=1e-3)


def replacing(name, **dataset):
    def change(path):
        with h5py.File(path, "r+") as file:
            del file[name]
            if "link" in dataset:
                file[name] = dataset["link"]
            else:
                file.create_dataset(name, **dataset)

    return change


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["hydroenv_checkpoint"] = 5


def flipped(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def of(name, num_envs=1):
    def write(path):
        envs = make_vec(num_envs, name)
        episode(envs, np.ones((1, num_envs)))
        envs.save(path)

    return write


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1000]), "cut short"),
        (lambda path: path.write_text("text"), "not an HDF5 file"),
        (lambda path: path.write_bytes(b""), "not an HDF5 file"),
        (lambda path: h5py.File(path, "w").close(), "not written by"),
        (flipped, "damaged"),
        (newer, "newer hydroenv"),
        (of("ChannelCylinderJets"), "another mesh"),
        (of("CylinderJets"), "other actuators"),
        (of("CylinderRotary", 2), "2 environments, not 1"),
        (replacing("time", shape=(10**12,), dtype=float, chunks=True), "1,000,000,000,000 env"),
        (replacing("velocity", shape=(1, 3, 10**12, 2), dtype=float, chunks=True), "'velocity' is"),
        (replacing("dt", data=[0.0]), "'dt' holds values"),
        (replacing("control", data=[[np.nan]]), "'control' holds values"),
        (replacing("control", data=[[b"text"]]), "not numbers"),
        (replacing("rate", link=h5py.ExternalLink("run.h5", "rate")), "holds no 'rate'"),
        (replacing("rate", shape=(1,), dtype=float, external="run.h5"), "another file"),
    ],
)
def test_a_bad_checkpoint_is_refused_by_file_and_cause(saved, spoil, cause):
    spoil(Path(shutil.copy("run.h5", "bad one.h5")))
    with pytest.raises(hydroenv.InputError, match=f"'bad one.h5'.*{cause}"):
        saved.reset(options={"start": "bad one.h5"})
    assert_equal(play(saved, [0.3]), episode(saved, [0.3], start="run.h5"))
