"""Check that PPO and SAC learn: ./run python -m benchmarks.reference_methods [ID ...] [--methods M]

Each run trains with its defaults and seed 0, and `evaluate` then measures its policy. The figures
are stored in benchmarks/trainings/ as the run ends. A run is not made again while its task and its
settings stay the same. The table in docs/training.md is generated from the stored figures.

A run passes if it saves some of the cost, and on a task that lowers the drag, if its net saving is
positive too. Both must exceed two standard errors. The exit status is 1 if a run fails.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import hydroenv
from benchmarks.results import effort_of, evaluate_policy, summary
from benchmarks.stored_results import TRAININGS_FOLDER, Result, Task, read, tasks_named, write
from benchmarks.tables import in_percent, page_with_table
from hydroenv.config.config import Config
from hydroenv.runtime.files import replacing
from hydroenv.training.plan import Plan

PAGE = Path(__file__).parents[1] / "docs" / "training.md"
METHODS = ("ppo", "sac")

_MARK = "<!-- benchmarks/reference_methods.py writes this table. -->"
_HEADINGS = ("Id", "Method", "Score", "Saving", "Net saving", "Minutes", "Passes")


def two_dimensional_tasks() -> list[Task]:
    """Return every built-in id in two dimensions, at its default level."""
    return [task for task in tasks_named([]) if not task.record.make_flow().span]


def measure(task: Task, method: str, again: bool = False) -> None:
    """Train and evaluate a policy, and store the figures, unless the stored ones are current."""
    path = _path_of(task, method)
    settings = Plan.of(task.id, Config(), method, seed=0, requested={}).settings
    key = {"task": task.key, "settings": json.loads(json.dumps(settings))}
    stored = read(path)
    if stored is not None and stored.items() >= key.items() and not again:
        print(f"{task.name}, {method}: the stored result is current")
        return

    with TemporaryDirectory() as folder:
        training = hydroenv.train(task.id, method, output=folder)
    result = evaluate_policy(task, training.policy)
    write(path, key | effort_of(training) | summary(result) | {"title": method})
    print(f"{task.name}, {method}: saving {result.saving.in_percent()}", flush=True)


def passes(task: Task, result: Result) -> bool:
    """Return whether a run saves some of the cost, and if the cost holds the drag, saves net."""
    required = ["saving", "net_saving"] if task.lowers_drag else ["saving"]
    return all(mean > 2 * error for mean, error in map(result.get, required))


def page() -> str:
    """Return the manual's page, with the table of the stored runs and a line on the missing."""
    rows = []
    missing = []
    for task in two_dimensional_tasks():
        for method in METHODS:
            result = read(_path_of(task, method))
            if result is None:
                missing.append(f"`{task.name}` ({method})")
            else:
                rows.append(_row(task, method, result))
    return page_with_table(PAGE, _MARK, _HEADINGS, rows, missing)


def _path_of(task: Task, method: str) -> Path:
    return TRAININGS_FOLDER / f"{task.file_stem}-{method}.json"


def _row(task: Task, method: str, result: Result) -> list[str]:
    shares = [in_percent(result[name]) for name in ("score", "saving", "net_saving")]
    minutes = f"{result['seconds'] / 60:.1f}"
    return [f"`{task.name}`", method, *shares, minutes, "yes" if passes(task, result) else "no"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: all in two dimensions")
    parser.add_argument(
        "--methods",
        nargs="*",
        choices=METHODS,
        default=METHODS,
        help="default: both. With no name after it, the table is only generated",
    )
    parser.add_argument("--again", action="store_true", help="measure current results anew")
    arguments = parser.parse_args()
    tasks = tasks_named(arguments.ids) if arguments.ids else two_dimensional_tasks()
    for task in tasks:
        for method in arguments.methods:
            measure(task, method, arguments.again)
    with replacing(PAGE) as file:
        file.write(page().encode())

    results = [(task, read(_path_of(task, method))) for task in tasks for method in METHODS]
    return int(any(result and not passes(task, result) for task, result in results))


if __name__ == "__main__":
    raise SystemExit(main())
