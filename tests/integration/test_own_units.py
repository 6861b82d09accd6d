"""A flow in the user's own units: its files, pictures, evaluations, commands and errors."""

import pickle
import re
import xml.etree.ElementTree as ET
from dataclasses import replace
from pkgutil import resolve_name

import gymnasium as gym
import h5py
import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import episode, figure, flow_of, play, random_actions
from twins import (
    METRES,
    MILLIMETRES,
    SCALED,
    Units,
    assert_round_off,
    channel_mesh,
    cylinder_with_jets,
    driven_span,
    made,
    units_of_values,
)

import hydroenv
from hydroenv import Flow, Heat, InputError, Mesh, Scales, shapes
from hydroenv.config.config import Config
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.spec.meshing import triangulate
from hydroenv.training import METHODS
from hydroenv.wrappers import Plotter

L, U = METRES
T = METRES.T
ID = "tests/Twin-v0"
SLOW_AND_SMALL = Units(3e-4, 2e-5)


@pytest.fixture(scope="module")
def path(small_flow):
    return small_flow.meshes["small"]


@pytest.fixture(scope="module")
def flow(path):
    return cylinder_with_jets(path, METRES)


def without_scales(flow, **changes):
    return replace(flow, scales=None, viscosity=None, reynolds=20, **changes)


def channel(units, **changes):
    parabola = {"left": lambda x, y: (6 * units.U * y / units.L * (1 - y / units.L), 0)}
    declared = {"inflow": parabola, "walls": ["bottom", "top"], "outlets": ["right"]}
    declared |= units.fluid(reynolds=20)
    return Flow(meshes={"only": channel_mesh(4, units)}, **declared | changes)


def test_a_cylinder_in_metres_is_refused_with_the_line_that_makes_it_right():
    built_in = flow_of("CylinderRotary")
    mesh = Mesh(built_in.meshes["coarse"], scale=0.01)
    in_metres = replace(built_in, meshes={"only": mesh}, inflow={"inlet": lambda x, y: (0.01, 0)})
    line = "scales=hydroenv.Scales(length=0.01, speed=0.01)"
    with pytest.raises(InputError, match=re.escape(line)):
        made(in_metres, ID)

    # The flow shares the starts that ship for its twin.
    env = made(replace(in_metres, scales=Scales(0.01, 0.01)), ID, spin_up=True)
    actions = random_actions(env, 2)
    run = episode(env, actions)
    twins_run = episode(gym.make("hydroenv/CylinderRotary-v0"), actions)
    for name in ("drag", "lift", "reward"):
        assert_round_off(run[name], twins_run[name])


@pytest.mark.parametrize(
    ("length", "speed"),
    [(0.1, 1), (10, 1), (1, 0.1), (1, 10), (0.02, 1.5), (25, 300), (3e-5, 2e-3)],
)
def test_a_body_or_a_stream_far_from_1_needs_scales(path, length, speed):
    flow = cylinder_with_jets(path, Units(length, speed))
    with pytest.raises(InputError, match=re.escape(f"Scales(length={length:g}, speed={speed:g})")):
        triangulate(without_scales(flow), flow.meshes["small"])
    triangulate(flow, flow.meshes["small"])


@pytest.mark.parametrize(("length", "speed"), [(0.2, 1), (5, 1), (1, 0.3), (1, 5)])
def test_sizes_and_speeds_of_order_1_need_no_scales(path, length, speed):
    flow = without_scales(cylinder_with_jets(path, Units(length, speed)))
    assert len(triangulate(flow, flow.meshes["small"]).cells) > 500


def test_a_flow_without_a_body_is_judged_by_its_domain_and_its_drive():
    with pytest.raises(InputError, match=r"0\.013 across.*Scales\(length=0\.013, speed=0\.555\)"):
        made(without_scales(channel(METRES)), ID)
    with pytest.raises(InputError, match=r"mean speed of 153.*Scales\(length=23, speed=153\)"):
        made(without_scales(driven_span(MILLIMETRES)), ID)
    slow = without_scales(channel(Units(1, 0.01)))
    with pytest.raises(InputError, match=r"speed of 0\.015"):
        made(slow, ID)
    made(replace(slow, force=lambda x, y: (0.4, 0)), ID)
    made(channel(SCALED, bodies=["bottom"]), ID)


