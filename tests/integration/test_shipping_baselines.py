"""The command that makes the baselines from the repository alone, and their section of the page."""

from dataclasses import replace

import pytest

from benchmarks import baselines as command
from benchmarks import baselines_page, results_page
from hydroenv.studies import baselines
from hydroenv.studies.case import Case
from hydroenv.studies.methods import BuiltInMethod
from hydroenv.studies.record import Outcome, Run


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """A plan of two tasks, with no run shipped and a page of its own."""
    cases = [Case.of(id, {}, {}, budget=7000) for id in ("CylinderRotary", "CylinderJets")]
    plan = baselines_page.Plan(cases, {"auto": 2, "ppo": 1})
    for module in (command, baselines_page):
        monkeypatch.setattr(module, "planned", lambda: plan)
    monkeypatch.setattr(baselines, "FOLDER", tmp_path / "shipped")
    monkeypatch.setattr(results_page, "PAGE", tmp_path / "results.md")
    return plan


def ship(case, method, seed, **outcome):
    run = Run(
        **{name: getattr(case, name) for name in ("id", "level", "title", "key", "budget")},
        method=method,
        definition=BuiltInMethod(method, {}).definition,
        seed=seed,
        outcome=Outcome(**outcome),
    )
    command.ship(case, run, policy_file=None)


def missing(plan, retry_failed=False):
    jobs = command.missing_jobs(*plan, retry_failed)
    return [(job.seed, job.name, plan.cases.index(job.case)) for job in jobs]


def test_the_plan_has_the_methods_that_a_study_expects():
    assert tuple(baselines_page.planned().seeds) == baselines.BASELINE_METHODS


def test_the_lowest_seeds_come_first_and_no_shipped_run_is_repeated(plan):
    rotary, jets = plan.cases
    everything = missing(plan)
    assert [seed for seed, *_ in everything] == [0, 0, 0, 0, 1, 1]
    ship(rotary, "auto", 0, score=0.1)
    ship(rotary, "ppo", 0, error="It raised.", traceback="File /home/someone/ppo.py")
    ship(jets, "auto", 0, error="It was killed.", is_lost=True)
    ship(replace(jets, budget=5), "ppo", 0, score=0.1)
    assert missing(plan) == [(0, "auto", 1), (0, "ppo", 1), (1, "auto", 0), (1, "auto", 1)]
    assert (0, "ppo", 0) in missing(plan, retry_failed=True)
    assert "someone" not in baselines.baselines_path(rotary).read_text()

    ship(rotary, "ppo", 0, score=0.2)
    command.remove(rotary, ["auto"])
    assert [run.outcome.score for run in baselines.baselines_for(rotary)] == [0.2]


def test_the_page_counts_a_failed_run_and_lists_the_missing_seeds(plan):
    rotary, _ = plan.cases
    ship(rotary, "auto", 1, score=0.2, saving=0.4, steps=6000, seconds=90.0)
    assert "| auto | 1 of 2 | 0 | 20.0 | 40.0 | 6,000 | 1.5 |" in results_page.PAGE.read_text()
    ship(rotary, "auto", 0, error="It raised.")
    page = results_page.PAGE.read_text()
    assert "2 of the 6 runs" in page and "| auto | 2 of 2 | 1 | -40.0 [" in page
    assert "| `CylinderRotary` |  | 0 |\n| `CylinderJets` | 0, 1 | 0 |" in page
    assert "| All 2 tasks" not in page and "auto is left out" in page


@pytest.mark.slow
def test_the_command_trains_and_ships_only_what_is_missing(plan, capsys):
    plan.cases[0] = Case.of("CylinderRotary", {}, {}, 8000, episode_count=2, evaluation_steps=4)
    rotary = plan.cases[0]
    ship(rotary, "auto", 0, score=0.123)
    command.main(["CylinderRotary", "--methods", "auto", "--workers", "1"])
    kept, new = (run.outcome for run in baselines.baselines_for(rotary))
    assert kept.score == 0.123 and new.error == "" and 0 < new.steps <= 8000
    assert capsys.readouterr().out == "Still missing: 4 runs.\n"
