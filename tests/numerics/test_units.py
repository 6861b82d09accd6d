"""A flow in the user's own units equals its scaled twin."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pytest import approx
from scipy.sparse.linalg import spsolve
from support import episode, random_actions
from twins import (
    METRES,
    MILLIMETRES,
    SCALED,
    assert_round_off,
    assert_twins,
    cylinder_on_a_spring,
    cylinder_with_jets,
    driven_span,
    heated_channel,
    jet_controls,
    made,
    observation_units,
    units_of_values,
)

import hydroenv

SENSORS = ["forces", "torque", "shear", "velocity", "pressure", "vorticity", "fluctuation"]
SENSORS += ["control", "time", "reynolds"]
QUANTITIES = ["torque", "shear", "energy", "dissipation", "power", "signed_power", "lift_error"]
JET_UNITS = units_of_values(METRES, jet_controls(METRES))


@pytest.fixture(scope="module")
def path(small_flow):
    return small_flow.meshes["small"]


def pair(flow_in, keywords_in=lambda units: {}, units=METRES):
    """The environment in some units, and its scaled twin."""
    return [made(flow_in(each), "tests/Twin-v0", **keywords_in(each)) for each in (units, SCALED)]


@pytest.fixture(scope="module")
def jets(path):
    keywords = {"observation": SENSORS, "quantities": QUANTITIES, "render_mode": "rgb_array"}
    return pair(lambda units: cylinder_with_jets(path, units), lambda units: keywords)


def test_a_body_with_jets_equals_its_twin(jets):
    assert_twins(*jets, METRES, JET_UNITS)
    sim = jets[0].unwrapped
    assert sim.reynolds == 20
    assert sim.action_interval == 0.1 * METRES.T
    assert_allclose(sim.actuator_lag, METRES.T * np.array([0.1, 0.05, 0]), rtol=1e-12)
    assert_allclose(sim.actuator_limit, jet_controls(METRES) * [0.05, 1, 0.5], rtol=1e-12)


@pytest.mark.parametrize("units", [METRES, MILLIMETRES])
def test_a_heated_flow_with_given_pressures_and_measures_equals_its_twin(units):
    U = units.U
    T = units.T
    unit_by_name = units_of_values(units, control=np.array([U, U**2, 1, 1 / T]))
    unit_by_name |= {"tap": U**2, "outflow": U, "swirl": T**-2, "wake": U**2}
    ours, twin = pair(heated_channel, units=units)
    assert_twins(ours, twin, units, unit_by_name)
    assert_round_off(ours.unwrapped.field("temperature"), twin.unwrapped.field("temperature"))


def test_fields_meshes_surfaces_and_frames_are_in_the_users_units(jets):
    ours, twin = (env.unwrapped for env in jets)
    for sim in (ours, twin):
        episode(sim, random_actions(sim, 2))
    L = METRES.L
    assert_round_off(ours.mesh.points / L, twin.mesh.points)
    assert ours.mesh.mass_matrix.sum() / L**2 == approx(twin.mesh.mass_matrix.sum(), rel=1e-12)

    points = np.array([(1.1, 0.2), (-2, 1), (0, 0)])
    for name in ("velocity", "pressure", "vorticity"):
        unit = JET_UNITS[name]
        assert_round_off(ours.field(name) / unit, twin.field(name))
        values = ours.field(name, L * points, outside=7)
        assert_round_off(values[:2] / unit, twin.field(name, points[:2]))
        assert np.all(values[2] == 7)

    surfaces = zip(ours.surface("cylinder"), twin.surface("cylinder"), strict=True)
    for (values, twins_values), unit in zip(surfaces, [L, 1, L, 1, 1], strict=True):
        assert_round_off(values / unit, twins_values)
    differs = (ours.render() != twin.render()).any(axis=-1)
    assert differs.mean() < 1e-3  # Round-off may move a mark by one pixel.


def test_the_linear_model_is_in_the_users_time(jets):
    def response(env, omega):
        E, A, B, C, D = env.unwrapped.linearize()
        return C @ spsolve((1j * omega * E - A).tocsc(), B.toarray()) + D.toarray()

    ours, twin = jets
    units = observation_units(ours, JET_UNITS)
    assert_round_off(response(ours, 0.8 / METRES.T) / units[:, None], response(twin, 0.8))


def test_pd_control_and_pytorch_see_the_users_units(jets):
    results = []
    for env, (L, U) in zip(jets, (METRES, SCALED), strict=True):
        T = L / U
        controller = hydroenv.PDController(env, kp=2 / U, kd=0.3 * T / U, sensor="v_0")
        observation, _ = env.reset(seed=0)
        for _ in range(3):
            observation, reward, *_ = env.step(controller(observation))
        action = torch.full((3,), 0.3, dtype=torch.float64, requires_grad=True)
        observation, _ = hydroenv.torch.DifferentiableFlow(env).step(action)
        (observation[env.unwrapped.observation_names.index("p_0")] / U**2).backward()
        results.append([reward, *action.grad])
    assert_allclose(*results, rtol=1e-5)  # The controller reads float32.


def test_keywords_and_weights_are_in_the_users_units(path):
    def keywords(units):
        L, U = units
        T = units.T
        return {
            "action_interval": 0.07 * T,
            "max_dt": 0.01 * T,
            "actuator_limit": jet_controls(units) * [0.03, 0.6, 0.2],
            "actuator_lag": 0.04 * T,
            "observation": [{"pressure": [(0.5 * L, 0)]}, "displacement", "body_velocity"],
            "start": lambda x, y: (U, U * np.exp(-((x / L - 1) ** 2))),
            "cost": {
                "energy": 1,
                "displacement": 30 * U**2,
                "body_velocity": L**2,
                "shear": U * L**2,
            },
            "reynolds": 25,
            "num_envs": 2,
        }

    envs = pair(lambda units: cylinder_on_a_spring(path, units), keywords, MILLIMETRES)
    units = units_of_values(MILLIMETRES, jet_controls(MILLIMETRES))
    assert_twins(*envs, MILLIMETRES, units, cost_unit=units["energy"])


def test_a_cost_function_reads_the_users_units(path):
    def keywords(units):
        unit = units_of_values(units, jet_controls(units))

        def cost(q):
            effort = np.sum((q["control"] / unit["control"]) ** 2, axis=-1)
            target = np.sin(q["time"] / units.T)
            return (
                (q["mean"]["shear"] / units.U - target) ** 2 + q["energy"] / unit["energy"] + effort
            )

        return {"cost": cost}

    envs = pair(lambda units: cylinder_on_a_spring(path, units), keywords)
    assert envs[0].unwrapped.action_interval == approx(0.25 * METRES.T)  # The default.
    assert_twins(*envs, METRES, JET_UNITS)


def test_the_penalty_has_the_unit_of_the_cost(path):
    def keywords(units):
        return {"cost": {"energy": 1}, "max_substeps": 4, "perturbation": 20 * units.U}

    rewards = []
    for env in pair(lambda units: cylinder_with_jets(path, units), keywords):
        env.reset(seed=0)
        with pytest.warns(hydroenv.SolverWarning, match="ran out"):
            rewards.append(env.step(np.zeros(3))[1])
    assert rewards == approx([-100 * JET_UNITS["energy"], -100])


@pytest.mark.slow
def test_a_span_with_a_flow_rate_equals_its_twin():
    def keywords(units):
        L, U = units
        return {
            "observation": ["velocity", "vorticity", "pressure"],
            "quantities": ["energy"],
            "start": lambda x, y, z: (U, 0, U * np.sin(np.pi * (x + z / 0.75) / L)),
            "render_mode": "rgb_array",
            "render_options": {"view_y": 0.3 * L, "slice_z": 0.5 * L, "range": (0, 2 * U)},
        }

    ours, twin = pair(driven_span, keywords)
    assert_twins(ours, twin, METRES, units_of_values(METRES, METRES.U))
    assert_round_off(ours.unwrapped.mesh.points / METRES.L, twin.unwrapped.mesh.points)
    vorticity = ours.unwrapped.field("vorticity")
    assert_round_off(vorticity * METRES.T, twin.unwrapped.field("vorticity"))
    assert (ours.render() != twin.render()).any(axis=-1).mean() < 1e-2


@pytest.mark.slow
def test_the_torch_engine_gives_the_users_units(path, jets):
    keywords = {"observation": SENSORS, "quantities": QUANTITIES, "engine": "torch"}
    env = made(cylinder_with_jets(path, METRES), "tests/Twin-v0", **keywords)
    actions = random_actions(env, 1)
    run = episode(env, actions)
    expected = episode(jets[0], actions)
    assert_allclose(run["obs"], expected["obs"], rtol=1e-5)
    for name in ("reward", "time", "energy", "shear"):
        assert_round_off(run[name], expected[name], share=1e-7, name=name)
