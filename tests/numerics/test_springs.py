"""A body on a spring."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import episode, flow_of, make, order, play

import hydroenv
from hydroenv.flows.profiles import parabola

TURNS = [0.5, 1, -1, -0.5, 0.3, 0]


@pytest.fixture
def mounted(small):
    def made(changes=None, *, mass_ratio=2, damping=0, reduced_velocity=4, **keywords):
        spring = hydroenv.Spring(
            mass_ratio=mass_ratio, damping=damping, reduced_velocity=reduced_velocity
        )
        bodies = [hydroenv.Body(boundary="cylinder", spring=spring)]
        return small({"bodies": bodies} | (changes or {}), spin_up=False, **keywords)

    return made


def test_on_a_very_stiff_spring_it_is_the_fixed_cylinder(small, mounted):
    fixed, stiff = (
        episode(e, TURNS) for e in (small(spin_up=False), mounted(reduced_velocity=1e-4))
    )
    assert np.abs(fixed["lift"]).max() > 0.1 and 0 < np.abs(stiff["displacement"]).max() < 1e-8
    for force in ("drag", "lift"):
        assert_allclose(stiff[force], fixed[force], atol=1e-4)


@pytest.mark.parametrize(("mass_ratio", "damping"), [(1, 0), (0.05, 0), (5, 0.3)])
def test_the_body_obeys_its_equation_at_any_mass(mounted, mass_ratio, damping):
    dt, keywords = 0.01, {"mass_ratio": mass_ratio, "damping": damping}
    env = mounted(action_interval=dt, quantities="body_velocity", **keywords)
    run = episode(env, 0.3 * np.sin(np.arange(200) / 30))
    y, speed, lift = (run[name] for name in ("displacement", "body_velocity", "lift"))
    mass, frequency = mass_ratio * np.pi / 4, 2 * np.pi / 4
    force = mass * (np.gradient(speed, dt) + 2 * damping * frequency * speed + frequency**2 * y)
    assert np.abs(y).max() > 0.005
    assert_allclose(np.gradient(y, dt)[5:-1], speed[5:-1], atol=0.005 * np.abs(speed).max())
    assert_allclose(force[5:-1], lift[5:-1] / 2, atol=0.02 * np.abs(lift).max())


def test_a_fast_vibration_carries_the_added_mass_of_stokes(mounted):
    env = mounted(mass_ratio=1, reduced_velocity=0.25, action_interval=0.005, max_dt=0.0025)
    run = episode(env, np.zeros(300), perturbation=0.3)
    speed = np.diff(run["displacement"], 2)
    (rises,) = np.nonzero((speed[:-1] < 0) & (speed[1:] >= 0))
    period = 0.005 * np.diff(rises[1:]).mean()
    # Stokes (1851): the displaced mass, and more for the layer that viscosity drags along.
    added = 1 + 4 * np.sqrt(period / np.pi / 20)
    assert period == approx(0.25 * np.sqrt(1 + added), rel=0.03)


def test_the_motion_is_of_second_order_in_time(mounted):
    runs = [episode(mounted(max_dt=0.1 / n), 0.3 * np.array(TURNS)) for n in (16, 32, 64)]
    assert 1.7 < order([run["displacement"] for run in runs]) < 2.3


def test_the_fluid_on_the_wall_moves_with_the_body(mounted):
    env = mounted(observation=["velocity", "body_velocity", "control"], probes=[(0.5, 0)])
    u, v, speed, spin = episode(env, TURNS)["obs"].T
    assert np.abs(speed).max() > 0.005
    assert_allclose([u, v], [0 * u, speed + spin / 2], atol=1e-6)


@pytest.mark.slow
def test_the_elastic_cylinder_vibrates_down_to_a_mass_ratio_of_one():
    env = make("ElasticCylinder", mass_ratio=1, spin_up=False, precision="single")
    episode(env, [0.5] * 8)
    run = play(env, np.zeros(160))
    assert 0.45 < np.abs(run["displacement"][-40:]).max() < 0.7 and not run["solver_failed"].any()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"slip": [], "walls": ["cylinder", "sides"]}, "no other wall"),
        ({"heat": hydroenv.Heat(prandtl=1, temperatures={"cylinder": 1, "inlet": 0})}, "Heat"),
        ({"inflow": {"inlet": lambda x, y: parabola(x, y, -20, 20, 1)}}, "must be uniform"),
    ],
)
def test_what_cannot_move_with_the_body_is_refused(mounted, changes, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        mounted(changes)


@pytest.mark.parametrize("keyword", ["mass_ratio", "damping", "reduced_velocity"])
@pytest.mark.parametrize("value", [-1, np.nan, "soft"])
def test_a_bad_spring_is_refused(keyword, value):
    with pytest.raises(hydroenv.InputError, match=keyword):
        make("ElasticCylinder", **{keyword: value})


def test_a_fixed_body_has_no_displacement(register):
    fixed = replace(flow_of("ElasticCylinder"), bodies=["cylinder"])
    with pytest.raises(hydroenv.InputError, match="spring"):
        hydroenv.prepare(register(fixed))
