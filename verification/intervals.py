"""How often a study's 95 % intervals hold the true value, in synthetic studies.

./run python -m verification.intervals
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import trim_mean

from benchmarks.tables import print_header, print_row
from hydroenv.studies.statistics import interquartile_mean, probability_of_improvement

Draw = Callable[[np.random.Generator, int], np.ndarray]
_POPULATION = 400_000
SEEDS = (2, 3, 4, 5, 10)

SCORES: dict[str, Draw] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: -rng.lognormal(size=size),
    "one seed in five collapses": lambda rng, size: (
        rng.normal(size=size) - 10 * (rng.random(size) < 0.2)
    ),
}


def strata(draw: Draw, rng: np.random.Generator, tasks: int, seeds: int) -> list[np.ndarray]:
    """Return each task's scores. The tasks differ in their centres and in their spreads."""
    return [task + (1 + task / 2) * draw(rng, seeds) for task in range(tasks)]


def coverage_of_mean(draw: Draw, tasks: int, seeds: int, studies: int) -> float:
    rng = np.random.default_rng(0)
    truth = trim_mean(np.concatenate(strata(draw, rng, tasks, _POPULATION)), 0.25)
    intervals = [interquartile_mean(strata(draw, rng, tasks, seeds)) for _ in range(studies)]
    return np.mean([low <= truth <= high for _, low, high in intervals])


def coverage_of_probability(draw: Draw, tasks: int, seeds: int, studies: int) -> float:
    """Return the coverage for a method that is better than another by 1."""
    rng = np.random.default_rng(0)

    def two_methods(size: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        better = [scores + 1 for scores in strata(draw, rng, tasks, size)]
        return better, strata(draw, rng, tasks, size)

    truth = np.mean(np.greater(*two_methods(_POPULATION)))
    intervals = [probability_of_improvement(*two_methods(seeds)) for _ in range(studies)]
    return np.mean([low <= truth <= high for _, low, high in intervals])


def main(studies: int = 1000) -> None:
    print_header("Scores", "Tasks", *(f"{seeds} seeds" for seeds in SEEDS), "Probability, 10 seeds")
    for name, draw in SCORES.items():
        for tasks in (1, 4):
            shares = [coverage_of_mean(draw, tasks, seeds, studies) for seeds in SEEDS]
            shares.append(coverage_of_probability(draw, tasks, 10, studies))
            print_row(name, tasks, *(f"{100 * share:.0f} %" for share in shares))


if __name__ == "__main__":
    main()
