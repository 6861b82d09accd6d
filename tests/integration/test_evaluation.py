"""`evaluate`: its figures, its departures, its picture and its command."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import gymnasium as gym
import matplotlib
import numpy as np
import pytest
from gymnasium.wrappers.vector import RescaleAction, TransformReward
from numpy.testing import assert_allclose, assert_equal
from PIL import Image
from pytest import approx
from support import DATA, episode, flow_of

import hydroenv
from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation import runs
from hydroenv.evaluation.candidate import candidate_for
from hydroenv.evaluation.departures import task_departures
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.figures import shares_saved
from hydroenv.evaluation.protocol import evaluation_config
from hydroenv.evaluation.runs import FIRST_SEED, PERTURBATION
from hydroenv.open_loop import Signal
from hydroenv.wrappers import SensorNoise, VectorSensorDelay

OLD_POLICY = DATA / "policy-format-1.npz"
BRIEF = {"episodes": 2, "steps": 4}


@pytest.fixture
def task(small_flow, register):
    """The id of the small flow, with an episode of 3 actions and steps that resolve the lag."""
    return register(replace(small_flow, episode_steps=3, max_dt=0.0125))


def spin(observation):
    return [0.3 + observation[1]]


def test_the_score_is_of_the_first_episode_and_the_saving_of_the_last_half(task):
    result = hydroenv.evaluate(task, lambda _: [0.3], 3, steps=8)
    envs = gym.make_vec(task, 3, max_episode_steps=-1, precision="single", quantities="power")

    def by_hand(action, key):
        actions = np.full((8, 3, 1), action)
        return episode(envs, actions, FIRST_SEED, perturbation=PERTURBATION)[key].T

    def shares(before, after):
        return (before - after).mean(axis=1) / before.mean()

    before = by_hand(0, "cost")
    after = by_hand(0.3, "cost")
    scores = shares(before[:, :3], after[:, :3])
    assert_allclose(result.per_episode["score"], scores)
    assert_allclose(result.per_episode["saving"], shares(before[:, 4:], after[:, 4:]))
    assert result.score == approx((scores.mean(), scores.std(ddof=1) / 3**0.5))
    assert result.saving.mean != approx(result.score.mean)

    drag = by_hand(0.3, "mean_drag")[:, 4:]
    paid = drag + by_hand(0.3, "mean_power")[:, 4:]
    assert result.net_saving.mean == approx(shares(by_hand(0, "mean_drag")[:, 4:], paid).mean())
    assert_allclose(result.per_episode["drag"], drag.mean(axis=1))
    assert result.controlled["reward"].mean == approx(by_hand(0.3, "reward")[:, 4:].mean())
    assert result.per_episode["seed"].tolist() == [2**40, 2**40 + 1, 2**40 + 2]
    assert (*result.score_window, *result.window) == approx((0, 0.3, 0.4, 0.8))


def test_a_run_is_never_shorter_than_the_tasks_episode(small_flow, register):
    for episode_steps, steps in [(3, 400), (500, 500)]:
        id = register(replace(small_flow, episode_steps=episode_steps))
        assert Evaluator(id, Config(), 1).protocol_steps == steps


def test_a_lower_cost_is_a_positive_share_whatever_its_sign():
    uncontrolled = np.array([[-2.0, -2], [0, 0]])
    assert_allclose(shares_saved(uncontrolled, uncontrolled - 0.5, range(2)), [0.5, 0.5])


def test_a_cost_of_about_zero_has_no_share():
    for uncontrolled in (np.zeros((1, 2)), np.array([[1, -0.999]])):
        assert np.isnan(shares_saved(uncontrolled, uncontrolled - 1, range(2))).all()


def test_a_failed_episode_gets_minus_one_or_what_it_had_reached():
    nan = np.nan
    controlled = np.array(
        [
            [0.5, 0.5, 0.5, 0.5],
            [0.5, 0.5, 0.5, nan],  # It did well, until it failed.
            [1.0, 1.0, 4.0, nan],
            [6.0, nan, nan, nan],  # It failed before the window.
            [nan, nan, nan, nan],
        ]
    )
    assert_allclose(shares_saved(np.ones((5, 4)), controlled, range(2, 4)), [0.5, -1, -3, -5, -1])
    assert_allclose(shares_saved(np.ones((5, 4)), controlled, range(2)), [0.5, -1, -1, -5, -1])


class Reckless:
    """From its third step on, it drives the episodes of some rows to failure."""

    def __init__(self, rows):
        self.rows = rows

    def predict(self, observations, state, episode_start, deterministic):
        step = state or 0
        actions = np.full((len(observations), 1), 0.001)
        actions[self.rows] = 1 if step >= 2 else 0.001
        return actions, step + 1


@pytest.mark.parametrize("rows", [[1], [0, 1, 2]])
def test_failed_episodes_count_against_the_policy(task, rows, in_empty_folder):
    keywords = {"episodes": 3, "steps": 6, "actuator_limit": 100, "max_substeps": 20}
    with pytest.warns(hydroenv.SolverWarning):
        result = hydroenv.evaluate(task, Reckless(rows), plot="failed.svg", **keywords)
    careful = hydroenv.evaluate(task, Reckless([]), **keywords)
    failed = np.isin(range(3), rows)
    assert_equal(result.per_episode["failed"], failed)
    for name in ("score", "saving", "net_saving"):
        expected = np.where(failed, -1, careful.per_episode[name])
        assert_allclose(result.per_episode[name], expected)
        assert getattr(result, name).mean == approx(expected.mean())
    assert f"failed episodes: {len(rows)}" in str(result)
    assert json.loads(result.to_json())["per_episode"]["failed"] == failed.tolist()
    assert f"{len(rows)} of 3 episodes failed" in Path("failed.svg").read_text(encoding="utf-8")


def test_the_json_holds_the_version_and_makes_the_environment_again(task):
    result = hydroenv.evaluate(task, spin, 1, steps=4, reynolds=25, spin_up=False)
    stored = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert stored["version"] == hydroenv.__version__
    assert stored["score"] == {"mean": result.score.mean, "error": None}
    assert stored["departures"] == {"reynolds": 25, "spin_up": False, "episodes": 1, "steps": 4}
    again = hydroenv.evaluate(stored["id"], spin, 1, steps=stored["steps"], **stored["keywords"])
    assert again.score.mean == result.score.mean


def test_the_perturbation_is_honoured(task):
    usual = hydroenv.evaluate(task, spin, **BRIEF)
    larger = hydroenv.evaluate(task, spin, perturbation=0.1, **BRIEF)
    assert larger.score != usual.score
    assert larger.departures == BRIEF | {"perturbation": 0.1}
    assert hydroenv.evaluate(task, spin, perturbation=0.01, **BRIEF) == usual


def departures_of(id, **keywords):
    return task_departures(id, Config.from_keywords({"precision": "single"} | keywords))


@pytest.mark.parametrize(
    "keywords",
    [
        {"observation": "velocity"},
        {"observation": "velocity", "probes": [[2, 0]]},
        {"cost": {"drag": 1}},
        {"lift_weight": 1},
        {"control_weight": 1},
        {"reynolds": 120},
        {"reynolds": [100, 120]},
        {"mesh": "medium"},
        {"precision": "double"},
        {"engine": "torch"},
        {"action_interval": 0.5},
        {"max_dt": 0.01},
        {"max_substeps": 20},
        {"actuator_limit": 1},
        {"actuator_lag": 0.5},
        {"start": "steady"},
        {"spin_up": False},
        {"same_sign": True},
    ],
    ids="-".join,
)
def test_a_setting_that_changes_the_task_is_a_departure(keywords):
    assert departures_of("CylinderJets", **keywords) == keywords


def test_a_cost_function_is_a_departure_by_its_name():
    assert departures_of("CylinderJets", cost=spin) == {"cost": f"{__name__}:spin"}


def test_a_spelt_out_default_or_a_setting_without_effect_is_no_departure():
    flow = flow_of("CylinderJets")
    keywords = {
        "level": "easy",
        "same_sign": False,
        "reynolds": [100],
        "mesh": flow.meshes["coarse"],
        "observation": ["forces"],
        "cost": {"lift": 0.2, "drag": 1, "torque": 0},
        "engine": "compiled",
        "action_interval": 0.25,
        "max_dt": 0.025,
        "max_substeps": 1000,
        "actuator_limit": [0.1],
        "start": "attractor",
        "spin_up": True,
        "num_threads": 2,
        "render_mode": "rgb_array",
    }
    assert departures_of("CylinderJets", **keywords) == {}


def test_a_default_that_depends_on_the_level_is_resolved():
    planes = hydroenv.get_flow("TurbulentChannel", level="hard").span.planes
    assert departures_of("TurbulentChannel", level="hard", planes=planes) == {}
    assert departures_of("TurbulentChannel", planes=planes) == {"planes": planes}


@pytest.mark.parametrize("name", ["CylinderJets", "Airfoil", "RayleighBenard", "TurbulentChannel"])
@pytest.mark.parametrize("level", ["easy", "hard"])
def test_the_keywords_that_a_file_stores_are_no_departures(name, level):
    config = Config.from_keywords({"level": level, "precision": "single"})
    stored = Setup.of(find_spec(name).kwargs["flow"], config).stored_keywords
    assert task_departures(name, Config.from_json(stored)) == {}


def test_a_trained_policy_brings_its_keywords_as_departures():
    policy = hydroenv.load_policy(OLD_POLICY)
    policy = replace(policy, config=replace(policy.config, actuator_limit=1.0))
    result = hydroenv.evaluate("CylinderRotary", policy, **BRIEF)
    assert result.departures.keys() == {"observation", "actuator_limit", *BRIEF}
    assert "NOT an official result" in str(result)
    assert "  actuator_limit: 1.0" in str(result)


def test_a_policy_of_another_level_meets_the_level_that_is_asked_for(small_flow, register):
    def levelled(level="easy"):
        return replace(small_flow, reynolds={"easy": 20, "hard": 30}[level])

    id = register(levelled)
    policy = hydroenv.load_policy(OLD_POLICY)
    keywords = policy.keywords | {"level": "hard", "reynolds": 30, "spin_up": False}
    config = Config.from_json(keywords).without("action_interval", "max_dt")
    policy = replace(policy, env_id=id, config=config)

    own = hydroenv.evaluate(id, policy, **BRIEF)
    assert (own.level, own.keywords["reynolds"]) == ("hard", 30)
    other = hydroenv.evaluate(id, policy, level="easy", **BRIEF)
    assert (other.level, other.keywords["reynolds"]) == ("easy", 20)
    assert other.departures == own.departures | {"policy_level": "hard"}
    assert "at the level easy" in str(other)


def test_the_power_is_measured_only_if_that_leaves_the_time_steps_alone(small_flow, register):
    sudden = replace(small_flow.actuators[0], lag=0.005)
    id = register(replace(small_flow, actuators=[sudden], episode_steps=4))
    result = hydroenv.evaluate(id, lambda _: [0.3], 1, steps=4)
    run = episode(gym.make(id, precision="single"), [[0.3]] * 4, FIRST_SEED, perturbation=0.01)
    assert result.controlled["cost"].mean == run["cost"][2:].mean()
    assert np.isnan(result.net_saving.mean)
    assert "not measured" in str(result)

    asked = hydroenv.evaluate(id, lambda _: [0.3], 1, steps=4, quantities=["power"])
    assert asked.controlled["cost"].mean != result.controlled["cost"].mean
    assert asked.net_saving.mean < 0
    assert asked.departures == result.departures | {"quantities": ["power"]}
    paying = Evaluator(id, Config(cost={"drag": 1, "power": 1}, quantities=["power"]), 1)
    assert "quantities" not in paying.departures


def test_wrappers_stand_between_the_policy_and_the_figures(task):
    plain = hydroenv.evaluate(task, spin, **BRIEF)
    wrappers = [
        partial(
            RescaleAction, min_action=np.zeros(1, np.float32), max_action=np.full(1, 2, np.float32)
        ),
        lambda envs: TransformReward(envs, lambda rewards: rewards + 100),
    ]
    shifted = hydroenv.evaluate(task, lambda seen: [spin(seen)[0] + 1], wrappers=wrappers, **BRIEF)
    # The wrapper rounds each action to single precision.
    assert_allclose(shifted.per_episode["score"], plain.per_episode["score"], atol=2e-6)
    assert shifted.controlled["reward"].mean == approx(plain.controlled["reward"].mean, abs=1e-5)
    assert shifted.departures == BRIEF | {"wrappers": ["RescaleAction", "TransformReward"]}
    delayed = hydroenv.evaluate(task, spin, wrappers=[partial(VectorSensorDelay, steps=2)], **BRIEF)
    assert delayed.score.mean != approx(plain.score.mean, abs=2e-6)


def test_several_policies_share_one_uncontrolled_run():
    id = "hydroenv/CylinderRotary-v0"
    episodes = runs.TestEpisodes(count=2, steps=4)
    uncontrolled = Evaluator(id, Config(precision="single"), 2).uncontrolled(episodes)
    for name in ("none", "classical"):  # The second has other sensors.
        candidate = candidate_for(id, name, None)
        evaluator = Evaluator(id, evaluation_config(id, candidate, Config()), 2)
        controlled = evaluator.controlled(episodes, candidate)
        result = evaluator.compare(uncontrolled, controlled, candidate)
        assert result == hydroenv.evaluate(id, name, **BRIEF)
        assert (result.score == (0, 0)) == (name == "none")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"policy": 3}, "policy must be"),
        ({"policy": "shiped"}, "shiped"),
        ({"policy": "model.zip"}, "pickles"),
        ({"policy": OLD_POLICY}, "is for hydroenv/CylinderRotary-v0, not hydroenv/CylinderJets"),
        ({"episodes": 0}, "episodes"),
        ({"steps": 1}, "steps"),
        ({"level": "harder"}, "level"),
        ({"plot": "plot.txt"}, "plot must name"),
        ({"wrappers": VectorSensorDelay}, "must be a list"),
        ({"wrappers": [partial(SensorNoise, std=1)]}, "wraps a single environment"),
        ({"wrappers": [lambda envs: None]}, "must return the batch"),
    ],
)
def test_a_bad_evaluation_is_refused(arguments, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        hydroenv.evaluate("CylinderJets", **{"policy": "none"} | BRIEF | arguments)


def test_a_policy_that_does_not_fit_is_refused_with_both_shapes():
    size = hydroenv.load_policy(OLD_POLICY).observation_size
    with pytest.raises(
        hydroenv.InputError, match=rf"observations of the shape \({size},\).*\(2,\)"
    ):
        hydroenv.evaluate("CylinderRotary", OLD_POLICY, observation="forces", **BRIEF)


def test_a_picture_keeps_its_text_and_leaves_the_style_alone(task, in_empty_folder):
    def policy(observation):
        return [0.3]

    policy.__qualname__ = r"costs_$5_or_$\bad"
    style = dict(matplotlib.rcParams)
    for name in ("run.svg", "run.pdf"):
        result = hydroenv.evaluate(task, policy, plot=name, **BRIEF)
    assert dict(matplotlib.rcParams) == style

    elements = ElementTree.parse("run.svg").iter("{http://www.w3.org/2000/svg}text")
    texts = ["".join(element.itertext()) for element in elements]
    assert any(text.endswith(policy.__qualname__) for text in texts)
    expected = {f"score {result.score.in_percent()}", f"saving {result.saving.in_percent()}"}
    assert {"range of 2 episodes", *expected} <= set(texts)
    pdf = Path("run.pdf").read_bytes()
    assert b"/CIDFontType2" in pdf
    assert b"/Type3" not in pdf


def test_a_picture_follows_the_render_options(task, in_empty_folder):
    options = {"field": "speed", "size": 500}
    result = hydroenv.evaluate(task, "none", plot="run.png", render_options=options, **BRIEF)
    assert Image.open("run.png").width == 500
    assert result.departures == BRIEF


def test_the_command_prints_a_table_or_json_and_draws(cli):
    line = "evaluate CylinderRotary --policy classical --episodes 2 --steps 6"
    table = cli(line, "--plot", "run.png")
    stored = json.loads(cli(line, "--json"))
    assert f"score: {100 * stored['score']['mean']:.1f} ± " in table
    assert f"net saving of drag: {100 * stored['net_saving']['mean']:.1f} ± " in table
    assert stored["controlled"]["power"]["mean"] > 0 == stored["uncontrolled"]["power"]["mean"]
    picture = Path("run.png").read_bytes()
    assert picture.startswith(b"\x89PNG")
    assert "new" in cli(line, "--plot", "run.png", status=2)
    assert Path("run.png").read_bytes() == picture


def delay(envs):
    return VectorSensorDelay(envs, 1)


def test_the_command_imports_a_function_and_wrappers(cli, task):
    line = f"evaluate {task} --episodes 2 --steps 4 --json"
    printed = cli(line, "--policy", f"{__name__}:spin", "--wrappers", f"{__name__}:delay")
    assert printed.strip() == hydroenv.evaluate(task, spin, wrappers=[delay], **BRIEF).to_json()
    assert "Cannot import the policy" in cli(line, "--policy", "nowhere:policy", status=2)


def test_the_open_loop_baseline_plays_the_signal_of_the_task(task, cli, monkeypatch):
    signal = Signal(amplitude=0.5, frequency=1.0)
    searched = []

    def found_signal(id, config):
        searched.append((id, config.reynolds))
        return signal

    monkeypatch.setattr("hydroenv.evaluation.candidate.open_loop_signal", found_signal)
    script = list(0.5 * np.cos(2 * np.pi * 0.1 * np.arange(4)))
    keywords = BRIEF | {"reynolds": 25, "spin_up": False}
    scripted = hydroenv.evaluate(task, lambda _: script.pop(0), **keywords)
    result = hydroenv.evaluate(task, "open-loop", **keywords)
    assert result.score == approx(scripted.score)
    assert result.departures == keywords
    assert signal.title in result.policy
    line = f"run {task} --time 0.4 --policy"
    assert cli(line, "open-loop") != cli(line, "none")
    assert searched == [(task, 25), (task, None)]
