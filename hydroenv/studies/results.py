"""The result of `study`."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hydroenv.runtime.checks import as_path, choice
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing
from hydroenv.studies import tables
from hydroenv.studies.baselines import BASELINE_METHODS, why_no_baselines
from hydroenv.studies.case import Case
from hydroenv.studies.comparison import FIGURES, Block, Comparison, Duel, Line
from hydroenv.studies.folder import CSV_FILES, LATEX_FILES
from hydroenv.studies.methods import SHIPPED_SUFFIX
from hydroenv.studies.record import Outcome, Run
from hydroenv.studies.statistics import Interval

Row = dict[str, Any]
_ENOUGH_SEEDS = 10
_MOST_MESSAGES = 5
_PAIR_COLUMNS = ("first", "second", "tasks")
_PLOT_SUFFIXES = (".pdf", ".png", ".svg")
_LEGEND = "Each figure is the interquartile mean over the seeds, with its 95 % interval."


class Study:
    """The result of `study`, which prints as a table. See docs/studies.md.

    Attributes:
        folder: The folder with a file for each run.
    """

    def __init__(self, folder: Path, comparison: Comparison, shows_baselines: bool) -> None:
        self.folder = folder
        self._comparison = comparison
        self._shows_baselines = shows_baselines

    @property
    def rows(self) -> list[Row]:
        """A dictionary for each of the study's own runs.

        The keys are "id", "level", each keyword of the grid, "method", "seed", "score", "saving",
        "net_saving", "budget", "steps", "seconds", "failed", "failed_episodes" and "error". A
        failed run has figures of -1. An undefined figure is None.
        """
        return [_row(*place) for place in self._runs() if not _is_shipped(place[1])]

    @property
    def baselines(self) -> list[Row]:
        """A dictionary like those of `rows` for each shipped run on the same task and budget."""
        return [_row(*place) for place in self._runs() if _is_shipped(place[1])]

    @property
    def curves(self) -> list[Row]:
        """A dictionary for each point of each run's learning curve, the baselines' included.

        It names the run as `rows` does, and has the "score" after some "steps" and "seconds".
        """
        return [
            {**_case_columns(case), "method": method, "seed": run.seed, **point._asdict()}
            for case, method, run in self._runs()
            for point in run.outcome.whole_curve
        ]

    @property
    def summary(self) -> list[Row]:
        """A dictionary for each line of the table. The lines for all tasks have the "id" "all".

        It also has the "net_saving". The bounds of an interval have keys such as "score_low" and
        "score_high".
        """
        all_tasks = dict.fromkeys(_case_columns(next(iter(self._comparison.runs)))) | {"id": "all"}
        rows = []
        for block in self._blocks:
            for line in block.lines:
                row = _case_columns(block.case) if block.case else dict(all_tasks)
                row |= {"method": line.method, "seeds": line.seeds, "failed": line.failed}
                row |= _interval_columns(line, (*FIGURES, "net_saving"))
                rows.append(row | {"steps": line.steps, "seconds": line.seconds})
        return rows

    @property
    def probabilities(self) -> list[Row]:
        """A dictionary for each pair of methods in the table of probabilities.

        It has the probability that the "first" beats the "second" in "score" and in "saving", with
        bounds as in `summary`, and the number of "tasks" that both have.
        """
        return [
            dict(zip(_PAIR_COLUMNS, (duel.first, duel.second, duel.cases), strict=True))
            | _interval_columns(duel, FIGURES)
            for duel in self._duels
        ]

    def probability(self, first: str, second: str, figure: str = "score") -> Interval:
        """Return the probability that a run of one method beats a run of another.

        It is the mean over the tasks that both methods have, and a tie counts as a half.

        Args:
            first, second: Names as in the table, such as "mine" and "ppo (shipped)".
            figure: "score" or "saving".

        Returns:
            A named tuple of the `value`, and the bounds `low` and `high` of its 95 % interval.
        """
        for name in (first, second):
            choice("method", name, self._comparison.methods)
        return self._comparison.probability(first, second, choice("figure", figure, FIGURES))

    def to_csv(self, path: str | os.PathLike[str] | None = None, table: str = "rows") -> str:
        """Return a table as CSV, and write it if there is a path.

        Args:
            table: "rows" for the rows and the baselines, "summary", "probabilities" or "curves".
        """
        choice("table", table, CSV_FILES)
        rows = self.rows + self.baselines if table == "rows" else getattr(self, table)
        columns = rows[0] if rows else _PAIR_COLUMNS  # A method that is alone has no pair.
        return _written(tables.as_csv(columns, rows), path)

    def to_latex(self, path: str | os.PathLike[str] | None = None, table: str = "summary") -> str:
        """Return a table as a `tabular` for booktabs, and write it if there is a path.

        Args:
            table: "summary" or "probabilities".
        """
        notes = self._notes()
        for block in self._blocks:
            notes += [f"{block.title}: {note}" for note in self._notes_on(block)]
        if choice("table", table, LATEX_FILES) == "summary":
            return _written(tables.blocks_as_latex(self._blocks, [_LEGEND, *notes]), path)
        return _written(tables.duels_as_latex(self._duels, notes), path)

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw each task's learning curves, against simulated steps and against CPU time.

        Args:
            path: A .pdf, .png or .svg file.
        """
        path = as_path("path", path)
        if path.suffix.lower() not in _PLOT_SUFFIXES:
            raise InputError(f"The plot must be a {', '.join(_PLOT_SUFFIXES)} file, not '{path}'.")
        from hydroenv.viz.study_plot import Curve, plot_learning_curves  # Matplotlib is optional.

        comparison = self._comparison
        curves_by_title = {
            case.title: [
                Curve(
                    method=method,
                    seeds=len(runs),
                    is_baseline=_is_shipped(method),
                    by_steps=comparison.curve(case, method, "steps"),
                    by_seconds=comparison.curve(case, method, "seconds"),
                )
                for method, runs in by_method.items()
            ]
            for case, by_method in comparison.runs.items()
        }
        plot_learning_curves(path, curves_by_title)

    def __str__(self) -> str:
        lines = []
        for block in self._blocks:
            budget = f": {block.case.budget:,} steps for each run" if block.case else ""
            notes = self._notes_on(block)
            lines += [block.title + budget, *tables.block_as_text(block), *notes, ""]
        if self._duels:
            lines += [*tables.duels_as_text(self._duels), ""]
        return "\n".join([*lines, _LEGEND, *self._notes()])

    @cached_property
    def _blocks(self) -> list[Block]:
        return self._comparison.blocks()

    @cached_property
    def _duels(self) -> list[Duel]:
        return list(self._comparison.duels())

    def _runs(self) -> Iterator[tuple[Case, str, Run]]:
        for case, by_method in self._comparison.runs.items():
            for method, runs in by_method.items():
                yield from ((case, method, run) for run in runs)

    def _notes_on(self, block: Block) -> list[str]:
        """Return what a reader must know about one block of the table."""
        case = block.case
        if case is None:
            return self._comparison.left_out_of_pool()
        notes = []
        if case.departures:
            notes.append(f"Not an official result. Departures: {', '.join(case.departures)}.")
        shown = self._comparison.runs[case]
        absent = [name for name in BASELINE_METHODS if name + SHIPPED_SUFFIX not in shown]
        if self._shows_baselines and len(absent) == len(BASELINE_METHODS):
            notes.append(why_no_baselines(case))
        elif self._shows_baselines and absent:
            notes.append(f"No baseline of {' or '.join(absent)} ships for this task.")
        return notes

    def _notes(self) -> list[str]:
        """Return what a reader must know about the whole study."""
        notes = []
        fewest = min(line.seeds for block in self._blocks for line in block.lines)
        if fewest == 1:
            notes.append("One seed gives no interval, and says little about a method.")
        if any(1 < line.seeds < _ENOUGH_SEEDS for block in self._blocks for line in block.lines):
            notes.append(f"With fewer than {_ENOUGH_SEEDS} seeds, an interval may be too narrow.")
        versions = {str(run.version) for _, method, run in self._runs() if _is_shipped(method)}
        if versions - {version("hydroenv")}:
            notes.append(f"The baselines were made by hydroenv {' and '.join(sorted(versions))}.")
        outcomes = [(method, run.outcome) for _, method, run in self._runs()]
        processors = sorted({outcome.processor for _, outcome in outcomes} - {""})
        if len(processors) > 1:
            notes.append(f"The CPU times are from different processors: {'; '.join(processors)}.")
        return notes + _messages_of(outcomes)


