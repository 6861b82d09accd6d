"""What a flow reports and is paid for, on flows for which the answer is known."""

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import episode, make, physics_of

import hydroenv
from hydroenv import Actuator, Heat, InputError
from hydroenv.geometry.rectangle import rectangle
from verification.openings import cell_with_post, channel, environment, run

WALLS = ["left", "right", "bottom", "top"]
ARRAY = {"walls": ["post"], "bodies": ["post"], "flow_rate": 1.0, "reynolds": 1}
ARRAY |= {"periodic": [("left", "right"), ("bottom", "top")]}


def test_the_drag_under_a_flow_rate_is_the_push_of_the_pressure_on_the_whole_cell():
    env = environment(cell_with_post(0.3, 32, 4), {"quantities": ["torque"]}, **ARRAY)
    info = run(env, 1)
    gradient = env.get_state().fields[0]["drive"].item()
    assert info["drag"] == approx(2 * gradient, rel=1e-6) == env.baseline["drag"]
    assert info["lift"] == approx(0, abs=1e-6) == info["torque"]


def post_across_the_sides():
    """The same array, with the left half of its cell moved to the right."""
    cell = cell_with_post(0.3, 32, 4).source
    quadrilaterals = cell.cells[0].data
    corners = cell.points[quadrilaterals]
    corners[corners.mean(axis=1)[:, 0] < 0] += (1, 0)
    points, numbers = np.unique(corners.reshape(-1, 2).round(9) + 0.0, axis=0, return_inverse=True)
    boundaries = {
        "left": lambda x, y: x < 1e-6,
        "right": lambda x, y: x > 1 - 1e-6,
        "bottom": lambda x, y: y < -0.4999,
        "top": lambda x, y: y > 0.4999,
        "post": lambda x, y: (abs(x - 0.5) < 0.5 - 1e-6) & (abs(y) < 0.4999),
    }
    return hydroenv.Mesh(meshio.Mesh(points, [("quad", numbers.reshape(-1, 4))]), boundaries)


def test_a_body_that_crosses_a_periodic_side_has_the_same_drag_and_no_torque():
    whole = run(environment(cell_with_post(0.3, 32, 4), **ARRAY), 1)["drag"]
    assert run(environment(post_across_the_sides(), **ARRAY), 1)["drag"] == approx(whole, rel=1e-3)
    with pytest.raises(InputError, match="crosses a periodic side"):
        environment(post_across_the_sides(), {"quantities": ["torque"]}, **ARRAY)


def side_heated(keywords=None, size=1.0, hot=1.0, cold=0.0):
    """De Vahl Davis's square at Ra 1e4 and Pr 0.71, whose Nusselt number is 2.243."""
    lines = np.linspace(0, size, 13)
    buoyancy = 0, 1 / (hot - cold) / size**3
    heat = Heat(prandtl=0.71, temperatures={"left": hot, "right": cold}, buoyancy=buoyancy)
    declared = {"reynolds": np.sqrt(1e4 / 0.71), "walls": WALLS, "heat": heat}
    return environment(rectangle(lines, lines), keywords, **declared)


@pytest.mark.parametrize("changes", [{}, {"size": 2.0}, {"hot": 305.0, "cold": 300.0}])
def test_the_default_cost_of_a_box_that_is_heated_from_the_side_is_the_heat_that_crosses(changes):
    env = side_heated(**changes)
    info = run(env, 1)
    assert env.baseline["cost"] == approx(2.243, rel=5e-3) == info["nusselt"]


def test_the_walls_fluxes_as_a_cost_are_the_heat_that_crosses():
    env = side_heated({"cost": {"wall_nusselt": 1}})
    assert env.baseline["cost"] == approx(2.243, rel=5e-3)


def test_conduction_alone_has_a_nusselt_number_of_1_between_any_walls():
    temperatures = {"bottom": lambda x, y: np.sin(x), "left": 2.0}
    heat = Heat(prandtl=1, temperatures=temperatures, buoyancy=(0, 0))
    env = environment(channel(4), reynolds=10, walls=WALLS, heat=heat)
    assert run(env, 1)["nusselt"] == approx(1) == env.baseline["nusselt"]


@pytest.mark.parametrize("wall", [12.0, 7.0])
def test_in_a_stream_the_nusselt_number_is_the_walls_flux_over_its_temperature_difference(
    small, wall
):
    heat = Heat(prandtl=0.7, temperatures={"inlet": 10, "cylinder": wall}, buoyancy=(0, 0))
    _, info = small({"heat": heat}, spin_up=False).reset(seed=0)
    assert info["nusselt"] == approx(info["wall_nusselt"][1] / (wall - 10))
    assert 2 < info["nusselt"] < 3.5  # An unbounded cylinder has about 2.5 at Re 20.


