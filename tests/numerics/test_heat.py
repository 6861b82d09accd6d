"""A temperature that a flow carries, and Rayleigh-Benard convection."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import (
    assert_engines_agree,
    assert_near,
    differences,
    episode,
    flow_of,
    make,
    make_vec,
    order,
    random_actions,
    total_of,
)

import hydroenv
from hydroenv import Actuator, Disturbance, Heat

NAME = "RayleighBenard"
LINE = [(x, 0.5) for x in np.arange(48) * np.pi / 48]


def warm_wall(buoyancy):
    """Changes that heat the small cylinder, and give it each kind of input."""
    heaters = [
        Actuator(boundary="cylinder", profile=lambda x, y: y, limit=1, acts_on="temperature"),
        Actuator(
            boundary=None,
            profile=lambda x, y: np.exp(-((x - 2) ** 2) - y**2),
            limit=1,
            lag=0.1,
            acts_on="temperature",
        ),
    ]
    draught = Disturbance(
        boundary="inlet",
        profile=lambda x, y: 0.1,
        signal=lambda time, rng: np.sin(9 * time),
        acts_on="temperature",
    )
    return {
        "heat": Heat(prandtl=0.7, temperatures={"inlet": 0, "cylinder": 1}, buoyancy=buoyancy),
        "actuators": [*flow_of("CylinderRotary").actuators, *heaters],
        "disturbances": [draught],
    }


def test_the_temperature_is_of_second_order_in_time():
    temperatures = []
    for substeps in (16, 32, 64):
        env = make(NAME, action_interval=0.25, max_dt=0.25 / substeps)
        assert set(episode(env, 0.5 * random_actions(env, 3))["substeps"]) == {substeps}
        temperatures.append(env.unwrapped.field("temperature"))
    assert 1.8 < order(temperatures) < 2.3


def test_conduction_is_at_rest_and_carries_one_unit():
    env = make(NAME, start="steady")
    run = episode(env, np.zeros((2, 12)))
    assert_allclose(run["nusselt"], 1, atol=1e-9)
    assert_allclose(run["wall_nusselt"], [[1, -1]] * 2, atol=1e-9)
    sim = env.unwrapped
    assert_allclose(sim.field("temperature"), 1 - sim.mesh.points[:, 1], atol=1e-10)
    assert np.abs(sim.field("velocity")).max() < 1e-10


def test_the_walls_fluxes_add_up_to_the_heat_that_is_stored():
    sim = make(NAME, action_interval=0.01, max_dt=0.001).unwrapped
    episode(sim, [np.sign(np.arange(12) - 5.5)] * 3)
    before = (sim.mesh.mass_matrix @ sim.field("temperature")).sum()
    fluxes = sim.step(np.sign(np.arange(12) - 5.5))[4]["mean"]["wall_nusselt"]
    gain = (sim.mesh.mass_matrix @ sim.field("temperature")).sum() - before
    per_flux = np.pi * 0.01 / np.sqrt(8e4 * 0.7)
    assert gain / per_flux == approx(fluxes.sum(), abs=0.002 * fluxes[0])


@pytest.mark.parametrize(
    ("action", "shares"),
    [([1, 1, 1], [0, 0, 0]), ([0.6, 0, 0], [0.4, -0.2, -0.2]), ([9, -1, -1], [1, -0.5, -0.5])],
)
def test_the_heaters_are_balanced_and_set_the_floors_temperature(action, shares):
    floor = [((i + 0.5) * np.pi / 3, 0) for i in range(3)]
    keywords = {"observation": "temperature", "probes": floor, "spin_up": False}
    run = episode(make(NAME, heaters=3, actuator_lag=0, action_interval=0.1, **keywords), [action])
    assert_allclose(run["control"][0], 0.75 * np.array(shares), atol=1e-15)
    assert_allclose(run["obs"][0], 1 + run["control"][0], atol=1e-6)


@pytest.mark.parametrize(("rolls", "expected"), [(None, {1, 2}), (1, {1}), (2, {2})])
def test_starts_have_each_state_of_rolls_at_any_shift(rolls, expected):
    envs = make_vec(16, NAME, rolls=rolls, observation="velocity", probes=LINE, precision="single")
    waves = np.fft.rfft(envs.reset(seed=0)[0][:, 1::2])
    pairs = np.abs(waves).argmax(axis=1)
    assert set(pairs) == expected
    phases = np.exp(1j * np.angle(waves[np.arange(16), pairs]))
    assert abs(phases.mean()) < 0.6


def test_the_baseline_is_the_mean_over_the_states_of_rolls():
    both, one, two = (make(NAME, rolls=n).unwrapped.baseline["cost"] for n in (None, 1, 2))
    assert one == approx(4.145, rel=0.005) and two > one + 0.3
    assert both == approx((one + two) / 2, rel=1e-3)


def test_steady_rolls_stay_steady_on_the_guards_longest_step():
    """At an open flow's CFL number, ripples would grow as they go round."""
    run = episode(make(NAME, rolls=1, precision="single"), np.zeros((40, 12)))
    assert np.ptp(run["nusselt"][10:]) < 0.01 and 0.12 < run["cfl"].max() <= 0.16


