"""The torch engine, and steps on tensors. HYDROENV_TEST_DEVICE=cuda runs these on a card."""

import copy
import dataclasses
import os
import pickle
from functools import partial
from pkgutil import resolve_name

import gymnasium as gym
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from scipy.sparse import csr_array
from support import assert_near, differences, episode, play, random_actions
from torch.utils._pytree import tree_leaves
from torchrl.envs.utils import check_env_specs

import hydroenv
from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of
from hydroenv.fem.fields import Fields
from hydroenv.geometry.rectangle import rectangle
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.stepping.device_attempts import Interval, Lanes
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.torch.stages import stages
from hydroenv.stepping.program.factors import sweeps
from hydroenv.stepping.stepper import Stepper
from hydroenv.torch import DifferentiableFlow
from hydroenv.training import METHODS
from verification.devices import ROUND_OFF, careless_start, compare
from verification.devices import main as compare_ids

DEVICE = os.environ.get("HYDROENV_TEST_DEVICE", "cpu")
ON_DEVICE = partial(torch.tensor, device=DEVICE)


def blowing(wall, wave):
    return hydroenv.Actuator(
        boundary=wall, profile=lambda x, y: (0, wave(np.pi * x)), limit=0.5, lag=0.05
    )


CHANNEL = hydroenv.Flow(
    meshes={"channel": rectangle(np.linspace(0, 2, 7), np.linspace(0, 1, 5))},
    reynolds=20,
    walls=["bottom", "top"],
    periodic=[("left", "right")],
    flow_rate=1.0,
    actuators=[blowing("bottom", np.sin), blowing("top", np.cos)],
    bodies=["bottom", "top"],
    observation=["forces", "velocity", "control", "time"],
    probes=[(0.5, 0.3)],
    action_interval=0.05,
    max_dt=0.025,
)
GUST = hydroenv.Disturbance(
    boundary=None, profile=lambda x, y: (0, np.cos(np.pi * x)), signal=lambda t, r: t + r.normal()
)
HEATED = {
    "heat": hydroenv.Heat(prandtl=0.7, temperatures={"bottom": 1, "top": 0}, buoyancy=(0, 1)),
    "disturbances": [GUST],
    "balanced": True,
}
SPANNED = HEATED | {"span": hydroenv.Span(length=3.0, planes=6, segments=2)}
EVERY_READING = {"drag": 1, "lift": 0.1, "power": 1, "energy": 1, "nusselt": 1, "control": 0.1}


@pytest.fixture
def channel(register):
    """Makes a batch of a tiny flow, on the device unless told otherwise."""

    def made(changes=None, num_envs=2, device=DEVICE, **keywords):
        id = register(dataclasses.replace(CHANNEL, **changes or {}))
        return gym.make_vec(id, num_envs, spin_up=False, device=device, **keywords)

    return made


@pytest.mark.parametrize("precision", ROUND_OFF)
@pytest.mark.parametrize("changes", [HEATED, SPANNED], ids=["heated", "spanned"])
def test_it_agrees_with_the_compiled_engine(channel, changes, precision):
    found = compare(partial(channel, changes, device=None, cost=EVERY_READING), DEVICE, precision)
    assert max(found) < ROUND_OFF[precision]


@pytest.mark.slow
def test_the_comparison_of_the_manual_prints_a_row_for_each_precision(capsys):
    compare_ids(["CylinderRotary", "--device", DEVICE])
    assert capsys.readouterr().out.count("| CylinderRotary |") == len(ROUND_OFF)


def test_it_agrees_on_a_body_that_moves_at_two_reynolds_numbers(small):
    spring = hydroenv.Spring(mass_ratio=2, damping=0, reduced_velocity=4)
    changes = {"bodies": [hydroenv.Body(boundary="cylinder", spring=spring)]}

    def make(**keywords):
        cost = {"cost": lambda q: q["lift"] ** 2 + q["mean"]["drag"], "action_interval": 0.05}
        return small(changes, 2, spin_up=False, reynolds=[20, 25], **cost, **keywords)

    assert max(compare(make, DEVICE)) < ROUND_OFF["double"]


