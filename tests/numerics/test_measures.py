"""A user's measures, as quantities, costs and sensors.

The flow is Poiseuille's, with a linear temperature. The elements hold it exactly:
u = 4 y (1 - y), p = 0.4 (2 - x), the vorticity is 8 y - 4, and T = y.
"""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pytest import approx
from scipy.sparse import csr_array
from scipy.sparse.linalg import spsolve
from support import (
    assert_engines_agree,
    assert_near,
    differences,
    episode,
    figure,
    physics_of,
    total_of,
)
from twins import METRES, SCALED, assert_twins, made, units_of_values

import hydroenv
import hydroenv.torch
from hydroenv import Actuator, Flow, Heat, Measure, Span
from hydroenv.geometry.rectangle import rectangle
from hydroenv.wrappers import Plotter

ID = "tests/Measured-v0"
ACTIONS = np.array([[0.8], [-0.5]])
SPAN = Span(length=1, planes=4, segments=2)


def channel(units=SCALED, **changes):
    """Return the channel, with a force that stirs it."""
    L, U = units

    def stirring(x, y):
        return 0, U / units.T * np.exp(-8 * ((x / L - 0.8) ** 2 + (y / L - 0.4) ** 2))

    flow = Flow(
        meshes={"default": rectangle(L * np.linspace(0, 2, 9), L * np.linspace(0, 1, 5))},
        **units.fluid(reynolds=20),
        inflow={"left": lambda x, y: (4 * U * y / L * (1 - y / L), 0)},
        walls=["bottom", "top"],
        outlets=["right"],
        heat=Heat(
            prandtl=1,
            temperatures={"left": lambda x, y: y / L, "bottom": 0, "top": 1},
            buoyancy=(0, 0),
        ),
        actuators=[Actuator(boundary=None, profile=stirring, limit=3, lag=0.05 * units.T)],
        action_interval=0.1 * units.T,
        settling_time=2 * units.T,
    )
    return replace(flow, **changes)


def disc(x, y):
    return np.hypot(x - 1.1, y - 0.45) < 0.3


def box(x, y):
    return 0.33 < x < 1.41 and 0.1 < y < 0.6  # Not for arrays.


def of_every_kind(units=SCALED):
    L, U = units

    def region(x, y):
        return disc(x / L, y / L)

    return {
        "mixing": Measure("temperature", over="right", target=0.5),
        "tip": Measure("pressure", at=(1.3 * L, 0.2 * L)),
        "swirl": Measure("vorticity", over=region, target=lambda x, y: 8 * U / L * y / L),
        "push": Measure("pressure", over=region, target=0.1 * U**2),
        "plug": Measure("velocity", over=region, target=(U, 0)),
        "rise": Measure("v", over=region),
        "drift": Measure("velocity", at=(L, 0.3 * L)),
    }


def measured(units=SCALED, **changes):
    U = units.U
    weights = {"mixing": 30, "tip": U**-2, "swirl": 0.1 * units.T**2, "push": U**-4}
    weights |= {"plug": U**-2, "rise": 1 / U}
    return channel(units, measures=of_every_kind(units), cost=weights, **changes)


# Each measure with its exact value, and the tolerance. The mean of y^2 about a disc's centre is a
# quarter of the radius squared.
EXACT = {
    "point": (Measure("pressure", at=(0.3, 0.7)), 0.68, 1e-10),
    "on_wall": (Measure("vorticity", at=(0.5, 0)), -4, 1e-10),
    "point_target": (Measure("u", at=(1, 0.25), target=1), 0.25**2, 1e-10),
    "outflow": (Measure("velocity", over="right"), [2 / 3, 0], 1e-10),
    "by_length": (Measure("temperature", over=["top", "right"]), 2.5 / 3, 1e-10),
    "mixing": (Measure("temperature", over="right", target=0.5), 1 / 12, 1e-10),
    "speed": (Measure("velocity", over=lambda x, y: x > -1, target=0), 8 / 15, 1e-10),
    "matched": (
        Measure("velocity", over=disc, target=lambda x, y: (4 * y * (1 - y), 0.1)),
        0.01,
        1e-10,
    ),
    "slanted": (Measure("temperature", over=lambda x, y: y < 0.37 * x), 0.74 / 3, 1e-10),
    "past_elements": (
        Measure("temperature", over=lambda x, y: y < 0.6, target=lambda x, y: y + y**3),
        0.6**6 / 7,
        1e-4,  # The quadrature is exact only to degree 4.
    ),
    "cornered": (Measure("pressure", over=box), 0.4 * (2 - 0.87), 1e-4),
    "round": (Measure("vorticity", over=disc, target=-0.4), 64 * 0.3**2 / 4, 1e-3),
    "within_a_cell": (
        Measure("temperature", over=lambda x, y: np.hypot(x - 0.4, y - 0.3) < 0.04),
        0.3,
        1e-3,  # The disc's diameter is a third of a cell's.
    ),
}


