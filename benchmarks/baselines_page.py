"""The section of docs/results.md on the shipped baselines. Nothing is simulated here."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.tables import markdown_table
from hydroenv.studies.baselines import baselines_for
from hydroenv.studies.case import Case
from hydroenv.studies.comparison import Comparison
from hydroenv.studies.record import Run
from hydroenv.studies.study_file import read_study
from hydroenv.studies.tables import in_percent

PLAN_FILE = Path(__file__).with_name("baselines.toml")

_COLUMNS = ["Task", "Method", "Seeds", "Failed", "Score", "Saving", "Steps", "Minutes"]

_INTRODUCTION = """\
## Methods over several seeds

These are the [shipped baselines](studies.md#the-shipped-baselines): {shipped} of the {planned} runs
in `benchmarks/baselines.toml`. The following command does any that are missing.

    ./run python -m benchmarks.baselines"""

_LEGEND = """\
Each run may simulate {budgets} steps, whatever its method takes by default. So its policy is not
the shipped one of the other tables. A score or a saving is the [interquartile
mean](studies.md#statistics) over the seeds, with its 95 % interval. One seed gives no interval, and
with two seeds the one for all tasks together is too narrow. A failed run counts as -100 %. The
steps and the minutes of CPU time are medians. The runs are from hydroenv {versions}, on
{processors}."""


class Plan(NamedTuple):
    """The runs that are to ship.

    Attributes:
        seeds: The number of seeds of each method.
    """

    cases: list[Case]
    seeds: dict[str, int]


@cache
def planned() -> Plan:
    """Return the runs that baselines.toml lists."""
    arguments = read_study(PLAN_FILE)
    cases = [Case.of(task, {}, {}) for task in arguments["tasks"]]
    return Plan(cases, {method: arguments["seeds"][method] for method in arguments["methods"]})


def section() -> str:
    """Return the figures of the runs that ship, and a table of those that are missing."""
    plan = planned()
    comparison = Comparison({case: _runs_by_method(case) for case in plan.cases})
    runs = [run for case in plan.cases for run in baselines_for(case)]
    planned_runs = len(plan.cases) * sum(plan.seeds.values())
    parts = [_INTRODUCTION.format(shipped=len(runs), planned=planned_runs)]
    if runs:
        legend = _LEGEND.format(
            budgets=" or ".join(sorted({f"{run.budget:,}" for run in runs})),
            versions=" and ".join(sorted({str(run.version) for run in runs})),
            processors=" and ".join(sorted({run.outcome.processor for run in runs})),
        )
        parts += [legend, markdown_table(_COLUMNS, _figures(comparison, plan))]
        left_out = comparison.left_out_of_pool()
        if left_out:
            parts.append(" ".join(["In the lines for all tasks together:", *left_out]))
    missing = list(_missing_seeds(comparison, plan))
    if missing:
        parts += ["These seeds have not been run.", markdown_table(["Task", *plan.seeds], missing)]
    return "\n\n".join(parts)


def _runs_by_method(case: Case) -> dict[str, list[Run]]:
    by_method: dict[str, list[Run]] = {}
    for run in baselines_for(case):
        by_method.setdefault(run.method, []).append(run)
    return by_method


def _figures(comparison: Comparison, plan: Plan) -> Iterator[list[str]]:
    for block in comparison.blocks():
        for line in block.lines:
            yield [
                _name(block.case) if block.case else block.title,
                line.method,
                f"{line.seeds} of {plan.seeds[line.method]}",
                str(line.failed),
                in_percent(line.score),
                in_percent(line.saving),
                f"{line.steps:,.0f}",
                f"{line.seconds / 60:.1f}",
            ]


def _missing_seeds(comparison: Comparison, plan: Plan) -> Iterator[list[str]]:
    for case, by_method in comparison.runs.items():
        cells = []
        for method, seeds in plan.seeds.items():
            done = {run.seed for run in by_method.get(method, ())}
            cells.append(", ".join(str(seed) for seed in range(seeds) if seed not in done))
        if any(cells):
            yield [_name(case), *cells]


def _name(case: Case) -> str:
    return f"`{case.name.rpartition('-v')[0]}`"