@pytest.mark.parametrize("changes", [HEATED, SPANNED], ids=["heated", "spanned"])
def test_arrays_give_the_same_info_observations_and_gradient(channel, changes):
    keywords = {"observation": ["forces", "fluctuation", "temperature", "control", "reynolds"]}
    keywords |= {"probes": [(0.5, 0.3), (1.2, 0.8)], "reynolds": [20, 30], "perturbation": 0.5}
    pair = [channel(changes, 3, device, **keywords) for device in (DEVICE, None)]
    actions = random_actions(pair[0], 2)
    ours, plain = (episode(envs, actions, reynolds=[30, 20, 30]) for envs in pair)
    for key, values in plain.items():
        assert ours[key].dtype == values.dtype
        assert_allclose(ours[key], values, rtol=1e-6 if key == "obs" else 1e-9, atol=1e-10)
    assert_near(*(envs.gradient(actions)[1] for envs in pair), 1e-9)


def test_a_cost_that_counts_only_as_the_last_interval_starts_has_its_whole_gradient(channel):
    def cost(q):
        return q["energy"] * np.isclose(q["time"], 0.05)

    pair = [channel(device=device, cost=cost, perturbation=0.3) for device in (DEVICE, None)]
    actions = random_actions(pair[0], 2)
    for envs in pair:
        envs.reset(seed=0)
    on_device, on_host = pair
    taped = ON_DEVICE(actions, requires_grad=True)
    sum(on_device.step(action)[1].sum() for action in taped).backward()
    assert_near(taped.grad.numpy(force=True), on_host.gradient(actions)[1], 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ROUND_OFF)
@pytest.mark.parametrize("changes", [{}, SPANNED], ids=["plain", "spanned"])
def test_no_bit_depends_on_the_other_environments(channel, changes, precision):
    envs = channel(changes, 11 if not changes else 2, precision=precision, actuator_limit=3)
    gentle = 0.01 * random_actions(envs, 2)
    violent = gentle.copy()
    violent[:, ::2] *= 100
    runs = [episode(envs, actions, perturbation=0.05) for actions in (gentle, violent)]
    assert (runs[1]["substeps"] > runs[0]["substeps"]).any()
    for key in ("obs", "reward", "cfl"):
        assert_equal(*(run[key][:, 1::2] for run in runs))


def test_a_state_a_pickle_and_a_checkpoint_go_on_and_name_no_device(channel, tmp_path):
    envs = channel(precision="single", perturbation=0.5)
    actions = random_actions(envs, 3)
    envs.reset(seed=0)
    envs.step(ON_DEVICE(actions[0], requires_grad=True))
    stored = pickle.dumps(envs.get_state())
    envs.save(tmp_path / "state.h5")
    twins = [pickle.loads(pickle.dumps(envs)), copy.deepcopy(envs)]
    expected = play(envs, actions[1:])
    for twin in twins:
        assert_equal(play(twin, actions[1:]), expected)
    for start in (pickle.loads(stored), tmp_path / "state.h5"):
        assert_equal(episode(envs, actions[1:], start=start, perturbation=0), expected)
    assert b"torch" not in stored and "device" not in batch_of(envs).setup.stored_keywords


def test_the_guard_retries_and_gives_up_as_on_the_host(channel):
    pair = [channel(num_envs=3, device=device, max_substeps=24) for device in (DEVICE, None)]
    for envs in pair:
        envs.reset(seed=0)
        for i, size in enumerate([2, 6, 30]):
            envs.reset(options={"perturbation": size, "reset_mask": np.arange(3) == i})
        state = envs.get_state()
        envs.set_state(state.changed(rate=0, dt=0.025, fields=state.fields_for(0.025)))
    with pytest.warns(hydroenv.SolverWarning):
        ours, plain = (play(envs, np.zeros((1, 3, 2))) for envs in pair)
    assert plain["substeps"].max() > 3 and plain["solver_failed"].tolist() == [[False, False, True]]
    for key in ("substeps", "cfl", "reward", "drag", "time"):
        assert_allclose(ours[key], plain[key], rtol=1e-9)


