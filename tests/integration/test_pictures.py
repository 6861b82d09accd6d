"""Fields at any point, and frames."""

import sys

import gymnasium as gym
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import NAMES, episode, flow_of, kept_bytes, make, make_vec

import hydroenv
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.painter import Painter, Scene
from hydroenv.viz.shown import FLAT_SCALARS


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
    pictured = {"render_mode": "rgb_array", "render_options": {"field": "vorticity"}}
    env = make(name, observation="velocity", action_interval=0.02, **pictured)
    env.reset(seed=0)
    idle = env.render()
    assert idle.dtype == np.uint8 and idle.shape[2] == 3
    redness = idle[..., 0].astype(int) - idle[..., 2]
    assert (redness > 60).mean() > 0.001 and (redness < -60).mean() > 0.001
    assert share(idle, (0, 0, 0)) > 0
    # A body force has no place on a boundary to be drawn at.
    has_actuated_wall = any(each.boundary is not None for each in flow_of(name).actuators)
    assert (share(idle, (20, 95, 60)) > 0) == has_actuated_wall
    env.step((-1.0) ** np.arange(env.action_space.shape[0]))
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


def frame_of(name="CylinderRotary", mesh=None, **options):
    keywords = {"mesh": mesh, "observation": "velocity"}
    env = make(name, render_mode="rgb_array", render_options=options, **keywords)
    env.reset(seed=0)
    return env.unwrapped, env.render()


@pytest.mark.parametrize("field", ["vorticity", "pressure", "speed", "u", "v"])
def test_each_pixel_has_the_colour_of_the_chosen_field_at_its_place(field):
    ends = (-0.5, 1.5)
    options = {"field": field, "window": (4, 8, -1, 2), "size": 80, "range": ends, "gauges": False}
    sim, frame = frame_of(mesh="coarse-0.1", **options)  # It has more cells in the far wake.
    x, y = np.meshgrid(4.025 + np.arange(80) / 20, 1.975 - np.arange(60) / 20)
    points = np.column_stack([x.ravel(), y.ravel()])
    u, v = sim.field("velocity", points).T
    values = {"u": u, "v": v, "speed": np.hypot(u, v)}.get(field)
    values = sim.field(field, points) if values is None else values
    expected = FLAT_SCALARS[field].colours(ends, values.clip(*ends)).reshape(60, 80, 3)
    # The vorticity jumps from cell to cell, and is drawn through its means at the nodes.
    assert np.abs(frame - expected).mean() < (4 if field == "vorticity" else 0.5)
    assert expected.std(axis=(0, 1)).max() > 10  # A wrong place would show.


@pytest.mark.parametrize("name", NAMES)
def test_the_default_range_saturates_little_more_than_the_walls(name):
    _, frame = frame_of(name, field="vorticity")
    darkest = share(frame, (8, 30, 78)) + share(frame, (84, 2, 24))
    assert darkest < 0.004
    # Convection's extremes lie under the lines of its plates.
    assert darkest or name == "RayleighBenard" or not flow_of(name).walls


def test_the_default_range_leaves_the_wake_unsaturated():
    _, frame = frame_of(window=(2, 15, -3, 3))
    assert share(frame, (8, 30, 78)) + share(frame, (84, 2, 24)) == 0


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (368, 720)),
        ({"size": (333, 111)}, (111, 333)),
        ({"size": np.int64(16)}, (9, 16)),
        ({"size": 300, "window": np.array([-1, 2, -1, 1])}, (200, 300)),
        ({"size": 100, "window": (0.5 - 1e-9, 0.5 + 1e-9, -1e-9, 1e-9)}, (100, 100)),
        ({"size": 100, "window": (-1e6, 1e6, -1e6, 1e6)}, (100, 100)),
    ],
)
def test_a_frame_has_the_size_that_is_asked_for_whatever_the_window(options, shape):
    assert frame_of(**options)[1].shape == (*shape, 3)


def square_at_rest(actuators, **options):
    """A function from actions to frames, in a square that is moved by body forces."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], dtype=float)
    mesh, none = Triangulation(corners, np.array([(0, 1, 2), (0, 2, 3)]), {}), np.empty(0, int)
    scene = Scene(
        mesh=mesh,
        walls=np.arange(4),
        sensor=none,
        actuators=[none] * actuators,
        limits=np.full(actuators, 2.0),
        probes=np.array([(0.9, 0.9)]),
    )

    def field(name):
        return np.zeros(mesh.nodes.shape if name == "velocity" else len(mesh.nodes))

    painter = Painter(scene, RenderOptions.of({"size": 400} | options), field)
    return lambda actions: painter.paint(field, 2 * np.array(actions))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("field", FLAT_SCALARS)
def test_a_flow_at_rest_is_one_colour_in_a_window_without_walls_or_probes(field):
    frame = square_at_rest(1, field=field, window=(0.2, 0.6, 0.2, 0.6), gauges=False)([0.5])
    assert share(frame, (250, 250, 250) if FLAT_SCALARS[field].signed else (34, 22, 84)) == 1


def test_a_gauges_bar_is_as_long_as_the_action_and_on_its_side():
    paint = square_at_rest(1)

    def bar(action, colour):
        return np.flatnonzero((paint([action]) == colour).all(axis=-1).any(axis=0))

    full, half = bar(1, (40, 240, 70)), bar(0.5, (30, 167, 65))
    back = bar(-1, (170, 40, 220))
    assert len(full) == len(back) == 2 * len(half) > 30 and back[-1] < half[0] == full[0]
    assert (paint([0.5]) != paint([0.51]))[:, full[-1] :].any()  # The number beside it.


def test_each_of_many_actuators_has_a_gauge_of_its_own():
    paint = square_at_rest(24)
    changes = np.array([(paint(one) != paint(0 * one)).any(axis=-1) for one in np.eye(24)])
    assert changes.any(axis=(1, 2)).all() and changes.sum(axis=0).max() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("speed", "must be a dictionary"),
        ({"windw": None}, "Did you mean 'window'"),
        ({"field": "velocity"}, "Choose from: vorticity, pressure, speed"),
        ({"window": (0, 1, 1, 0)}, "left < right and bottom < top"),
        ({"window": (0, 1, 0, np.nan)}, "window must be"),
        ({"window": (20, 30, 0, 1)}, "misses the flow, .* -5, 15, -5, 5"),
        ({"range": 3}, r"range must be \(low, high\)"),
        ({"size": (7.0, 3.5)}, "whole number"),
        ({"size": (1, 2, 3)}, "a width in pixels"),
        ({"size": 10**9}, "at most 8192"),
        ({"size": (3000, 3000)}, "4,000,000 pixels"),
        ({"gauges": "no"}, "True or False"),
    ],
)
def test_bad_render_options_are_refused_at_construction(options, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        make(render_options=options)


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
