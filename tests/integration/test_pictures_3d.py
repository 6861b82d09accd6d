"""All that shows or stores the run of a span."""

import dataclasses
import json
from pathlib import Path

import gymnasium as gym
import h5py
import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from PIL import Image
from pytest import approx
from support import DATA, episode, make, names_in, play, random_actions

import hydroenv
from hydroenv import wrappers
from hydroenv.flows.turbulence import turbulent_channel
from hydroenv.geometry.rectangle import rectangle
from hydroenv.io.probes import read_probes
from hydroenv.viz.palette import actuator_colours
from hydroenv.viz.shown import ALL_SCALARS, SOLID

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WIDTH, HEIGHT, LENGTH = 2.67, 1, 0.8
# With this window and width a pixel is 0.01 long, and the gap between two views is 3 of them.
WINDOW, COLUMNS, GAP = (0, 2, 0, 1), 200, 3
STIRRED = {"spin_up": False, "perturbation": 0.3}


def little_channel(segments=4, planes=8, columns=8, rows=3):
    """With 16 patches in each segment."""
    mesh = rectangle(np.linspace(0, WIDTH, columns + 1), np.linspace(0, HEIGHT, rows + 1))
    span = hydroenv.Span(length=LENGTH, planes=planes, segments=segments)
    return dataclasses.replace(turbulent_channel(), meshes={"own": mesh}, reynolds=15, span=span)


@pytest.fixture
def channel(register):
    def made(num_envs=None, shape=(), **keywords):
        id, keywords = register(little_channel(*shape)), STIRRED | keywords
        return gym.make_vec(id, num_envs, **keywords) if num_envs else gym.make(id, **keywords)

    return made


def pictured(**options):
    return {"render_mode": "rgb_array", "render_options": options}


def wavy(x, y, z):
    along, across = 2 * np.pi * x / WIDTH, 2 * np.pi * z / LENGTH
    return y * (2 - y) * np.array([1.5 + np.sin(across) / 2, 0 * y, np.sin(along + across) / 2])


def grid(x, y, z):
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).reshape(-1, 3)


@pytest.mark.parametrize(
    ("field", "in_slice", "from_above"),
    [
        *[(name, name, name) for name in ("u", "w", "speed", "pressure", "vorticity-y")],
        ("vorticity", "vorticity-z", "vorticity-x"),
    ],
)
def test_each_pixel_of_both_views_has_the_colour_of_its_place(channel, field, in_slice, from_above):
    ends = {"w": (-0.3, 0.3), "pressure": (-0.1, 0.1)}.get(field, (-2, 2))
    options = {"field": field, "range": ends, "window": WINDOW, "size": COLUMNS, "gauges": False}
    options |= {"view_y": 0.45, "slice_z": 0.13}
    env = channel(shape=(1, 8, 32, 16), observation="control", **pictured(**options))
    episode(env, np.zeros((1, 16)), start=wavy, perturbation=0)
    frame, sim = env.render(), env.unwrapped
    assert frame.shape == (80 + GAP + 100, COLUMNS, 3) and (frame[80] == SOLID).all()
    centres = (np.arange(COLUMNS) + 0.5) / 100
    views = {
        "above": (from_above, frame[:80], grid(centres, 0.45, centres[:80, None])),
        "slice": (in_slice, frame[-100:], grid(centres, 1 - centres[:100, None], 0.13)),
    }
    for name, pixels, points in views.values():
        values = ALL_SCALARS[name].of(lambda name, points=points: sim.field(name, points))
        expected = ALL_SCALARS[name].colours(ends, values.clip(*ends)).reshape(pixels.shape)
        inner = np.s_[:-3, 6:-6]  # Without the ticks, and the actuators.
        error = np.abs(pixels - expected)[inner].mean()
        # A speed is drawn through its values at the nodes, and a vorticity through its means there.
        assert error < (0.5 if name in ("u", "w", "pressure") else 4)
        assert np.abs(pixels - expected[::-1])[inner].mean() > 4 * error