def test_the_callers_autocast_and_inference_mode_change_no_bit(channel):
    plain, ours = (channel(precision="single", perturbation=0.1) for _ in range(2))
    actions = random_actions(plain, 2)
    expected = episode(plain, actions)["reward"]
    with torch.inference_mode(), torch.autocast(torch.device(DEVICE).type):
        assert_equal(episode(ours, actions[:1])["reward"], expected[:1])
    taped = ON_DEVICE(actions[1], requires_grad=True)
    (rewards := ours.step(taped)[1]).sum().backward()
    assert rewards.tolist() == expected[1].tolist() and taped.grad.all()

    for envs in (plain, ours):
        envs.reset(seed=0)
    with torch.inference_mode():
        gradient = ours.gradient(actions)
    assert_equal(gradient, plain.gradient(actions))


def test_a_blow_up_stays_in_its_lane_and_out_of_every_gradient(channel):
    envs = channel(max_substeps=9)
    envs.reset(seed=0)
    clean, actions = envs.get_state(), 0.1 * random_actions(envs, 1)
    values = clean.fields[0].values.copy()
    values[clean.fields[0].layout.level_size + 40] = np.nan
    total, gradient = envs.gradient(actions)
    envs.set_state(clean.changed(fields=[Fields(values, clean.fields[0].layout), clean.fields[1]]))
    taped = ON_DEVICE(actions[0], requires_grad=True)
    with pytest.warns(hydroenv.SolverWarning):
        observations, rewards, _, truncated, info = envs.step(taped)
    rewards.sum().backward()
    assert truncated.tolist() == [True, False] and info["time"].tolist() == [0, 0.05]
    assert observations.isfinite().all() and rewards[0] <= -100 and not taped.grad[0].any()
    assert_allclose([rewards[1].item(), *taped.grad[1].tolist()], [total[1], *gradient[0, 1]])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_tensors_give_what_arrays_do_through_an_autoreset(channel, mode):
    ours, plain = (channel(max_episode_steps=2, autoreset_mode=mode) for _ in range(2))
    for envs in (ours, plain):
        envs.reset(seed=0, options={"perturbation": 0.1})
        envs.step(np.ones((2, 2)))
        envs.reset(options={"reset_mask": np.array([False, True])})
    for action in random_actions(ours, 3):
        found, expected = ours.step(ON_DEVICE(action, requires_grad=True)), plain.step(action)
        for results in (found, expected):
            results[-1]["final_obs"] = list(results[-1].get("final_obs", []))
        for tensor, array in zip(tree_leaves(found), tree_leaves(expected), strict=True):
            if array is not None:
                assert tensor.device.type == torch.device(DEVICE).type
                np.testing.assert_array_equal(tensor.numpy(force=True), array, strict=True)


def test_a_gradient_flows_through_the_policy_and_stops_at_a_detach_or_a_reset(channel):
    envs = channel(HEATED, observation=["forces", "control"], perturbation=0.3)
    envs.reset(seed=0)

    def loss(weights):
        flow, total = DifferentiableFlow(envs), 0
        for _ in range(2):
            observation, reward = flow.step(torch.tanh(flow.observation[:, 3:5] * weights))
            total += reward.sum() + observation.square().sum()
        return total

    weights = ON_DEVICE([0.3, -0.2], dtype=torch.float64, requires_grad=True)
    loss(weights).backward()
    expected = differences(lambda x: loss(ON_DEVICE(x)).item(), weights.numpy(force=True))
    assert_near(weights.grad.numpy(force=True), expected, 1e-6)

    taped = ON_DEVICE(0.3 * random_actions(envs, 3), requires_grad=True)
    envs.step(taped[0])
    envs.detach()
    envs.step(taped[1])
    envs.reset(options={"reset_mask": np.array([True, False])})
    last = envs.step(taped[2])[0].square().sum()
    with pytest.raises(hydroenv.SolverError, match="second derivative"):
        torch.autograd.grad(last, taped, create_graph=True)
    last.backward()
    assert taped.grad.any(dim=2).tolist() == [[False, False], [False, True], [True, True]]


