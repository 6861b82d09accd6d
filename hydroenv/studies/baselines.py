"""The runs of the built-in methods that ship with the package, in a file for each task."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hydroenv.flows.registry import record_of
from hydroenv.runtime.files import make_folder
from hydroenv.studies.case import Case
from hydroenv.studies.methods import BuiltInMethod
from hydroenv.studies.record import Run, read_runs, write_runs
from hydroenv.training import METHODS

FOLDER = Path(__file__).with_name("shipped")


def shipped_runs(id: str, level: str | None) -> list[Run]:
    """Return all runs that ship for a full id and a level, whatever their settings and budgets."""
    path = _path_of(id, level)
    return read_runs(path) if record_of(id) and path.is_file() else []


def baselines_for(case: Case) -> list[Run]:
    """Return the shipped runs that had the same task, test episodes and budget as a case."""
    runs = shipped_runs(case.id, case.level)
    return [run for run in runs if run.key == case.key and run.budget == case.budget]


def why_no_baselines(case: Case) -> str:
    """Return a sentence on why a case has no baselines."""
    runs = shipped_runs(case.id, case.level)
    budgets = sorted({run.budget for run in runs if run.key == case.key})
    if budgets:
        listed = " or ".join(f"{budget:,}" for budget in budgets)
        return f"No baseline ships for this budget, but some do for {listed} steps."
    if runs:
        return "No baseline ships for these settings, but some do for the task's own."
    return "No baseline ships for this task."


def ship(runs: Iterable[Run]) -> list[str]:
    """Add runs to those that ship, and return a line on what was done with each.

    A run replaces the one of the same method, budget and seed. The runs on a former version of a
    task are removed, since no study could show them.
    """
    by_task = defaultdict(list)
    for run in runs:
        by_task[run.id, run.level].append(run)

    lines = []
    for (id, level), task_runs in by_task.items():
        official_key = Case.of(id, {"level": level}, {}).key if record_of(id) else None
        kept = [run for run in shipped_runs(id, level) if run.key == official_key]
        for run in task_runs:
            objection = _objection_to(run, official_key)
            if not objection:
                kept.append(run)
            verdict = f"left out, as {objection}" if objection else "shipped"
            lines.append(f"{run.title}, {run.method}, seed {run.seed}: {verdict}")
        latest = {(run.budget, run.method, run.seed): run for run in kept}
        if latest:
            make_folder(FOLDER)
            write_runs(_path_of(id, level), [latest[place] for place in sorted(latest)])
    return lines


def _objection_to(run: Run, official_key: str | None) -> str | None:
    if run.outcome.error:
        return f"it failed ({run.outcome.error})"
    if run.key != official_key:
        return "it was not on a built-in task as that is today, under the protocol"
    if run.method not in METHODS or run.definition != BuiltInMethod(run.method, {}).definition:
        return "it was not by a built-in method of this version, at its defaults"
    return None


def _path_of(id: str, level: str | None) -> Path:
    return FOLDER / f"{id.rpartition('/')[2]}-{level}.json"