def _messages_of(outcomes: Sequence[tuple[str, Outcome]]) -> list[str]:
    """Return a note on each kind of failure, and on the most common errors and warnings."""
    failures: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    for method, outcome in outcomes:
        if outcome.failed_episodes:
            failures[f"{method} had failed test episodes, which count as -100 %."] += 1
        if outcome.error:
            errors[f"{method} failed, which counts as -100 %: {outcome.error}"] += 1
        warnings.update(f"{method} gave a warning: {text}" for text in outcome.warnings)
    messages = errors.most_common() + warnings.most_common()
    shown = failures.most_common() + messages[:_MOST_MESSAGES]
    notes = [f"In {runs} run{'s' * (runs > 1)}, {message}" for message, runs in shown]
    if len(messages) > _MOST_MESSAGES:
        notes.append(f"The runs' files hold {len(messages) - _MOST_MESSAGES} more messages.")
    return notes


def _is_shipped(method: str) -> bool:
    return method.endswith(SHIPPED_SUFFIX)


def _case_columns(case: Case) -> Row:
    return {"id": case.id, "level": case.level, **case.swept}


def _interval_columns(line: Line | Duel, figures: Sequence[str]) -> Row:
    columns = {}
    for figure in figures:
        names = (figure, f"{figure}_low", f"{figure}_high")
        for name, value in zip(names, getattr(line, figure), strict=True):
            columns[name] = None if math.isnan(value) else value
    return columns


def _row(case: Case, method: str, run: Run) -> Row:
    outcome = run.outcome
    return {
        **_case_columns(case),
        "method": method,
        "seed": run.seed,
        "score": outcome.score,
        "saving": outcome.saving,
        "net_saving": outcome.net_saving,
        "budget": run.budget,
        "steps": outcome.steps,
        "seconds": outcome.seconds,
        "failed": bool(outcome.error),
        "failed_episodes": outcome.failed_episodes,
        "error": outcome.error,
    }


def _written(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with replacing(as_path("path", path)) as file:
            file.write(text.encode())
    return text
