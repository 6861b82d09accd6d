"""The open-loop baseline: its signals, its search, and when a stored signal serves."""

import dataclasses
import json
from functools import partial
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import flow_of, make_vec

from hydroenv.config.config import Config
from hydroenv.envs.registry import native_batch
from hydroenv.open_loop import Signal, baseline, open_loop_signal
from hydroenv.open_loop.candidates import Candidates
from hydroenv.open_loop.fingerprint import OpaqueError, fingerprint
from hydroenv.open_loop.search import Finding, search
from hydroenv.open_loop.task_key import search_config, setup_of, task_key
from hydroenv.open_loop.trials import Trials, seeds_by_attractor

SINGLE = Config(precision="single")


def key_of(id, **keywords):
    return task_key(setup_of(id, search_config(id, Config.from_keywords(keywords))))


@pytest.fixture
def small_search(small_flow, register):
    """Searches on the small flow with another cost, on a small budget."""

    def finding(cost, **changes):
        id = register(dataclasses.replace(small_flow, cost=cost, episode_steps=20, **changes))
        return search(native_batch(id, 16, SINGLE), budget=7e7)

    return finding


@pytest.fixture
def searches(monkeypatch, tmp_path):
    """The configurations that have been searched. Each search finds a new signal at once."""
    configs = []

    def search_task(id, config):
        configs.append(config)
        return Finding(Signal(amplitude=1 / len(configs)), 0.0, 0)

    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(baseline, "search_task", search_task)
    return configs


def test_a_controller_counts_its_own_steps_and_reads_no_sensor(small):
    envs = small(num_envs=2)
    signal = Signal(amplitude=0.5, frequency=2.5)  # A period is four actions.
    for _ in range(2):
        controller = signal.controller(envs)
        actions = [controller(None) for _ in range(5)]
        assert np.shape(actions) == (5, 2, 1)
        assert_allclose(np.array(actions)[:, 1, 0], [0.5, 0, -0.5, 0, 0.5], atol=1e-12)


def test_a_wave_travels_along_the_actuators_or_along_z():
    along_list = Signal(amplitude=1, frequency=0.25, waves=(1, 0), travels=True)
    first, later = along_list.action(np.array([0, 1]), 4, segments=2).reshape(2, 2, 4)
    assert_allclose(first, [[1, 0, -1, 0]] * 2, atol=1e-12)
    assert_allclose(later, np.roll(first, 1, axis=1), atol=1e-12)
    along_z = dataclasses.replace(along_list, waves=(0, 1), frequency=-0.25)
    assert_allclose(along_z.action(1, 2, segments=4), [0, 0, -1, -1, 0, 0, 1, 1], atol=1e-12)
    assert Signal.from_json(json.loads(json.dumps(along_z.to_json()))) == along_z
    assert along_z.title == "travelling wave of mode (0, 1), amplitude 1, frequency -0.25"


def survey_of(name, count):
    flow = flow_of(name)
    candidates = Candidates(
        flow=flow, interval=flow.action_interval, trial_steps=100, flow_frequency=0.1
    )
    return list(islice(candidates.survey(0.5), count))


def test_the_survey_covers_every_direction_and_slow_long_waves():
    constants = [signal for signal in survey_of("Pinball", 47) if not signal.frequency]
    assert len({signal.weights for signal in constants if signal.weights}) == 26
    waves = [signal for signal in survey_of("RayleighBenard", 23) if signal.travels]
    assert any(wave.waves == (1, 0) and abs(wave.frequency) < 0.02 for wave in waves)
    for signal in survey_of("Airfoil", 31):  # Its jets are balanced.
        assert sum(signal.weights) == approx(0, abs=0.02)


def test_the_flows_frequency_is_that_of_its_shedding():
    trials = Trials(native_batch("CylinderRotary", 1, SINGLE), lambda work: None)
    assert trials.flow_frequency(seed=0, steps=64) == approx(0.175, rel=0.06)


