"""Given pressures on open boundaries: steady, under a signal, and under an actuator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import episode, order, physics_of

import hydroenv
from hydroenv import Actuator, Disturbance, Heat, InputError
from verification.openings import LENGTH, channel, environment, run
from verification.pressures import pressure_channel

ALONG = np.column_stack([np.linspace(0, LENGTH, 5), np.full(5, 0.3)])


def one(x, y):
    return 1


def pump(boundary="left", **declared):
    return Actuator(boundary=boundary, acts_on="pressure", profile=one, limit=1, **declared)


def test_fields_probes_surfaces_and_forces_hold_the_true_pressure():
    """The pump adds 1 to both ends' 5.32 and 5, and so leaves Poiseuille's flow as it is."""
    env = pressure_channel(
        4,
        100,
        outlets={"left": 5.32, "right": 5},
        actuators=[pump(["left", "right"])],
        bodies=["bottom"],
        observation={"pressure": ALONG},
    )
    start = env.reset(seed=0)
    after = env.step([1.0])
    for level, observation, info in [(5, *start), (6, after[0], after[4])]:
        exact = level + 0.32 * (1 - ALONG[:, 0] / LENGTH)
        assert_allclose(observation, exact, atol=1e-6)
        assert info["drag"] == approx(0.32, abs=1e-9)
        assert info["lift"] == approx(-2 * LENGTH * (level + 0.16), abs=1e-9)
    assert_allclose(env.field("pressure", ALONG), exact, atol=1e-9)
    wall = env.surface("bottom")
    assert_allclose(wall.pressure, 2 * (6.32 - 0.08 * wall.points[:, 0]), atol=1e-9)
    assert env.baseline["drag"] == approx(0.32, abs=1e-9)


def test_a_sudden_pressure_accelerates_the_whole_channel_at_once():
    """Between slip walls, the fluid is a plug with du/dt = p / length."""
    env = pressure_channel(4, 100, walls=[], slip=["bottom", "top"], actuators=[pump()])
    env.reset(seed=0, options={"start": "rest"})
    for action in (1.0, -1.0, 0.5):
        env.step([action])
        assert np.ptp(env.field("velocity"), axis=0).max() < 1e-9
        assert_allclose(
            env.field("pressure", ALONG), action * (1 - ALONG[:, 0] / LENGTH), atol=1e-9
        )


def test_a_start_from_rest_has_the_pressure_that_sets_it_moving():
    env = pressure_channel(
        4, 100, 2.0, walls=[], slip=["bottom", "top"], force=lambda x, y: (-0.5, 0)
    )
    env.reset(seed=0, options={"start": "rest"})
    assert_allclose(env.field("pressure", ALONG), 2 - ALONG[:, 0] / 2, atol=1e-9)


@pytest.mark.parametrize("slope", [0, 0.5], ids=["with a duct", "uneven"])
def test_the_scheme_is_of_second_order_under_a_pressure_that_varies(slope):
    pulse = Disturbance(
        boundary="left",
        acts_on="pressure",
        profile=lambda x, y: 1 + slope * y,
        signal=lambda t, rng: np.sin(2 * t) ** 3,
    )
    velocities = []
    pressures = []
    for steps in (32, 64, 128):
        env = environment(
            channel(4, slant=2),
            {"max_dt": 0.25 / steps},
            reynolds=20,
            walls=["bottom", "top"],
            outlets={"left": 0.5, "right": 0},
            disturbances=[pulse],
        )
        run(env, 1)
        velocities.append(env.field("velocity"))
        pressures.append(env.field("pressure"))
    assert order(velocities) == approx(2, abs=0.15)
    assert order(pressures) == approx(2, abs=0.15)


def test_a_pumps_power_is_its_pressure_times_the_volume_that_it_moves():
    env = pressure_channel(
        4, 10, 1.0, {"quantities": ["power", "signed_power"]}, actuators=[pump()]
    )
    for control in (1, -0.5):
        settled = episode(env, np.full((60, 1), control))
        volume_flux = (1 + control) / LENGTH * 10 / 12
        assert settled["signed_power"][-1] == approx(2 * control * volume_flux, rel=1e-5)
        assert settled["power"][-1] == approx(max(2 * control * volume_flux, 0), rel=1e-5)


@pytest.mark.parametrize("lag", [0, 0.1])
def test_a_pumps_work_under_random_actions_is_stored_or_dissipated(lag):
    keywords = {"quantities": ["signed_power", "dissipation"]}
    env = pressure_channel(6, 20, keywords=keywords, actuators=[pump(lag=lag)])
    steps = episode(env, np.random.default_rng(0).uniform(-1, 1, (12, 1)))
    work = 0.25 * steps["mean_signed_power"].sum() / 2
    dissipated = 0.25 * steps["mean_dissipation"].sum() * LENGTH
    assert work == approx(steps["energy"][-1] + dissipated, rel=0.02)


def test_a_pump_reverses_the_flow_without_choking_it():
    env = pressure_channel(6, 100, 0.32, actuators=[pump("right")])
    episode(env, np.full((400, 1), 0.64), perturbation=0.5)
    assert_allclose(env.field("velocity", ALONG), [(-0.84, 0)] * 5, atol=2e-3)


def test_a_list_of_outlets_is_a_pressure_of_0_and_other_pressures_are_other_flows():
    keys = [
        physics_of(pressure_channel(2, 10, outlets=outlets)).solution_key
        for outlets in (["left", "right"], {"left": 0, "right": 0}, {"left": 1, "right": 0})
    ]
    assert keys[0] == keys[1] != keys[2]


PASSIVE = {"prandtl": 1, "buoyancy": (0, 0)}


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"outlets": {"left": "1", "right": 0}}, "pressure on 'left' must be a number"),
        ({"outlets": {"left": np.nan, "right": 0}}, "pressure on 'left' must be a number"),
        ({"outlets": {"left": 101325.3, "right": 101325}}, "subtract the lowest pressure"),
        ({"actuators": [pump("top")]}, "actuated boundary 'top'"),
        ({"heat": Heat(temperatures={"top": 1}, **PASSIVE)}, "in through 'left'.*temperature"),
        ({"heat": Heat(prandtl=1, temperatures={"left": 1})}, "needs a buoyancy"),
    ],
)
def test_a_wrong_pressure_is_refused(declared, message):
    with pytest.raises(InputError, match=message):
        pressure_channel(2, 10, 1.0, **declared)


def test_a_pressure_needs_a_boundary():
    with pytest.raises(hydroenv.InputError, match="acts on an open boundary"):
        pump(None)
