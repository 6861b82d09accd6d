"""Which baselines a study shows, on runs that are made here, and the example that shows them."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from support import DATA, ROOT

import hydroenv
from hydroenv.flows.registry import RECORDS, record_of
from hydroenv.studies import baselines
from hydroenv.studies.case import Case
from hydroenv.studies.folder import store_run
from hydroenv.studies.methods import BuiltInMethod
from hydroenv.studies.record import Outcome, Run, encode_runs, read_runs
from hydroenv.studies.study_file import read_study

ID = "hydroenv/CylinderRotary-v0"


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """Replace the shipped baselines with an empty folder."""
    monkeypatch.setattr(baselines, "FOLDER", tmp_path / "shipped")
    baselines.FOLDER.mkdir()


def ship(case, *runs):
    baselines.baselines_path(case).write_bytes(encode_runs(runs))


def run_on(case, method="ppo", seed=0, score=0.1):
    return Run(
        **{name: getattr(case, name) for name in ("id", "level", "title", "key", "budget")},
        method=method,
        definition=BuiltInMethod(method, {}).definition,
        seed=seed,
        outcome=Outcome(score=score, net_saving=score / 2),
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


def test_the_table_says_which_baselines_are_missing_or_of_another_version(shipped, tmp_path):
    rotary, jets = (Case.of(id, {}, {}) for id in (ID, "CylinderJets"))
    ship(rotary, run_on(rotary, "auto"), run_on(rotary, "auto", seed=1), run_on(rotary, "ppo"))
    ship(jets, replace(run_on(jets, "auto"), definition="hydroenv 0.1.9: auto {}"))
    for case in (rotary, jets):
        store_run(tmp_path, case, run_on(case, "sac"), policy_file=None)
    study = hydroenv.study([ID, "CylinderJets"], "sac", seeds=1, output=tmp_path)
    assert {row["net_saving"] for row in study.summary} == {0.05}
    for text in (str(study), study.to_latex()):
        assert "No baseline of sac ships for this task." in text
        assert "No baseline of ppo or sac ships for this task." in text
        assert "ppo (shipped) is left out: it lacks 1 of the tasks." in text
        assert "auto (shipped) has 1 to 2 seeds on a task. Only the first 1 of each" in text
        assert f"made by hydroenv 0.1.9 and {hydroenv.__version__}." in text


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
    official = Case.of(ID, {}, {})
    run = run_on(official)
    ship(official, run)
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
    ship(case, run_on(case, "auto", score=0.123))
    example(seeds=1, steps=steps)
    printed = capsys.readouterr().out
    assert "cross_entropy beats auto (shipped)" in printed and "Departures" not in printed
    table = Path("studies/own-method/table.tex").read_text()
    assert "cross\\_entropy & 1 & 0 & " in table and "auto (shipped) & 1 & 0 & 12.3" in table
    assert Path("studies/own-method/figure.pdf").read_bytes().startswith(b"%PDF")
