"""Every keyword and every flag either changes the result, or is refused."""

import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import NAMES, SPANS, episode, make, physics_of

import hydroenv
from hydroenv import Agents, InputError
from hydroenv.cli.arguments import _parser
from hydroenv.config.config import SETTINGS
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.spec.source import flow_maker

OTHER_VALUES = {
    "reynolds": 15,
    "mesh": "other",
    "refine": 0.7,
    "engine": "torch",
    "precision": "single",
    "action_interval": 0.05,
    "max_dt": 0.005,
    "max_substeps": 4,
    "observation": "control",
    "probes": [(1.5, 0)],
    "start": "rest",
    "perturbation": 0.1,
    "lift_weight": 1,
    "control_weight": 1,
    "render_mode": None,
    "cost": {"torque": 1},
    "quantities": ["torque"],
    "actuator_limit": 1,
    "actuator_lag": 0,
    "render_options": {"field": "pressure"},
    "spin_up": False,
}
# These choose how the same result is computed.
SHOWN_BY_THE_ENGINE = {"num_threads": 2, "device": "cpu"}
REFUSED_ALONE = {"comm": object(), "agents": Agents(window=1)}
TESTED_ELSEWHERE = ["reward_baseline"]  # It needs disturbances or patterns: see test_baselines.py.


@pytest.fixture
def outcome(small, small_flow):
    def of(**keywords):
        meshes = small_flow.meshes | {"other": hydroenv.get_flow("CylinderRotary").meshes["coarse"]}
        usual = {"observation": "velocity", "render_mode": "rgb_array", "actuator_limit": 4}
        env = small({"meshes": meshes}, **usual | keywords)
        return pickle.dumps([episode(env, [1.0, -1.0]), env.render()])

    return of


def test_no_keyword_is_left_out_of_these_tests():
    assert set(SETTINGS) == {*OTHER_VALUES, *SHOWN_BY_THE_ENGINE, *REFUSED_ALONE, *TESTED_ELSEWHERE}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keyword", OTHER_VALUES)
def test_a_keyword_changes_the_result(outcome, keyword):
    assert outcome() == outcome() != outcome(**{keyword: OTHER_VALUES[keyword]})


@pytest.mark.parametrize(("keyword", "value"), SHOWN_BY_THE_ENGINE.items())
def test_a_keyword_reaches_the_engine(small, keyword, value):
    assert getattr(batch_of(small(**{keyword: value})).simulations.engine, keyword) == value


@pytest.mark.parametrize(
    ("name", "keywords", "cause"),
    [
        ("CylinderRotary", {"agents": Agents(window=1)}, "several actuators"),
        ("CylinderRotary", {"num_threads": 2, "engine": "firedrake"}, "no threads"),
        ("CylinderRotary", {"max_dt": 0.05}, "can only shorten"),
        ("CylinderRotary", {"probes": [(2, 0)]}, "No sensor reads"),
        ("RayleighBenard", {"rolls": 4}, "from 1 to 2"),
        ("Pinball", {"agents": Agents(local_weight=0.5), "cost": {"power": 1}}, "local_weight"),
        ("RayleighBenard", {"agents": Agents(local_weight=1), "cost": {"energy": 1}}, "local_w"),
    ],
)
def test_a_keyword_that_could_have_no_effect_is_refused(name, keywords, cause):
    with pytest.raises(InputError, match=cause):
        make(name, **keywords)


OWN_VALUES = {"level": "medium", "same_sign": True, "angle": 5, "rayleigh": 9e3, "prandtl": 1}
OWN_VALUES |= {"width": 2, "heaters": 6, "rolls": 1, "mass_ratio": 5, "damping": 0.1}
OWN_VALUES |= {"reduced_velocity": 6, "planes": 64, "segments": 4, "sensors": 2}
OWN_VALUES |= {"box": (2.67, 0.8), "power_weight": 2}


def posed_problem(name, **keywords):
    env = make(name, **keywords)
    physics = physics_of(env)
    shapes = env.observation_space.shape, env.action_space.shape
    cost = batch_of(env).setup.task.cost
    weights = getattr(cost, "keywords", cost)  # The airfoil's cost is a `functools.partial`.
    return physics.key, physics.actuation_key, len(physics.patterns), shapes, weights


@pytest.mark.parametrize("name", NAMES + SPANS)
def test_each_of_a_flows_own_keywords_changes_its_problem(name):
    usual = posed_problem(name)
    for keyword in inspect.signature(flow_maker(find_spec(name).kwargs["flow"])).parameters:
        assert posed_problem(name, **{keyword: OWN_VALUES[keyword]}) != usual, keyword


def flags_of(verb):
    (commands,) = _parser()._subparsers._group_actions
    return {flag for flag in commands.choices[verb]._option_string_actions if "--" in flag}


