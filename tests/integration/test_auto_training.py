"""The method "auto": its gradient, its stages, its budget, and what it says of a bad task."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx

import hydroenv
from benchmarks import default_method, own_flows
from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import native_batch
from hydroenv.open_loop.task_key import setup_of
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training.agents import AgentLayout
from hydroenv.training.auto import adjoint, budget, trainer
from hydroenv.training.auto.ascent import Ascent, Pace
from hydroenv.training.auto.budget import episode_length, pace_of
from hydroenv.training.auto.constant import settled_constant
from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.auto.progress import Stage
from hydroenv.training.auto.trainer import AutoTraining
from hydroenv.training.auto.validation import Merit, merit_of
from hydroenv.training.defaults import UNLIMITED
from hydroenv.training.probing import TaskScales
from hydroenv.training.runner import Runner

# The torque resists the spin, so this cost is least for a steady spin of a known sense.
TASK = {"cost": {"drag": 1.0, "torque": 1.0, "control": 1.0}, "spin_up": False}


@pytest.fixture
def id(small_flow, register, in_empty_folder, monkeypatch):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 24)
    return register(dataclasses.replace(small_flow, episode_steps=24, action_interval=0.05))


def training_of(id, steps, seed=0, num_envs=2, **keywords):
    config = Config.from_keywords(TASK | {"precision": "single"} | keywords)
    return AutoTraining(id, config, Hyperparameters(steps=steps, num_envs=num_envs), seed)


def finished(training):
    while not training.is_finished:
        training.update(lambda: None)
    return training


def unprobed_feedback(entries, outputs):
    layout = AgentLayout(None, 1, entries, outputs)
    return Feedback.of(TaskScales.unknown(entries, outputs), layout, np.zeros((2, outputs)), 0.0)


def random_feedback(runner, windows, rng):
    """The policies with a random normalisation, projection and signal, for a batch."""
    observations = runner.reset([0, 1]).astype(float)
    actuators = runner.batch.physics.num_actions
    sensors = windows(observations)[0, 0] if windows else observations[0]
    scales = TaskScales.unknown(len(sensors), outputs=1)
    projection = rng.normal(size=scales.projection.shape) / len(sensors)
    scales = dataclasses.replace(scales, mean=sensors, projection=projection)
    signal = 0.2 * rng.normal(size=(2, actuators))
    return Feedback.of(scales, AgentLayout.of(runner.batch), signal, 0.1)


@pytest.mark.parametrize("with_agents", [False, True])
def test_the_gradient_is_that_of_the_closed_loop_and_the_policy_closes_the_same_loop(
    id, with_agents
):
    if with_agents:
        keywords = {"rayleigh": 3000, "width": 2, "heaters": 4, "spin_up": False}
        envs = native_batch("RayleighBenard", 2, Config.from_keywords(keywords))
    else:
        envs = native_batch(id, 2, Config.from_keywords(TASK))
    runner = Runner(envs)
    windows = runner.batch.simulations.first.sensors.windows if with_agents else None
    rng = np.random.default_rng(0)
    feedback = random_feedback(runner, windows, rng)
    parameters, direction = 0.1 * rng.normal(size=(2, feedback.network.parameter_count))
    start = (envs.get_state(), feedback.empty_memory(2))

    def rollout(parameters):
        return adjoint.Rollout(runner, feedback, parameters, start, horizon=5)

    gradients, _ = rollout(parameters).gradients()
    ahead, behind = (rollout(parameters + sign * 1e-4 * direction).rewards for sign in (1, -1))
    assert_allclose(gradients.sum(axis=0) @ direction, (ahead - behind) / 2e-4, rtol=1e-5)

    policy = feedback.as_policy(parameters, id, Config())
    rewards = sum(envs.step(policy(envs.observe()))[1] for _ in range(5))
    assert_allclose(rewards, rollout(parameters).rewards, rtol=1e-5)


@pytest.mark.slow
def test_it_learns_and_stops_by_itself(id, monkeypatch):
    monkeypatch.setattr("hydroenv.open_loop.search.BUDGET_IN_2D", 1e6)
    training = hydroenv.train(id, "auto", num_envs=2, **TASK)
    titles = [line.partition(":")[0] for line in str(training).splitlines()]
    assert titles[:3] == ["scales", "open-loop signal", "gradients from the signal"]
    assert "chosen" in titles and "budget" not in str(training)

    cost = training.evaluation.controlled["cost"].mean
    assert cost < training.evaluation.uncontrolled["cost"].mean
    assert cost == approx(training.history["objective"].min(), rel=0.02)
    assert cost < training.history["objective"][1]  # That of the open-loop signal.
    assert len(Path(training.folder, "returns.csv").read_text().splitlines()) > 10


def test_the_command_repeats_a_training_to_the_bit(id, cli):
    training = hydroenv.train(id, "auto", steps=800, num_envs=2, **TASK)
    printed = cli("repeat", training.folder)
    assert printed.splitlines()[1:5] == str(training).splitlines()[:4]
    assert_equal(hydroenv.load_policy("runs/Own-2").layers, training.policy.layers)
    assert training.policy.layers[0][0][0].any()


def test_it_resumes_to_the_bit_after_any_update_and_keeps_its_budget(id, monkeypatch):
    unbroken = training_of(id, steps=1200, num_envs=3)  # The gradients get a batch of their own.
    simulated = []
    step = type(unbroken._runner.batch.simulations).step

    def counted_step(simulations, state, *arguments):
        simulated.append(len(state))
        return step(simulations, state, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(type(unbroken._runner.batch.simulations), "step", counted_step)
        finished(unbroken)
    # Less than a validation, an update and the confirmation's two runs is left over.
    assert 1200 - 4 * 3 * 24 < sum(simulated) == unbroken.steps_done <= 1200
    assert "the budget was spent" in unbroken.choices()[-2]

    resumed = training_of(id, steps=1200, num_envs=3)
    while not resumed.is_finished:
        resumed.update(lambda: None)
        resumed.save(Path("training.h5"))
        resumed = training_of(id, steps=1200, num_envs=3)
        resumed.load(Path("training.h5"))
    assert_equal(resumed.policy().layers, unbroken.policy().layers)
    assert_equal(resumed.curve(), unbroken.curve())
    assert_equal(resumed.returns.ended, unbroken.returns.ended)
    assert resumed.choices() == unbroken.choices() and unbroken.policy().layers[0][0][0].any()


@pytest.mark.slow
def test_it_learns_without_gradients_where_they_explode(id, monkeypatch):
    monkeypatch.setattr(adjoint, "_EXPLOSIVE_GROWTH", 1e-3)
    monkeypatch.setattr(trainer, "search_within", lambda *arguments: None)
    training = finished(training_of(id, steps=2300))
    assert "the gradients exploded" in training.choices()[2]
    assert "chosen: the policy of evolution" in training.choices()[-1]


def test_exponential_growth_is_an_explosion_and_linear_growth_is_not():
    steps_left = np.arange(40, 0, -1)
    assert not adjoint.has_exploded(np.ones(3), steps_left)
    assert adjoint.has_exploded(np.ones(3), np.exp(0.5 * steps_left))
    assert adjoint.has_exploded(np.array([1, np.inf]), steps_left)


def ascent_after(merits, pace=Pace.BRISK, horizons=(8, 16)):
    """An ascent from no control after some rounds, whose policies are 1, 2, ... throughout."""
    feedback = unprobed_feedback(entries=1, outputs=1)
    start = np.zeros(feedback.network.parameter_count)
    ascent = Ascent.start(feedback, start, merit=0.0, horizons=horizons)
    for number, merit in enumerate(merits, start=1):
        assert not ascent.has_stalled(rival_merit=0, pace=pace)
        ascent.parameters = ascent.average = start + number
        ascent.end_round(Merit(merit, error=0.01), pace)
    return ascent


def test_an_ascent_goes_back_after_a_setback_and_ends_after_three_in_a_row():
    ascent = ascent_after([0.1, 0.05, 0.05, 0.2, 0.1, 0.1, 0.1])
    assert ascent.has_stalled(rival_merit=0)
    assert set(ascent.parameters) == set(ascent.best_parameters) == {4}


def test_an_ascent_looks_further_ahead_before_it_ends_for_lack_of_progress():
    assert ascent_after([0.1, 0.2]).horizon == 8
    assert ascent_after([0.1, 0.2, 0.2]).horizon == 16
    assert ascent_after([0.1, 0.2, 0.2, 0.201]).has_stalled(rival_merit=0)
    assert not ascent_after([0.1, 0.2, 0.203, 0.203]).has_stalled(rival_merit=0)
    # The same gain matters when little of the cost is left.
    assert not ascent_after([0.9, 0.99, 0.99, 0.991]).has_stalled(rival_merit=0)


def test_a_setback_shortens_the_horizon_only_while_nothing_has_surely_been_saved():
    assert ascent_after([0.01, -0.05]).horizon == 4
    assert ascent_after([0.1, -0.05]).horizon == 16
    assert ascent_after([-0.05, 0.1, 0.1]).horizon == 16


def test_dear_rounds_must_gain_more():
    ascent = ascent_after([0.1, 0.2, 0.2, 0.21])
    assert not ascent.has_stalled(rival_merit=0, work_per_action=1e3)
    assert ascent.has_stalled(rival_merit=0, work_per_action=1e7)


def test_a_hurried_ascent_ends_after_one_round_that_gains_little():
    slowing = ascent_after([0.4, 0.7, 0.8, 0.81])
    assert not slowing.has_stalled(rival_merit=0)
    assert slowing.has_stalled(rival_merit=0, pace=Pace.HURRIED)
    assert not ascent_after([0.4, 0.7, 0.8, 0.82]).has_stalled(rival_merit=0, pace=Pace.HURRIED)
    # The same gain matters when little of the cost is left.
    assert not ascent_after([0.4, 0.7, 0.97, 0.98]).has_stalled(rival_merit=0, pace=Pace.HURRIED)


def test_a_patient_ascent_waits_a_round_longer_whatever_a_round_costs():
    def has_stalled(merits):
        ascent = ascent_after(merits, Pace.PATIENT)
        return ascent.has_stalled(rival_merit=0, work_per_action=1e7, pace=Pace.PATIENT)

    assert not has_stalled([0.1, 0.2, 0.2, 0.201])
    assert not has_stalled([0.1, 0.2, 0.2, 0.2, 0.2, 0.21])
    assert has_stalled([0.1, 0.2, 0.2, 0.2, 0.2, 0.201])


def test_a_patient_ascent_takes_turns_between_a_short_horizon_and_the_longest():
    merits = [0.1, 0.1, 0.2, 0.2, 0.3, 0.3]
    ascents = [ascent_after(merits[:n], Pace.PATIENT, horizons=(40, 80)) for n in range(1, 7)]
    assert [ascent.horizon for ascent in ascents] == [40, 20, 20, 80, 80, 20]


def test_a_large_budget_is_spent_patiently_and_so_is_the_start_of_a_harder_task():
    easy = setup_of("hydroenv/Pinball-v1", Config())
    hard = setup_of("hydroenv/Pinball-v1", Config.from_keywords({"level": "hard"}))
    span = setup_of("hydroenv/RayleighBenard3D-v0", Config())
    assert pace_of(easy, UNLIMITED, work_done=0) == Pace.BRISK
    unset = dataclasses.replace(easy, config=Config.from_keywords({"level": None}))
    assert pace_of(unset, UNLIMITED, work_done=0) == Pace.BRISK
    assert pace_of(easy, 10**5, work_done=0) == Pace.BRISK
    assert pace_of(easy, UNLIMITED, work_done=1e12) == Pace.HURRIED
    assert pace_of(easy, 10**6, work_done=1e12) == Pace.PATIENT
    for setup in (hard, span):
        assert pace_of(setup, UNLIMITED, work_done=1e9) == Pace.PATIENT
        assert pace_of(setup, UNLIMITED, work_done=1e12) == Pace.BRISK


def test_the_work_counts_a_differentiated_action_tenfold_in_two_dimensions(id):
    training = finished(training_of(id, steps=1200))
    gradient_steps = training._progress.gradient_steps
    assert 0 < gradient_steps < training.steps_done
    actions = training._work_done / training._progress.scales.work_per_action
    assert actions == approx(training.steps_done + 9 * gradient_steps)
    span = hydroenv.get_flow("RayleighBenard3D")
    assert budget.work_of(span, steps=100, gradient_steps=40, work_per_action=3.0) == 300


def test_a_harder_task_ends_when_its_work_is_done_unless_it_has_a_budget(id, monkeypatch):
    monkeypatch.setattr(budget, "_patient_work", lambda setup: 1.0)
    monkeypatch.setattr(Ascent, "has_stalled", lambda *arguments: False)
    monkeypatch.setattr("hydroenv.open_loop.search.BUDGET_IN_2D", 1e6)  # It finds a constant.
    unlimited = training_of(id, UNLIMITED)
    stages = []
    while not unlimited.is_finished:
        stages.append(unlimited._progress.stage)
        unlimited.update(lambda: None)
    rounds = 5 * [Stage.GRADIENTS_FROM_SIGNAL]
    assert stages[2:] == [*rounds, Stage.SETTLED_CONSTANT, Stage.CONFIRMATION]
    assert "the default work was done" in unlimited.choices()[-2]

    assert not budget.has_done_its_work(setup_of(id, Config()), 10**6, work_done=2.0)


def test_a_span_is_validated_for_as_long_as_it_is_evaluated_but_keeps_a_short_horizon():
    batch = batch_of(native_batch("hydroenv/RayleighBenard3D-v0", 2, Config(spin_up=False)))
    assert batch.setup.flow.episode_steps == 200
    assert episode_length(batch, UNLIMITED) == 400
    assert budget.horizons(batch.setup.flow, period=22, episode_steps=400) == (100, 100)
    assert budget.horizons(hydroenv.get_flow("Cavity"), period=22, episode_steps=400) == (100, 200)


def test_an_ascent_ends_if_it_cannot_catch_its_rival_up():
    ascent = ascent_after([0.1, 0.11, 0.12])
    assert ascent.has_stalled(rival_merit=0.5) and not ascent.has_stalled(rival_merit=0.15)


def test_the_metric_measures_how_far_a_change_of_the_output_layer_moves_the_actions():
    rng = np.random.default_rng(0)
    feedback = unprobed_feedback(entries=3, outputs=2)
    network = feedback.network
    features = rng.normal(size=(500, network.features))
    start = network.silent_parameters(features, rng)
    ascent = Ascent.start(feedback, start, merit=0.0, horizons=(8, 16))
    ascent.observe([network.activate(start, features)])
    metric = ascent.metric(feedback, caution=0)

    assert not network.activate(start, features).outputs.any()
    change = metric.random_change(rng)
    network.split(change).signal_gain[:] = 0
    outputs = network.activate(start + 0.01 * metric.unit(change), features).outputs
    assert np.sqrt(np.mean(outputs**2)) == approx(0.01, rel=0.01)
    gradient = rng.normal(size=network.parameter_count)
    assert metric.dot(metric.natural_gradient(gradient), start) == approx(gradient @ start)


def test_a_policy_that_settles_near_a_limit_gives_the_constant_at_that_limit(id):
    runner = Runner(native_batch(id, 2, Config.from_keywords(TASK)))
    _, _, entries, outputs = AgentLayout.of(runner.batch)
    feedback = unprobed_feedback(entries, outputs)
    near_limit = feedback.network.constant_parameters(np.full(outputs, -0.8))
    constant = settled_constant(runner, feedback, near_limit, [0, 1], steps=8)
    assert_allclose(feedback.controller(constant, 2)(np.ones((2, entries))), -1)

    memory = dataclasses.replace(feedback.memory, signal=np.ones((2, outputs)), frequency=0.2)
    swinging = np.zeros_like(constant)
    feedback.network.split(swinging).signal_gain[:] = 0.5
    feedback = dataclasses.replace(feedback, memory=memory)
    assert settled_constant(runner, feedback, swinging, [0, 1], steps=8) is None


def test_a_failed_episode_and_an_early_loss_count_against_a_policy():
    uncontrolled = np.full((2, 4), 2.0)
    assert merit_of(uncontrolled, np.array([[2, 2, 1, 1], [2, 2, 1, 1]]), 2).mean == 0.5
    assert merit_of(uncontrolled, np.array([[3, 2, 1, 1], [3, 2, 1, 1]]), 2).mean == 0.25
    assert merit_of(uncontrolled, np.array([[2, 2, 1, 1], [2, 2, 1, np.nan]]), 2).mean == -0.25


def test_if_nothing_beats_no_control_the_policy_does_nothing(id):
    training = finished(training_of(id, steps=800, cost={"control": 1}))
    assert "nothing beat no control" in training.choices()[-1]
    assert not training.policy()(np.random.default_rng(0).normal(size=(5, 2))).any()


def test_a_constant_sensor_is_named_in_the_probing(id):
    training = training_of(id, steps=800, observation=["lift", "reynolds"])
    with pytest.warns(UserWarning, match="constant, with and without control: reynolds"):
        training.update(lambda: None)


def test_a_cost_that_the_actions_cannot_move_is_refused_in_the_probing(id):
    training = training_of(id, steps=800, cost=lambda quantities: 1 + 0 * quantities["drag"])
    with pytest.raises(hydroenv.InputError, match="cannot move the cost"):
        training.update(lambda: None)


def test_settings_that_it_cannot_honour_are_refused(id, small_flow, register, cli):
    line = f"train {id} --method auto"
    assert "--steps must be at least" in cli(f"{line} --steps 100", status=2)
    assert "--num-envs must be" in cli(f"{line} --num-envs 1", status=2)
    assert "auto has no --discount" in cli(f"{line} --discount 0.9", status=2)
    register(dataclasses.replace(small_flow, actuators=[]))
    assert "actuator" in cli(line, status=2)
    assert not Path("runs").exists()


@pytest.mark.parametrize("benchmark", [default_method, own_flows])
def test_the_manuals_tables_are_those_of_the_stored_runs(benchmark):
    remedy = f"Write it again: ./run python -m {benchmark.__name__} --seeds"
    assert benchmark.PAGE.read_text(encoding="utf-8") == benchmark.page(), remedy