@pytest.mark.parametrize("span", [None, SPAN], ids=["flat", "span"])
def test_measures_give_the_exact_values(span):
    measures = {name: measure for name, (measure, _, _) in EXACT.items()}
    env = made(channel(measures=measures, span=span), ID)
    _, info = env.reset(seed=0)
    observation, *_, stepped = env.step(np.zeros(env.action_space.shape))
    sensed = dict(zip(env.unwrapped.observation_names, observation, strict=True))
    sensed["outflow"] = [sensed["outflow_u"], sensed["outflow_v"]]
    assert info["outflow"].shape == (3 if span else 2,)
    for name, (_, exact, tolerance) in EXACT.items():
        for values in (info, stepped, stepped["mean"], env.unwrapped.baseline):
            value = values[name][:2] if name == "outflow" else values[name]
            assert value == approx(exact, rel=tolerance, abs=1e-10), name
        assert sensed[name] == approx(exact, rel=max(tolerance, 1e-6), abs=1e-9), name


def test_a_periodic_side_and_a_region_across_it():
    flow = Flow(
        meshes={"default": rectangle(np.linspace(0, 2, 9), np.linspace(0, 1, 5))},
        reynolds=20,
        walls=["bottom", "top"],
        periodic=[("left", "right")],
        flow_rate=2 / 3,
        measures={
            "side": Measure("u", over="right", target=0),
            "seam": Measure("u", over=lambda x, y: abs(x - 1) > 0.9),
        },
    )
    _, info = made(flow, ID).reset(seed=0)
    assert (info["side"], info["seam"]) == approx((8 / 15, 2 / 3))


def test_the_torch_engine_agrees():
    ours = made(measured(), ID)
    other = made(measured(), ID, engine="torch")
    run = assert_engines_agree(ours, other, ACTIONS)
    assert_allclose(other.unwrapped.observe(), run["obs"][-1], rtol=1e-6)
    assert run["obs"][-1, :6] == approx([run[name][-1] for name in measured().cost], rel=1e-6)
    assert_near(other.unwrapped.gradient(ACTIONS)[1], ours.unwrapped.gradient(ACTIONS)[1], 1e-8)


@pytest.mark.slow
def test_the_firedrake_engine_agrees(small):
    measures = {
        "plug": Measure("velocity", over=disc, target=(1, 0)),
        "push": Measure("pressure", over="cylinder", target=0.1),
    }
    changes = {"measures": measures, "cost": {"plug": 1, "push": 1}}
    keywords = {"action_interval": 0.05, "spin_up": False}
    ours = small(changes, **keywords)
    other = small(changes, engine="firedrake", **keywords)
    actions = ACTIONS[:1]
    assert_engines_agree(ours, other, actions)
    assert_near(other.unwrapped.gradient(actions)[1], ours.unwrapped.gradient(actions)[1], 1e-8)


@pytest.mark.slow
def test_pyadjoint_gets_a_misfits_second_derivative():
    from hydroenv.fem.spaces import Spaces
    from hydroenv.stepping.engines.firedrake.misfit import FunctionMisfit

    import pyadjoint  # isort: skip

    physics = physics_of(made(channel(), ID))
    spaces = Spaces(physics.boundary)
    rng = np.random.default_rng(0)
    rows = csr_array(rng.normal(size=(5, physics.inflow.size)))
    u, direction = (spaces.function(spaces.V, rng.random(physics.inflow.shape)) for _ in range(2))
    with pyadjoint.set_working_tape() as tape:
        pyadjoint.continue_annotation()
        try:
            squared = FunctionMisfit(u, rows, np.arange(5.0), spaces).read() ** 2
        finally:
            pyadjoint.pause_annotation()
        functional = pyadjoint.ReducedFunctional(squared, pyadjoint.Control(u), tape=tape)
        rates = pyadjoint.taylor_to_dict(functional, u, direction)
    assert rates["R1"]["Rate"][-1] == approx(2, abs=0.05)
    assert rates["R2"]["Rate"][-1] == approx(3, abs=0.05)


