"""The gradient by the initial velocity, against differences between runs from nearby starts."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import differences, make, play, random_actions
from twins import METRES, SCALED, driven_span

import hydroenv
from hydroenv import Body, Spring

ENERGY = {"spin_up": False, "cost": {"energy": 1}}


def waves(seed, periods):
    """A velocity that has a divergence, and does not vanish at the walls."""
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (len(periods), len(periods)))

    def velocity(*coordinates):
        angles = 2 * np.pi * np.array(coordinates).T / periods
        return np.array([np.prod(0.3 + np.sin(angles + phase), axis=1) for phase in phases])

    return velocity


def assert_matches_differences(env, periods, speed=1.0):
    sim = env.unwrapped
    actions = 0.3 * random_actions(env, 3)
    base = waves(0, periods)
    change = waves(1, periods)

    def begin(size):
        def start(*coordinates):
            return speed * (0.2 * base(*coordinates) + size * change(*coordinates))

        sim.reset(seed=0, options={"start": start})

    def total_from(sizes):
        begin(sizes.item())
        return play(sim, actions)["reward"].sum()

    (expected,) = differences(total_from, np.zeros(1), 1e-4)
    begin(0)
    before = sim.get_state()
    total, gradient = sim.gradient(actions, wrt="start")
    assert sim.get_state().fields[0] is before.fields[0]
    assert gradient.shape == sim.field("velocity").shape
    assert total == approx(total_from(np.zeros(1)), rel=1e-10)
    assert (gradient * speed * change(*sim.mesh.points.T).T).sum() == approx(expected, rel=1e-6)


@pytest.mark.parametrize("engine", ["compiled", pytest.param("torch", marks=pytest.mark.slow)])
def test_a_cylinders_drag(small, engine):
    assert_matches_differences(small(spin_up=False, lift_weight=0, engine=engine), [5, 3])


def test_a_flow_without_actuators(small):
    assert_matches_differences(small({"actuators": []}, **ENERGY), [5, 3])


def test_a_body_on_a_spring(small):
    body = Body(boundary="cylinder", spring=Spring(mass_ratio=2, reduced_velocity=5))
    assert_matches_differences(small({"bodies": [body]}, **ENERGY), [5, 3])


def test_convection_between_periodic_sides():
    env = make("RayleighBenard", rayleigh=3000, action_interval=0.2, spin_up=False)
    assert_matches_differences(env, [np.pi, 2])


@pytest.mark.parametrize("units", [SCALED, METRES])
def test_a_span_with_a_flow_rate(register, units):
    flow = driven_span(units)
    env = gym.make(register(flow), **ENERGY)
    width = np.ptp(env.unwrapped.mesh.points[:, 0])
    assert_matches_differences(env, [width, 2 * units.L, flow.span.length], units.U)


def test_a_batch_gives_each_environments_own_gradient(small):
    envs = small(num_envs=2, reynolds=[10, 20], **ENERGY)
    envs.reset(seed=0, options={"perturbation": 0.2, "reynolds": [10, 20]})
    actions = random_actions(envs, 2)
    totals, gradients = envs.gradient(actions, wrt="start")
    assert gradients.shape == envs.field("velocity").shape
    sim = small(**ENERGY).unwrapped
    sim.reset(seed=0)
    sim.set_state(envs.get_state()[1])
    total, gradient = sim.gradient(actions[:, 1], wrt="start")
    assert total == approx(totals[1], rel=1e-12)
    assert_allclose(gradients[1], gradient, rtol=0, atol=1e-12)


@pytest.mark.slow
def test_the_firedrake_engine_gives_the_same_gradient(small):
    results = []
    for engine in ("compiled", "firedrake"):
        sim = small(engine=engine, **ENERGY).unwrapped
        sim.reset(seed=0, options={"perturbation": 0.2})
        results.append(sim.gradient([0.5], wrt="start")[1])
    assert_allclose(*results, rtol=0, atol=1e-9)


def test_a_start_from_the_steady_velocity_stays_steady(small):
    sim = small(**ENERGY).unwrapped
    sim.reset(seed=0)
    steady = sim.field("velocity")
    sim.reset(seed=0, options={"start": lambda x, y: steady.T})
    play(sim, np.zeros(3))
    assert_allclose(sim.field("velocity"), steady, rtol=0, atol=1e-9)


def test_an_unknown_variable_is_refused(small):
    with pytest.raises(hydroenv.InputError, match="Did you mean 'start'"):
        small().unwrapped.gradient([0.0], wrt="starts")
