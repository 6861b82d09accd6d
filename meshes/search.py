"""Search for the default mesh that needs the least work: ./run python -m meshes.search FAMILY

The search starts from the family's entry in `winners.json`, and stores each improvement there. It
changes a few parameters at a time, and keeps a change that lowers the score: a (1+1) evolution
strategy. The score is the work, with a penalty for each error past a share of its tolerance. No
timing enters it, so a seed repeats a search.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from hydroenv import Mesh
from hydroenv.runtime.errors import InputError, SolverError, SolverWarning
from meshes.cases import CASES, TOLERANCES, errors_of
from meshes.families import FAMILIES, Family
from meshes.rings import Sizes
from meshes.stored import CONVERGED, WINNERS, load, store
from meshes.trial import Figures
from meshes.trials import measure, trial_of

MARGIN = 0.8  # The share of each tolerance that a mesh may use without a penalty.
_PENALTY = 2  # An error that passes the margin by a whole tolerance adds this many times the work.
_CHANGED_PARAMETERS = 3  # In one candidate, on average.
_CHANCE_OF_LONG_SHOT = 0.15  # Of running a candidate that can win only by needing fewer substeps.
_ONE_COUNT_FEWER = 0.8  # What the guard's next lower substep count leaves of the work.


class Result(NamedTuple):
    """What is known of a candidate.

    Attributes:
        work: The cells times the substeps of an action.
        shares: Each error as a share of its tolerance, by the id and the figure's name.
    """

    work: float
    shares: dict[tuple[str, str], float]

    @property
    def excess(self) -> float:
        """The sum of the shares' parts past the margin."""
        return sum(max(abs(share) - MARGIN, 0) for share in self.shares.values())

    @property
    def score(self) -> float:
        """The number that the search lowers."""
        return self.work * (1 + _PENALTY * self.excess)

    def __str__(self) -> str:
        largest = sorted(self.shares.items(), key=lambda item: -abs(item[1]))[:4]
        shares = ", ".join(f"{name} {share:+.2f}" for (_, name), share in largest)
        return f"score {self.score:.0f}, work {self.work:.0f}; of the tolerances: {shares}"


def work_of(figures: Figures) -> float:
    """Return the cells times the substeps of an action, for a mix of uses.

    A batch runs as many substeps as its slowest environment needs, so that count weighs the most.
    Until random actions have been tried, the result is a lower bound.
    """
    uncontrolled = figures.get("substeps", 0)
    alone = figures.get("random substeps", uncontrolled)
    in_batch = figures.get("batch substeps", uncontrolled)
    return figures.get("cells", 0) * (0.3 * uncontrolled + 0.2 * alone + 0.5 * in_batch)


def mutated(family: Family, sizes: Sizes, step: float, rng: np.random.Generator) -> Sizes:
    """Return the parameters with a few of them changed, each within its range.

    Args:
        step: A change's standard deviation, as a share of the range on a logarithmic scale.
    """
    count = min(1 + rng.poisson(_CHANGED_PARAMETERS - 1), len(sizes))
    changed = dict(sizes)
    for name in rng.choice(list(sizes), count, replace=False).tolist():
        least, most, _ = family.parameters[name]
        size = sizes[name] * (most / least) ** rng.normal(0, step)
        changed[name] = float(f"{np.clip(size, least, most):.3g}")
    return changed


def evaluate(family: Family, mesh: Mesh, least_work: float, score_to_beat: float) -> Result | None:
    """Return a mesh's result, or None as soon as it fails, warns or cannot beat a score.

    Args:
        least_work: The work that is assumed for as long as the runs have shown less.
    """
    try:
        with warnings.catch_warnings(action="error", category=SolverWarning):
            for result in _results_so_far(family, mesh):
                hoped_for = result._replace(work=max(result.work, least_work))
                if not hoped_for.score < score_to_beat:
                    return None
    except (InputError, SolverError, SolverWarning):
        return None
    return result


def _results_so_far(family: Family, mesh: Mesh) -> Iterator[Result]:
    """Yield what is known after each run. Only the first id's work counts."""
    converged = load(CONVERGED)
    work = 0.0
    shares: dict[tuple[str, str], float] = {}
    for id in family.ids:
        trial = trial_of(id, mesh)
        figures: Figures = {}
        for run in CASES[id].runs:
            figures |= measure(trial, [run])
            if id == family.ids[0]:
                work = work_of(figures)
            for name, error in errors_of(figures, converged[id]).items():
                shares[id, name] = error / TOLERANCES[name].allowed
            yield Result(work, dict(shares))


def search(name: str, candidates: int, step: float, seed: int) -> None:
    """Try some candidates of a family, and store and print each one that is the best so far."""
    family = FAMILIES[name]
    rng = np.random.default_rng(seed)
    best_sizes = load(WINNERS)[name]
    with TemporaryDirectory() as folder:
        mesh, best_cells = family.build(best_sizes, Path(folder) / "start.msh")
        *_, best = _results_so_far(family, mesh)
        print(f"Start: {best_cells} cells, {best}", flush=True)
        for number in range(1, candidates + 1):
            path = Path(folder) / f"candidate-{number}.msh"
            while True:
                sizes = mutated(family, best_sizes, step, rng)
                mesh, cells = family.build(sizes, path)
                work_at_same_substeps = cells / best_cells * best.work
                if work_at_same_substeps <= best.score or rng.random() < _CHANCE_OF_LONG_SHOT:
                    break
            result = evaluate(family, mesh, _ONE_COUNT_FEWER * work_at_same_substeps, best.score)
            if result is not None:
                best = result
                best_sizes = sizes
                best_cells = cells
                store(WINNERS, name, dict(sizes))
                print(f"Candidate {number}: {cells} cells, {best}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m meshes.search", description=__doc__)
    parser.add_argument("family", choices=list(FAMILIES))
    parser.add_argument("--candidates", type=int, default=100, help="how many meshes to run")
    parser.add_argument("--step", type=float, default=0.15, help="the size of a change")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    search(arguments.family, arguments.candidates, arguments.step, arguments.seed)
