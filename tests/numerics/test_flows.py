"""What is particular to the channel, the cavity, the pinball and the step."""

import json
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.sparse import diags_array
from support import NAMES, episode, flow_of, make, physics_of, play, velocity

import hydroenv
from hydroenv.envs.base import batch_of
from hydroenv.fem import newton, reference
from hydroenv.fem.newton import solve_steady
from hydroenv.fem.operators import TENSORS
from hydroenv.fem.signals import noise_at
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.solutions import SHIPPED
from hydroenv.starts.attractor import Attractor
from hydroenv.starts.ship import recipes
from hydroenv.starts.spin_up import uncontrolled
from verification.steady import Steady


def test_the_channel_has_the_probes_and_the_episode_of_rabault_et_al():
    env = make("ChannelCylinderJets")
    probes = batch_of(env).setup.task.shared_probes
    assert env.observation_space.shape == (151,) and env.spec.max_episode_steps == 80
    assert np.isclose(np.hypot(*probes.T), 0.7).sum() == 36
    assert env.unwrapped.baseline["drag"] == approx(3.2, rel=0.01)


@pytest.mark.slow
def test_the_cavity_runs_from_rest_until_its_first_vortex_has_left():
    run = episode(make("Cavity", precision="single"), np.zeros(150), start="rest")
    assert run["time"][-1] > 5 and not run["solver_failed"].any()
    assert 0 < run["energy"].max() < 0.1


def test_backflow_brings_no_energy_in():
    """Eddies stronger than the stream cross the outlet backwards."""
    outlet = [(2.5, y) for y in np.linspace(0, 0.5, 11)]
    env = make(
        "Cavity", observation="velocity", probes=outlet, precision="single", max_substeps=4000
    )
    run = episode(env, np.zeros(25), seed=1, start="steady", perturbation=4)
    assert run["obs"][:, ::2].min() < -0.1 and not run["solver_failed"].any()
    assert run["energy"][-1] < run["energy"][0]


@pytest.mark.parametrize(("name", "lag"), [("Cavity", 0.075), ("BackwardStep", 0.005)])
def test_the_wall_jet_has_its_profile(name, lag):
    env = make(name, observation="velocity", probes=[(-0.36, 0), (-0.175, 0), (-0.1, 0)])
    run = episode(env, [1.0])
    control = 0.1 * (1 - np.exp(-run["time"][0] / lag))
    assert_allclose(run["obs"][0], control * np.array([0, 0, 0, 1 / 3, 0, 40 / 147]), atol=1e-8)


def test_the_energy_is_half_the_squared_distance_from_the_steady_flow():
    env = make("Cavity")
    assert env.reset(options={"start": "steady"})[1]["energy"] == approx(0, abs=1e-20)
    assert env.step([0.0])[1] == approx(env.unwrapped.baseline["energy"])
    steady_velocity = velocity(env)
    run = episode(env, [1.0])
    change = velocity(env) - steady_velocity
    mass = env.unwrapped.mesh.mass_matrix
    assert run["energy"][0] == approx(np.sum(change * (mass @ change)) / 2, rel=1e-9)
    assert run["reward"][0] == approx(env.unwrapped.baseline["energy"] - run["mean_energy"][0])


@pytest.mark.parametrize("action", [*np.eye(3), np.zeros(3)])
def test_each_pinball_cylinder_spins_alone(action):
    env = make("Pinball", action_interval=0.05)
    run = episode(env, [action])
    assert run["drag"].shape == run["mean_lift"].shape == (1, 3)
    mesh = physics_of(env).mesh
    centres = {"front": (0, 0), "top": (1.299, 0.75), "bottom": (1.299, -0.75)}
    for (name, centre), speed in zip(centres.items(), run["control"][0], strict=True):
        wall = mesh.facets[mesh.boundaries[name]].ravel()
        x, y = (mesh.nodes[wall] - centre).T
        # The polygon has the circle's area, so its vertices lie outside and its midpoints inside.
        radii = np.hypot(x, y).reshape(-1, 3)
        assert_allclose(radii @ [1 / 6, 1 / 6, 4 / 6], 0.5, atol=1e-4)
        assert_allclose(velocity(env)[wall], speed * np.column_stack([-y, x]), atol=1e-12)
    assert_allclose(run["control"][0], 10 * action * (1 - np.exp(-1)))


def test_the_noise_has_its_variance_and_correlation_time():
    noise = noise_at(7, 0.005 * np.arange(400_000), 0.05)
    correlation = [np.mean(noise[lag:] * noise[: len(noise) - lag]) for lag in range(50)]
    assert abs(noise.mean()) < 0.02 and noise.std() == approx(1, rel=0.015)
    assert np.trapezoid(correlation, dx=0.005) == approx(0.05, rel=0.05)
    assert np.abs(physics_of(make("BackwardStep")).noises[0].force).max() == approx(0.33, rel=0.05)


