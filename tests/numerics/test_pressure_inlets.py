"""The profile that enters through a pressure inlet: a duct holds it, or else it is checked."""

from dataclasses import replace

import gymnasium as gym
import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import assert_engines_agree, assert_near, episode, linear_response, physics_of

import hydroenv
from hydroenv import Actuator, Disturbance, SolverError, SolverWarning, Span
from hydroenv.fem.inlet_profiles import free_inlets
from verification.openings import ID, environment
from verification.pressures import (
    HEIGHT,
    drag_under_inflow,
    past_a_square,
    pressure_channel,
    square_in_channel,
)

ACTIONS = np.array([[0.8], [-0.5]])


def pump(boundary="left", limit=1, profile=lambda x, y: 1):
    return Actuator(boundary=boundary, acts_on="pressure", profile=profile, limit=limit)


def tee(keywords=None, turn=0.0, **declared):
    """Return a channel from "left" to "right", with a branch that leads down to "branch"."""
    x, y = np.meshgrid(np.linspace(0, 5, 16), np.linspace(-2, 1, 10))
    corners = np.arange(x.size).reshape(x.shape)[:-1, :-1].ravel()
    quads = corners[:, None] + [0, 1, 17, 16]
    points = (x + 1j * y).ravel()
    centres = points[quads].mean(axis=1)
    quads = quads[(centres.imag > 0) | (abs(centres.real - 2.5) < 0.5)]
    rotation = np.exp(1j * turn)

    def end(x, y):
        point = (x + 1j * y) / rotation
        ends = [point.real < 1e-6, point.real > 5 - 1e-6, point.imag < 1e-6 - 2]
        return np.select(ends, ["left", "right", "branch"], "")

    def is_on_wall(x, y):
        point = (x + 1j * y) / rotation
        sides = [point.imag, point.imag - 1, abs(point.real - 2.5) - 0.5]
        return np.abs(sides).min(axis=0) < 1e-6

    boundaries = {
        name: lambda x, y, name=name: end(x, y) == name for name in ("left", "right", "branch")
    }
    turned = rotation * points
    source = meshio.Mesh(np.column_stack([turned.real, turned.imag]), [("quad", quads)])
    mesh = hydroenv.Mesh(source, boundaries | {"walls": is_on_wall})
    return environment(mesh, keywords, **{"reynolds": 30, "walls": ["walls"]} | declared)


def two_ducts(keywords=None, **declared):
    outlets = {"left": 2, "branch": 2, "right": 0}
    keywords = {"action_interval": 0.05, "cost": {"energy": 1, "drag": 1}} | (keywords or {})
    parts = {"outlets": outlets, "actuators": [pump()], "bodies": ["walls"], "turn": 0.4}
    return tee(keywords, **parts | declared)


@pytest.mark.slow
def test_a_square_behind_a_pressure_inlet_has_the_drag_that_a_parabolic_inflow_gives():
    """Without the duct, the steady flow ends near Re 20, with a drag that is a fifth too low."""
    under_pressure, under_inflow = past_a_square(distance=2, reynolds=100, cells=3)
    assert under_pressure == approx(under_inflow, rel=1e-3)


@pytest.mark.filterwarnings("ignore:The mesh .* does not resolve")
@pytest.mark.parametrize("precision", ["single", "double"])
def test_the_profile_stays_parabolic_while_a_square_sheds_vortices(precision):
    env = square_in_channel(2, 100, 3, {"precision": precision}, outlets={"left": 0.65, "right": 0})
    steps = episode(env, np.zeros((240, 0)), perturbation=0.5)
    assert np.ptp(steps["lift"][-40:]) > 0.3
    y = np.linspace(0, HEIGHT, 11)
    velocity = env.field("velocity", np.column_stack([0 * y, y]))
    parabola = 4 * y * (HEIGHT - y) / HEIGHT**2
    assert_allclose(velocity / velocity[5, 0], np.outer(parabola, [1, 0]), atol=0.02)


@pytest.mark.filterwarnings("ignore:The mesh .* does not resolve")
def test_a_square_behind_a_pump_has_the_drag_that_a_parabolic_inflow_gives():
    """With no steady pressure, the wake leaves through a duct too."""
    env = square_in_channel(2, 20, 2, outlets=["left", "right"], actuators=[pump(limit=2)])
    drag = episode(env, np.ones((240, 1)))["drag"][-1]
    assert drag == approx(drag_under_inflow(env, 2, 20, 2), rel=2e-3)


@pytest.mark.slow
def test_the_channel_cylinder_spins_up_under_a_pressure():
    """A parabolic inflow of the same flow rate gives the drag 2.679 on this mesh."""
    flow = hydroenv.get_flow("ChannelCylinderJets")
    gym.registry.pop(ID, None)
    hydroenv.register(ID, replace(flow, inflow={}, outlets={"inlet": 0.55, "outlet": 0}))
    assert gym.make(ID).unwrapped.baseline["drag"] == approx(2.679, rel=0.005)


def test_a_duct_adds_no_inertia_to_a_flow_that_starts_from_rest():
    env = pressure_channel(8, 100, 0.32)
    assert physics_of(env).ducts
    episode(env, np.zeros((20, 0)), start="rest")
    y = np.linspace(0, 1, 9)
    odd = np.pi * np.arange(1, 200, 2)[:, None]
    exact = (32 / odd**3 * np.sin(odd * y) * (1 - np.exp(-(odd**2) * 5 / 100))).sum(axis=0)
    assert_allclose(env.field("velocity", np.column_stack([0 * y, y]))[:, 0], exact, atol=1e-3)