@pytest.mark.parametrize("term", ["time", "reynolds", "power", "nusselt"])
def test_a_term_that_no_action_can_change_is_refused(term):
    heater = Actuator(boundary="bottom", profile=lambda x, y: x, limit=1, acts_on="temperature")
    heat = Heat(prandtl=1, temperatures={"bottom": 1.0, "top": 1.0})
    declared = {"reynolds": 10, "walls": WALLS, "heat": heat, "actuators": [heater]}
    assert "energy" in environment(channel(2), **declared).baseline
    with pytest.raises(InputError, match=f"No action can change '{term}'"):
        environment(channel(2), {"cost": {term: 1}}, **declared)


@pytest.mark.parametrize(
    "driven",
    [
        {"inflow": {"left": lambda x, y: (1, 0)}, "outlets": ["right"]},
        {"periodic": [("left", "right")], "flow_rate": 1.0},
        {"periodic": [("left", "right")], "force": lambda x, y: (1, 0)},
    ],
)
def test_heat_in_a_driven_flow_must_be_given_its_buoyancy(driven):
    temperatures = dict.fromkeys(["bottom", *driven.get("inflow", [])], 1.0)
    heat = Heat(prandtl=1, temperatures=temperatures)
    with pytest.raises(InputError, match="needs a buoyancy"):
        environment(channel(2), reynolds=10, walls=["bottom", "top"], heat=heat, **driven)


@pytest.mark.parametrize(
    "cost",
    [
        lambda q: q["drag"] + np.sum(q["control"] ** 2),
        lambda q: q["drag"] / q["drag"].max(),
        lambda q: q["drag"] - q["lift"].min(),
        lambda q: np.cumsum(q["drag"]),
        lambda q: q["drag"] + q["mean"]["lift"].mean(),
    ],
)
def test_a_cost_that_mixes_moments_is_refused(small, cost):
    with pytest.raises(InputError, match="axis=-1"):
        small(cost=cost)


def mean_power(name, size, **keywords):
    env = make(name, quantities=["power"], precision="single", **keywords)
    signs = np.random.default_rng(0).choice([-1, 1], env.action_space.shape)
    flips = [size * signs * (-1) ** step for step in range(4)]
    return episode(env, flips)["mean_power"].mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size", "keywords", "short_step"),
    [
        ("CylinderJets", 0.1, {"action_interval": 0.05, "actuator_lag": 0.005}, 0.0003),
        ("CylinderRotary", 0.2, {}, 0.002),
        ("BackwardStep", 1, {"action_interval": 0.1}, 0.0005),
        ("TurbulentChannel", 1, {}, 0.0005),
    ],
)
def test_the_power_of_actions_that_flip_is_that_of_a_much_shorter_step(
    name, size, keywords, short_step
):
    converged = mean_power(name, size, max_dt=short_step, **keywords)
    assert mean_power(name, size, **keywords) == approx(converged, rel=0.05)


def test_a_sudden_push_works_as_much_as_the_kinetic_energy_that_it_gives():
    """A piston starts a plug of fluid between walls that slip. Nothing else takes energy."""
    piston = Actuator(boundary="left", profile=lambda x, y: (1, 0), limit=0.01)
    sides = {"walls": ["left"], "slip": ["bottom", "top"], "outlets": ["right"]}
    env = environment(
        channel(4), {"quantities": ["power"]}, reynolds=100, actuators=[piston], **sides
    )
    work = episode(env, [1.0])["mean_power"][0] / 2 * env.action_interval
    assert work == approx(4 * 0.01**2 / 2, rel=0.05)


def test_a_budget_that_cannot_resolve_the_lag_is_refused_where_power_is_measured():
    with pytest.raises(InputError, match="power needs 160 time steps"):
        make("BackwardStep", quantities=["power"], max_substeps=50)


def test_balanced_jets_of_unequal_limits_blow_as_much_as_they_suck():
    env = make("Airfoil", actuator_limit=[1.0, 0.2, 0.2], action_interval=0.02)
    controls = episode(env, [[1, -0.5, -0.5], [0.3, 1, 1]])["control"]
    assert_allclose(controls.sum(axis=1), 0, atol=1e-12)
    assert (np.abs(controls) <= [1.0, 0.2, 0.2]).all() and controls[0, 0] > 0.01


def test_balanced_jets_of_unequal_widths_let_nothing_into_a_closed_box():
    def jet(left, right):
        return Actuator(
            boundary="bottom", profile=lambda x, y: np.maximum((x - left) * (right - x), 0), limit=1
        )

    jets = [jet(0, 1), jet(2, 4)]
    env = environment(channel(4), reynolds=10, walls=WALLS, actuators=jets, balanced=True)
    assert episode(env, [[1.0, 0.0]])["control"][0, 0] > 0.5
    assert physics_of(env).boundary.fluxes(env.field("velocity")).sum() == approx(0, abs=1e-12)
    _, _, B, _, _ = env.linearize()
    assert approx([0, 0], abs=1e-9) == B.toarray()[-2:].T @ [1, 8]
