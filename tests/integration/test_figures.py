"""Figures and animations of an episode, from Python and from the command."""

import json
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_equal
from PIL import Image
from pytest import approx
from support import episode, make, make_vec, names_in

import hydroenv
from hydroenv.viz.figure import EpisodeFigure
from hydroenv.viz.movies import movie
from hydroenv.viz.options import RenderOptions
from hydroenv.wrappers import Plotter, plotter

NEAR = (-2, 6, -2, 2)


def frames_of(path):
    if Path(path).suffix == ".gif":
        with Image.open(path) as gif:
            return np.array([gif.seek(i) or gif.convert("RGB") for i in range(gif.n_frames)], int)
    reader = imageio_ffmpeg.read_frames(path)
    columns, rows = next(reader)["size"]
    return np.array([np.frombuffer(raw, np.uint8).reshape(rows, columns, 3) for raw in reader], int)


def pixels_of(figure, path):
    figure.savefig(path)
    return np.array(Image.open(path).convert("RGB"), int)


@pytest.mark.parametrize(
    ("name", "traces"),
    [
        ("Pinball", {"$C_D$": "drag", "$C_L$": "lift", "control": "control"}),
        ("BackwardStep", {"energy": "energy", "shear": "shear", "control": "control"}),
    ],
)
def test_a_figure_has_the_field_the_time_and_the_traces_of_the_last_episode(name, traces):
    env = Plotter(make(name, action_interval=0.05), field="speed", range=(0, 2))
    actions = np.full((3, *env.action_space.shape), 0.1)
    episode(env, actions[:1], seed=1)
    steps = episode(env, actions)
    field, bar, *panels = env.figure().axes
    assert field.get_title("left") == "$t$ = 0.15" and field.get_aspect() == 1
    assert (bar.get_ylabel(), bar.get_ylim()) == ("speed", (0, 2))
    fastest = np.hypot(*env.unwrapped.field("velocity").T).max()
    assert field.collections[-1].zmax == approx(fastest)
    assert [axes.get_ylabel() for axes in panels] == list(traces)
    for axes, key in zip(panels, traces.values(), strict=True):
        drawn = np.transpose([line.get_ydata() for line in axes.lines])
        assert_equal(drawn[1:], steps[key].reshape(3, -1))
        assert axes.lines[0].get_xdata() == approx([0, 0.05, 0.1, 0.15])


@pytest.mark.parametrize("name", ["CylinderJets", "Cavity", "BackwardStep"])
@pytest.mark.parametrize("size", [None, (301, 903), (900, 300)])
def test_no_label_leaves_the_figure(name, size, tmp_path):
    env = Plotter(make(name, action_interval=0.02), size=size)
    episode(env, [0.5] * 2)
    figure = env.figure()
    rows, columns, _ = pixels_of(figure, tmp_path / "figure.png").shape
    assert (columns, rows) == size if size else columns == 1400
    drawn = figure.get_tightbbox()
    assert min(drawn.min) >= 0 and (drawn.max <= figure.get_size_inches()).all()


def test_a_figure_takes_the_environments_options_but_not_another_fields_range():
    env = make(render_options={"field": "pressure", "window": NEAR, "range": (-7, 7)})
    (alike := Plotter(env)).reset(seed=0)
    field, bar, *_ = alike.figure().axes
    assert field.axis() == NEAR and (bar.get_ylabel(), bar.get_ylim()) == ("pressure", (-7, 7))
    (other := Plotter(env, field="speed")).reset(seed=0)
    assert other.figure().axes[1].get_ylim() == approx((0, 1.4), abs=0.05)


