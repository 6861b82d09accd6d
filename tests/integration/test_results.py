"""The results page, and the benchmark that attacks the rewards."""

import dataclasses

import numpy as np
import pytest
from pytest import approx

from benchmarks import attacks, results_page, rewards
from benchmarks.results import uncontrolled_runs
from benchmarks.stored_results import tasks_named
from hydroenv.config.config import Config
from hydroenv.evaluation import runs
from hydroenv.evaluation.candidate import Candidate, no_control
from hydroenv.evaluation.evaluator import Evaluator

SINGLE = Config(precision="single")
SOUND = {
    "attacks": {"constant 1": {"lowest_return": -30.0}},
    "checks": {"constant 1": {"gains": [0.1, 0.1], "finer_gains": {"half the step": [0.09, 0.1]}}},
    "failure_reward": -100.0,
    "uncontrolled": [{"episodes": 8, "mean": 2.0, "error": 0.1, "cost": 250.0}],
}


def section(page, title):
    return page.partition(f"## {title}\n")[2].partition("\n## ")[0]


def test_the_page_is_what_the_stored_results_generate():
    generated = results_page.page(results_page.stored())
    assert results_page.PAGE.read_text(encoding="utf-8") == generated


def test_every_stored_result_is_of_todays_task_and_no_official_row_departs():
    stored = results_page.stored()
    official_rows = 0
    for task, results in stored.items():
        for controller, result in results.items():
            assert result["task"] == task.key, f"Run: python -m benchmarks.results {task.name}"
            if controller in ("none", "open-loop"):
                assert result["departures"] == {}
            official_rows += result.get("departures") == {}
    official = section(results_page.PAGE.read_text(encoding="utf-8"), "Official results")
    assert official.count("\n| `") == official_rows > 0


def test_the_page_sets_departures_apart_and_names_what_is_missing():
    rotary, jets = tasks_named(["CylinderRotary", "CylinderJets"])
    figures = {"cost": [1.5, 0.0], "drag": [1.4, 0.0]}
    result = {"title": "plain", "departures": {}, "failed": 0, "net_saving": [None, None]}
    result |= {"score": [0.1, 0.01], "saving": [0.2, 0.0]}
    result |= {"uncontrolled": figures, "controlled": figures}
    departing = result | {"title": "other sensors", "departures": {"observation": "velocity"}}
    page = results_page.page(
        {rotary: {"none": result, "shipped": departing}, jets: {"shipped": {}}}
    )
    assert "| plain | 10.0 ± 1.0 | 20.0 ± 0.0 |  | 0 |" in section(page, "Official results")
    assert "other sensors" not in section(page, "Official results")
    assert "`observation`: velocity" in section(page, "Results with a departure")
    assert section(page, "Missing policies").count("\n| `") == 2
    assert "| `CylinderJets` | none, open-loop, classical |" in section(page, "Not measured")


def test_a_cached_uncontrolled_run_gives_the_same_result(small_flow, register):
    evaluator = Evaluator(register(small_flow), SINGLE, batch_size=2)
    episodes = runs.TestEpisodes(count=2, steps=6)
    fresh = evaluator.uncontrolled(episodes)
    none = Candidate("none", no_control)
    for _ in range(2):
        cached = uncontrolled_runs(evaluator, episodes)
        assert evaluator.compare(cached, cached, none) == evaluator.compare(fresh, fresh, none)


def test_the_attacks_measure_what_a_faulty_reward_pays(small_flow, register):
    def cost(q):  # The first term pays for the control, and the second makes its reverse ruinous.
        control = q["control"][:, 0]
        return q["drag"] - control + 1e3 * (control < -1) * (control > -1.5)

    id = register(dataclasses.replace(small_flow, cost=cost, episode_steps=16))
    findings = attacks.attack(id, SINGLE)
    assert len(findings["attacks"]) == 16
    check = findings["checks"]["constant 1"]
    assert check["finer_gains"]["half the time step"] == approx(check["gains"], rel=0.05)
    assert np.mean(check["gains"]) > 0.3 and check["net_saving"] < 0

    findings["failure_reward"] = attacks.failure_reward(id, SINGLE, max_substeps=4)
    findings["uncontrolled"] = attacks.uncontrolled_returns(id, {}, episodes=2)
    assert findings["failure_reward"] < -100
    assert attacks.is_about_zero(findings["uncontrolled"][0])
    lowest = min(row["lowest_return"] for row in findings["attacks"].values())
    assert lowest < -1000
    assert "a failed step" in rewards.report(findings)


@pytest.mark.parametrize(
    ("changes", "net_saving", "fault"),
    [
        ({"checks": {"flipping": {"gains": [0.1], "finer_gains": {"x": [0.02]}}}}, 0, "artefact"),
        ({"failure_reward": -20.0}, 0, "ending an episode"),
        ({"uncontrolled": [SOUND["uncontrolled"][0] | {"mean": 3.0}]}, 0, "not zero"),
        ({}, -0.5, "spends more than it saves"),
    ],
)
def test_each_loophole_is_named(changes, net_saving, fault):
    assert rewards.loopholes(SOUND, rewards.KnownPolicy("best", 0.1, 0.05)) == []
    (sentence,) = rewards.loopholes(SOUND | changes, rewards.KnownPolicy("best", 0.1, net_saving))
    assert fault in sentence
