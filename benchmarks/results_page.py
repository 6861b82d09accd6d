"""The text of docs/results.md, from the stored results. Nothing is simulated here."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from benchmarks import baselines_page
from benchmarks.stored_results import (
    CONTROLLERS,
    FINER_MESH,
    SHIPPED_ON_FINER_MESH,
    Result,
    Task,
    results_of,
)
from benchmarks.tables import in_percent, markdown_table
from hydroenv.flows.levels import LEVELS
from hydroenv.flows.registry import RECORDS
from hydroenv.runtime.files import replacing

PAGE = Path(__file__).parent.parent / "docs" / "results.md"

Results = Mapping[Task, Mapping[str, Result]]
"""For each task on the page, its stored results by the controller's name."""

_COLUMNS = ["Task", "Controller", "Score", "Saving", "Net saving", "Failed", "Cost", "Quantities"]

_INTRODUCTION = """\
# Results

This page is generated from the [shipped baselines](#methods-over-several-seeds), and from the
results in `benchmarks/results/`. The following command measures those results that are missing or
out of date. The controllers are `none`, `open-loop`, `classical`,
`shipped` and `shipped-finer`.

    ./run python -m benchmarks.results [ID[@LEVEL] ...] [--controllers NAME ...]

- The **controller** is none, the [open-loop baseline](benchmark.md#the-open-loop-baseline), a
  classical controller, or the shipped policy with its training's method and time on one core.
- The **score** is the share of the uncontrolled cost that is saved over the task's episode.
- The **saving** is the same share once the flow has settled.
- The **net saving** is the settled share of the drag, Nusselt number, friction, dissipation or
  energy that is saved, with the actuators' power added. It is empty where measuring the power
  would change the time step.
- A **failed** episode is one in which a step failed. It counts as a loss of 100 % or more.
- The **cost** and the **quantities** are settled means, without and then with control.

Shares are in per cent. A figure after ± is the standard error over the episodes."""

_OFFICIAL = """\
## Official results

Every row follows the [protocol](benchmark.md#the-protocol) on the task that `gym.make(id)` poses,
with no departure."""

_DEPARTING = """\
## Results with a departure

These controllers need other sensors than the task has, or depart from it in another way. Their
results are not official."""

_FINER = f"""\
## Shipped policies on a finer mesh

The mesh is `{FINER_MESH}`. These rows check that a saving does not depend on the task's mesh."""

_MISSING = """\
## Missing policies

No policy ships for these tasks as they are now posed."""

_UNMEASURED = """\
## Not measured

These results have not been measured."""

_PUBLISHED = """\
## Published figures

These savings come from other solvers, other meshes and at times other actuators. They show a scale,
and do not rank."""


def stored() -> Results:
    """Return the results of every id's default level, and of each level with an entry or result."""
    results = {}
    for record in RECORDS:
        for level in LEVELS:
            task = Task(record, level)
            task_results = results_of(task)
            if level == "easy" or level in record.benchmarks or task_results:
                results[task] = task_results
    return results


def page(results: Results) -> str:
    """Return the page's text. A section without any entry is left out."""
    official = []
    departing = []
    on_finer_mesh = []
    for task, task_results in results.items():
        for controller, result in task_results.items():
            if "score" not in result:
                continue
            cells = _cells(task, result)
            if controller == SHIPPED_ON_FINER_MESH:
                on_finer_mesh.append([*cells, _departures(result, but="mesh")])
            elif result["departures"]:
                departing.append([*cells, _departures(result)])
            else:
                official.append(cells)

    sections = [
        _INTRODUCTION,
        _section(_OFFICIAL, _COLUMNS, official),
        _without_classical(results),
        baselines_page.section(),
        _section(_DEPARTING, [*_COLUMNS, "Departures"], departing),
        _section(_FINER, [*_COLUMNS, "Other departures"], on_finer_mesh),
        _section(_MISSING, ["Task", "Reason"], _missing_policies(results)),
        _section(_UNMEASURED, ["Task", "Controllers"], _unmeasured(results)),
        _section(_PUBLISHED, ["Task", "Saving"], _published(results)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def write_page() -> None:
    """Generate the page. Writers take turns, so the last one sees every result."""
    with replacing(PAGE) as file:
        file.write(page(stored()).encode())


def _cells(task: Task, result: Result) -> list[str]:
    entry = task.record.benchmarks.get(task.level) or task.record.benchmarks.get("easy")
    shown = entry.shown if entry else ()
    quantities = [f"{name.replace('_', ' ')} {_change(result, name)}" for name in shown]
    shares = [in_percent(result[name]) for name in ("score", "saving", "net_saving")]
    figures = [*shares, str(result["failed"]), _change(result, "cost"), "; ".join(quantities)]
    return [f"`{task.name}`", result["title"], *figures]


def _change(result: Result, name: str) -> str:
    """Return a quantity's mean without control, and its mean with control if that differs."""
    means = [result[run][name][0] for run in ("uncontrolled", "controlled")]
    texts = ["undefined" if mean is None else f"{mean:.4g}" for mean in means]
    return " → ".join(dict.fromkeys(texts))


def _departures(result: Result, but: str | None = None) -> str:
    departures = result["departures"].items()
    return "; ".join(f"`{name}`: {value}" for name, value in departures if name != but)


def _missing_policies(results: Results) -> Iterable[list[str]]:
    for task, task_results in results.items():
        shipped = task_results.get("shipped")
        if shipped is None:
            continue
        if "score" not in shipped:
            yield [f"`{task.name}`", "no training has found one that saves"]
        elif shipped["departures"]:
            names = ", ".join(f"`{name}`" for name in shipped["departures"])
            yield [f"`{task.name}`", f"the policy that ships departs from the task in {names}"]


def _without_classical(results: Results) -> str:
    names = [
        f"`{task.name}`"
        for task, task_results in results.items()
        if "classical" in task_results and "score" not in task_results["classical"]
    ]
    return f"No classical controller ships for {', '.join(names)}." if names else ""


def _unmeasured(results: Results) -> Iterable[list[str]]:
    for task, task_results in results.items():
        controllers = [name for name in CONTROLLERS if name not in task_results]
        has_no_policy = "shipped" in task_results and "score" not in task_results["shipped"]
        if has_no_policy and SHIPPED_ON_FINER_MESH in controllers:
            controllers.remove(SHIPPED_ON_FINER_MESH)
        if controllers:
            yield [f"`{task.name}`", ", ".join(controllers)]


def _published(results: Results) -> Iterable[list[str]]:
    for task in results:
        entry = task.record.benchmarks.get(task.level)
        if entry and entry.published:
            yield [f"`{task.name}`", entry.published]


def _section(text: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    return f"{text}\n\n{markdown_table(columns, rows)}" if rows else ""
