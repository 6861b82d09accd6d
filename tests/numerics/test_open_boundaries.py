"""Fluid that enters where nothing is prescribed, and buoyancy that meets an outlet."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import assert_engines_agree, assert_near, differences, episode, physics_of, total_of

import hydroenv
from hydroenv import Actuator, Heat
from hydroenv.fem import momentum
from verification.openings import channel, environment, open_channel, run


def slot(x, y):
    return np.maximum(0, 1 - 4 * (x - 1) ** 2)


def stream(x, y):
    return 4 * y * (1 - y), 0


def test_suction_draws_a_developed_flow_in_through_the_outlet():
    """Far from the slot, that is Poiseuille's flow, with a pressure of 0 at the outlet."""
    jet = Actuator(boundary="bottom", profile=slot, limit=1, lag=0.1, flux=2 / 3)
    walls = ["bottom", "top", "left"]
    env = environment(channel(8), reynolds=30, walls=walls, outlets=["right"], actuators=[jet])
    episode(env, np.full(100, -1.0))
    y = np.linspace(0, 1, 9)
    outlet = np.column_stack([np.full(9, 4), y])
    assert_allclose(env.field("velocity", outlet)[:, 0], -4 * y * (1 - y), atol=2e-3)
    assert_allclose(env.field("pressure", outlet), 0, atol=2e-3)


@pytest.mark.parametrize("rows", [8, 24])
def test_eddies_do_not_upset_an_inflow_at_a_high_reynolds_number(rows):
    env = open_channel(rows, 1000, force=lambda x, y: (8 / 1000, 0))
    run(env, 30, perturbation=1e-3)
    _, y = env.mesh.points.T
    assert_allclose(env.field("velocity")[:, 0], 4 * y * (1 - y), atol=1e-3)


def test_an_inflow_does_not_stay_choked_after_strong_eddies():
    env = open_channel(8, 100, force=lambda x, y: (8 / 100, 0))
    run(env, 80, perturbation=1)
    assert env.field("velocity", [(2, 0.5)])[0, 0] == approx(1, abs=2e-3)


def test_a_uniform_stream_may_enter_through_an_outlet_at_an_angle():
    inflow = {"left": lambda x, y: (1, 0.3)}
    env = environment(channel(6), reynolds=100, inflow=inflow, outlets=["bottom", "top", "right"])
    run(env, 30, perturbation=0.01)
    assert np.abs(env.field("velocity") - (1, 0.3)).max() < 1e-3


def test_eddies_in_a_box_that_is_open_on_three_sides_die_away():
    outlets = ["left", "top", "right"]
    env = environment(channel(12), reynolds=1000, walls=["bottom"], outlets=outlets)
    energy = episode(env, np.zeros(40), perturbation=2)
    assert not energy["solver_failed"].any() and energy["energy"][-1] < energy["energy"][0] / 2


def dye_and_jet(reynolds, offset=0.0, **keywords):
    dye = {"left": lambda x, y: offset + 0.5 + 0.5 * np.tanh(10 * (y - 0.5))}
    return environment(
        channel(12),
        keywords,
        reynolds=reynolds,
        inflow={"left": stream},
        walls=["bottom", "top"],
        outlets=["right"],
        actuators=[Actuator(boundary="bottom", profile=slot, limit=1.5)],
        heat=Heat(prandtl=10, temperatures=dye, buoyancy=(0, 0)),
    )


@pytest.mark.parametrize("offset", [0, 300])
def test_a_dye_stays_in_its_range_under_a_jet_that_has_no_temperature(offset):
    env = dye_and_jet(200, offset)
    assert not episode(env, np.ones(40))["solver_failed"].any()
    assert np.abs(env.field("temperature") - offset - 0.5).max() < 0.75


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_dye_that_leaves_its_range_fails_the_step(engine):
    """A start far out of range may decay. Here it triples, as a source heats it unannounced."""
    env = dye_and_jet(200, engine=engine, max_substeps=40)
    env.reset(seed=0)
    state = env.get_state()
    (fields,) = state.fields
    rising = np.array([0, -20, -40])[:, None] * ~physics_of(env).scalars[0].is_fixed
    env.set_state(state.changed(fields=fields.with_added(temperature=rising)))
    with pytest.warns(hydroenv.SolverWarning, match="physical range"):
        assert env.step([0.0])[4]["solver_failed"]