def interval_and_lanes(envs, device):
    """One interval in the fewest time steps, and two lanes of which the guard passes one."""
    start = careless_start(envs, np.zeros((1, *envs.action_space.shape)))
    simulations = batch_of(envs).simulations
    sim = simulations.first
    base_flow = start.base_flow[0]
    engine = EngineChoice("torch", batch_size=2, device=device)
    stepper = Stepper(
        sim.physics, sim.task.measured.readout, base_flow.velocity, simulations.guard, engine
    )
    steps = int(simulations.guard.substep_counts[0])
    signals = np.zeros((2, steps + 1, 1))
    arrays = Lanes(
        values=[fields.values for fields in start.fields],
        control=start.control,
        targets=start.control + 0.01,
        respacing=[np.eye(3)] * 2,
        signals=signals,
        allowed=stepper.bounds.allowed(signals.swapaxes(0, 1), start.time),
    )
    lanes = Lanes(*(torch.tensor(np.array(array), device=device) for array in arrays))
    return Interval(stepper, stepper.engine(base_flow), steps, width=2), lanes


def test_an_interval_and_its_way_back_never_look_at_a_value(channel):
    """A tensor on this device has none, and meets no tensor of another without an error."""
    attempt, lanes = interval_and_lanes(channel(SPANNED, device=None), "meta")
    tried = attempt(lanes._replace(targets=lanes.targets.requires_grad_()))
    (tried.values.sum() + tried.samples.sum()).backward()
    assert tried.values.shape == lanes.values.shape and lanes.targets.grad.is_meta


def test_an_interval_returns_the_lane_that_breached_to_its_start(channel):
    envs = channel(HEATED, device=None, action_interval=0.025)
    attempt, lanes = interval_and_lanes(envs, DEVICE)
    tried = attempt(lanes)
    cfl_limit = batch_of(envs).simulations.guard.limit
    assert (0.025 * tried.peak_rate <= cfl_limit).tolist() == [False, True]
    assert torch.equal(tried.values[0], lanes.values[0])
    # The blow-up leaves nothing behind for the next user of its lane.
    flipped = attempt(Lanes._make(part.flip(0) for part in lanes))
    torch.testing.assert_close([part.flip(0) for part in flipped], list(tried), rtol=0, atol=0)


def test_the_fields_do_not_come_to_the_host_in_a_step(channel):
    envs = channel()
    envs.reset(seed=0)
    envs.step(ON_DEVICE(np.ones((2, 2))))
    assert not any("values" in vars(fields) for fields in envs.get_state().fields)


def test_a_triangular_solve_takes_a_few_stages_and_little_more_memory(small):
    operators = batch_of(small(spin_up=False)).physics.operators
    system = csr_array(
        (operators.mass + operators.stiffness)[operators.node_order][:, operators.node_order]
    )
    x = np.random.default_rng(0).normal(size=system.shape[0])
    work = system @ x
    for sweep in sweeps(system, 0, np.full(len(x), -1)):
        found = stages(sweep.numbers, sweep.matrix, 0)
        assert len(found) <= 12 and sum(m.nnz for _, m in found) < 1.5 * sweep.matrix.nnz
        for targets, matrix in found:
            work[targets] = matrix @ work
    assert_allclose(work, x, atol=1e-10)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"device": "gpu"}, hydroenv.InputError, "Unknown device 'gpu'"),
        ({"device": "cuda:99"}, hydroenv.InstallationError, "cannot compute on .*'cuda:99'"),
        ({"device": "meta"}, hydroenv.InstallationError, "cannot compute on .*'meta'"),
        ({"engine": "compiled"}, hydroenv.InputError, "needs engine='torch'"),
        ({"num_envs": 10**9}, hydroenv.InputError, r"about \S+ GB on the device .* at most \d"),
    ],
)
def test_a_device_that_cannot_serve_is_refused_at_once(channel, keywords, error, cause):
    with pytest.raises(error, match=cause):
        channel(**keywords)


