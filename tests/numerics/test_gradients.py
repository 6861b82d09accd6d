"""Gradients: against differences, across engines, on pyadjoint's tape and in PyTorch."""

import gc

import numpy as np
import pyadjoint
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import (
    NAMES,
    assert_near,
    differences,
    episode,
    every_sensor,
    flow_of,
    make,
    make_vec,
    play,
    random_actions,
    stirring,
    total_of,
)

import hydroenv
from hydroenv.simulation import gradients
from hydroenv.torch import DifferentiableFlow

INTERVALS = {
    "Cavity": 0.008,
    "Pinball": 0.01,
    "BackwardStep": 0.05,
    "Airfoil": 0.01,
    "AirfoilGust": 0.01,
}
SIZES = np.array([0.05, 0.95, 0.6, 0.2, 0.4])[:, None]


def stirred(name, **keywords):
    """An environment whose guard will change the step, and five different actions."""
    keywords |= {} if callable(flow_of(name).cost) else {"control_weight": 0.01}
    env = make(name, action_interval=INTERVALS.get(name, 0.025), **keywords)
    env.reset(seed=0, options={"perturbation": stirring(name)})
    sim, state = env.unwrapped, env.unwrapped.get_state()
    sim.set_state(state.changed(dt=0.7 * state.dt, fields=state.fields_for(0.7 * state.dt)))
    return sim, SIZES * np.sign(random_actions(env, 5, seed=3))


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_equals_differences_across_a_change_of_step(name):
    sim, actions = stirred(name)
    before = sim.get_state()
    total, gradient = sim.gradient(actions)
    assert sim.get_state().fields[0] is before.fields[0]
    assert type(total) is float and total == approx(total_of(sim, actions), abs=1e-13)
    # These costs have a kink wherever an error or an actuator's power passes through 0.
    h = 1e-5 if name in ("AirfoilGust", "Airfoil", "Pinball") else 1e-3
    assert_near(gradient, differences(lambda x: total_of(sim, x), actions, h), 1e-6)
    steps = sim.action_interval / play(sim, actions)["substeps"]
    assert len({before.dt[0], *steps}) > 1


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_engines_gradients_agree(name):
    (ours, actions), (plain, _) = stirred(name), stirred(name, engine="firedrake")
    (total, gradient), (same, taped) = ours.gradient(actions[:2]), plain.gradient(actions[:2])
    assert same == approx(total, abs=1e-10)
    assert_near(taped, gradient, 1e-7)


def test_the_gradient_is_exact_with_backflow():
    outlet = [(2.5, y) for y in np.linspace(0, 0.5, 11)]
    sim = make("Cavity", observation="velocity", probes=outlet, action_interval=0.002).unwrapped
    observation, _ = sim.reset(seed=1, options={"start": "steady", "perturbation": 4})
    assert observation[::2].min() < -0.1
    actions = np.array([0.5, -0.5, 0.2])
    assert_near(
        sim.gradient(actions)[1], differences(lambda x: total_of(sim, x), actions, 0.1), 1e-6
    )


def test_a_batchs_gradient_equals_each_environments_own_in_double_precision():
    envs = make_vec(5, "CylinderJets", action_interval=0.05, precision="single", num_threads=2)
    episode(envs, random_actions(envs, 1))
    actions = 1.3 * random_actions(envs, 4, seed=1)
    totals, gradient = envs.gradient(actions)
    assert_equal(gradient == 0, np.abs(actions) > 1)
    sim = make("CylinderJets", action_interval=0.05).unwrapped
    for i in (0, 4):
        sim.set_state(envs.get_state()[i])
        total, own = sim.gradient(actions[:, i])
        assert total == approx(totals[i], abs=1e-11)
        assert_allclose(gradient[:, i], own, rtol=1e-9)


def test_an_action_too_long_to_keep_is_refused():
    sim = make(action_interval=0.25, max_dt=0.25 / 2001).unwrapped
    sim.reset(seed=0)
    with pytest.raises(hydroenv.InputError, match="shorter action_interval"):
        sim.gradient([0.0])


