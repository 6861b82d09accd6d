"""Slip walls at any angle, and bodies of several walls or beside others."""

import dataclasses

import gymnasium as gym
import meshing
import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import assert_near, differences, episode, total_of

import hydroenv
from verification.steady import Steady


@pytest.mark.slow
def test_the_whole_geometry_turned_gives_the_force_turned(small_flow, register):
    angle, results = np.radians(30), []
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    contents = meshio.read(small_flow.meshes["small"])
    contents.points[:, :2] = contents.points[:, :2] @ turn.T
    turned = dataclasses.replace(
        small_flow,
        meshes={"turned": hydroenv.Mesh(contents)},
        inflow={"inlet": lambda x, y: turn[:, 0]},
    )
    for flow, engine in [(small_flow, "compiled"), (turned, "compiled"), (turned, "firedrake")]:
        env = gym.make(register(flow), spin_up=False, engine=engine, quantities="torque")
        run = episode(env, [0.0, 1.0, -0.5])
        forces = np.column_stack([run["drag"], run["lift"]]) @ (
            turn if flow is turned else np.eye(2)
        )
        results.append([*forces.flat, *run["torque"]])
        if flow is turned:
            results[-1] = results[-1], env.unwrapped.gradient([0.3, 0.1])[1]
    expected, (ours, gradient), (plain, taped) = results
    assert_allclose([ours, plain], [expected, expected], atol=1e-8)
    assert_near(taped, gradient, 1e-7)


def test_a_curved_wall_may_slip(small):
    changes = {"walls": [], "slip": ["sides", "cylinder"], "bodies": [], "shear": None}
    changes["actuators"] = [hydroenv.Actuator(boundary=None, profile=lambda x, y: (y, x), limit=1)]
    probes = 0.5 * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
    sim = small(
        changes, spin_up=False, lift_weight=0, observation="velocity", probes=probes
    ).unwrapped
    at_wall = episode(sim, [0.0])["obs"][0].reshape(-1, 2)
    assert_allclose((at_wall * probes).sum(axis=1), 0, atol=1e-6)
    assert at_wall[0, 0] > 1
    actions = np.array([0.3, -0.2])
    assert_near(sim.gradient(actions)[1], differences(lambda x: total_of(sim, x), actions), 1e-6)


def split(flow, **parts):
    """With the cylinder cut into several walls."""
    boundaries = {name: place for name, place in meshing.PLACES.items() if name != "cylinder"}
    mesh = hydroenv.Mesh(flow.meshes["small"], boundaries | parts)
    actuator = dataclasses.replace(flow.actuators[0], boundary=list(parts))
    changes = {"meshes": {"split": mesh}, "walls": list(parts), "shear": None, "bodies": []}
    return dataclasses.replace(flow, actuators=[actuator], **changes)


PARTS = {
    "jet": lambda x, y: abs(x) < 0.2 and 0 < y < 1,
    "rest": lambda x, y: np.hypot(x, y) < 1 and not (abs(x) < 0.2 and y > 0),
}


def test_several_walls_make_one_body_and_the_parts_add_up(small, small_flow, register):
    keywords = {"spin_up": False, "quantities": "torque"}
    whole = episode(small(**keywords), [1.0])
    bodies = [["jet", "rest"], *(hydroenv.Body(boundary=name, centre=(0, 0)) for name in PARTS)]
    flow = dataclasses.replace(split(small_flow, **PARTS), bodies=bodies)
    run = episode(gym.make(register(flow), **keywords), [1.0])
    for name in ("drag", "lift", "torque"):
        together, jet, rest = run[name][0]
        assert [together, jet + rest] == approx([whole[name][0]] * 2, abs=1e-6)
        assert abs(jet) > 0.01


def test_the_torque_is_about_the_centre_that_is_given(small):
    bodies = ["cylinder", hydroenv.Body(boundary="cylinder", centre=(1, 2))]
    run = episode(small({"bodies": bodies}, spin_up=False, quantities="torque"), [1.0])
    (about_centroid, elsewhere), drag, lift = run["torque"][0], run["drag"][0, 0], run["lift"][0, 0]
    assert elsewhere == approx(about_centroid + 2 * drag - lift, abs=1e-5)


@pytest.mark.parametrize("viscosity", [1, 0.05])
def test_a_body_that_touches_another_wall_has_its_own_force_alone(viscosity):
    """A stretch of the floor under Poiseuille's flow, which the elements hold exactly."""
    x, y = np.meshgrid(np.linspace(0, 4, 9), np.linspace(0, 1, 4), indexing="ij")
    corners = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1) + np.array([0, 4, 5, 1])
    mesh = hydroenv.Mesh(
        meshio.Mesh(np.column_stack([x.flat, y.flat]), {"quad": corners}),
        {
            "inlet": lambda x, y: x == 0,
            "outlet": lambda x, y: x == 4,
            "plate": lambda x, y: y == 0 and x < 1.5,
            "walls": lambda x, y: y == 1 or (y == 0 and x > 1.5),
        },
    )
    flow = hydroenv.Flow(
        meshes={"only": mesh},
        reynolds=1 / viscosity,
        inflow={"inlet": lambda x, y: (y * (1 - y), 0)},
        walls=["plate", "walls"],
        outlets=["outlet"],
        actuators=[hydroenv.Actuator(boundary="plate", profile=lambda x, y: (1, 0), limit=1)],
        bodies=["plate"],
        observation="forces",
        action_interval=1,
    )
    (drag,), (lift,) = Steady(flow, "only").forces()
    mean_pressure = 2 * viscosity * (4 - 0.75)
    assert [drag, lift] == approx([2 * 1.5 * viscosity, -2 * 1.5 * mean_pressure], rel=1e-9)