@pytest.mark.parametrize("shape", [(4, 8, 16), (64, 64, 16)])
def test_the_map_and_the_slice_show_each_segments_actuators(channel, shape):
    segments, options = shape[0], pictured(window=(0, WIDTH, 0, 1), size=480, slice_z=0.31)
    env = channel(shape=shape, actuator_lag=0, action_interval=0.001, **options)
    control = episode(env, random_actions(env, 1))["control"][0]
    colours = actuator_colours(control / env.unwrapped.actuator_limit).reshape(segments, 16, 3)
    frame, scale = env.render(), 480 / WIDTH
    columns = 15 + 30 * np.arange(16)
    rows = len(frame) - LENGTH * scale * (1 - (np.arange(segments) + 0.5) / segments)
    assert_equal(frame[np.ix_(rows.astype(int), columns)], colours)
    floor = len(frame) - round((LENGTH + 0.015 * WIDTH) * scale)
    assert_equal(frame[floor, columns], colours[int(0.31 / LENGTH * segments)])


def test_a_body_seen_from_above_shows_its_segments_and_few_actuators_have_gauges(small):
    span = hydroenv.Span(length=2, planes=4, segments=2)
    keywords = {"spin_up": False, "actuator_lag": 0, "action_interval": 0.01}
    frames = []
    for gauges in (False, True):
        options = pictured(window=(-2, 6, -2, 2), size=400, gauges=gauges)
        episode(env := small({"span": span}, **keywords, **options), [[1, -1]])
        frames.append(env.render())
    assert_equal(frames[0][[25, 75], 100], actuator_colours(np.array([1, -1])))
    assert (frames[0][[25, 75], 300] == 250).all()  # A flat flow has no streamwise vorticity.
    changed = np.flatnonzero((frames[0] != frames[1]).any(axis=(1, 2)))
    assert len(changed) == 18 and changed[0] > len(frames[0]) - 30


def test_the_views_go_by_default_through_the_probes_and_the_middle_segment(channel):
    frames = []
    for options in [{}, {"field": "u", "view_y": 15 / 180, "slice_z": 0.5}, {"view_y": 0.5}]:
        (env := channel(**pictured(size=96, **options))).reset(seed=0)
        frames.append(env.render())
    assert_equal(frames[0], frames[1])
    assert (frames[0] != frames[2]).any()


@pytest.mark.parametrize(("view_y", "rows"), [(0.205, [12, 112]), (0.8, [12])])
def test_ticks_mark_where_the_views_cross_if_that_is_in_the_window(channel, view_y, rows):
    options = {"window": (0, 2, 0, 0.5), "size": COLUMNS, "slice_z": 0.125, "view_y": view_y}
    (env := channel(observation="control", **pictured(gauges=False, **options))).reset(seed=0)
    for column in (1, -2):
        is_black = (env.render()[:, column] == 0).all(axis=-1)
        assert np.flatnonzero(is_black).tolist() == [row + k for row in rows for k in (-1, 0, 1)]


def test_a_batch_gives_each_environments_own_frame(channel):
    envs, env = (channel(count, **pictured(size=(90, 70))) for count in (2, None))
    envs.reset(seed=0)
    env.reset(seed=1)
    assert env.render().shape == (70, 90, 3) and (envs.render()[0] != env.render()).any()
    assert_equal(envs.render()[1], env.render())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("window", [(1, 1.001, 0.5, 0.501), (-1e4, 1e4, -1, 1), None])
