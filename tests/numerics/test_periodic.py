"""Periodic boundaries, and what drives a periodic flow."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import assert_engines_agree, assert_near, differences, episode, total_of

import hydroenv
from hydroenv.geometry.rectangle import rectangle

ENGINES = ("compiled", "firedrake")
BLOWING = hydroenv.Actuator(
    boundary="bottom", profile=lambda x, y: (0, np.sin(np.pi * x)), limit=0.3, lag=0.05
)
CHANNEL = hydroenv.Flow(
    meshes={"channel": rectangle(np.linspace(0, 2, 9), np.linspace(0, 1, 7))},
    reynolds=20,
    walls=["bottom", "top"],
    periodic=[("left", "right")],
    actuators=[BLOWING],
    bodies=["bottom", "top"],
    observation="forces",
    action_interval=0.1,
)
DRIVES = {"force": {"force": lambda x, y: (0.6, 0)}, "flow_rate": {"flow_rate": 1.0}}


@pytest.fixture
def periodic(register):
    def made(changes, **keywords):
        id = register(dataclasses.replace(CHANNEL, **changes))
        return gym.make(id, spin_up=False, **keywords).unwrapped

    return made


def box(cells):
    line = np.linspace(0, 2 * np.pi, cells + 1)
    stirrer = hydroenv.Actuator(boundary=None, profile=lambda x, y: (0, np.cos(x)), limit=1)
    return {
        "meshes": {"box": rectangle(line, line)},
        "walls": [],
        "bodies": [],
        "periodic": [("left", "right"), ("bottom", "top")],
        "actuators": [stirrer],
        "observation": "control",
    }


@pytest.mark.parametrize("drive", DRIVES)
def test_a_channel_has_poiseuilles_flow(periodic, drive):
    sim = periodic(DRIVES[drive])
    run, y = episode(sim, [0.0] * 2), sim.mesh.points[:, 1]
    assert_allclose(sim.field("velocity"), np.column_stack([6 * y * (1 - y), 0 * y]), atol=1e-9)
    assert_allclose(run["drag"], 2 * 2 * 6 / 20, rtol=1e-9)


def test_the_flow_rate_holds_under_actions_where_a_force_lets_it_fall(periodic):
    rates = {}
    for drive, changes in DRIVES.items():
        sim = periodic(changes)
        episode(sim, [1.0] * 10)
        rates[drive] = (sim.mesh.mass_matrix @ sim.field("velocity"))[:, 0].sum() / 2
    assert rates["flow_rate"] == approx(1, abs=1e-12) and rates["force"] < 0.999


@pytest.mark.slow
@pytest.mark.parametrize("changes", [DRIVES["flow_rate"], box(6) | DRIVES["force"]])
def test_the_engines_and_the_gradients_agree(periodic, changes):
    changes = changes | {"force": lambda x, y: (np.sin(y), 0)}
    ours, plain = (periodic(changes, engine=engine) for engine in ENGINES)
    actions = np.array([0.8, -0.5])
    assert_engines_agree(ours, plain, actions, perturbation=0.2)
    gradient = ours.gradient(actions)[1]
    assert_near(gradient, differences(lambda x: total_of(ours, x), actions), 1e-6)
    assert_near(plain.gradient(actions)[1], gradient, 1e-7)


def test_a_taylor_green_vortex_drifts_across_the_seams_as_it_decays(periodic):
    def exact(x, y, time=0):
        x, y, size = x - time, y - 0.5 * time, np.exp(-2 * time / 20)
        return 1 + size * np.sin(x) * np.cos(y), 0.5 - size * np.cos(x) * np.sin(y)

    errors = []
    for cells in (12, 24):
        sim = periodic(box(cells))
        episode(sim, [0.0] * 10, start=exact)
        errors.append(np.std(sim.field("velocity").T - exact(*sim.mesh.points.T, 1)))
    assert errors[1] < min(errors[0] / 6, 0.004)


def test_a_field_is_the_same_on_both_sides_of_a_seam(periodic):
    sim = periodic(DRIVES["force"])
    episode(sim, [1.0], perturbation=0.3)
    for name in ("velocity", "pressure", "vorticity"):
        left, right = sim.field(name, [(0, 0.27), (2, 0.27)])
        assert left == approx(right, abs=1e-12) and np.any(left)


def skewed(shift):
    mesh = rectangle(np.linspace(0, 2, 9), np.linspace(0, 1, 7))
    x, y = mesh.source.points.T
    y += shift * (x == 2) * y * (1 - y)
    return {"meshes": {"skewed": hydroenv.Mesh(mesh.source, mesh.boundaries)}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (skewed(0.1), r"'left' and 'right' must match.*\(0, 0.5\).*Periodic Curve"),
        ({"walls": ["bottom", "right"], "bodies": [], "periodic": [("left", "top")]}, "rotated"),
        ({"meshes": {"thin": rectangle(np.arange(3.0), np.arange(3) / 2)}}, "three cells"),
        ({"periodic": ["left", "right"]}, "one or two pairs"),
        ({"periodic": [("left", "top")]}, "two conditions"),
        ({"periodic": [], "flow_rate": 1}, "needs periodic"),
        ({"homogeneous": "no"}, "homogeneous must be"),
        ({"flow_rate": "fast"}, "flow_rate must be a number"),
    ],
)
def test_sides_that_cannot_be_joined_are_refused(periodic, changes, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        periodic(changes)