def test_a_bad_tensor_is_refused_and_changes_nothing(channel):
    envs = channel()
    envs.reset(seed=0)
    state, good = envs.get_state(), ON_DEVICE(np.ones((2, 2)))
    faults = {"NaN": good * np.nan, "shape": good[0], "real": good * 1j, "meta": good.to("meta")}
    for cause, bad in faults.items():
        with pytest.raises(hydroenv.InputError, match=cause):
            envs.step(bad)
    assert envs.get_state() is state


@pytest.mark.parametrize("device", [DEVICE, None])
def test_torchrl_accepts_it_and_resets_it_as_the_batch_does(channel, device):
    keywords = {"max_episode_steps": 2, "perturbation": 0.1, "device": device}
    plain = channel(autoreset_mode="SameStep", **keywords)
    env = hydroenv.torchrl.make_env(plain.spec.id, 2, spin_up=False, **keywords)
    check_env_specs(env, break_when_any_done="both")
    env.set_seed(3)
    run = env.rollout(3, break_when_any_done=False).cpu().transpose(0, 1)
    expected = episode(plain, run["action"].numpy(), seed=3)
    assert_equal(run["observation"][1:].numpy(), expected["obs"][:-1])
    assert_equal(run["next", "reward"][..., 0].numpy(), expected["reward"].astype("f4"))
    assert_equal(run["next", "done"][..., 0].numpy(), expected["truncated"])


def test_a_gradient_flows_through_a_rollout_of_torchrls(channel):
    plain = channel(device=None)
    env = hydroenv.torchrl.make_env(plain.spec.id, 2, spin_up=False, device=DEVICE)
    action = ON_DEVICE(np.full((2, 2), 0.25), requires_grad=True)
    env.rollout(2, lambda *_: action)["next", "reward"].sum().backward()
    plain.reset(seed=0)
    expected = plain.gradient(np.full((2, 2, 2), 0.25))[1].sum(axis=0)
    assert_near(action.grad.numpy(force=True), expected, 1e-9)


@pytest.mark.parametrize("method", ["ppo", "sac", "gradient"])
def test_a_training_on_a_device_goes_on_from_its_file(channel, tmp_path, method):
    tuning = Hyperparameters(steps=18, num_envs=2, rollout_steps=3, episode_steps=4, minibatch=6)
    settings = channel().spec.id, Config(spin_up=False, device=DEVICE), tuning, 0
    unbroken, resumed = (resolve_name(METHODS[method])(*settings) for _ in range(2))
    for _ in range(2):
        unbroken.update(lambda: None)
    unbroken.save(tmp_path / "training.h5")
    resumed.load(tmp_path / "training.h5")
    before = copy.deepcopy(resumed.policy().layers)
    for training in (unbroken, resumed):
        training.update(lambda: None)
    assert_equal(resumed.policy().layers, unbroken.policy().layers)
    assert not np.array_equal(resumed.policy().layers[0][0], before[0][0])


def test_the_command_trains_on_a_device_and_its_files_name_none(channel, cli, tmp_path):
    command = f"train {channel().spec.id} --no-spin-up --observation forces --method gradient"
    command += " --steps 16 --num-envs 2 --rollout-steps 4"
    assert "cuda:99" in cli(command, "--device", "cuda:99", status=1)
    assert not (tmp_path / "runs").exists()
    printed, folder = cli(command, "--device", DEVICE), tmp_path / "runs" / "Own-1"
    assert "device" not in hydroenv.load_policy(folder).keywords
    assert not any(b"device" in path.read_bytes() for path in folder.glob("*.*"))
    again = cli("train --resume", folder, "--device", DEVICE)
    assert again.splitlines()[-3:] == printed.splitlines()[-3:]