@pytest.mark.parametrize("span", [None, SPAN], ids=["flat", "span"])
def test_the_gradient_of_a_cost_of_measures(span):
    sim = made(measured(span=span), ID).unwrapped
    actions = ACTIONS * [1, -0.6] if span else ACTIONS
    episode(sim, actions)
    total, gradient = sim.gradient(actions)
    assert total == approx(total_of(sim, actions))
    assert_near(gradient, differences(lambda a: total_of(sim, a), actions), 1e-7)


def test_a_cost_function_reads_measures():
    def cost(q):
        return q["mean"]["mixing"] * q["drift"][:, 0]

    sim = made(measured(), ID, cost=cost).unwrapped
    sim.reset(seed=0)
    assert sim.baseline["cost"] == approx(4 * 0.3 * 0.7 / 12)
    assert_near(sim.gradient(ACTIONS)[1], differences(lambda a: total_of(sim, a), ACTIONS), 1e-6)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
@pytest.mark.parametrize("span", [None, SPAN], ids=["flat", "span"])
def test_gradients_flow_through_the_sensors(engine, span):
    env = made(measured(span=span), ID, engine=engine)
    names = list(measured().cost)
    weights = np.array([30, 1, 0.1, 1, 1, 1])
    action = np.array([0.8, -0.3] if span else [0.8])

    def weighted_measures(action):
        run = episode(env, [action])
        return weights @ [run[name][-1] for name in names]

    expected = differences(weighted_measures, action)
    env.reset(seed=0)
    tensor = torch.tensor(action, requires_grad=True)
    observation, _ = hydroenv.torch.DifferentiableFlow(env).step(tensor)
    (observation[:6].double() @ torch.tensor(weights)).backward()
    assert_near(tensor.grad.numpy(), expected, 1e-6)


def test_the_linear_model_gives_the_sensors_steady_response():
    sim = made(measured(), ID).unwrapped
    _, A, B, C, D = sim.linearize()
    gains = D.toarray()[:, 0] - C @ spsolve(A.tocsc(), B.toarray())

    def settled(action):
        run = episode(sim, np.full((80, 1), action))
        return np.hstack([run[name][-1] for name in of_every_kind()])

    assert_allclose(gains, (settled(1e-3) - settled(-1e-3)) / 2e-3, rtol=1e-4, atol=1e-7)


def test_a_batch_in_single_precision_agrees_with_one_environment():
    alone = episode(made(measured(), ID), ACTIONS)
    envs = made(measured(), ID, num_envs=3, precision="single")
    batch = episode(envs, ACTIONS[:, None] * np.array([[0], [1], [-1]]))
    for name in ["obs", "reward", *of_every_kind()]:
        assert_allclose(batch[name][:, 1], alone[name], rtol=1e-4, atol=1e-5, err_msg=name)


def test_measures_in_metres_equal_their_scaled_twins():
    L, U = METRES
    units = {"mixing": 1, "tip": U**2, "swirl": (U / L) ** 2, "push": U**4, "plug": U**2}
    units |= dict.fromkeys(["rise", "drift", "drift_u", "drift_v"], U)
    twins = [made(measured(system), ID) for system in (METRES, SCALED)]
    assert_twins(*twins, METRES, units_of_values(METRES) | units)


@pytest.mark.slow
def test_the_baseline_is_the_mean_over_the_shedding(register):
    measures = {"wake": Measure("v", at=(2, 0), target=0), "base": Measure("pressure", at=(0.5, 0))}
    flow = replace(hydroenv.get_flow("CylinderRotary"), measures=measures, objective="wake")
    env = gym.make(register(flow), lift_weight=0)
    run = episode(env, np.zeros((160, 1)))
    taper = np.hanning(160)
    for name in measures:
        mean = np.average(run[f"mean_{name}"], weights=taper)
        assert env.unwrapped.baseline[name] == approx(mean, rel=2e-3)
    assert abs(np.average(run["reward"], weights=taper)) < 0.002 * np.ptp(run["reward"])


def test_a_baseline_follows_the_measure_and_not_its_name():
    def baseline(measure):
        flow = channel(measures={"mine": measure}, objective="mine")
        return made(flow, ID, spin_up=True).unwrapped.baseline["cost"]

    for target, exact in [(0.5, 1 / 12), (0, 1 / 3)]:
        assert baseline(Measure("temperature", over="right", target=target)) == approx(exact)


