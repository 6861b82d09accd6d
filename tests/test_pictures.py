"""Fields at any point, and frames."""

import sys

import gymnasium as gym
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import NAMES, episode, kept_bytes, make, make_vec

import hydroenv


def test_a_field_at_points_is_what_probes_read_there():
    points, names = [(1, 0.3), (4, -1)], ["velocity", "pressure", "vorticity"]
    envs = make_vec(2, observation=names, probes=points)
    observations = episode(envs, [[0.0, 0.5]])["obs"][0]
    fields = [envs.field(name, points) for name in names]
    assert [field.shape for field in fields] == [(2, 2, 2), (2, 2), (2, 2)]
    assert_allclose(np.hstack([field.reshape(2, -1) for field in fields]), observations, atol=1e-6)
    for name in names:
        assert_allclose(envs.field(name), envs.field(name, envs.mesh.points), atol=1e-12)


def test_the_mass_matrix_integrates_and_the_cells_are_vtks():
    env = make("Cavity", start="steady")
    env.reset()
    steady = env.unwrapped.field("velocity")
    _, info = env.reset(seed=0, options={"start": "developed"})
    points, cells, mass = env.unwrapped.mesh
    change = env.unwrapped.field("velocity") - steady
    assert mass.sum() == approx(3.7 * 0.5 + 1)
    assert np.sum(change * (mass @ change)) / 2 == approx(info["energy"], rel=1e-3)
    assert_allclose(points[cells[:, 3:]], (points[cells[:, :3]] + points[cells[:, [1, 2, 0]]]) / 2)


def test_a_point_outside_the_fluid_is_refused_or_filled():
    sim = make().unwrapped
    sim.reset(seed=0)
    with pytest.raises(hydroenv.InputError, match=r"\(0.1, 0.2\)"):
        sim.field("pressure", [(2, 0), (0.1, 0.2)])
    filled = sim.field("velocity", [(-5, 0), (0.1, 0.2)], outside=np.nan)
    assert_allclose(filled, [(1, 0), (np.nan, np.nan)], atol=1e-12)
    with pytest.raises(hydroenv.InputError, match="Did you mean 'vorticity'"):
        sim.field("vorticty")


def share(frame, colour):
    return (frame == colour).all(axis=-1).mean()


@pytest.mark.parametrize("name", NAMES)
def test_a_frame_shows_the_vorticity_the_probes_and_what_the_actuators_do(name):
    env = make(name, render_mode="rgb_array", observation="velocity", action_interval=0.02)
    env.reset(seed=0)
    idle = env.render()
    assert idle.dtype == np.uint8 and idle.shape[2] == 3
    redness = idle[..., 0].astype(int) - idle[..., 2]
    assert (redness > 60).mean() > 0.001 and (redness < -60).mean() > 0.001
    assert share(idle, (0, 0, 0)) > 0 and share(idle, (20, 95, 60)) > 0
    env.step(np.ones(env.action_space.shape))
    assert share(env.render(), (20, 95, 60)) == 0


def test_a_frame_has_the_flows_shape_and_its_sense_of_rotation():
    env = make(render_mode="rgb_array", start="steady")
    env.reset()
    frame = env.render().astype(int)
    rows, columns, _ = frame.shape
    assert columns / rows == approx(2, rel=0.06)
    body = columns // 4 + 4
    assert frame[rows // 2, body].tolist() == [176] * 3
    upper, lower = (frame[rows // 2 + offset, body + 30] for offset in (-18, 18))
    assert upper[2] > upper[0] + 30 and lower[0] > lower[2] + 30  # Clockwise is blue.


def test_a_batch_gives_a_frame_for_each_and_no_mode_gives_none():
    envs, env = make_vec(2, render_mode="rgb_array"), make(render_mode="rgb_array")
    envs.reset(seed=0)
    env.reset(seed=1)
    assert_equal(envs.render()[1], env.render())
    venv = hydroenv.sb3.make_vec_env("CylinderRotary", 2, seed=0, render_mode="rgb_array")
    venv.reset()
    assert_equal(venv.get_images()[1], env.render())
    assert make().unwrapped.render() is None


def test_renders_keep_no_memory_and_open_no_figure_or_file(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    env = make(render_mode="rgb_array")
    env.reset(seed=0)
    files = psutil.Process().num_fds()
    assert kept_bytes(env.render, repeats=200) < env.render().nbytes
    assert psutil.Process().num_fds() <= files


def test_gymnasium_records_a_video(tmp_path):
    from moviepy import VideoFileClip

    env = gym.wrappers.RecordVideo(make(render_mode="rgb_array"), tmp_path / "videos")
    episode(env, [0.0] * 4)
    last = env.unwrapped.render()
    env.close()
    with VideoFileClip(next(tmp_path.glob("videos/*.mp4"))) as clip:
        frames = list(clip.iter_frames())
    assert len(frames) >= 4 and np.abs(frames[-1] - last.astype(int)).mean() < 5


def test_gymnasium_shows_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    import pygame

    env = make(render_mode="human")
    episode(env, [0.0])
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert_equal(shown, env.unwrapped.render())
    env.close()
