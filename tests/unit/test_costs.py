"""Costs and quantities of the user's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import assert_near, differences, episode, make, make_vec, play, total_of

import hydroenv

ACTIONS = np.array([0.5, -0.8, 0.3])
EVERY_TERM = {"drag": 1, "lift": 0.3, "torque": -0.5, "power": 2, "signed_power": -1, "energy": 0.1}
FUNCTIONS = {
    "tracking": lambda q: (q["lift"] - np.sin(q["time"])) ** 2 + q["control"][:, 0] ** 4,
    "ratio": lambda q: -q["mean"]["lift"] / q["mean"]["drag"] + q["power"] * q["mean"]["torque"],
    "logarithm": lambda q: np.log(q["energy"]) + q["shear"],
}


def test_weights_of_either_sign_give_the_sum_of_their_terms():
    cost = {"drag": -1.0, "torque": 0.5, "power": 2.0}
    env = make(cost=cost, quantities=["torque", "power"])
    run, baseline = episode(env, ACTIONS), env.unwrapped.baseline
    paid = sum(weight * run[f"mean_{name}"] for name, weight in cost.items())
    assert_allclose(run["reward"], baseline["cost"] - paid, atol=1e-12)
    assert baseline["cost"] == approx(-1.488, rel=0.005) and baseline["power"] == 0
    assert run["mean_power"].min() > 0.01


def test_info_holds_the_intervals_cost_and_at_a_reset_the_present_one():
    envs = make_vec(2, cost={"drag": 2.0})
    _, info = envs.reset(seed=0)
    assert_allclose(info["cost"], 2 * info["drag"])
    _, rewards, _, _, info = envs.step([0.5, -0.5])
    assert_allclose(info["cost"], 2 * info["mean"]["drag"])
    assert_equal(rewards, envs.baseline["cost"] - info["cost"])


def test_a_cost_without_a_value_at_the_reset_reads_zero_there():
    env = make(cost=lambda q: np.log(q["mean"]["time"]))
    assert env.reset(seed=0)[1]["cost"] == 0


def test_the_shorthands_are_terms_and_a_function_may_say_the_same():
    def same(q):
        return q["drag"] + 0.5 * np.abs(q["lift"]) + 2 * np.square(q["control"]).sum(axis=-1)

    expected = episode(make(lift_weight=0.5, control_weight=2), ACTIONS)["reward"]
    weights = {"drag": 1, "lift": 0.5, "control": 2}
    for keywords in [{"cost": weights}, {"cost": {"drag": 1, "lift": 0.5}, "control_weight": 2}]:
        assert_allclose(episode(make(**keywords), ACTIONS)["reward"], expected, atol=1e-13)
    assert_allclose(episode(make(cost=same), ACTIONS)["reward"], expected, atol=1e-13)


def test_a_function_of_the_means_gets_the_intervals_means():
    env = make(cost=lambda q: q["mean"]["lift"] / q["mean"]["drag"])
    run = episode(env, ACTIONS)
    ratio = run["mean_lift"] / run["mean_drag"]
    assert_allclose(run["reward"], env.unwrapped.baseline["cost"] - ratio, atol=1e-13)


def test_the_baseline_of_a_function_is_its_mean_over_an_episodes_times():
    baseline = make(cost=lambda q: q["time"] + (q["lift"] - 2) ** 2).unwrapped.baseline
    assert baseline["cost"] == approx(160 * 0.25 / 2 + 4 + 0.3586**2 / 2, abs=2e-3)


@pytest.mark.slow
def test_a_new_task_needs_no_new_record(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    episode(make(), [0.1])
    before = set(tmp_path.rglob("*"))
    keywords = {"observation": [{"pressure": [(1, 1)]}, "torque"], "actuator_limit": 3}
    episode(make(cost=FUNCTIONS["logarithm"], quantities=["power"], **keywords), [0.1])
    assert set(tmp_path.rglob("*")) == before and "Spin-up" not in capsys.readouterr().err


@pytest.mark.parametrize("cost", [EVERY_TERM, *FUNCTIONS.values()], ids=["weights", *FUNCTIONS])
@pytest.mark.parametrize("name", ["CylinderRotary", "CylinderJets"])
def test_the_gradient_follows_the_cost(name, cost):
    sim = make(name, cost=cost, action_interval=0.025).unwrapped
    sim.reset(seed=0)
    total, gradient = sim.gradient(ACTIONS)
    assert total == approx(total_of(sim, ACTIONS), abs=1e-12)
    assert_near(gradient, differences(lambda x: total_of(sim, x), ACTIONS, 1e-4), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("cost", [EVERY_TERM, FUNCTIONS["ratio"]], ids=["weights", "function"])
def test_the_engines_agree_on_a_cost_its_quantities_and_its_gradient(small, cost):
    keywords = {"cost": cost, "quantities": list(EVERY_TERM), "spin_up": False}
    ours, plain = (small(engine=e, **keywords) for e in ("compiled", "firedrake"))
    for pair in zip(*(episode(env, ACTIONS).values() for env in (ours, plain)), strict=True):
        assert_allclose(*pair, rtol=1e-6, atol=1e-9)
    assert_near(*(env.unwrapped.gradient(ACTIONS[:2])[1] for env in (plain, ours)), 1e-7)


def test_a_function_gives_an_environment_the_same_bits_whatever_its_neighbours_do():
    envs = make_vec(3, "CylinderJets", cost=FUNCTIONS["ratio"], quantities="power")
    quiet, loud = (episode(envs, [[other, 0.2, other]] * 2) for other in (0, 1))
    assert (quiet["substeps"][:, 0] < loud["substeps"][:, 0]).all()
    assert_equal(*({key: v[:, 1] for key, v in run.items()} for run in (quiet, loud)))


def test_braking_earns_nothing_and_each_actuator_pays_for_itself():
    quantities = ["power", "signed_power", "torque"]
    # The power is the last time step's mean, and the torque is that step's last value.
    env = make("Pinball", quantities=quantities, action_interval=0.05, max_dt=5e-4)
    run = episode(env, [[0, 0.3, 0.3]] * 4 + [[0, 0, 0.3]])
    each = -run["torque"][-1] * run["control"][-1]
    assert each[1] < 0 < each[2]
    assert run["signed_power"][-1] == approx(each.sum(), rel=1e-3)
    assert run["power"][-1] == approx(each[2], rel=1e-3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda drag: drag * np.nan, "gave nan at time 0.25"),
        (lambda drag: drag[:-1], "gave the shape"),
        (lambda drag: None, "gave None"),
        (lambda drag: {}["key"], "raised KeyError"),
    ],
)
def test_a_cost_that_goes_wrong_in_a_step_is_named_and_changes_nothing(spoil, message):
    spoils = []
    envs = make_vec(2, cost=lambda q: spoils[0](q["drag"]) if spoils else q["drag"])
    expected = episode(envs, [[0.1, 0.2]] * 2)["reward"][1]
    episode(envs, [[0.1, 0.2]])
    spoils.append(spoil)
    with pytest.raises(hydroenv.InputError, match=f"The cost unit.test_costs:.*{message}"):
        envs.step([0.1, 0.2])
    spoils.clear()
    assert_equal(play(envs, [[0.1, 0.2]])["reward"][0], expected)


@pytest.mark.parametrize("cost", [{"drag": -1000}, lambda q: 1000 * q["drag"]])
def test_the_penalty_of_a_failed_step_grows_with_the_cost(cost):
    env = make("CylinderJets", cost=cost, max_substeps=15)
    with pytest.warns(hydroenv.SolverWarning):
        assert episode(env, [1.0])["reward"][0] < -1e5


def test_a_failure_is_worse_than_an_episode_of_the_most_wasteful_spinning():
    env = make("Pinball")
    rewards = episode(env, [[1, 1, 1], [-1, -1, -1]])["reward"]
    failing = make("Pinball", max_substeps=25)
    with pytest.warns(hydroenv.SolverWarning):
        (penalty,) = episode(failing, [[1, 1, 1]])["reward"]
    assert penalty < env.spec.max_episode_steps * rewards.min() < -1000


def test_the_surface_adds_up_to_the_forces_and_the_torque():
    env = make(quantities=["torque"], mesh="medium", start="steady")
    run = episode(env, [0.5] * 4)
    points, tangents, lengths, pressure, friction = env.unwrapped.surface("cylinder")
    into_fluid = tangents[:, ::-1] * (-1, 1)
    assert_allclose(into_fluid, 2 * points, atol=2e-3)
    assert np.hypot(*np.diff(points, axis=0).T).max() < 1.1 * lengths.max()
    stress = friction[:, None] * tangents - pressure[:, None] * into_fluid
    assert lengths @ stress == approx([run["drag"][-1], run["lift"][-1]], rel=0.01)
    assert -0.5 * lengths @ friction == approx(run["torque"][-1], rel=0.02)


def test_a_batch_has_a_surface_for_each_environment():
    envs, env = make_vec(2), make()
    envs.reset(seed=0)
    env.reset(seed=1)
    assert_allclose(
        envs.surface("cylinder").friction[1], env.unwrapped.surface(["cylinder"]).friction
    )
    with pytest.raises(hydroenv.InputError, match="Did you mean 'cylinder'"):
        envs.surface("cilinder")
