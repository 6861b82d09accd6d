"""Time against error, for hydroenv and for other solvers, on one core.

    ./run python -m benchmarks.rivals --ngsolve PYTHON --dedalus PYTHON [--hydrogym] [FLOW ...]

Each solver has a process of its own. They take turns, so that a busy moment slows all alike. The
seconds are processor time for each simulated time unit and environment, without set-up and spin-up.
The errors come from the steps that are timed.
"""

import argparse
import sys
import time
from contextlib import ExitStack

from benchmarks.rivals.catalogue import DEDALUS, HYDROGYM, NGSOLVE
from benchmarks.rivals.flows import PROBLEMS, Problem
from benchmarks.rivals.process import SolverProcess
from benchmarks.tables import print_header, print_row
from benchmarks.timing import on_one_core
from hydroenv.runtime.machine import processor

MESHES = ["coarse", "medium"]
BATCH_SIZES = [1, 16]
ROUNDS = 6
STRETCH = 2  # In time units. The rounds together must span two periods of the cylinder's shedding.
MIN_TURN_SECONDS = 0.15  # A shorter turn would time the refilling of the processor's caches.


def hydroenv_commands(flow: str) -> list[list[str]]:
    driver = [sys.executable, "-m", "benchmarks.rivals.hydroenv_driver"]
    return [[*driver, flow, mesh, str(size)] for mesh in MESHES for size in BATCH_SIZES]


def take_turn(solver: SolverProcess) -> None:
    """Advance a solver by one stretch, or by several if it is fast."""
    end = time.perf_counter() + MIN_TURN_SECONDS
    while time.perf_counter() < end:
        solver.advance(STRETCH)


def print_table(problem: Problem, rivals: list[SolverProcess], ours: list[SolverProcess]) -> None:
    """Print a row for each solver. The ratios are to the fastest rival that is accurate enough."""
    errors = {solver: problem.errors(solver.samples, solver.spacing) for solver in rivals + ours}
    accurate_rivals = [rival for rival in rivals if problem.is_accurate(errors[rival])]
    best_rival = min(accurate_rivals, key=SolverProcess.seconds_per_time_unit, default=None)

    print(f"\n{problem.title}. The errors are relative to these values:")
    for target in problem.targets:
        print(f"- {target.name}: {target.value}, to be met within {100 * target.tolerance:g} %")
    names = [target.name for target in problem.targets]
    print_header("Solver", "Resolution", "Seconds", *names, "Accurate", "Times as fast", "MB")
    for solver, its_errors in errors.items():
        seconds = solver.seconds_per_time_unit()
        print_row(
            solver.solver,
            solver.resolution,
            f"{seconds:.3g}",
            *(f"{100 * error:+.2f} %" for error in its_errors),
            "yes" if problem.is_accurate(its_errors) else "no",
            f"{best_rival.seconds_per_time_unit() / seconds:.3g}" if best_rival else "",
            f"{solver.megabytes():.0f}",
        )


def compare(flow: str, rival_commands: list[list[str]]) -> None:
    with ExitStack() as stack:
        rivals = [stack.enter_context(SolverProcess(command)) for command in rival_commands]
        ours = [stack.enter_context(SolverProcess(command)) for command in hydroenv_commands(flow)]
        for _ in range(ROUNDS):
            for solver in rivals + ours:
                take_turn(solver)
        print_table(PROBLEMS[flow], rivals, ours)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.rivals",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("flows", nargs="*", metavar="FLOW", help=" or ".join(PROBLEMS))
    parser.add_argument("--ngsolve", metavar="PYTHON", help="an interpreter that has NGSolve")
    parser.add_argument("--dedalus", metavar="PYTHON", help="an interpreter that has Dedalus")
    parser.add_argument("--hydrogym", action="store_true", help="add HydroGym, and ten minutes")
    options = parser.parse_args()
    for flow in options.flows:
        if flow not in PROBLEMS:
            parser.error(f"There is no flow {flow!r}: choose from {', '.join(PROBLEMS)}.")
    return options


@on_one_core()
def main() -> None:
    options = parse_options()
    commands = {flow: [] for flow in options.flows or PROBLEMS}
    interpreters = [(NGSOLVE, options.ngsolve), (DEDALUS, options.dedalus)]
    if options.hydrogym:
        interpreters.append((HYDROGYM, sys.executable))
    for rival, python in interpreters:
        if rival.flow not in commands:
            if python:
                raise SystemExit(f"{rival.name} solves only the flow {rival.flow!r}: name it too.")
        elif python:
            rival.require(python)
            commands[rival.flow] += [rival.command(python, setting) for setting in rival.settings]
        else:
            print(f"{rival.name} is left out. To install it:", file=sys.stderr)
            print(rival.installation, file=sys.stderr)

    print(processor())
    for flow, rival_commands in commands.items():
        compare(flow, rival_commands)


if __name__ == "__main__":
    main()