def test_scales_in_other_units_than_the_mesh_are_refused(flow):
    with pytest.raises(InputError, match=r"length of 13 .* measures 0\.013 .*same units"):
        made(replace(flow, scales=Scales(1000 * L, U)), ID)


def test_a_viscosity_needs_no_scales():
    assert made(channel(SCALED, reynolds=None, viscosity=1 / 49), ID).unwrapped.reynolds == 49


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reynolds": 20}, "`reynolds` or `viscosity`, and not both"),
        ({"viscosity": None}, "needs `reynolds`, or its kinematic `viscosity`"),
        ({"viscosity": 0}, "viscosity must be a positive number"),
        ({"scales": (L, U)}, "scales must be a Scales"),
        ({"reynolds_length": L}, "leave out reynolds_length"),
        (
            {"inflow": {}, "heat": Heat(prandtl=1, temperatures={"top": 1}), "outlets": []},
            "g . beta",
        ),
    ],
)
def test_bad_declarations_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        channel(METRES, **changes)


@pytest.mark.parametrize("length", [0, -1, np.nan, np.inf, "1 cm", 1e-12])
def test_bad_scales_are_refused(length):
    with pytest.raises(InputError, match="scales' length must be"):
        Scales(length=length, speed=1)


def test_a_built_in_profile_for_one_size_is_refused():
    built_in = flow_of("ChannelCylinderJets")
    mesh = Mesh(built_in.meshes["coarse"], scale=0.1)
    with pytest.raises(InputError, match="with scales, give a profile of your own"):
        made(replace(built_in, meshes={"only": mesh}, scales=Scales(0.1, 1)), ID)


def test_errors_name_the_users_places_and_times(flow):
    with pytest.raises(InputError, match=r"probe at \(0\.006, 0\) is not in the fluid"):
        made(flow, ID, observation={"pressure": [(0.006, 0)]})
    with pytest.raises(InputError, match=r"action of 0\.007 takes .* of 0\.0007\."):
        made(flow, ID, action_interval=0.007, max_dt=0.0007, max_substeps=2)
    with pytest.raises(InputError, match="perturbation must be at most 37"):
        made(flow, ID, perturbation=38)
    with pytest.raises(InputError, match=r"top are -0\.039, 0\.065, -0\.026, 0\.026"):
        made(flow, ID, render_options={"window": (1, 3, -1, 1)})
    mesh = flow.meshes["small"]
    gap = {**mesh.boundaries, "outlet": lambda x, y: (x > 4.999 * L) & (y > -1.5 * L)}
    with pytest.raises(InputError, match=r"boundary at \(0\.065, -0\.02\d+\) belongs to none"):
        made(flow, ID, mesh=replace(mesh, boundaries=gap))

    gust = replace(flow.disturbances[0], signal=lambda time, rng: 0 if time < 0.002 else np.nan)
    env = made(replace(flow, disturbances=[gust]), ID)
    env.reset(seed=0)
    with pytest.raises(InputError, match=rf"<lambda> must .* at time {0.075 * T:g}\."):
        env.step(np.zeros(3))
    with pytest.raises(InputError, match=r"point at \(0\.001, 0\.002\)"):
        env.unwrapped.field("pressure", [(0.001, 0.002)])


def test_a_closed_flow_that_fills_names_the_users_volume():
    closed = channel(METRES, walls=["bottom", "top", "right"], outlets=[])
    with pytest.raises(InputError, match=f"lets in {U * L:.3g}"):
        made(closed, ID)


def test_a_profile_sees_the_coordinates_as_the_user_wrote_them():
    heights = []

    def inflow(x, y):
        heights.extend(y)
        return 0.7, 0

    lines = np.arange(8) / 100
    mesh = hydroenv.geometry.rectangle.rectangle(lines, lines)
    made(channel(Units(0.03, 0.7), inflow={"left": inflow}), ID, mesh=mesh)
    near_a_line = [y for y in heights if np.isclose(y, lines).any()]
    assert set(near_a_line) == set(lines)