def test_sparse_checkpoints_give_the_same_bits(monkeypatch):
    sim, _ = stirred("CylinderJets")
    actions = random_actions(sim, 11)
    dense = sim.gradient(actions)
    monkeypatch.setattr(gradients, "MAX_STORED_BYTES", 0)
    assert_equal(sim.gradient(actions), dense)


def test_a_batch_with_room_for_only_some_tapes_gets_the_same_bits(monkeypatch):
    envs = make_vec(3, "CylinderJets")
    envs.reset(seed=0)
    actions = random_actions(envs, 4) * np.array([1, 0.5, 0])[:, None]
    all_taped = envs.gradient(actions)
    state_bytes = 3 * 8 * envs.get_state().fields[0].values.size
    monkeypatch.setattr(gradients, "MAX_STORED_BYTES", len(actions) * state_bytes + 1)
    assert_equal(envs.gradient(actions), all_taped)


def test_the_functional_replays_as_a_fresh_run_and_passes_the_taylor_test():
    sim = make("CylinderJets", engine="firedrake", action_interval=0.01, max_dt=0.005).unwrapped
    sim.reset(seed=0)
    compiled = make("CylinderJets", action_interval=0.01, max_dt=0.005, start=sim.get_state())
    compiled.reset()
    recorded, new = np.array([0.1, -0.2, 0.3]), np.array([-0.4, 1.5, -0.6])
    functional = sim.reduced_functional(recorded)
    assert isinstance(functional, pyadjoint.ReducedFunctional)
    direction = [pyadjoint.AdjFloat(x) for x in (1, -2, 1.5)]
    for actions in (recorded, new):
        controls = [pyadjoint.AdjFloat(action) for action in actions]
        total, gradient = compiled.unwrapped.gradient(actions)
        assert functional(controls) == approx(total, abs=1e-11)
        assert_allclose(functional.derivative(), gradient, rtol=1e-8)
        assert pyadjoint.taylor_test(functional, controls, direction) > 1.95


