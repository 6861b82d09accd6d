"""What the linear analyses cost on the cylinder, beside one sparse factorisation.

./run python -m benchmarks.linear
"""

import argparse
import resource
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

from benchmarks.tables import print_header, print_row
from benchmarks.timing import in_a_new_process, on_one_core
from hydroenv.analysis.model import LinearModel, linear_model
from hydroenv.runtime.machine import processor
from hydroenv.runtime.progress import quietly

ID = "CylinderRotary"
REFINEMENTS = (1, 10**0.5)  # The second mesh has ten times the cells.
JOBS: dict[str, Callable[[LinearModel], object]] = {
    "factorisation": lambda model: model.solver(0.1 + 0.9j),
    "modes": lambda model: model.modes(),
    "resolvent": lambda model: model.resolvent(0.9),
    "lqg": lambda model: model.lqg(),
}


class Cost(NamedTuple):
    """A job's CPU time, and its peak memory beyond that of the assembled model."""

    seconds: float
    megabytes: float


def assembled(refine: float) -> LinearModel:
    """Return the model, with its steady flow and its matrices ready."""
    with quietly():
        model = linear_model(ID, refine=refine)
        model.system()
    return model


def count_unknowns(refine: float) -> int:
    """Return the length of x. The steady flow is then cached, so no job pays for it."""
    return assembled(refine).A.shape[0]


def measure(job: str, refine: float) -> Cost:
    """Return the cost of one job in this process, which must not have run another."""
    model = assembled(refine)
    bytes_before = psutil.Process().memory_info().rss
    start = time.process_time()
    with quietly():
        JOBS[job](model)
    seconds = time.process_time() - start
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(seconds, (peak_bytes - bytes_before) / 1e6)


def main() -> None:
    """Print each job's cost on both meshes, and the factors by which it grows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=list(JOBS), default=list(JOBS))
    jobs = parser.parse_args().jobs
    few, many = (in_a_new_process(count_unknowns, refine) for refine in REFINEMENTS)
    print(f"{processor()}; {ID} with {few:,} and {many:,} unknowns")
    print_header("Job", "Seconds", "On the large mesh", "Ratio", "MB", "On the large mesh", "Ratio")
    for job in jobs:
        small, large = (in_a_new_process(measure, job, refine) for refine in REFINEMENTS)
        print_row(
            job,
            f"{small.seconds:.3g}",
            f"{large.seconds:.3g}",
            f"{large.seconds / small.seconds:.0f}",
            f"{small.megabytes:.0f}",
            f"{large.megabytes:.0f}",
            f"{large.megabytes / small.megabytes:.0f}",
        )


if __name__ == "__main__":
    with on_one_core():
        main()
