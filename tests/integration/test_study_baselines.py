"""The shipping of baselines, on runs that are made here, and the example that shows them."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from support import DATA, ROOT

import hydroenv
from hydroenv.cli.ship_study import ship_study
from hydroenv.flows.registry import RECORDS, record_of
from hydroenv.studies import baselines
from hydroenv.studies.case import Case
from hydroenv.studies.folder import store_run
from hydroenv.studies.methods import BuiltInMethod
from hydroenv.studies.record import Outcome, Run, read_runs
from hydroenv.studies.study_file import read_study

ID = "hydroenv/CylinderRotary-v0"


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """The file of the cylinder's baselines, in an empty folder."""
    monkeypatch.setattr(baselines, "FOLDER", tmp_path / "shipped")
    return tmp_path / "shipped" / "CylinderRotary-v0-easy.json"


def run_on(case, method="ppo", seed=0, score=0.1):
    return Run(
        **{name: getattr(case, name) for name in ("id", "level", "title", "key", "budget")},
        method=method,
        definition=BuiltInMethod(method, {}).definition,
        seed=seed,
        outcome=Outcome(score=score),
    )


def test_every_shipped_baseline_is_of_todays_task_and_of_its_stated_budget():
    runs = [run for path in baselines.FOLDER.glob("*.json") for run in read_runs(path)]
    places = {(run.id, run.level, run.key, run.budget) for run in runs}
    cases = [Case.of(id, {"level": level}, {}) for id, level, _, _ in places]
    assert places == {(case.id, case.level, case.key, case.budget) for case in cases}


def test_a_run_of_the_first_format_opens():
    (run,) = read_runs(DATA / "study-runs-format-1.json")
    assert (run.id, run.method, run.outcome.steps) == (ID, "cross_entropy", 99_840)
    assert run.outcome.curve[0].steps == 2560


def test_the_citation_has_the_packages_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == hydroenv.__version__


def test_the_file_of_baselines_lists_built_in_tasks_at_their_own_budgets():
    arguments = read_study(ROOT / "benchmarks" / "baselines.toml")
    names = {record.id.rpartition("-")[0] for record in RECORDS}
    assert set(arguments["tasks"]) <= names and "steps" not in arguments
    assert Case.of(ID, {}, {}).budget == record_of(ID).budget


def test_shipping_adds_and_replaces_runs_and_leaves_out_all_others(shipped):
    case = Case.of(ID, {}, {})
    first = run_on(case)
    baselines.ship([first, run_on(case, seed=1)])
    better = run_on(case, seed=1, score=0.2)
    unfit = [
        replace(first, seed=2, outcome=Outcome(error="It raised.")),
        replace(first, seed=3, definition=BuiltInMethod("ppo", {"epochs": 1}).definition),
        replace(first, seed=4, method="mine"),
        run_on(Case.of(ID, {}, {}, episode_count=2), seed=5),
    ]
    lines = baselines.ship([better, run_on(case, "auto"), *unfit])
    assert ["left out" in line for line in lines] == [False] * 2 + [True] * 4
    assert read_runs(shipped) == [run_on(case, "auto"), first, better]


@pytest.mark.parametrize(
    ("keywords", "settings", "reason"),
    [
        ({}, {}, None),
        ({"reynolds": 100, "level": "easy", "precision": "single", "num_threads": 2}, {}, None),
        ({}, {"budget": 777}, "for this budget"),
        ({}, {"episode_count": 5}, "for these settings"),
        ({}, {"evaluation_steps": 200}, "for these settings"),
        ({"reynolds": 110}, {}, "for these settings"),
        ({"observation": "velocity"}, {}, "for these settings"),
        ({"lift_weight": 0.123}, {}, "for these settings"),
        ({"max_dt": 0.001}, {}, "for these settings"),
        ({"perturbation": 0.01}, {}, "for these settings"),
        ({"level": "medium"}, {}, "for this task"),
    ],
)
def test_baselines_are_only_for_the_same_task_and_budget(shipped, keywords, settings, reason):
    run = run_on(Case.of(ID, {}, {}))
    baselines.ship([run])
    case = Case.of(ID, keywords, {}, **settings)
    assert baselines.baselines_for(case) == ([] if reason else [run])
    assert not reason or reason in baselines.why_no_baselines(case)


@pytest.mark.slow
def test_the_example_own_method_shows_the_baselines_once_they_ship(
    shipped, in_empty_folder, capsys
):
    example = runpy.run_path(ROOT / "examples" / "own_method.py")["main"]
    steps = 2560
    example(seeds=1, steps=steps)
    assert "No baseline ships for this task." in capsys.readouterr().out

    case = Case.of(ID, {}, {}, budget=steps)
    store_run(Path("ours"), case, run_on(case, "auto", score=0.123), policy_file=None)
    ship_study(Path("ours"))
    example(seeds=1, steps=steps)
    printed = capsys.readouterr().out
    assert "cross_entropy beats auto (shipped)" in printed and "Departures" not in printed
    table = Path("studies/own-method/table.tex").read_text()
    assert "cross\\_entropy & 1 & 0 & " in table and "auto (shipped) & 1 & 0 & 12.3" in table
    assert Path("studies/own-method/figure.pdf").read_bytes().startswith(b"%PDF")