def test_the_command_and_the_evaluation_know_measures(register, cli):
    id = register(measured(objective="mixing"))
    printed = cli(f"run {id} --time 0.4 --cost plug=2 --observation tip")
    assert figure("mean mixing", printed) == approx(1 / 12, rel=1e-4)
    assert figure("mean drift_u", printed) == approx(0.84, rel=1e-4)
    assert figure("mean cost", printed) == approx(2 * figure("mean plug", printed), rel=1e-4)
    controlled = cli(f"run {id} --time 0.4 --policy pd --kp 1 --sensor drift_u")
    assert figure("mean rise", controlled) < -0.01

    result = hydroenv.evaluate(id, "none", episodes=2, steps=2, perturbation=0)
    assert result.spent == "mixing" and np.isnan(result.net_saving.mean)
    assert result.uncontrolled["drift_u"].mean == approx(0.84, rel=1e-4)


def test_a_figure_shows_the_measure_that_is_lowered():
    env = Plotter(made(channel(measures=of_every_kind(), objective="mixing"), ID))
    episode(env, ACTIONS)
    labels = [axes.get_ylabel() for axes in env.figure().axes]
    assert "mixing" in labels and "tip" not in labels


POINT = Measure("pressure", at=(1, 0.5))


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Measure("presure", at=(0, 0)), "pressure"),
        (lambda: Measure("u"), "either `at`"),
        (lambda: Measure("u", at=(0, 0), over="top"), "either `at`"),
        (lambda: Measure("u", over=[]), "is empty"),
        (lambda: Measure("u", at=(0, 0, 0)), "two numbers"),
        (lambda: Measure("u", at=(0, np.nan)), "two numbers"),
        (lambda: Measure("u", over="top", target=np.nan), "must be a number"),
        (lambda: Measure("u", over="top", target=(1, 0)), "must be a number"),
        (lambda: Measure("velocity", over="top", target=1), "the velocity's components"),
        (lambda: channel(measures=[POINT]), "must be a dictionary"),
        (lambda: channel(measures={"a": "pressure"}), "names to Measures"),
        (lambda: channel(measures={"a": Measure("u", over="rigth")}), "'a'.*'right'"),
        (lambda: channel(measures={"a": Measure("w", over="top")}), "only a span"),
        (lambda: channel(measures=of_every_kind(), heat=None), "needs a temperature"),
    ],
)
def test_a_bad_declaration_is_refused(declare, message):
    with pytest.raises(hydroenv.InputError, match=message):
        declare()


VECTOR = Measure("velocity", over="right")


@pytest.mark.parametrize(
    ("measures", "keywords", "message"),
    [
        ({"drag": POINT}, {}, "name of a built-in quantity"),
        ({"pressure": POINT}, {}, "name of a sensor"),
        ({"cost": POINT}, {}, "name of an entry of `info`"),
        ({"score": POINT}, {}, "name of a figure"),
        ({"a": VECTOR, "a_u": POINT}, {}, "another measure's component"),
        ({"a/b": POINT}, {}, "must be a letter"),
        ({"p_0": POINT}, {"observation": ["p_0", {"pressure": [(1, 0)]}]}, "Two entries"),
        ({"a": VECTOR}, {"cost": {"a": 1}}, "is a vector"),
        ({"a": Measure("u", at=(3, 0.5))}, {}, r"measure 'a' at \(3, 0.5\) is not in the fluid"),
        ({"a": Measure("u", over=lambda x, y: x > 2)}, {}, "'a' holds no fluid.* x = 0 to 2"),
        ({"a": Measure("u", over=lambda x, y: x - 1)}, {}, "True or False"),
        ({"a": Measure("u", over=lambda x: x > 1)}, {}, "must be a test of x and y"),
        ({"a": Measure("u", over="top", target=lambda x, y: np.inf)}, {}, "not finite"),
        ({"a": Measure("velocity", over="top", target=lambda x, y: x)}, {}, "2 components"),
        ({"a": Measure("velocity", over="top", target=(1, 0, 0))}, {}, "2 components"),
    ],
)
def test_a_measure_that_does_not_fit_its_flow_is_refused(measures, keywords, message):
    with pytest.raises(hydroenv.InputError, match=message):
        made(channel(measures=measures), ID, **keywords)
