"""A study's runs in groups, and the figures that compare the methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hydroenv.studies.case import Case
from hydroenv.studies.methods import SHIPPED_SUFFIX
from hydroenv.studies.record import Outcome, Run
from hydroenv.studies.statistics import Interval, interquartile_mean, probability_of_improvement

FIGURES = ("score", "saving")
_CURVE_POINTS = 60


class Line(NamedTuple):
    """One method's line of the table, for one case or for all together.

    Attributes:
        seeds: The number of seeds on each case.
        failed: The number of failed runs.
        steps, seconds: The medians of what the runs used.
    """

    method: str
    seeds: int
    failed: int
    score: Interval
    saving: Interval
    net_saving: Interval
    steps: float
    seconds: float


class Block(NamedTuple):
    """The lines of one case, or of all cases together if `case` is None."""

    title: str
    case: Case | None
    lines: list[Line]


class Duel(NamedTuple):
    """The probabilities that one method beats another, on the cases that both have."""

    first: str
    second: str
    cases: int
    score: Interval
    saving: Interval


@dataclass(frozen=True, eq=False)
class Comparison:
    """The runs of a study and its baselines.

    Attributes:
        runs: For each case, the runs by the method's name. A shipped method's name has a suffix.
    """

    runs: Mapping[Case, Mapping[str, Sequence[Run]]]

    @property
    def methods(self) -> list[str]:
        """The names of the study's own methods, and then those of the shipped ones."""
        return list(dict.fromkeys(name for by_method in self.runs.values() for name in by_method))

    def blocks(self) -> list[Block]:
        """Return a block for each case, and one for all of them if there are several."""
        blocks = [
            Block(case.title, case, [self._line(name, [case]) for name in by_method])
            for case, by_method in self.runs.items()
        ]
        cases = list(self.runs)
        if len(cases) > 1:
            everywhere = [name for name in self.methods if self._cases_with(name) == cases]
            lines = [self._line(name, cases) for name in everywhere]
            blocks.append(Block(f"All {len(cases)} tasks", None, lines))
        return blocks

    def left_out_of_pool(self) -> list[str]:
        """Return a sentence on each method of which the block of all cases lacks some runs."""
        sentences = []
        for method in self.methods:
            seeds = [len(by_method.get(method, ())) for by_method in self.runs.values()]
            fewest = min(seeds)
            if fewest == 0:
                sentences.append(f"{method} is left out: it lacks {seeds.count(0)} of the tasks.")
            elif fewest < max(seeds):
                sentences.append(
                    f"{method} has {fewest} to {max(seeds)} seeds on a task. Only the first "
                    f"{fewest} of each count here, so that all tasks weigh the same."
                )
        return sentences

    def duels(self) -> Iterator[Duel]:
        """Yield each of the study's own methods against each later method."""
        for first, second in combinations(self.methods, 2):
            if not first.endswith(SHIPPED_SUFFIX):
                score, saving = (self.probability(first, second, figure) for figure in FIGURES)
                yield Duel(first, second, len(self._cases_with(first, second)), score, saving)

    def probability(self, first: str, second: str, figure: str) -> Interval:
        """Return the probability that one method's figure exceeds another's. NaN if none meet."""
        cases = self._cases_with(first, second)
        if not cases:
            return Interval(np.nan, np.nan, np.nan)
        ours = [_figures(self.runs[case][first], figure) for case in cases]
        theirs = [_figures(self.runs[case][second], figure) for case in cases]
        return probability_of_improvement(ours, theirs)

    def curve(self, case: Case, method: str, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """Return places along "steps" or "seconds", and [place, 3] the `Interval` of the score.

        A run has the score of the last policy that it had reported by then, and 0 before the first.
        So no run is credited with a score earlier than it had it.
        """
        outcomes = [run.outcome for run in self.runs[case][method]]
        reported = [getattr(point, axis) for one in outcomes for point in one.whole_curve]
        places = np.unique([0, *reported])
        if len(places) > _CURVE_POINTS:
            places = places[np.linspace(0, len(places) - 1, _CURVE_POINTS).round().astype(int)]
        scores = np.array([_scores_at(outcome, axis, places) for outcome in outcomes])
        return places, np.array([interquartile_mean([by_seed]) for by_seed in scores.T])

    def _cases_with(self, *methods: str) -> list[Case]:
        return [case for case, by_method in self.runs.items() if by_method.keys() >= set(methods)]

    def _line(self, method: str, cases: Sequence[Case]) -> Line:
        # Every case gives as many seeds, so that all weigh the same.
        seeds = min(len(self.runs[case][method]) for case in cases)
        strata = [self.runs[case][method][:seeds] for case in cases]
        outcomes = [run.outcome for runs in strata for run in runs]
        return Line(
            method=method,
            seeds=seeds,
            failed=sum(bool(outcome.error) for outcome in outcomes),
            score=interquartile_mean([_figures(runs, "score") for runs in strata]),
            saving=interquartile_mean([_figures(runs, "saving") for runs in strata]),
            net_saving=interquartile_mean([_figures(runs, "net_saving") for runs in strata]),
            steps=float(np.median([outcome.steps for outcome in outcomes])),
            seconds=float(np.median([outcome.seconds for outcome in outcomes])),
        )


def _figures(runs: Sequence[Run], figure: str) -> np.ndarray:
    """Return [seed] a figure of the runs, with NaN where it is undefined."""
    return np.array([getattr(run.outcome, figure) for run in runs], dtype=float)


def _scores_at(outcome: Outcome, axis: str, places: np.ndarray) -> np.ndarray:
    points = outcome.whole_curve
    scores = np.array([0, *(point.score for point in points)], dtype=float)
    return scores[np.searchsorted([getattr(point, axis) for point in points], places, "right")]