def stratified(temperature, **declared):
    ends = {"inflow": {"left": stream}, "walls": ["bottom", "top"], "outlets": ["right"]}
    temperatures = {"left": temperature, "bottom": lambda x, y: temperature(x, y) + x / 4}
    heat = Heat(prandtl=1, temperatures=temperatures, buoyancy=(0, 1))
    return environment(channel(4, slant=0.5), reynolds=50, heat=heat, **ends | declared)


def test_a_buoyant_stream_does_not_depend_on_the_zero_of_its_temperature():
    flows = [stratified(lambda x, y, zero=zero: zero + y) for zero in (0, 20)]
    for env in flows:
        run(env, 1, perturbation=0.2)
    for name in ("velocity", "pressure"):
        assert_allclose(flows[0].field(name), flows[1].field(name), atol=1e-8)


def stirred(engine):
    """Every term of an opening is at work: a duct, mixed flow, pressures, jets and heat."""
    cost = {"energy": 1, "nusselt": 1, "lift": 0.1}
    hot_jet = Actuator(
        boundary="top", profile=lambda x, y: slot(x - 2, y), limit=0.3, temperature=2
    )
    pump = Actuator(boundary="right", acts_on="pressure", profile=lambda x, y: 1 + y, limit=0.1)
    return environment(
        channel(4, slant=0.5),
        {"engine": engine, "action_interval": 0.05, "cost": cost},
        reynolds=20,
        walls=["top", "bottom"],
        outlets={"left": 2.5, "right": 1},
        bodies=["bottom"],
        actuators=[Actuator(boundary="bottom", profile=slot, limit=0.5, lag=0.05), hot_jet, pump],
        heat=Heat(
            prandtl=1,
            temperatures={"top": lambda x, y: x / 4, "left": 0},
            fluxes={"bottom": 0.1},
            buoyancy=(0, 0.3),
        ),
    )


ACTIONS = np.array([[0.8, 0.7, -0.6], [-0.5, -0.4, 0.9]])


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["firedrake", "torch"])
def test_the_engines_agree_on_open_boundaries_and_on_their_gradient(engine):
    ours = stirred("compiled")
    other = stirred(engine)
    assert_engines_agree(ours, other, ACTIONS, perturbation=1)
    assert_near(other.gradient(ACTIONS)[1], ours.gradient(ACTIONS)[1], 1e-7)


def test_the_gradient_is_exact_through_open_boundaries():
    env = stirred("compiled")
    env.reset(seed=0, options={"perturbation": 1})
    physics = physics_of(env)
    outward = -physics.boundary.opening.entering_speed(env.field("velocity"))
    assert outward.min() < -0.1 and outward.max() == 0
    by_differences = differences(lambda x: total_of(env, x), ACTIONS, 1e-4)
    assert_near(env.gradient(ACTIONS)[1], by_differences, 1e-6)


def test_newtons_matrix_is_the_derivative_of_the_steady_equations():
    env = stirred("compiled")
    env.reset(seed=0, options={"perturbation": 1})
    physics = physics_of(env)
    (fields,) = env.get_state().fields
    direction = np.random.default_rng(0).normal(size=fields["velocity"].shape)

    def residual(step):
        return momentum.residual(physics, fields["velocity"] + step * direction, fields["pressure"])

    derivative = momentum.jacobian(physics, fields["velocity"])
    by_differences = (residual(1e-7) - residual(-1e-7)).ravel() / 2e-7
    assert_near(derivative @ direction.ravel(), by_differences, 1e-6)