KEYWORD_FLAGS = {f"--{name.replace('_', '-')}" for name in [*SETTINGS, "level", "help"]}
KEYWORD_FLAGS |= {
    "--no-spin-up",
    "--mesh-tags",
    "--mesh-scale",
    "--mesh-shift",
    "--mesh-boundaries",
}
# For each, the other flags that it needs. Without them it is refused.
RUN_FLAGS = {
    "--policy random": "",
    "--time 0.4": "",
    "--seed 1": "--perturbation 0.1",
    "--kp 1": "--policy pd --kd 0.1",
    "--kd 1": "--policy pd --kp 0.1",
    "--sensor drag": "--policy pd --kp 1",
    "--filter-time 1": "--policy pd --kd 1",
    "--record": "",
    "--animate": "",
    "--video": "",
    "--figure png": "",
    "--plot": "",
    "--paraview": "",
    "--checkpoint": "",
    "--output elsewhere": "--checkpoint",
    "--field pressure": "--animate",
    "--window -1 1 -1 1": "--animate",
    "--size 200": "--animate",
    "--range -9 9": "--animate",
}
OF_SPANS = {"--slice-z", "--view-y"}
TRAIN_FLAGS = ["--seed 1", "--method sac", "--steps 32", "--num-envs 1", "--episode-steps 3"]
TRAIN_FLAGS += ["--rollout-steps 2", "--minibatch 2", "--epochs 1", "--learning-rate 0.01"]
TRAIN_FLAGS += ["--discount 0.5", "--exploration 0.1"]
FLAGS_TESTED_ELSEWHERE = {"--resume", "--output", "--keywords", "--probing-envs"}


def test_no_flag_is_left_out_of_these_tests():
    assert flags_of("run") - KEYWORD_FLAGS == {line.split()[0] for line in RUN_FLAGS} | OF_SPANS
    tested = {line.split()[0] for line in TRAIN_FLAGS}
    assert flags_of("train") - KEYWORD_FLAGS == tested | FLAGS_TESTED_ELSEWHERE


@pytest.fixture
def result_of(cli, small, monkeypatch, tmp_path_factory):
    """What a command prints and writes, apart from its record and its times."""
    small()

    def run(line):
        monkeypatch.chdir(tmp_path_factory.mktemp("command"))
        printed = [row for row in cli(line).splitlines() if "minutes" not in row]
        same_each_time = [".gif", ".npz", ".csv"]
        paths = sorted(path for path in Path().rglob("*.*") if "tfevents" not in path.name)
        return printed, {p: p.suffix in same_each_time and contents(p) for p in paths}

    def contents(path):
        return np.load(path)["weights_0"].tobytes() if path.suffix == ".npz" else path.read_bytes()

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "others"), RUN_FLAGS.items())
def test_a_flag_of_run_changes_the_result(result_of, cli, flag, others):
    line = "run Own --time 0.3 --start rest"
    assert result_of(f"{line} {others} {flag}") != result_of(f"{line} {others}")
    if others and "--seed" not in flag:
        cli(f"{line} {flag}", status=2)


@pytest.mark.parametrize("flag", sorted(OF_SPANS))
def test_a_flag_of_spans_is_refused_in_two_dimensions(cli, flag):
    assert "span" in cli(f"run CylinderRotary --animate {flag} 0", status=2)


def test_a_pd_sensor_is_read_from_the_observation_that_was_asked_for(cli):
    line = "run CylinderRotary --time 1 --policy pd --kp 1 --sensor lift --observation control"
    assert "Unknown sensor 'lift'" in cli(line, status=2)


@pytest.mark.slow
def test_each_flag_of_train_changes_the_policy(result_of, small, monkeypatch):
    small({"action_interval": 0.005})  # The policy is judged over 400 actions.
    line = "train Own --no-spin-up --action-interval 1 --steps 16"
    line += " --num-envs 2 --rollout-steps 4 --minibatch 4"
    usual = result_of(line)
    assert result_of(line) == usual
    assert [flag for flag in TRAIN_FLAGS if result_of(f"{line} {flag}") == usual] == []


def test_a_record_is_repeated_without_the_flags_that_its_release_ignored(cli):
    first = cli("run CylinderRotary --time 1 --checkpoint --mesh coarse-0.1").splitlines()
    path = Path("runs/CylinderRotary-1/run.json")
    record = json.loads(path.read_text()) | {"hydroenv_run": 1}
    record["settings"]["max_dt"] = 0.5
    record["inputs"]["probes"] = "input-probes.csv"
    path.with_name("input-probes.csv").write_text("2,0")
    path.write_text(json.dumps(record))
    assert cli("repeat", path.parent).splitlines()[1:] == first[1:]