def test_the_guard_watches_buoyancy_in_a_fluid_at_rest():
    run = episode(make(NAME, start="steady", actuator_limit=30), [np.arange(12) % 2])
    still = episode(make(NAME, start="steady"), [np.zeros(12)])
    assert still["cfl"][0] == approx(0.5 * 0.1) and run["substeps"][0] > 2 * still["substeps"][0]
    assert not run["solver_failed"][0]


def test_a_passive_scalar_leaves_the_flow_as_it_is(small):
    actions = np.array([[0.5, 1, -1], [-0.2, 0.3, 1]])
    heated = episode(small(warm_wall((0, 0)), spin_up=False), actions)
    plain = episode(small(spin_up=False), actions[:, :1])
    assert_allclose(heated["drag"], plain["drag"], atol=1e-9)


def test_the_stream_carries_off_the_heat_that_the_walls_give(small):
    sim = small(warm_wall((0, 0)), spin_up=False).unwrapped
    fluxes, y = sim.reset()[1]["wall_nusselt"], np.linspace(-2, 2, 401)
    outlet = np.column_stack([5 + 0 * y, y])
    carried = sim.field("velocity", outlet)[:, 0] * sim.field("temperature", outlet)
    assert np.trapezoid(carried, y) == approx(fluxes @ [4, np.pi] / (20 * 0.7), rel=0.005)


@pytest.mark.slow
def test_every_kind_of_heater_is_the_same_on_both_engines_and_has_its_gradient(small):
    keywords = {"cost": {"lift": 1, "wall_nusselt": 1, "nusselt": 0.1}, "spin_up": False}
    envs = [small(warm_wall((0, 0.5)), engine=e, **keywords) for e in ("compiled", "firedrake")]
    actions = 0.5 * random_actions(envs[0], 2)
    assert_engines_agree(*envs, actions)
    sim = envs[0].unwrapped
    assert_near(sim.gradient(actions)[1], differences(lambda x: total_of(sim, x), actions), 1e-6)


def test_a_recording_and_a_frame_show_the_temperature(tmp_path):
    env = make(NAME, render_mode="rgb_array", action_interval=0.1)
    recorder = hydroenv.wrappers.Recorder(env, tmp_path / "run.h5", fields=["temperature"])
    episode(recorder, np.zeros((1, 12)))
    recorder.close()
    with h5py.File(tmp_path / "run.h5") as file:
        points, last = file["mesh/points"][:], file["fields/temperature"][-1]
    assert points[:, 0].max() == approx(np.pi)
    assert_allclose(last, env.unwrapped.field("temperature", points), atol=1e-6)
    assert env.unwrapped.render_options["field"] == "temperature"


def test_a_state_goes_on_on_a_finer_mesh_and_from_its_checkpoint(tmp_path):
    coarse, finer = (make(NAME, mesh=mesh, action_interval=0.2) for mesh in ("coarse", "medium"))
    actions = 0.5 * random_actions(coarse, 2)
    episode(coarse, actions[:1])
    coarse.unwrapped.save(tmp_path / "run.h5")
    state = coarse.unwrapped.get_state()
    expected = episode(coarse, actions[1:], start=state)["nusselt"]
    for start in (state, tmp_path / "run.h5"):
        assert episode(finer, actions[1:], start=start)["nusselt"] == approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: make(NAME, rayleigh=-1), "rayleigh"),
        (lambda: make(NAME, heaters=1), "heaters"),
        (lambda: make(NAME, rolls=0), "rolls"),
        (lambda: make(observation="temperature"), "no temperature"),
        (lambda: make(cost={"nusselt": 1}), "no heat"),
        (lambda: make(render_options={"field": "temperature"}), "no temperature"),
        (lambda: Heat(prandtl=0.7, temperatures={}), "at least one boundary"),
        (lambda: Heat(prandtl=0.7, temperatures={"a": "hot"}), "temperature of 'a'"),
    ],
)
def test_a_bad_setting_is_refused(attempt, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        attempt()


@pytest.mark.parametrize(
    ("temperatures", "cause"),
    [({"cylinder": 1}, "'inlet' needs a temperature"), ({"inlet": 0}, "actuated boundary")],
)
def test_an_inflow_and_a_heater_need_a_temperature(small, temperatures, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        small(
            warm_wall((0, 0))
            | {"heat": Heat(prandtl=1, temperatures=temperatures, buoyancy=(0, 0))}
        )
