"""Recordings in HDF5, and series for ParaView."""

import json
from pathlib import Path
from xml.etree import ElementTree

import h5py
import meshio
import numpy as np
import psutil
import pytest
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import DATA, episode, kept_bytes, make, make_vec, play, random_actions

import hydroenv
from hydroenv.wrappers import ParaViewWriter, Recorder, VectorRecorder

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_a_recording_holds_every_step_and_some_fields():
    env = make("Pinball", action_interval=0.02)
    env = Recorder(env, "run.h5", fields=["velocity", "pressure"], fields_every=2, flush_every=3)
    actions = 0.1 * random_actions(env, 4)
    run = episode(env, actions)
    env.close()
    env.close()
    with h5py.File("run.h5") as file:
        steps, fields = file["steps"], file["fields"]
        assert steps["length"][()] == 5 and steps["started"][:].tolist() == [1, 0, 0, 0, 0]
        assert_equal(steps["action"][1:], actions)
        names = {"observation": "obs", "reward": "reward", "info/mean/drag": "mean_drag"}
        for column, name in names.items():
            assert_equal(steps[column][1:], run[name])
        assert fields["row"][:].tolist() == [0, 2, 4]
        assert_allclose(fields["velocity"][-1], env.unwrapped.field("velocity"), atol=1e-6)
        assert_equal(file["mesh/cells"][:], env.unwrapped.mesh.cells)
        assert file["observation_names"].asstr()[:].tolist() == env.unwrapped.observation_names
        assert json.loads(file["settings"][()])["keywords"]["action_interval"] == 0.02


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_batchs_recording_has_each_environments_own_episodes(mode):
    keywords = {"action_interval": 0.02, "max_episode_steps": 2}
    envs = VectorRecorder(
        make_vec(2, autoreset_mode=mode, **keywords), "batch.h5", fields="pressure"
    )
    envs.reset(seed=0)
    for _ in range(4 + (mode is AutoresetMode.NEXT_STEP)):
        truncated = envs.step([0.1, 0.2])[3]
        if mode is AutoresetMode.DISABLED and truncated.any():
            envs.reset(options={"reset_mask": truncated})
    alone = Recorder(make(**keywords), "alone.h5")
    for seed in (1, None):
        episode(alone, [0.2, 0.2], seed)
    envs.close()
    alone.close()
    with h5py.File("batch.h5") as batch, h5py.File("alone.h5") as single:
        for name in ("observation", "action", "reward", "started", "truncated", "info/time"):
            assert_allclose(batch["steps"][name][:6, 1], single["steps"][name][:], atol=1e-6)
        assert_allclose(batch["fields/pressure"][-1], envs.unwrapped.field("pressure"), atol=1e-6)


def test_a_recording_replaces_no_file_and_names_a_mistake():
    Path("earlier.h5").write_text("results")
    for wrap, cause in [
        (lambda: Recorder(make(), "earlier.h5"), "exists"),
        (lambda: Recorder(make(), "new.h5", fields=["presure"]), "Did you mean 'pressure'"),
        (lambda: Recorder(make_vec(2), "new.h5"), "VectorRecorder"),
        (lambda: VectorRecorder(make(), "new.h5"), "use Recorder"),
        (lambda: ParaViewWriter(make(), "new", every=0), "every must be"),
    ]:
        with pytest.raises(hydroenv.InputError, match=cause):
            wrap()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"earlier.h5": "results"}


def test_a_new_recording_has_all_that_a_stored_one_of_format_1_has():
    def contents(path):
        with h5py.File(path) as file:
            file.visit((names := []).append)
            arrays = {n: file[n][()] for n in names if isinstance(file[n], h5py.Dataset)}
            return file.attrs["hydroenv_recording"], arrays

    env = make("ChannelCylinderJets", mesh="coarse-0.1")
    env = Recorder(env, "new.h5", fields=["pressure"], fields_every=9)
    episode(env, [0.1, -0.1])
    env.close()
    (stored_format, stored), (_, new) = map(contents, [DATA / "recording-format-1.h5", "new.h5"])
    assert stored_format == 1 and stored["steps/info/time"].tolist() == [0, 0.25, 0.5]
    for name, values in stored.items():
        assert (np.shape(new[name]), type(new[name])) == (np.shape(values), type(values)), name


def frames_of(series):
    entries = ElementTree.parse(series).iter("DataSet")
    return {float(entry.get("timestep")): series.parent / entry.get("file") for entry in entries}


def test_paraview_gets_a_series_for_each_episode_and_keeps_earlier_ones():
    folder = Path("für ParaView & co")
    for steps in (2, 4):
        env = ParaViewWriter(make(), folder, every=2)
        episode(env, [0.0] * steps)
    first, second = (frames_of(folder / f"episode-{number}.pvd") for number in (1, 2))
    assert [list(first), list(second)] == [[0, 0.5], [0, 0.5, 1]]

    frame, sim = meshio.read(second[1]), env.unwrapped
    assert_equal(frame.cells_dict["triangle6"], sim.mesh.cells)
    assert_allclose(frame.point_data["velocity"][:, :2], sim.field("velocity"), atol=1e-6)
    assert frame.point_data["vorticity"] == approx(sim.field("vorticity"), rel=1e-6)


def test_writing_frames_keeps_no_memory_and_no_file():
    env = make("ChannelCylinderJets", action_interval=0.01, max_episode_steps=-1)
    env = ParaViewWriter(Recorder(env, "run.h5", fields="pressure", flush_every=1), ".")
    episode(env, [0.0])
    files = psutil.Process().num_fds()
    assert kept_bytes(lambda: play(env, [0.0]), repeats=48) < 200_000
    assert psutil.Process().num_fds() <= files and len(frames_of(Path("episode-1.pvd"))) == 51
    env.close()
