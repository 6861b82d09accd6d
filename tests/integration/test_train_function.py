"""`hydroenv.train`, and its agreement with the command."""

import inspect
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal
from pytest import approx
from support import DATA, figure

import hydroenv
from hydroenv.cli import ship
from hydroenv.cli.arguments import parse
from hydroenv.config.config import Config
from hydroenv.training.plan import Plan

TINY = {"steps": 16, "num_envs": 2, "rollout_steps": 4, "spin_up": False}
TINY_FLAGS = "--steps 16 --num-envs 2 --rollout-steps 4 --no-spin-up"


@pytest.fixture
def id(small_flow, register, in_empty_folder, monkeypatch):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 6)
    return register(small_flow)


def stored_policy(folder):
    return dict(np.load(Path(folder, "policy.npz")))


def torque(quantities):
    return quantities["torque"]


def test_the_function_and_the_command_train_the_same_policy(id, cli):
    training = hydroenv.train(id, "gradient", 3, output="mine", cost={"torque": 1.0}, **TINY)
    printed = cli(f"train {id} --method gradient --seed 3 --cost torque=1 {TINY_FLAGS}")
    assert training.folder == Path("mine/Own-1")
    assert_equal(stored_policy(training.folder), stored_policy("runs/Own-1"))
    assert_equal(training.policy.layers, hydroenv.load_policy(training.folder).layers)
    assert str(training).splitlines()[3:] == printed.splitlines()[4:]

    cost = training.evaluation.controlled["cost"].mean
    assert cost == approx(figure("mean cost with the policy", printed), rel=1e-4)
    assert_equal(training.history["steps"], np.arange(2, 17, 2))
    assert training.history["objective"].shape == (8,)
    assert (training.objective, training.steps) == ("cost", 16)


@pytest.mark.parametrize(
    ("requested", "objection"),
    [
        ({}, None),
        ({"steps": 100_000, "num_envs": 4}, None),
        ({"discount": 0.9}, "auto has no discount"),
        ({"episode_steps": 50}, "auto has no episode_steps"),
        ({"steps": 96}, "steps must be at least"),
        ({"num_envs": 1}, "num_envs must be"),
    ],
)
def test_without_a_method_ppo_takes_what_auto_cannot_honour(id, requested, objection):
    plan = Plan.of(id, Config(spin_up=False), None, 0, requested)
    assert plan.settings.items() >= requested.items()
    if objection is None:
        assert (plan.method, plan.notes) == ("auto", ())
    else:
        assert plan.method == "ppo" and objection in plan.notes[0]


def test_the_report_says_that_a_keyword_selected_ppo(id):
    assert inspect.signature(hydroenv.train).parameters["method"].default == "auto"
    training = hydroenv.train(id, minibatch=8, **TINY)
    assert str(training).startswith("method: ppo, in place of auto. The method auto has no rollout")
    assert parse(["repeat", str(training.folder)]).method == "ppo"


def test_an_install_without_ppo_says_why_the_default_method_would_not_do(id, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(hydroenv.InstallationError, match=r"steps must be at least.*'train' extra"):
        hydroenv.train(id, steps=96)


def test_a_record_that_names_no_method_is_of_ppo():
    with pytest.warns(UserWarning, match="The result may differ"):
        arguments = parse(["repeat", str(DATA / "training-format-1")])
    assert (arguments.method, arguments.epochs) == ("ppo", 10)


def test_the_command_repeats_a_call_with_keywords_that_have_no_flag(id, small_flow, cli):
    mesh = Path(shutil.copy(small_flow.meshes["small"], "mine.msh"))
    observation = ["lift", {"velocity": np.array([[2.0, 0.5]])}]
    keywords = {"mesh": mesh, "observation": observation, "cost": torque, **TINY}
    training = hydroenv.train(id, "gradient", **keywords)
    mesh.unlink()

    assert "--cost must name it again" in cli("repeat", training.folder, status=2)
    cli("repeat", training.folder, "--cost", f"{__name__}:torque")
    repeated = hydroenv.load_policy("runs/Own-2")
    assert_equal(repeated.layers, training.policy.layers)
    assert repeated.observation_size == 3 and repeated.layers[2][0].any()


def test_a_level_is_recorded_as_its_flag_and_not_in_a_file(id):
    training = hydroenv.train(
        "CylinderRotary", "gradient", level="easy", **TINY | {"spin_up": None}
    )
    record = json.loads((training.folder / "run.json").read_text(encoding="utf-8"))
    assert record["settings"]["level"] == "easy" and not record["inputs"]


def test_shipping_keeps_a_policy_and_adds_its_command(id, monkeypatch):
    training = hydroenv.train("CylinderRotary", "gradient", seed=3, **TINY | {"spin_up": None})
    monkeypatch.setattr(ship, "shipped_path", lambda id, level: Path(f"{level}.npz"))
    ship.ship(training.folder)
    shipped = hydroenv.load_policy("easy.npz")
    assert_equal(shipped.layers, training.policy.layers)
    assert "--seed=3" in shipped.command
    assert Path("easy.npz").stat().st_size < (training.folder / "policy.npz").stat().st_size


def test_a_call_resumes_only_its_own_training(id, small, cli, monkeypatch):
    env = small(spin_up=False)
    env.reset(seed=0)
    with pytest.raises(hydroenv.InputError, match="keyword start, and cannot hold a State"):
        hydroenv.train(id, start=env.unwrapped.get_state())
    env.unwrapped.save("start.h5")
    keywords = TINY | {"start": "start.h5", "method": "gradient"}
    unbroken = hydroenv.train(id, **keywords)

    def interrupt(self, episodes):
        if Path("runs/Own-2/training.h5").exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("hydroenv.io.returns_log.ReturnsLog.write", interrupt)
        hydroenv.train(id, **keywords)
    with pytest.raises(hydroenv.InputError, match="differs in: seed, keywords"):
        hydroenv.train(id, seed=1, reynolds=10, resume="runs/Own-2", **keywords)

    resumed = hydroenv.train(id, resume="runs/Own-2", **keywords)
    assert_equal(resumed.policy.layers, unbroken.policy.layers)
    assert_equal(resumed.history, unbroken.history)


def test_flags_override_a_file_of_keywords(id, cli):
    Path("task.json").write_text(json.dumps({"reynolds": 10, "observation": "lift"}))
    cli(f"train {id} --method gradient {TINY_FLAGS} --keywords task.json --reynolds 15")
    keywords = hydroenv.load_policy("runs/Own-1").keywords
    assert (keywords["reynolds"], keywords["observation"]) == (15, "lift")

    for text, cause in [("[1]", "one JSON object"), ("{", "whole JSON"), ('{"flow": 1}', "flow")]:
        Path("task.json").write_text(text)
        assert cause in cli(f"train {id} --keywords task.json", status=2)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"method": "gradeint"}, "Did you mean 'gradient'"),
        ({"steps": 0}, "steps must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**31}, "seed must be less"),
        ({"method": "gradient", "epochs": 2}, "gradient has no epochs"),
        ({"method": "auto", "epochs": 2}, "auto has no epochs"),
        ({"reynold": 10}, "Did you mean 'reynolds'"),
        ({"max_episode_steps": 5}, "use episode_steps"),
        ({"resume": "nowhere"}, "nowhere/run.json"),
    ],
)
def test_a_mistake_is_refused_before_any_folder_is_made(id, keywords, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        hydroenv.train(id, **keywords)
    assert not list(Path().iterdir())
