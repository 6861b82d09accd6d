"""`hydroenv.wrappers` and `hydroenv.sb3` still work as in release 0d99707."""

from pathlib import Path
from xml.etree import ElementTree

import h5py
import meshio
import numpy as np
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from stable_baselines3.common.vec_env import VecEnv

from hydroenv import wrappers
from hydroenv.sb3 import make_vec_env

from .driving import fixed_actions, make, make_vec, play
from .own_flows import BLOCK


def observations(env, actions, seed):
    return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)])


def test_sensor_noise_is_the_releases_for_a_seed():
    actions, std = fixed_actions(make(BLOCK), 1), [0.1, 1, 0, 0]
    noisy = observations(wrappers.SensorNoise(env=make(BLOCK), std=std), actions, seed=3)
    noise = noisy - observations(make(BLOCK), actions, seed=3)
    assert_allclose(noise, [[0.05745, 0.32241, 0, 0], [-0.06208, 0.17163, 0, 0]], atol=1e-4)
    envs = wrappers.VectorSensorNoise(env=make_vec(BLOCK, 2), std=std)
    assert_allclose(observations(envs, actions[:, None].repeat(2, 1), 2)[:, 1], noisy, atol=1e-5)


def test_a_sensor_delay_shows_the_first_observation_and_then_older_ones():
    for delay, env in [
        (wrappers.SensorDelay, make(BLOCK)),
        (wrappers.VectorSensorDelay, make_vec(BLOCK, 2)),
    ]:
        actions = fixed_actions(env, 4)
        expected = observations(env, actions, seed=0)[[0, 0, 0, 1, 2]]
        assert_equal(observations(delay(env=env, steps=2), actions, seed=0), expected)


def test_a_recorder_keeps_rows_and_fields_and_flushes():
    for recorder, env in [
        (wrappers.Recorder, make(BLOCK)),
        (wrappers.VectorRecorder, make_vec(BLOCK, 2)),
    ]:
        path, actions = f"{recorder.__name__}.h5", fixed_actions(env, 4)
        env = recorder(env=env, path=path, fields=["velocity"], fields_every=2, flush_every=3)
        run = play(env, actions)
        # HDF5 cannot open a file for reading in the process that writes it; a copy it can.
        for rows in (4, 5):
            Path(copy := f"{rows}-{path}").write_bytes(Path(path).read_bytes())
            with h5py.File(copy, swmr=True) as file:
                assert file["steps/length"][()] == rows
            env.flush()
        env.close()
        with h5py.File(path) as file:
            assert_equal(file["steps/action"][1:], actions)
            assert_equal(file["steps/info/mean/lift"][()], run["mean lift"])
            assert file["fields/row"][()].tolist() == [0, 2, 4]
            assert_allclose(file["fields/velocity"][-1], env.unwrapped.field("velocity"), atol=1e-6)


def test_paraview_gets_a_series():
    env = wrappers.ParaViewWriter(env=make(BLOCK), folder="frames", fields=["pressure"], every=2)
    play(env, fixed_actions(env, 2))
    entries = list(ElementTree.parse("frames/episode-1.pvd").iter("DataSet"))
    assert [float(entry.get("timestep")) for entry in entries] == [0, 0.2]
    values = meshio.read(Path("frames", entries[-1].get("file"))).point_data
    assert list(values) == ["pressure"]
    assert_allclose(values["pressure"], env.unwrapped.field("pressure"), atol=1e-5)


def test_the_batch_as_a_vec_env():
    venv = make_vec_env(
        env_id="Block",
        n_envs=2,
        seed=4,
        env_kwargs={"action_interval": 0.2},
        wrappers=[lambda envs: wrappers.VectorSensorDelay(envs, 1)],
        max_episode_steps=1,
    )
    first = venv.reset()
    assert isinstance(venv, VecEnv) and venv.get_attr("action_interval") == [0.2, 0.2]
    assert_equal(first, make_vec(BLOCK, 2, action_interval=0.2).reset(seed=4)[0])
    _, rewards, ended, (info, _) = venv.step(np.ones((2, 2)))
    assert ended.all() and info["TimeLimit.truncated"] and info["time"] == 0.2
    assert info["episode"]["r"] == approx(rewards[0])
    assert_equal(info["terminal_observation"], first[0])
    assert venv.env_method("field", "velocity", [(0, 1)])[0][:, 0, 0] == approx([0.75, 0.75])