def test_the_noise_depends_on_its_seed_and_the_time_alone():
    times = 0.01 * np.arange(500)
    path = noise_at(7, times, 0.05)
    assert_equal(noise_at(7, times[::2], 0.05), path[::2])
    assert_equal(noise_at(7, times[300:], 0.05), path[300:])
    assert abs(np.corrcoef(noise_at(8, times, 0.05), path)[0, 1]) < 0.4


def test_the_same_seed_forces_the_step_alike_at_half_the_time_step():
    def response(seed, every=1, **keywords):
        env = make("BackwardStep", observation="velocity", probes=[(-0.9, 0.25)], **keywords)
        first, _ = env.reset(seed=seed, options={"start": "steady"})
        return play(env, np.zeros(6 * every))["obs"][every - 1 :: every] - first

    usual = response(0, max_dt=0.01)
    halved = response(0, every=2, max_dt=0.005, action_interval=0.25)
    assert np.linalg.norm(halved - usual) < 0.02 * np.linalg.norm(usual)
    assert np.linalg.norm(response(1, max_dt=0.01) - usual) > 0.5 * np.linalg.norm(usual)


def test_the_solutions_that_ship_are_those_of_the_flows():
    wanted = {name for name, _ in recipes()}
    assert {path.stem for path in SHIPPED.iterdir()} == wanted, "python -m hydroenv.starts.ship"


@pytest.mark.parametrize("name", ["CylinderRotary", "ChannelCylinderJets", "Cavity", "Pinball"])
def test_a_shipped_history_is_what_the_solver_gives_from_the_shipped_state(name):
    physics = physics_of(make(name))
    attractor, interval = Attractor(physics), 2 * physics.max_dt
    run = uncontrolled(physics, attractor.base_flow, interval, attractor.snapshot, "single")
    period = 20 if name == "Cavity" else 12  # Its oscillation is modulated.
    fresh = np.array([o.series.readings[-1, 0] for o in islice(run, round(period / interval))])
    # The end of a long history, which is nearest to the state.
    stored = attractor.history.readings[-round(5 * period / attractor.history.spacing) :]
    swing = np.ptp(stored, axis=0)
    for extreme in (np.min, np.max):
        error = extreme(fresh[5:], axis=0) - extreme(stored, axis=0)
        assert (abs(error) <= 0.02 * swing + 2e-3 * abs(stored).max(axis=0) + 1e-5).all()


@pytest.mark.parametrize("name", ["ChannelCylinderJets", "Cavity"])
def test_the_operators_equal_firedrakes_own_assembly(name):
    physics = physics_of(make(name))
    base_flow, operators = np.cos(physics.mesh.nodes), physics.operators
    ours = {
        "convection": operators.convection(base_flow),
        "lumped_mass": diags_array(operators.lumped_mass),
    }
    for key, theirs in reference.assemble(Spaces(physics.boundary), base_flow).items():
        matrix = ours[key] if key in ours else getattr(operators, key)
        assert abs(matrix - theirs).max() < 1e-12 * abs(theirs).max(), key


def test_the_shipped_tensors_are_those_of_the_forms():
    assert json.loads(TENSORS.read_bytes()) == reference.tensors()


@pytest.mark.parametrize(
    "name",
    [name for name in NAMES if name not in ("CylinderJets", "RayleighBenard", "AirfoilGust")],
)
def test_continuation_reaches_the_default_reynolds_number_and_twice_that(name):
    flow = flow_of(name)
    shipped = Steady(flow, "coarse")
    assert_allclose(solve_steady(shipped.physics)["velocity"], shipped.velocity, atol=1e-8)
    doubled = Steady(flow, "coarse", 2 * flow.reynolds)
    assert np.abs(doubled.physics.operators.divergence @ doubled.velocity.ravel()).max() < 1e-10
    # Under a steady force, the speed grows with the Reynolds number.
    speed = np.abs(shipped.velocity).max() if flow.force else 1
    assert 0.01 < np.abs(doubled.velocity - shipped.velocity).max() / speed < 1.5


def test_a_continuation_that_stalls_names_the_reynolds_number_that_it_reached(small):
    with pytest.raises(hydroenv.SolverError, match=r"up to Re \d+.*not to 1e\+07"):
        solve_steady(physics_of(small()).at(1e7))


def test_a_flow_whose_steady_branch_ends_just_short_runs_but_offers_no_steady_flow(
    small, monkeypatch
):
    monkeypatch.setattr(newton, "_MAX_SOLVES", 0)  # The continuation stays at its start, Re 10.
    env = small(reynolds=12.34)  # No other test meets this record.
    env.reset(seed=0)
    assert env.step([0])[1] == approx(0, abs=1e-3)
    for needing in (env.unwrapped.linearize, lambda: env.reset(options={"start": "steady"})):
        with pytest.raises(hydroenv.SolverError, match=r"up to Re 10, but not to 12\.34"):
            needing()
