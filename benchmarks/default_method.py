"""Measure the method auto: ./run python -m benchmarks.default_method [ID[@LEVEL] ...] [--seeds ...]

Each run is `hydroenv train ID --seed SEED`, and an evaluation of its policy by the protocol. The
figures are stored in benchmarks/trainings/ as the run ends, and a run is not made again while its
task stays the same. After a change of the method, use --again. The table in docs/auto.md is
generated from the stored figures.
"""

import argparse
from pathlib import Path
from statistics import median

import hydroenv
from benchmarks import results
from benchmarks.results_page import write_page
from benchmarks.stored_results import TRAININGS_FOLDER, Result, Task, read, tasks_named, write
from benchmarks.tables import in_percent, page_with_table
from hydroenv.cli.ship import ship
from hydroenv.runtime.files import replacing

PAGE = Path(__file__).parents[1] / "docs" / "auto.md"
SEEDS = (0, 1, 2)
SHIPPED_SEED = 0

_MARK = "<!-- benchmarks/default_method.py writes this table. -->"
_HEADINGS = ("Task", "Saving of each seed", "Saving", "Score", "Drag saved", "Steps", "Minutes")


def measure(task: Task, seed: int, again: bool, ships: bool) -> None:
    """Train and evaluate a policy, and store the figures, unless the stored ones are current."""
    path = TRAININGS_FOLDER / f"{task.file_stem}-auto-{seed}.json"
    stored = read(path)
    if stored is not None and stored["task"] == task.key and not again:
        print(f"{task.name}, seed {seed}: the stored result is current")
        return

    keywords = {} if task.level == "easy" else {"level": task.level}
    training = hydroenv.train(task.id, seed=seed, **keywords)
    if ships and seed == SHIPPED_SEED:
        figures = _ship_and_evaluate(task, training.folder)
    else:
        figures = results.summary(results.evaluate_policy(task, training.policy))
    write(path, {"task": task.key} | results.effort_of(training) | figures | {"title": "auto"})
    print(f"{task.name}, seed {seed}: saving {in_percent(figures['saving'])} %", flush=True)


def _ship_and_evaluate(task: Task, folder: Path) -> dict[str, object]:
    """Ship a training's policy, put its figures on the results page, and return them."""
    ship(folder)
    results.measure(task, "shipped")
    write_page()
    stored = read(task.path_of("shipped"))
    return {name: value for name, value in stored.items() if name not in ("task", "key")}


def page() -> str:
    """Return the manual's page, with the table of the stored runs and a line on the missing."""
    rows = []
    missing = []
    for default_task in tasks_named([]):
        for level in default_task.record.benchmarks or ["easy"]:
            task = Task(default_task.record, level)
            paths = sorted(TRAININGS_FOLDER.glob(f"{task.file_stem}-auto-*.json"))
            if paths:
                rows.append(_row(task, [read(path) for path in paths]))
            else:
                missing.append(f"`{task.name}`")
    return page_with_table(PAGE, _MARK, _HEADINGS, rows, missing)


def _row(task: Task, runs: list[Result]) -> list[str]:
    savings = [100 * run["saving"][0] for run in runs]
    scores = [100 * run["score"][0] for run in runs]
    drag_cell = ""
    if task.lowers_drag:
        drag_cell = f"{median(map(_percent_of_drag_saved, runs)):.1f}"
    return [
        f"`{task.name}`",
        ", ".join(f"{saving:.1f}" for saving in savings),
        f"{median(savings):.1f}",
        f"{median(scores):.1f}",
        drag_cell,
        f"{median(run['steps'] for run in runs):,.0f}",
        f"{median(run['seconds'] for run in runs) / 60:.1f}",
    ]


def _percent_of_drag_saved(result: Result) -> float:
    return 100 * (1 - result["controlled"]["drag"][0] / result["uncontrolled"]["drag"][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="ID[@LEVEL]", help="default: every id, easy")
    parser.add_argument(
        "--seeds",
        nargs="*",
        type=int,
        default=SEEDS,
        help="default: 0 1 2. With no number after it, the table is only generated",
    )
    parser.add_argument("--again", action="store_true", help="measure current results anew")
    parser.add_argument("--ship", action="store_true", help="ship the new policies of seed 0")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for task in tasks_named(arguments.tasks):
            measure(task, seed, arguments.again, arguments.ship)
    with replacing(PAGE) as file:
        file.write(page().encode())


if __name__ == "__main__":
    main()