@pytest.mark.filterwarnings("error")
def test_a_figure_shows_a_flow_at_rest_as_white(tmp_path):
    mesh, options = make().unwrapped.mesh, RenderOptions(window=(4, 8, -1, 1), range=(-1, 1))
    drawing = EpisodeFigure(mesh, options, {"time": np.zeros(1), "control": np.zeros((1, 1))})
    drawing.show([np.zeros(len(mesh.points))], 0)
    assert (pixels_of(drawing.figure, tmp_path / "rest.png")[100:400, 300:1100] == 250).all()


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_an_animation_ends_on_the_figure(suffix, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    env = Plotter(make(), window=NEAR, size=(400, 400))
    episode(env, [1.0] * 4)
    env.animate(str(path := tmp_path / f"-a 'b'{suffix}"))
    still = pixels_of(env.figure(), tmp_path / "still.png")
    errors = np.abs(frames_of(path) - still)[:, :150].mean(axis=(1, 2, 3))
    assert len(errors) == 5 and errors[-1] < 3 < errors[0] and errors.argmin() == 4


def test_a_long_episode_is_animated_from_evenly_spaced_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(plotter, "MAX_SNAPSHOTS", 4)
    env = Plotter(make(action_interval=0.05), size=200)
    episode(env, [0.0] * 13)
    env.animate(tmp_path / "long.mp4")
    assert len(frames_of(tmp_path / "long.mp4")) == len([0, 4, 8, 12])
    assert len(env.figure().axes[-1].lines[0].get_xdata()) == 14


@pytest.mark.parametrize("name", ["old.gif", "old.mp4"])
def test_an_animation_that_is_stopped_leaves_the_old_file(name, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt), movie(tmp_path / name, 25) as add:
        add(np.zeros((32, 32, 3), np.uint8))
        raise KeyboardInterrupt
    assert names_in(tmp_path) == [name] and (tmp_path / name).read_text() == "old"


def test_a_plotters_mistakes_are_named(tmp_path):
    with pytest.raises(hydroenv.InputError, match="one environment"):
        Plotter(make_vec(2))
    with pytest.raises(hydroenv.InputError, match="misses the flow"):
        Plotter(make(), window=(50, 60, 0, 1))
    with pytest.raises(hydroenv.InputError, match="at least 200"):
        Plotter(make(), size=64)
    env = Plotter(make())
    with pytest.raises(ResetNeeded):
        env.figure()
    env.reset(seed=0)
    with pytest.raises(hydroenv.InputError, match=r"\.gif or \.mp4"):
        env.animate(tmp_path / "wake.avi")
    assert not names_in(tmp_path)


def test_run_draws_what_its_flags_choose_and_its_record_draws_it_again(cli):
    choices = "--field u --window -2 6 -2e0 2 --size 401 301 --range -0.5 1.5"
    cli(f"run --animate CylinderJets --time 0.75 --video --figure png pdf svg gif mp4 {choices}")
    first = Path("runs/CylinderJets-1")
    assert json.loads((first / "run.json").read_text())["settings"]["window"] == list(NEAR)
    assert (first / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (first / "figure.svg").read_text()
    assert Image.open(first / "figure.png").size == (401, 301)
    assert len(frames_of(first / "figure.gif")) == len(frames_of(first / "figure.mp4")) == 4

    options = {"field": "u", "window": NEAR, "size": (401, 301), "range": (-0.5, 1.5)}
    env = make("CylinderJets", render_mode="rgb_array", render_options=options)
    episode(env, [0.0] * 3)
    for name in ("animation.gif", "animation.mp4"):
        frames = frames_of(first / name)
        assert len(frames) == 3 and np.abs(frames[-1, :301, :401] - env.render()).mean() < 3

    cli("repeat", first)
    for name in ("figure.png", "animation.mp4"):
        assert Path("runs/CylinderJets-2", name).read_bytes() == (first / name).read_bytes()


@pytest.mark.parametrize("flags", ["--video", "--figure mp4"])
def test_a_video_asks_for_the_small_extra_before_any_work(cli, monkeypatch, flags):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    message = cli(f"run CylinderRotary {flags}", status=1)
    assert "imageio_ffmpeg" in message and "'plot' extra" in message and "stable" not in message
    assert not any(Path().iterdir())


def test_a_gif_of_frames_needs_no_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    cli("run CylinderRotary --time 0.5 --animate --size 64")
    assert frames_of("runs/CylinderRotary-1/animation.gif").shape[2] == 64