def test_a_checkpoint_and_a_pickle_go_on_to_the_bit(flow, register, tmp_path):
    keywords = {"perturbation": 0.1 * U, "action_interval": 0.07 * T, "actuator_lag": 0.3 * T}
    env = gym.make(register(flow), spin_up=False, observation=["velocity", "time"], **keywords)
    actions = random_actions(env, 2)
    episode(env, actions)
    env.unwrapped.save(tmp_path / "run.h5")
    copies = [hydroenv.load_checkpoint(tmp_path / "run.h5"), pickle.loads(pickle.dumps(env))]
    expected = play(env, actions)
    for copy in copies:
        assert_equal(play(copy, actions), expected)
    with h5py.File(tmp_path / "run.h5") as file:
        assert (file["scales/length"][()], file["scales/speed"][()]) == (L, U)
        assert file["time"][0] == approx(0.14)


@pytest.mark.slow
def test_an_evaluation_equals_its_twins(path, register, tmp_path):
    results = []
    for units in (METRES, SCALED):
        id = register(replace(cylinder_with_jets(path, units), objective="energy", lift_weight=0))
        plot = tmp_path / "plot.svg" if units == METRES else None
        keywords = {"spin_up": False, "precision": "double", "quantities": "power", "plot": plot}
        results.append(hydroenv.evaluate(id, lambda _: [0.5, 0.2, -0.3], 2, steps=4, **keywords))
    ours, twins = results
    assert ours.window == approx((0.2 * T, 0.4 * T))
    assert ours.keywords["perturbation"] == 0.01 * U
    assert ours.departures == twins.departures
    for name in ("score", "saving", "net_saving"):
        assert getattr(ours, name) == approx(getattr(twins, name), rel=1e-7)
    assert ours.controlled["cost"].mean / (U * L) ** 2 == approx(twins.controlled["cost"].mean)
    # A formula's source is in a comment, and a plain label in a text element.
    labels = re.findall(r"(?:<!-- |>)([^<>]+)(?: -->|</text>)", (tmp_path / "plot.svg").read_text())
    assert {"$x$", "vorticity", "energy", "time $t$"} <= set(labels)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ppo", "gradient"])
def test_a_training_learns_its_twins_policy(register, method):
    actions = []
    for units in (SLOW_AND_SMALL, SCALED):
        jet = hydroenv.Actuator(boundary="top", profile=lambda x, y: 1, limit=units.U)
        observation = [{"pressure": [(units.L, units.L / 2)]}, "shear", "control"]
        changes = {"actuators": [jet], "observation": observation, "action_interval": units.T / 10}
        flow = replace(pulsating_channel(units), max_dt=units.T / 20, **changes)
        batch = Hyperparameters(
            steps=48, num_envs=2, rollout_steps=8, episode_steps=16, minibatch=8
        )
        training = resolve_name(METHODS[method])(register(flow), Config(spin_up=False), batch, 0)
        while not training.is_finished:
            training.update(lambda: None)
        actions.append(training.policy()(np.array([3 * units.U**2, 20 * units.U, 0.1 * units.U])))
    assert abs(actions[1]) > 1e-4
    assert actions[0] == approx(actions[1], rel=1e-3)


def test_a_figure_has_the_users_axes(flow):
    env = Plotter(made(flow, ID), field="u")
    episode(env, random_actions(env, 2))
    field_axes, colour_bar, *_, last_panel = env.figure().axes
    assert field_axes.get_xlim() == approx((-L, 3 * L))
    assert field_axes.get_title("left") == f"$t$ = {0.2 * T:.4f}"
    assert last_panel.get_xlim() == approx((0, 0.2 * T))
    assert U < colour_bar.get_ylim()[1] < 2 * U


@pytest.mark.slow
def test_a_run_writes_the_users_units_and_repeats(flow, register, cli, tmp_path):
    id = register(flow)
    (tmp_path / "taps.csv").write_text(f"x,y\n{2 * L},0\n")
    flags = f"--no-spin-up --time {0.4 * T} --action-interval {0.2 * T} --perturbation {0.1 * U}"
    files = "--record velocity --paraview --observation velocity --probes taps.csv"
    printed = cli(f"run {id} {flags} {files} --policy pd --kp 3 --sensor v_0")
    assert f"from time {0.2 * T:g} to {0.4 * T:g}" in printed

    (folder,) = [record.parent for record in tmp_path.rglob("recording.h5")]
    times = [
        float(frame.get("timestep")) for frame in ET.parse(folder / "episode-1.pvd").iter("DataSet")
    ]
    assert times == approx([0, 0.2 * T, 0.4 * T])
    frame = meshio.read(folder / "episode-1" / "000002.vtu")
    is_inlet = frame.points[:, 0] == frame.points[:, 0].min()
    assert_allclose(frame.points[is_inlet, 0], -3 * L)
    assert_allclose(frame.point_data["velocity"][is_inlet, 0], U, rtol=1e-6)
    with h5py.File(folder / "recording.h5") as file:
        assert_equal(file["mesh/points"][()], frame.points[:, :2])
        assert_equal(file["fields/velocity"][-1], frame.point_data["velocity"][:, :2])
        assert_equal(file["steps/info/time"][()], times)
    assert figure("mean drag", cli("repeat", folder)) == figure("mean drag", printed)


