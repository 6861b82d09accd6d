"""PPO and SAC after the probing: their memory, scales, budget and resumption."""

import dataclasses
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx

import hydroenv
from benchmarks import reference_methods
from hydroenv.config.config import Config
from hydroenv.policies.policy import Policy
from hydroenv.training import METHODS
from hydroenv.training.plan import Plan

# The torque resists the spin, so this cost is least for a slow, steady spin of a known sense.
TASK = {"cost": {"drag": 1.0, "torque": 1.0, "control": 10.0}, "spin_up": False}
AGENTS = {"rayleigh": 3000, "width": 2, "heaters": 4, "spin_up": False}
# Episodes end in the middle of a rollout, and updates in the middle of an episode.
SHORT = {"num_envs": 2, "rollout_steps": 8, "episode_steps": 11}


@pytest.fixture
def id(small_flow, register, in_empty_folder, monkeypatch):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 24)
    return register(dataclasses.replace(small_flow, episode_steps=24, action_interval=0.05))


def training_of(id, method, keywords=TASK, **requested):
    plan = Plan.of(id, Config.from_keywords(keywords), method, 0, requested)
    return resolve_name(METHODS[method])(plan.env_id, plan.config, plan.hyperparameters, plan.seed)


def updated(training, updates):
    for _ in range(updates):
        training.update(lambda: None)
    return training


@pytest.mark.parametrize(
    ("method", "with_agents"),
    [("ppo", False), ("sac", False), pytest.param("ppo", True, marks=pytest.mark.slow)],
)
def test_a_saved_policy_closes_the_loop_as_its_model_does(id, method, with_agents):
    task = ("RayleighBenard", method, AGENTS) if with_agents else (id, method)
    training = updated(training_of(*task, **SHORT), 2)
    training.policy().save(Path("policy.npz"))
    policy = Policy.load(Path("policy.npz"))
    assert policy.memory.agents == (4 if with_agents else 1)
    assert with_agents or training.scaling.action_unit < 1

    inputs = training.env.reset()
    for _ in range(15):
        outputs, _ = training.model.predict(inputs, deterministic=True)
        actions = training.scaling.action_unit * outputs.reshape(2, -1)
        assert_allclose(policy(training.sim.observe()), actions, atol=1e-6)
        inputs, _, ended, _ = training.env.step(outputs)
        policy.reset(ended[:: training.agents_per_flow])
    assert np.abs(actions).max() > 1e-4


def test_an_episodes_last_inputs_are_those_that_it_would_have_gone_on_with(id):
    last_inputs = []
    for episode_steps in (3, 4):
        env = updated(training_of(id, "ppo", num_envs=2, episode_steps=episode_steps), 1).env
        for _ in range(3):
            inputs, _, _, infos = env.step(np.array([[0.5], [-0.25]], np.float32))
        last_inputs.append(infos[1].get("terminal_observation", inputs[1]))
    assert_equal(*last_inputs)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ppo", "sac"])
def test_it_resumes_to_the_bit_after_the_probing_and_after_a_rollout(id, method):
    unbroken = updated(training_of(id, method, **SHORT), 4)
    resumed = training_of(id, method, **SHORT)
    for _ in range(4):
        updated(resumed, 1).save(Path("training.h5"))
        resumed = training_of(id, method, **SHORT)
        resumed.load(Path("training.h5"))
    assert_equal(resumed.policy().layers, unbroken.policy().layers)
    assert_equal(resumed.curve(), unbroken.curve())
    assert_equal(resumed.returns.ended, unbroken.returns.ended)
    assert (resumed.steps_done, resumed.choices()) == (unbroken.steps_done, unbroken.choices())


