"""The cylinder's numbers and signs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import CYLINDERS, episode, make, physics_of, play, velocity

from hydroenv.analysis.shedding import Shedding

# At Re 100, with Taylor-Hood elements on 17,258 cells. HydroGym 1.0 has 1.284 (from the surface
# stress), 1.486, 0.3583 and 0.1791.
STEADY_DRAG, MEAN_DRAG, LIFT_AMPLITUDE, STROUHAL = 1.286, 1.488, 0.3586, 0.1791


@pytest.mark.parametrize("mesh", ["coarse", "medium"])
def test_the_steady_flow_has_the_reference_drag_and_stays_put(mesh):
    env = make(mesh=mesh, start="steady")
    _, info = env.reset()
    assert info["drag"] == approx(STEADY_DRAG, rel=0.005)
    assert_allclose(play(env, [0.0] * 2)["obs"], [[info["drag"], 0]] * 2, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mesh", "precision"), [("coarse", "double"), ("coarse", "single"), ("medium", "single")]
)
def test_the_shedding_has_the_reference_values(mesh, precision):
    env = make(mesh=mesh, precision=precision)
    run = episode(env, np.zeros(134))  # Six periods.
    figures = Shedding.of(run["mean_drag"], run["lift"], 0.25)
    assert figures.mean == approx(MEAN_DRAG, rel=0.005)
    assert figures.strouhal == approx(STROUHAL, rel=0.005)
    assert figures.amplitude == approx(LIFT_AMPLITUDE, rel=0.015)
    assert env.unwrapped.baseline["drag"] == approx(figures.mean, rel=2e-4)
    assert run["reward"].mean() == approx(0, abs=3e-4)


def test_a_developed_start_lies_on_the_limit_cycle_at_any_phase():
    lift = episode(make(), np.zeros(134))["lift"]
    period = 1 / Shedding.of(lift, lift, 0.25).strouhal
    env = make(observation=["forces", "velocity"], action_interval=period / 20)
    starts = np.array([env.reset(seed=seed)[0] for seed in range(40)])
    assert len(np.unique(starts[:, 1])) == 40 and np.ptp(starts[:, 1]) > 1.9 * LIFT_AMPLITUDE
    assert_allclose(episode(env, np.zeros(20), seed=7)["obs"][-1], starts[7], atol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_positive_spin_is_counter_clockwise_and_lifts_downwards(sign):
    env = make(precision="single")
    run = episode(env, np.full(40, sign), start="steady")
    mesh = physics_of(env).mesh
    wall = mesh.facets[mesh.boundaries["cylinder"]].ravel()
    x, y = mesh.nodes[wall].T
    assert_allclose(velocity(env)[wall], sign * np.pi / 2 * np.column_stack([-y, x]), atol=1e-6)
    assert -sign * run["mean_lift"][20:].mean() > 1


@pytest.mark.parametrize(("same_sign", "lower"), [(False, -0.1), (True, 0.1)])
def test_the_jets_have_the_flux_of_their_control(same_sign, lower):
    # The nodes of this mesh lie on the circle, and on the jets' edges to the last digit.
    env = make("CylinderJets", same_sign=same_sign, mesh="coarse-0.1")
    episode(env, np.ones(5))
    mesh = physics_of(env).mesh
    wall = mesh.boundaries["cylinder"]
    nodes = mesh.facets[wall]
    blown = -np.einsum(
        "n,fnd,fd->f", [1 / 6, 1 / 6, 4 / 6], velocity(env)[nodes], mesh.normals[wall]
    )
    x, y = mesh.nodes[nodes[:, 2]].T
    assert [blown[y > 0].sum(), blown[y < 0].sum()] == approx([0.1, lower], rel=1e-8)
    assert np.abs(blown[np.abs(x) > 0.5 * np.sin(np.radians(5))]).max() < 1e-12
    assert np.abs(velocity(env)[nodes]).max() == approx(np.pi * 0.1 / np.radians(10), rel=0.005)


def test_the_jets_have_their_flux_on_the_default_mesh_too():
    env = make("CylinderJets")
    episode(env, np.ones(5))
    physics = physics_of(env)
    wall = physics.mesh.boundaries["cylinder"]
    blown = -physics.boundary.fluxes(velocity(env))[wall]
    is_upper = physics.mesh.nodes[physics.mesh.facets[wall, 2], 1] > 0
    assert [blown[is_upper].sum(), blown[~is_upper].sum()] == approx([0.1, -0.1], rel=1e-8)


@pytest.mark.slow
def test_feedback_that_lowers_drag_earns_a_positive_reward():
    env = make(observation="velocity", probes=[(2, 0)], action_interval=0.05, precision="single")
    sim, filtered, rows = env.unwrapped, 0.0, []
    observation, _ = sim.reset(seed=0)
    for _ in range(1600):
        filtered += (observation[1] - filtered) * -np.expm1(-0.05 / 0.15)
        observation, reward, *_, info = sim.step(0.6 * filtered / sim.actuator_limit)
        rows.append((reward, info["mean"]["drag"]))
    reward, drag = np.mean(rows[1000:], axis=0)
    assert drag == approx(1.349, rel=0.015)
    assert reward > MEAN_DRAG - drag > 0.1


def test_the_reward_is_the_baseline_less_the_mean_cost():
    env = make(lift_weight=0.5, control_weight=2, action_interval=0.01, max_dt=0.002)
    run = episode(env, np.full(60, 0.5))
    assert (run["lift"][-5:] < 0).all()
    cost = run["mean_drag"] - 0.5 * run["mean_lift"] + 2 * (np.pi / 4) ** 2
    assert_allclose(run["reward"][-3:], env.unwrapped.baseline["cost"] - cost[-3:], atol=2e-4)
    sine_mean = 2 / np.pi * LIFT_AMPLITUDE
    assert env.unwrapped.baseline["cost"] == approx(MEAN_DRAG + 0.5 * sine_mean, rel=0.002)


@pytest.mark.parametrize("name", CYLINDERS)
def test_a_sudden_action_gives_the_same_curves_at_half_the_step(name):
    # In steps this short, a spinning wall's Stokes layer needs cells of one height all round.
    keywords = {"mesh": "coarse-0.1"} if name == "CylinderRotary" else {}
    runs = [
        episode(
            make(name, action_interval=dt, max_dt=dt, **keywords), np.ones(steps), start="steady"
        )
        for dt, steps in [(0.004, 40), (0.002, 80)]
    ]
    assert all((run["substeps"] == 1).all() for run in runs)
    assert_allclose(runs[1]["control"][1::2], runs[0]["control"], rtol=1e-12)
    peaks = [np.abs(run["lift"]).max() for run in runs]
    assert peaks[1] == approx(peaks[0], rel=0.05)


@pytest.mark.parametrize("options", [{"start": "rest"}, {"perturbation": 0.3}])
def test_the_first_forces_are_of_order_one_and_converge(options):
    forces = []
    for dt in (0.01, 0.005, 0.0025):
        env = make(max_dt=dt)
        first, _ = env.reset(seed=0, options=options)
        run = play(env, [0.0])
        forces.append([run[key][0] for key in ("drag", "lift", "mean_drag", "mean_lift")])
        assert 1 < first[0] < 3 and abs(first[1]) < 2
    assert np.abs(forces).max() < 3
    coarser, finer = np.abs(np.diff(forces, axis=0)).max(axis=1)
    assert finer < 0.6 * coarser < 0.01


def test_a_perturbation_has_its_size_and_no_divergence():
    env = make(start="steady")
    env.reset()
    steady = velocity(env)
    env.reset(seed=1, options={"perturbation": 0.01})
    change = velocity(env) - steady
    assert np.hypot(*change.T).max() == approx(0.01)
    assert np.abs(physics_of(env).operators.divergence @ change.ravel()).max() < 1e-14
    assert not (physics_of(env).boundary.projection @ change.ravel()).any()


@pytest.mark.slow
def test_another_reynolds_number_has_its_own_steady_flow_wind_and_baseline():
    usual, viscous = make(), make(reynolds=20)
    usual.reset(seed=0)
    _, steady = viscous.reset(options={"start": "steady"})
    assert steady["drag"] > 2
    assert steady["cfl"] < 1e-5  # The flow is stable, so its wind is the steady flow.
    assert viscous.unwrapped.baseline["drag"] == approx(steady["drag"], rel=1e-6)
    assert_allclose(episode(viscous, np.zeros(3))["reward"], 0, atol=1e-5)
    # A state from the other flow serves as a start, with the forces of the new viscosity.
    assert viscous.reset(options={"start": usual.unwrapped.get_state()})[1]["drag"] > 2
    assert make(mesh="medium").unwrapped.baseline["drag"] != usual.unwrapped.baseline["drag"]
