"""The runs of the built-in methods that ship with the package, in a file for each task."""

from pathlib import Path

from hydroenv.flows.registry import record_of
from hydroenv.studies.case import Case
from hydroenv.studies.record import Run, read_runs

FOLDER = Path(__file__).with_name("shipped")
BASELINE_METHODS = ("auto", "ppo", "sac")


def baselines_path(case: Case) -> Path:
    """Return the path of the file with the shipped runs of a case's id and level."""
    return FOLDER / f"{case.name}-{case.level}.json"


def baselines_for(case: Case) -> list[Run]:
    """Return the shipped runs that had the same task, test episodes and budget as a case."""
    return [run for run in _shipped_runs(case) if (run.key, run.budget) == (case.key, case.budget)]


def why_no_baselines(case: Case) -> str:
    """Return a sentence on why a case has no baselines."""
    runs = _shipped_runs(case)
    budgets = sorted({run.budget for run in runs if run.key == case.key})
    if budgets:
        listed = " or ".join(f"{budget:,}" for budget in budgets)
        return f"No baseline ships for this budget, but some do for {listed} steps."
    if runs:
        return "No baseline ships for these settings, but some do for the task's own."
    return "No baseline ships for this task."


def _shipped_runs(case: Case) -> list[Run]:
    """Return all runs that ship for a case's id and level, whatever their settings and budgets."""
    path = baselines_path(case)
    return read_runs(path) if record_of(case.id) and path.is_file() else []
