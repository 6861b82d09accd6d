"""Walls with a given heat flux, and jets with a given temperature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import episode, physics_of

from hydroenv import Actuator, Heat, InputError
from hydroenv.geometry.rectangle import rectangle
from verification.openings import LENGTH, channel, environment, run

SIDES = ["left", "right", "bottom", "top"]


def box(heat, reynolds=10, keywords=None, cells=6, **declared):
    lines = np.linspace(0, 1, cells + 1)
    mesh = rectangle(lines, lines)
    return environment(mesh, keywords, reynolds=reynolds, walls=SIDES, heat=heat, **declared)


def mean_temperature(env):
    mass = env.mesh.mass_matrix
    return (mass @ env.field("temperature")).sum() / mass.sum()


@pytest.mark.parametrize(
    ("temperatures", "fluxes", "floor"),
    [({"top": 3}, {"bottom": 50}, 53), ({}, {"top": -50, "bottom": 50}, 25)],
)
def test_conduction_under_a_flux_is_at_rest_and_carries_one_unit(temperatures, fluxes, floor):
    env = box(Heat(prandtl=2, temperatures=temperatures, fluxes=fluxes), reynolds=1)
    steps = episode(env, np.zeros(4))
    assert not steps["solver_failed"].any()
    assert_allclose(steps["nusselt"], 1, atol=1e-9)
    assert_allclose(steps["wall_nusselt"], [[-50, 50]] * 4, atol=1e-8)
    assert_allclose(env.field("temperature"), floor - 50 * env.mesh.points[:, 1], atol=1e-8)
    assert np.abs(env.field("velocity")).max() < 1e-9
    assert env.baseline["cost"] == approx(1)  # The default objective is the Nusselt number.


def test_a_flux_may_vary_along_its_wall():
    """T = x^2 - y^2 + x y is harmonic, and the elements hold it exactly."""
    heat = Heat(
        prandtl=1,
        temperatures={"left": lambda x, y: -(y**2)},
        fluxes={"right": lambda x, y: 2 + y, "top": lambda x, y: x - 2, "bottom": lambda x, y: -x},
        buoyancy=(0, 0),
    )
    env = box(heat)
    info = run(env, 1)
    x, y = env.mesh.points.T
    assert_allclose(env.field("temperature"), x**2 - y**2 + x * y, atol=1e-9)
    assert_allclose(info["wall_nusselt"], [-0.5, 2.5, -1.5, -0.5], atol=1e-9)
    assert info["nusselt"] == approx(1)


def test_convection_under_fluxes_alone_has_the_nusselt_number_of_its_walls():
    """The box is heated from one side and cooled from the other, at a Rayleigh number of 10^4."""
    heat = Heat(prandtl=1, fluxes={"left": 1, "right": -1})
    env = box(heat, reynolds=100, cells=10)
    steady = env.reset(seed=0)[1]["nusselt"]
    info = run(env, 5)
    y = (np.arange(200) + 0.5) / 200
    left, right = (env.field("temperature", np.column_stack([0 * y + x, y])) for x in (0, 1))
    assert info["nusselt"] == approx(1 / (left - right).mean(), rel=1e-4)
    assert info["nusselt"] == approx(steady, rel=1e-6) and steady > 1.5
    assert mean_temperature(env) == approx(0, abs=1e-6)


@pytest.mark.parametrize("spin_up", [False, True])
def test_a_closed_box_that_is_only_heated_warms_up_for_ever(spin_up):
    heat = Heat(prandtl=1, fluxes=dict.fromkeys(SIDES, 1), buoyancy=(0, 0))
    env = box(heat, reynolds=1, keywords={"spin_up": spin_up}, settling_time=2)
    env.reset(seed=0)
    assert mean_temperature(env) == approx(0, abs=0.1)
    before = mean_temperature(env)
    steps = episode(env, np.zeros(40))
    assert not steps["solver_failed"].any()
    assert mean_temperature(env) - before == approx(4 * 10, rel=2e-3)
    assert_allclose(steps["nusselt"], 1, atol=1e-6)


def stream(heat, keywords=None, **declared):
    ends = {"inflow": {"left": lambda x, y: (6 * y * (1 - y), 0)}, "outlets": ["right"]}
    walls = ["bottom", "top"]
    return environment(
        channel(8), keywords, reynolds=50, walls=walls, heat=heat, **ends, **declared
    )


def passive(temperatures, **declared):
    return Heat(prandtl=1, temperatures=temperatures, buoyancy=(0, 0), **declared)


def test_in_a_stream_the_nusselt_number_is_the_flux_over_the_walls_excess():
    env = stream(passive({"left": 300}, fluxes={"bottom": 40}))
    steps = episode(env, np.zeros(4))
    x = LENGTH * (np.arange(2400) + 0.5) / 2400
    excess = env.field("temperature", np.column_stack([x, 0 * x])).mean() - 300
    assert not steps["solver_failed"].any()
    assert steps["nusselt"][-1] == approx(40 / excess, rel=1e-5)
    assert env.baseline["nusselt"] == approx(40 / excess, rel=1e-5)


def slot(x, y):
    return np.maximum(0, 1 - 9 * (x - 1) ** 2)


def jet(temperature, profile=slot, boundary="bottom"):
    return Actuator(
        boundary=boundary, profile=profile, limit=0.25, lag=0.1, flux=1, temperature=temperature
    )


def outflow_temperature(env):
    y = (np.arange(200) + 0.5) / 200
    outlet = np.column_stack([LENGTH + 0 * y, y])
    return np.average(env.field("temperature", outlet), weights=env.field("velocity", outlet)[:, 0])


def test_jets_mix_their_temperatures_into_a_stream_in_proportion_to_their_volumes():
    jets = [jet(100.0), jet(-20.0, lambda x, y: slot(x - 2 / 3, y))]
    env = stream(passive({"left": 1}), actuators=jets)
    assert not episode(env, [[1, 0.4]] * 100)["solver_failed"].any()
    assert outflow_temperature(env) == approx((1 + 25 - 2) / 1.35, rel=0.005)


@pytest.mark.parametrize("action", [0, -1])
def test_a_jet_imposes_nothing_while_it_rests_or_sucks(action):
    env = stream(passive({"left": 1}), actuators=[jet(5.0)])
    episode(env, np.full(8, action))
    assert_allclose(env.field("temperature"), 1, atol=1e-9)


def test_a_cold_jet_blows_through_a_hot_wall():
    env = stream(passive({"left": 0.5, "bottom": 1}), actuators=[jet(0.0)])
    episode(env, np.ones(20))
    in_slot, on_wall = env.field("temperature", [(1, 0), (2, 0)])
    assert in_slot == approx(0, abs=0.03) and on_wall == approx(1)


def test_a_jets_temperature_is_part_of_the_actuation_and_not_of_the_uncontrolled_flow():
    flows = [stream(passive({"left": 1}), actuators=[jet(value)]) for value in (None, 0, 2)]
    assert len({physics_of(env).solution_key for env in flows}) == 1
    assert len({physics_of(env).actuation_key for env in flows}) == 3


def test_each_flux_is_another_flow():
    flows = [stream(passive({"left": 1}, fluxes=fluxes)) for fluxes in ({}, {"top": 1}, {"top": 2})]
    assert len({physics_of(env).solution_key for env in flows}) == 3


DYE = passive({"left": 1})
SLIDING = Actuator(boundary="top", profile=lambda x, y: (1, 0), limit=1, temperature=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: passive({"top": 1}, fluxes={"top": 1}), "a temperature and a heat flux"),
        (lambda: passive({}, fluxes={"top": "hot"}), "heat flux of 'top' must be a number"),
        (lambda: passive({}, fluxes=[1]), "fluxes must be a dictionary"),
        (lambda: stream(passive({"left": 1}, fluxes={"right": 1})), "heat flux 'right'"),
        (lambda: stream(passive({"left": 1}, fluxes={"top": np.inf})), "not finite"),
        (lambda: jet("cold"), "temperature must be a number"),
        (lambda: Actuator(boundary=None, profile=slot, limit=1, temperature=1), "Only a jet"),
        (lambda: stream(None, actuators=[jet(1)]), "only in a flow with heat"),
        (lambda: stream(DYE, actuators=[jet(1, boundary="left")]), "jet with a temperature 'left'"),
        (lambda: stream(DYE, actuators=[SLIDING]), "blows no fluid in"),
        (lambda: stream(DYE, actuators=[jet(1), jet(2)]), r"0 and 1 blow different .* at \(0.75"),
        (
            lambda: stream(passive({"left": 1, "bottom": 2}), actuators=[jet(1, lambda x, y: 1)]),
            "cover all of 'bottom'",
        ),
    ],
)
def test_a_wrong_flux_or_jet_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
