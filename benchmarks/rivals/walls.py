"""What curved cells gain on the cylinder's wall, with hydroenv's elements (P2/P1) in NGSolve.

    ./run python -m benchmarks.rivals.walls --ngsolve PYTHON

Each mesh runs with three walls. "inscribed" is a polygon with its vertices on the circle.
"equal-area" is that polygon, enlarged to the circle's area. "curved" has quadratic edges. The last
row has so many edges that its errors are those of the rest of the mesh.
"""

import argparse

from benchmarks.rivals.catalogue import NGSOLVE
from benchmarks.rivals.flows import CYLINDER
from benchmarks.rivals.process import SolverProcess
from benchmarks.tables import print_header, print_row

WALLS = ["inscribed", "equal-area", "curved"]
MESH = "--order 2 --wake-size 0.25 --wake -1.5 6 3 --far-size 1 --grading 0.3"
EDGES = [16, 24, 32]  # The mesher may give one or two fewer.
STEPS = 56  # In each time unit.
FINE_EDGES = 56
FINE_STEPS = 80
DURATION = 12  # Two periods of the shedding.


def print_errors(python: str, edges: int, steps: int, wall: str) -> None:
    setting = f"{MESH} --wall-edges {edges} --steps {steps} --wall {wall}"
    with SolverProcess(NGSOLVE.command(python, setting)) as solver:
        solver.advance(DURATION)
    errors = CYLINDER.errors(solver.samples, solver.spacing)
    print_row(solver.resolution, wall, *(f"{100 * error:+.2f} %" for error in errors))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--ngsolve", metavar="PYTHON", required=True, help="an interpreter that has NGSolve"
    )
    python = parser.parse_args().ngsolve
    NGSOLVE.require(python)
    print_header("Resolution", "Wall", *(target.name for target in CYLINDER.targets))
    for edges in EDGES:
        for wall in WALLS:
            print_errors(python, edges, STEPS, wall)
    print_errors(python, FINE_EDGES, FINE_STEPS, "curved")


if __name__ == "__main__":
    main()