@pytest.mark.slow
def test_the_torch_engine_agrees_on_two_ducts_and_on_their_gradient():
    """`test_open_boundaries.py` holds all engines equal on one duct."""
    ours = two_ducts()
    other = two_ducts({"engine": "torch"})
    assert len(physics_of(ours).ducts) == 2
    assert_engines_agree(ours, other, ACTIONS, perturbation=0.5)
    assert_near(other.gradient(ACTIONS)[1], ours.gradient(ACTIONS)[1], 1e-7)


def test_the_linear_model_has_the_ducts():
    sensors = {"observation": ["velocity", "forces"], "probes": [(0.05, 0.2), (1, 1)]}
    env = two_ducts({"max_dt": 0.05 / 100}, **sensors)
    actions = 0.01 * ACTIONS
    ahead, back = (episode(env, sign * actions)["obs"] for sign in (1, -1))
    predicted = linear_response(env, actions, interval=0.05)
    sizes = np.abs(predicted).max(axis=0)
    assert (np.abs((ahead - back) / 2 - predicted) < 0.02 * sizes + 1e-6).all()


def test_a_batch_and_a_span_have_the_ducts():
    actions = np.array([[1.0], [-1.0]])
    keywords = {"max_dt": 0.05 / 20}
    alone = episode(two_ducts(keywords), actions)["drag"]
    batch = gym.make_vec(ID, num_envs=2, spin_up=False, action_interval=0.05, **keywords)
    together = episode(batch, actions[:, None] * np.array([[1], [0.3]]))
    assert_allclose(together["drag"][:, 0], alone, atol=1e-9)
    spanned = two_ducts(keywords, span=Span(length=2, planes=4))
    assert_allclose(episode(spanned, actions)["drag"], alone, atol=1e-8)


@pytest.mark.parametrize(
    ("declared", "num_ducts", "num_checked"),
    [
        ({}, 1, 0),
        ({"outlets": ["left", "right"]}, 0, 0),
        ({"actuators": [pump()]}, 1, 1),
        ({"actuators": [pump()], "outlets": ["left", "right"]}, 2, 0),
        ({"actuators": [pump(profile=lambda x, y: y)]}, 0, 2),
        ({"force": lambda x, y: (-1, 0)}, 0, 1),
        ({"walls": ["top"], "inflow": {"bottom": lambda x, y: (0, x * (4 - x))}}, 0, 1),
        ({"walls": ["top"], "outlets": {"left": 1, "bottom": 0, "right": 0}}, 0, 1),
        ({"walls": ["top"], "slip": ["bottom"]}, 1, 0),
    ],
)
def test_each_pressure_inlet_has_a_duct_or_is_checked(declared, num_ducts, num_checked):
    physics = physics_of(pressure_channel(2, 10, 1.0, **declared))
    assert len(physics.ducts) == num_ducts
    assert len(free_inlets(physics)) == num_checked


def test_a_steady_flow_with_a_distorted_inlet_is_refused():
    """The force takes the inlet's duct away."""
    ends = {"outlets": {"left": 2, "right": 0}, "force": lambda x, y: (0.001, 0)}
    with pytest.raises(SolverError, match=r"enters through 'left' is .* give an inflow"):
        square_in_channel(3, 20, 2, **ends).reset(seed=0)
    square_in_channel(6, 20, 2, **ends).reset(seed=0)


@pytest.mark.parametrize("engine", ["compiled", pytest.param("torch", marks=pytest.mark.slow)])
def test_a_step_in_which_a_pump_distorts_its_inlet_fails_and_does_not_raise(engine):
    """The pump reverses the flow, which then enters where there is no duct."""
    outlets = {"left": 0, "right": 0.01}
    env = square_in_channel(2, 100, 2, {"engine": engine}, outlets=outlets, actuators=[pump()])
    env.reset(seed=0)
    with pytest.warns(SolverWarning, match="At Re 100, the profile that enters through 'left'"):
        for _ in range(200):
            time = env.get_state().time[0]
            _, reward, _, truncated, info = env.step([1])
            if truncated:
                break
    assert info["solver_failed"] and reward <= -100
    assert info["time"] == time


def test_a_pump_under_random_actions_passes_the_check_in_both_directions():
    env = pressure_channel(6, 100, 0.01, actuators=[pump(limit=4)])
    env.reset(seed=0, options={"perturbation": 0.05})
    speeds = []
    for action in np.random.default_rng(0).uniform(-0.5, 0.5, 60) + np.cos(np.arange(60) / 6) / 2:
        env.step([action])
        speeds.append(env.field("velocity", [(0, 0.5)])[0, 0])
    assert min(speeds) < -0.3 and max(speeds) > 0.3


def test_a_developed_flow_under_an_uneven_force_passes_the_check():
    sway = Disturbance(
        boundary=None, profile=lambda x, y: (y - 0.5, 0), signal=lambda t, rng: np.sin(t)
    )
    env = pressure_channel(6, 100, 0.32, disturbances=[sway], force=lambda x, y: (y - 0.5, 0))
    episode(env, np.zeros((20, 0)))
    low, high = env.field("velocity", [(0, 0.25), (0, 0.75)])[:, 0]
    assert high > 1.2 * low


def test_a_junction_with_two_inlets_at_different_pressures_passes_the_check():
    env = tee(outlets={"left": 2.2, "branch": 2, "right": 0})
    assert len(free_inlets(physics_of(env))) == 1
    episode(env, np.zeros((40, 1)), start="rest")
    assert env.field("velocity", [(2.5, -2)])[0, 1] > 0.6