def pulsating_channel(units):
    pulse = hydroenv.Disturbance(
        boundary="left",
        profile=channel(units).inflow["left"],
        signal=lambda time, rng: 0.1 * np.sin(np.pi * time / units.T),
    )
    return channel(units, disturbances=[pulse], shear="bottom")


@pytest.mark.slow
def test_a_check_equals_its_twins(register):
    keywords = {"refinements": [2], "episodes": 1, "steps": 48, "precision": "double"}
    ours, twins = (
        hydroenv.check(register(pulsating_channel(units)), spin_up=False, **keywords)
        for units in (SLOW_AND_SMALL, SCALED)
    )
    assert ours.window == approx(SLOW_AND_SMALL.T * np.array(twins.window))
    unit_by_name = units_of_values(SLOW_AND_SMALL)
    for name in ("energy", "shear", "strouhal"):
        scaled = np.array(ours.estimates[name]) / unit_by_name.get(name, 1)
        assert scaled == approx(twins.estimates[name], rel=1e-6)


def test_a_weak_signal_has_its_amplitude_and_its_strouhal_number(register, cli):
    figures = []
    for units in (SLOW_AND_SMALL, SCALED):
        id = register(pulsating_channel(units))
        printed = cli(f"run {id} --no-spin-up --time {16 * units.T}")
        figures.append(
            [figure("shear amplitude", printed) / units.U, figure("Strouhal number", printed)]
        )
    assert figures[0] == approx(figures[1], abs=1e-4)
    assert figures[0][1] == approx(0.5, rel=0.01)


@pytest.mark.slow
def test_eigenvalues_are_in_the_users_time(register, cli):
    rows = []
    for units in (MILLIMETRES, SCALED):
        id = register(channel(units))
        printed = cli(
            f"stability {id} --count 1 --shift {-0.5 / units.T} --wavenumber {2 / units.L}"
        )
        wavenumber, growth_rate, frequency = map(float, printed.splitlines()[-1].split())
        rows.append([wavenumber * units.L, growth_rate * units.T, frequency * units.T])
    assert rows[0] == approx(rows[1], abs=1e-4)
    assert rows[0][1] < -0.1


@pytest.mark.slow
def test_a_refined_mesh_around_a_body_equals_its_twin():
    meshes = []
    for units in (Units(3e-5, 2e-3), SCALED):
        box = units.L * np.array([-3, 5, -2, 2])
        mesh = hydroenv.mesh_around({"body": shapes.circle(units.L)}, reynolds=20, box=box)
        flow = Flow(
            meshes={"only": mesh},
            **units.fluid(reynolds=20),
            inflow={"inlet": lambda x, y, speed=units.U: (speed, 0)},
            slip=["sides"],
            outlets=["outlet"],
            walls=["body"],
            bodies=["body"],
        )
        env = made(flow, ID, refine=1.5)
        meshes.append((len(env.unwrapped.mesh.cells), env.reset(seed=0)[1]["drag"]))
    assert meshes[0] == approx(meshes[1], rel=1e-9)


def test_a_checkpoint_is_loaded_only_in_its_own_scales(register, tmp_path):
    path = tmp_path / "run.h5"
    env = gym.make(register(channel(METRES)), spin_up=False)
    env.reset(seed=0, options={"start": "rest"})
    env.unwrapped.save(path)
    id = register(channel(Units(L, U / 2)))
    with pytest.raises(InputError, match=r"speed of 0\.37, but the flow now has 0\.013 and 0\.185"):
        hydroenv.load_checkpoint(path)
    slower = gym.make(id, spin_up=False, start=path)
    slower.reset(seed=0)
    velocity = env.unwrapped.field("velocity")
    assert_allclose(slower.unwrapped.field("velocity"), velocity / 2, atol=1e-9)