def test_trials_start_on_every_attractor():
    envs = make_vec(4, "RayleighBenard", precision="single")
    seeds = seeds_by_attractor(envs, first_seed=5, each=2)
    envs.reset(seed=seeds.ravel().tolist())
    low, same_low, high, same_high = envs.baseline["cost"]
    assert low == same_low < high == same_high


def test_the_search_finds_the_constant_that_a_cost_asks_for_and_repeats(small_search):
    def cost(q):
        return 1 + (q["control"][:, 0] + 0.2 * np.pi / 2) ** 2

    finding = small_search(cost)
    assert finding.signal.frequency == 0
    assert finding.signal.action(0, 1) == approx([-0.2], abs=0.03)
    assert finding.saving == approx(1 - 1 / (1 + (0.1 * np.pi) ** 2), rel=0.03)
    assert small_search(cost) == finding


def test_the_search_finds_a_sinusoid_where_no_constant_helps(small_search):
    def cost(q):  # It pays for the control's rate of change within an action.
        return 1 - (q["control"][:, 0] - q["mean"]["control"][:, 0]) ** 2

    signal = small_search(cost).signal
    assert signal.amplitude == 1 and signal.frequency > 3


def test_a_flow_without_a_useful_actuator_gets_no_control(small_search):
    finding = small_search({"drag": 1, "control": 10})
    assert finding.signal == Signal() and finding.signal.title == "no control"


def test_only_the_task_enters_the_key():
    key = key_of("CylinderRotary")
    same = [{"mesh": "medium"}, {"observation": "velocity"}, {"reynolds": 100}, {"level": "easy"}]
    assert {key_of("CylinderRotary", **keywords) for keywords in same} == {key}
    others = [
        {"reynolds": 90},
        {"level": "medium"},
        {"lift_weight": 1},
        {"actuator_limit": 1},
        {"actuator_lag": 0.2},
        {"action_interval": 0.5},
        {"start": "steady"},
    ]
    assert len({key, *(key_of("CylinderRotary", **keywords) for keywords in others)}) == 8


def test_a_signal_is_searched_once_and_again_when_its_cost_is_edited(
    small_flow, register, searches
):
    id = register(small_flow)
    namespace = {"WEIGHT": 1}

    def signal_for(expression):
        exec(f"def cost(q): return {expression}", namespace)
        return open_loop_signal(id, Config(cost=namespace["cost"]))

    first = signal_for("WEIGHT * q['drag']")
    assert signal_for("WEIGHT * q['drag']") == first and len(searches) == 1
    assert signal_for("WEIGHT * q['lift']") != first
    namespace["WEIGHT"] = 2
    assert signal_for("WEIGHT * q['drag']") != first and len(searches) == 3


def test_a_cost_that_could_change_unseen_is_never_cached(small_flow, register, searches, capsys):
    class Cost:
        def __call__(self, q):
            return q["drag"]

    id = register(small_flow)
    for _ in range(2):
        open_loop_signal(id, Config(cost=Cost()))
    assert len(searches) == 2 and "is not cached" in capsys.readouterr().err


def test_a_fingerprint_follows_closures_arguments_and_arrays():
    def scaled(weights):
        return lambda q: np.dot(q, weights)

    values = [
        scaled(np.array([1e-12, 0])),
        scaled(np.array([0, 1e-12])),
        partial(scaled, 1),
        partial(scaled, 2),
    ]
    assert len({repr(fingerprint(value)) for value in values}) == len(values)
    assert fingerprint(scaled(1)) == fingerprint(scaled(1.0))
    with pytest.raises(OpaqueError):
        fingerprint(lambda q: q * np.loadtxt("weights.txt"))


def test_every_shipped_signal_is_that_of_todays_task(searches):
    paths = list(baseline.SHIPPED_FOLDER.glob("*.json"))
    assert paths
    for path in paths:
        id, _, level = path.stem.rpartition("-")
        signal = open_loop_signal(id, Config.from_keywords({"level": level, "mesh": "medium"}))
        assert not searches, f"Run: python -m hydroenv.open_loop.ship {id}@{level}"
        assert signal.to_json() == json.loads(path.read_text())["signal"]
    open_loop_signal("CylinderRotary", Config(reynolds=90))
    assert len(searches) == 1