def test_a_replay_whose_steps_are_no_longer_safe_raises():
    sim = make("CylinderJets", engine="firedrake", action_interval=0.06).unwrapped
    sim.reset(seed=0)
    functional = sim.reduced_functional([0.0])
    with pytest.raises(hydroenv.SolverError, match=r"CFL number.*Record again"):
        functional([pyadjoint.AdjFloat(1)])
    with pytest.raises(hydroenv.SolverError, match="did not finish"):
        functional.derivative()
    assert functional(np.zeros((1, 1))) == approx(total_of(sim, [0.0]), abs=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("use", ["optimize_tape", "tlm", "hessian"])
def test_a_replay_is_still_checked_after_pyadjoint_has_pruned_the_tape(use):
    sim = make("CylinderJets", engine="firedrake", action_interval=0.06).unwrapped
    sim.reset(seed=0)
    functional, along = sim.reduced_functional([0.01]), [pyadjoint.AdjFloat(1)]
    (slope,) = functional.derivative()
    if use == "optimize_tape":
        functional.optimize_tape()
    elif use == "tlm":
        assert functional.tlm(along) == approx(slope)
    else:
        ahead, behind = (sim.gradient([0.01 + h])[1][0] for h in (1e-4, -1e-4))
        assert functional.hessian(along)[0] == approx((ahead - behind) / 2e-4, rel=1e-4)
    with pytest.raises(hydroenv.SolverError, match="CFL number"):
        functional(along)


def count_blocks():
    """The recorded operations that are still in memory."""
    return sum(issubclass(type(kept), pyadjoint.Block) for kept in gc.get_objects())


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
def test_gradients_leave_no_trace_even_when_they_fail(engine):
    sim = make("CylinderJets", engine=engine, action_interval=0.02, max_substeps=1).unwrapped
    sim.reset(seed=0)
    gc.collect()
    blocks = count_blocks()
    with pyadjoint.set_working_tape() as tape:
        with pytest.raises(hydroenv.SolverError, match="no gradient"):
            sim.gradient([0.0, 1.0, 1.0, 1.0])
        for action in (0.01, 0.02, 0.03):
            sim.gradient([action])
        assert count_blocks() <= blocks
        sim.step(0.0)
        assert pyadjoint.get_working_tape() is tape and not tape.get_blocks()
    assert not pyadjoint.annotate_tape()
    assert sim.get_state().time[0] == 0.02


def test_a_taped_action_in_a_plain_step_warns_and_a_gradient_keeps_the_taping_on():
    sim = make(engine="firedrake", action_interval=0.01).unwrapped
    sim.reset(seed=0)
    with pyadjoint.set_working_tape() as tape:
        pyadjoint.continue_annotation()
        try:
            with pytest.warns(UserWarning, match="No gradient flows"):
                sim.step([pyadjoint.AdjFloat(0.1)])
            sim.gradient([0.1])
            assert pyadjoint.annotate_tape() and not tape.get_blocks()
        finally:
            pyadjoint.pause_annotation()


@pytest.mark.parametrize("actions", [[], 0.5, [[0.1, 0.2]], [np.nan], "ab"])
def test_a_bad_sequence_is_refused(actions):
    sim, _ = stirred("CylinderRotary")
    with pytest.raises(hydroenv.InputError, match="action"):
        sim.gradient(actions)


@pytest.mark.parametrize("name", ["CylinderJets", "Cavity", "Pinball", "ElasticCylinder"])
def test_pytorch_reaches_a_policys_weights_through_rewards_and_observations(name):
    envs = make_vec(
        2, name, observation=every_sensor(name), action_interval=INTERVALS.get(name, 0.025)
    )
    first, _ = envs.reset(seed=0)
    rng, count = np.random.default_rng(0), envs.single_action_space.shape[0]
    scale = 1 / (1 + np.abs(first).max(axis=0))
    features = torch.tensor(scale[:, None] * rng.normal(size=(len(scale), 2)) / len(scale))

    def loss(weights):
        flow, total = DifferentiableFlow(envs), 0
        for _ in range(3):
            observation, reward = flow.step(torch.tanh(flow.observation @ features @ weights))
            total += (
                reward @ torch.tensor([1.0, 2.0]).double() + (observation @ features).square().sum()
            )
        return total

    weights = torch.tensor(rng.normal(size=(2, count)), requires_grad=True)
    loss(weights).backward()
    expected = differences(lambda x: loss(torch.tensor(x)).item(), weights.detach().numpy())
    assert_near(weights.grad.numpy(), expected, 1e-6)


def test_a_differentiable_flow_follows_the_environment_and_can_be_detached():
    sim, actions = stirred("CylinderRotary")
    flow, taped = DifferentiableFlow(sim), torch.tensor(actions, requires_grad=True)
    flow.step(taped[0])
    flow.detach()
    steps = [flow.step(action) for action in taped[1:]]
    sum(reward for _, reward in steps).backward()

    sim.step(actions[0])
    assert_allclose(taped.grad[1:], sim.gradient(actions[1:])[1], rtol=1e-12)
    assert not taped.grad[0].any()
    assert_allclose(steps[-1][0].detach(), play(sim, actions[1:])["obs"][-1], rtol=1e-6)
    assert_equal(flow.get_state().fields[0].values, sim.get_state().fields[0].values)


def test_a_second_derivative_through_pytorch_is_refused():
    sim, actions = stirred("CylinderRotary")
    action = torch.tensor(actions[0], requires_grad=True)
    _, reward = DifferentiableFlow(sim).step(action)
    with pytest.raises(RuntimeError, match="second derivative"):
        (slope,) = torch.autograd.grad(reward + action.square().sum(), action, create_graph=True)
        slope.sum().backward()