@pytest.mark.slow
def test_ppo_learns_within_a_budget_that_counts_the_probing_and_is_repeated(id, cli, monkeypatch):
    simulated = []
    simulations = type(Plan.of(id, Config(), "ppo", 0, {}).evaluator.batch.simulations)
    step = simulations.step

    def counted_step(self, state, *arguments):
        simulated.append(len(state))
        return step(self, state, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(simulations, "step", counted_step)
        training = hydroenv.train(id, "ppo", steps=1100, num_envs=2, **TASK)
    evaluation_steps = 2 * training.evaluation.steps
    assert 1036 < sum(simulated) - evaluation_steps == training.steps <= 1100
    assert training.history["steps"][-1] == training.steps
    assert training.policy.memory and training.evaluation.saving.mean > 0

    printed = cli("repeat", training.folder)
    assert printed.splitlines()[1:3] == str(training).splitlines()[:2]
    assert_equal(hydroenv.load_policy("runs/Own-2").layers, training.policy.layers)


def test_the_settings_follow_the_probed_scales_unless_they_are_given(id):
    probed = updated(training_of(id, "sac", num_envs=2), 1)
    assert "actions of up to 0.25, a period of 8 actions" in probed.choices()[0]
    settings = probed.hyperparameters
    assert (settings.rollout_steps, settings.epochs) == (32, 1)
    assert (settings.discount, settings.exploration) == approx((1 - 1 / 28, 0.3 * 0.25))

    requested = {"rollout_steps": 5, "discount": 0.5, "exploration": 0.2, "epochs": 3}
    settings = updated(training_of(id, "sac", num_envs=2, **requested), 1).hyperparameters
    assert dataclasses.asdict(settings).items() >= requested.items()


def test_sacs_actor_starts_near_no_control_and_waits_for_its_critic(id):
    training = updated(training_of(id, "sac", steps=2000, probing_envs=2, **SHORT), 1)
    inputs = np.random.default_rng(0).normal(size=(100, training.scaling.input_count))

    def outputs():
        return training.model.predict(inputs, deterministic=True)[0]

    first_outputs = outputs()
    assert np.abs(first_outputs).max() < 0.02
    waiting_updates = training.updates.stop // 8
    assert waiting_updates > 0
    updated(training, waiting_updates)
    assert_equal(outputs(), first_outputs)
    updated(training, 1)
    assert (outputs() != first_outputs).all()


def test_sacs_exploration_has_the_asked_size_and_is_correlated_in_time(id):
    training = updated(training_of(id, "sac", num_envs=2, exploration=0.05), 1)
    outputs = np.array([training.model._sample_action()[0] for _ in range(3000)])
    actions = training.scaling.action_unit * outputs.reshape(-1, 2)
    assert actions.std() == approx(0.05, rel=0.05)
    correlation = np.mean(actions[1:] * actions[:-1]) / actions.var()
    assert correlation == approx(np.exp(-1 / (0.07 * 8)), abs=0.04)  # A period has 8 actions.


@pytest.mark.slow
def test_sacs_actions_do_not_flip_at_every_step_where_the_cost_would_allow_it(in_empty_folder):
    """The rotary cylinder's cost leaves out the power. Chatter there uses up the whole saving."""
    evaluation = hydroenv.train("CylinderRotary", "sac", steps=12_000).evaluation
    assert evaluation.net_saving.mean > 0.04


def test_a_budget_too_small_for_the_probing_is_told_or_refused(id):
    plan = Plan.of(id, Config(), "ppo", 0, {"steps": 100})
    assert plan.settings["probing_envs"] == 0 and "steps must be at least" in plan.notes[0]
    assert plan.hyperparameters.steps == 96  # One rollout of 6 actions, in 16 environments.
    assert training_of(id, "ppo", probing_envs=0).policy().memory is None
    with pytest.raises(hydroenv.InputError, match=r"steps must be at least .* to probe the task"):
        training_of(id, "ppo", steps=100, probing_envs=2)
    with pytest.raises(hydroenv.InputError, match="probing_envs must be 0, or at least 2"):
        training_of(id, "ppo", probing_envs=1)


def test_the_probing_names_a_constant_sensor_and_a_cost_that_cannot_move(id):
    training = training_of(id, "ppo", TASK | {"observation": ["lift", "reynolds"]}, num_envs=1)
    with pytest.warns(UserWarning, match="constant, with and without control: reynolds"):
        updated(training, 1)
    fixed_cost = {"cost": lambda quantities: 1 + 0 * quantities["drag"]}
    with pytest.raises(hydroenv.InputError, match="cannot move the cost"):
        updated(training_of(id, "sac", TASK | fixed_cost, num_envs=2), 1)


def test_the_manuals_table_is_that_of_the_stored_runs():
    stored = reference_methods.PAGE.read_text(encoding="utf-8")
    remedy = "Write it again: ./run python -m benchmarks.reference_methods --methods"
    assert stored == reference_methods.page(), remedy