def test_the_smallest_frame_is_drawn_whatever_the_window(channel, window):
    (env := channel(**pictured(size=(16, 16), window=window))).reset(seed=0)
    assert env.render().shape == (16, 16, 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"view_y": 1.5}, "view_y must be from 0 to 1, not 1.5"),
        ({"slice_z": -0.1}, "slice_z must be from 0 to 0.8"),
        ({"slice_z": np.nan}, "slice_z must be a number"),
        ({"view_y": "wall"}, "view_y must be a number"),
        ({"field": "temperature"}, "no temperature"),
        ({"size": 2100}, "4,000,000 pixels"),
    ],
)
def test_a_spans_bad_options_are_refused_at_construction(channel, options, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        channel(render_options=options)


@pytest.mark.parametrize("options", [{"field": "w"}, {"view_y": 0}, {"slice_z": 0}])
def test_a_flow_without_a_span_refuses_a_spans_options(options):
    with pytest.raises(hydroenv.InputError, match="span"):
        make(render_options=options)
    with pytest.raises(hydroenv.InputError, match="span"):
        wrappers.Plotter(make(), **options)


def test_a_figure_has_both_views_and_bands_for_many_controls(channel):
    env = wrappers.Plotter(channel(), field="w", view_y=0.4, slice_z=0.1, size=400)
    controls = episode(env, random_actions(env, 2))["control"]
    figure, sim = env.figure(), env.unwrapped
    in_slice, above, _, friction, control = figure.axes
    assert above.axis() == approx((0, WIDTH, LENGTH, 0)) and friction.get_ylabel() == "$C_f$"
    x, y, _ = sim.mesh.points.T
    fine = grid(np.linspace(0, WIDTH, 200), 0.4, np.linspace(0, LENGTH, 80)[:, None])
    for axes, points in [(in_slice, grid(x, y, 0.1)), (above, fine)]:
        assert axes.collections[-1].zmax == approx(sim.field("velocity", points)[:, 2].max(), 0.01)
    (line,), (extremes, _) = control.lines, control.collections
    assert_equal(line.get_ydata()[1:], controls[:, 0])
    band = extremes.get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (controls.min(), controls.max())

    figure.savefig("still.png")
    drawn = figure.get_tightbbox()
    assert min(drawn.min) >= 0 and (drawn.max <= figure.get_size_inches()).all()
    env.animate("moving.gif")
    still, gif = np.array(Image.open("still.png").convert("RGB"), int), Image.open("moving.gif")
    errors = [np.abs(still - (gif.seek(i) or gif.convert("RGB")))[:200].mean() for i in range(3)]
    assert errors[2] < 1 and np.argmin(errors) == 2


def test_paraview_gets_a_volume_without_cracks_or_inverted_cells(channel):
    env = wrappers.ParaViewWriter(channel(), "frames")
    episode(env, random_actions(env, 1))
    frame = meshio.read("frames/episode-1/000001.vtu")
    cells = frame.cells_dict["tetra"]
    volumes = np.linalg.det(frame.points[cells[:, 1:]] - frame.points[cells[:, :1]]) / 6
    assert volumes.min() > 0 and volumes.sum() == approx(WIDTH * HEIGHT * LENGTH)
    faces = np.sort(cells)[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)
    faces, uses = np.unique(faces, axis=0, return_counts=True)
    sides = np.diff(frame.points[faces[uses == 1]], axis=1)
    surface = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2
    assert surface == approx(2 * (WIDTH * HEIGHT + WIDTH * LENGTH + HEIGHT * LENGTH))
    assert list(frame.point_data) == ["velocity", "pressure", "vorticity"]
    for name, values in frame.point_data.items():
        assert_allclose(values, env.unwrapped.field(name, frame.points), rtol=1e-6, atol=1e-9)


def arrays_in(path):
    with h5py.File(path) as file:
        file.visit((names := []).append)
        arrays = {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}
        return file.attrs["hydroenv_recording"], arrays


def test_a_recording_of_a_span_has_all_that_a_stored_one_of_format_2_has(channel):
    env = wrappers.Recorder(channel(shape=(2, 2)), "run.h5", fields=["velocity", "pressure"])
    episode(env, random_actions(env, 1))
    env.close()
    stored_format, stored = arrays_in(DATA / "recording-format-2.h5")
    new_format, new = arrays_in("run.h5")
    assert (stored_format, new_format) == (2, 3)
    for name in stored.keys() - {"settings"}:
        assert (new[name].shape, new[name].dtype) == (stored[name].shape, stored[name].dtype)
    assert_equal(new["mesh/cells"], stored["mesh/cells"])
    at_points = env.unwrapped.field("velocity", new["mesh/points"])
    assert_allclose(new["fields/velocity"][1], at_points, atol=1e-6)


def test_a_batch_with_imperfect_sensors_is_recorded(channel):
    def imperfect(env, kind=""):
        noisy = getattr(wrappers, f"{kind}SensorNoise")(env, 0.01)
        return getattr(wrappers, f"{kind}SensorDelay")(noisy, 1)

    envs = wrappers.VectorRecorder(imperfect(channel(2), "Vector"), "run.h5", fields="vorticity")
    episode(envs, actions := random_actions(envs, 2))
    envs.close()
    alone = episode(env := imperfect(channel()), actions[:, 1], seed=1)
    _, recorded = arrays_in("run.h5")
    assert_allclose(recorded["steps/observation"][1:, 1], alone["obs"], atol=1e-6)
    assert_allclose(recorded["fields/vorticity"][2, 1], env.unwrapped.field("vorticity"), atol=1e-5)


def test_a_stored_checkpoint_of_format_3_opens(channel):
    env = channel(shape=(2, 2), perturbation=0, start=DATA / "checkpoint-format-3.h5")
    _, info = env.reset(seed=0)
    _, recorded = arrays_in(DATA / "recording-format-2.h5")  # Of the run that saved it.
    assert_equal(info["control"], recorded["steps/info/control"][1])
    assert_allclose(env.unwrapped.field("velocity"), recorded["fields/velocity"][1], atol=1e-6)


def test_run_keeps_everything_under_opposition_control(cli, channel):
    probes = grid(np.linspace(0.1, 2.6, 16), 0.1, np.linspace(0.1, 0.7, 4)[:, None])
    np.savetxt("p.csv", probes, delimiter=",")
    options = {"field": "w", "size": 256, "slice_z": 0, "view_y": 0.5}
    env = channel(probes=probes, **pictured(**options))
    flags = "--no-spin-up --perturbation 0.3 --time 0.1 --probes p.csv --policy pd --kp 5"
    flags += " --record velocity --animate --video --figure png --plot --paraview --checkpoint"
    cli(f"run tests/Own-v0 {flags} --sensor v' --field w --size 256 --slice-z 0 --view-y 0.5")
    folder = Path("runs/Own-1")
    assert names_in(folder) == [
        *["animation.gif", "animation.mp4", "checkpoint.h5", "episode-1", "episode-1.pvd"],
        *["figure.png", "input-probes.csv", "plot.png", "recording.h5", "run.json"],
    ]
    assert json.loads((folder / "run.json").read_text())["settings"]["slice_z"] == 0
    _, recorded = arrays_in(folder / "recording.h5")
    observations, actions = recorded["steps/observation"], recorded["steps/action"][1:]
    assert_allclose(actions, (-5 * observations[:-1, 1::2]).clip(-1, 1), atol=1e-6)
    assert_equal(episode(env, actions)["obs"], observations[1:])
    with Image.open(folder / "animation.gif") as gif:
        assert np.abs(env.render().astype(int) - (gif.seek(1) or gif.convert("RGB"))).mean() < 3
    resumed = channel(probes=probes, perturbation=0, start=folder / "checkpoint.h5")
    assert_equal(episode(resumed, actions)["reward"], play(env, actions)["reward"])


def test_an_evaluation_is_drawn(register):
    id = register(little_channel())
    hydroenv.evaluate(id, "none", episodes=2, steps=2, spin_up=False, plot="first.svg")
    picture = Path("first.svg").read_text(encoding="utf-8")
    assert picture.count("<image") == 5  # Two views of each run, and one colour bar.


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("# mine\n1 2\n4 5\n", [[1, 2], [4, 5]]),
        ("name;Z [D];x;y\na;3,5;1;2\n", [[1, 2, 3.5]]),
        ("Points:0,Points:1,Points:2,u\n1,2,3,9\n", [[1, 2, 3]]),
        ("x,y,depth\n1,2,3\n", [[1, 2]]),
    ],
)
def test_a_spans_probes_have_a_z_or_none(text, points):
    (path := Path("p.csv")).write_text(text)
    assert read_probes(path, in_span=True) == points


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,5\n", "line 2 has 2 entries, not 3"),
        ("1,2\n4,5,6\n", "line 2 has 3 entries, not 2"),
        ("0,1,2,3\n", "line 1 has 4 entries, not 3: .* x, y and z"),
        ("x,y,z\n1,2,\n", "line 2 has 2 entries, not 3"),
    ],
)
def test_a_spans_ragged_probes_are_refused(text, cause):
    (path := Path("p.csv")).write_text(text)
    with pytest.raises(hydroenv.InputError, match=cause):
        read_probes(path, in_span=True)
