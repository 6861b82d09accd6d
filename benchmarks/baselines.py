"""Do the missing runs of baselines.toml, and ship each as it ends. Stop it whenever you like."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from benchmarks.baselines_page import planned
from benchmarks.results_page import write_page
from hydroenv.envs.registry import find_spec
from hydroenv.runtime.checks import choice, count
from hydroenv.runtime.files import make_folder, replacing
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.progress import announce
from hydroenv.studies.baselines import BASELINE_METHODS, baselines_for, baselines_path
from hydroenv.studies.case import Case
from hydroenv.studies.dispatch import Job, Workers, do_jobs
from hydroenv.studies.methods import BuiltInMethod
from hydroenv.studies.record import Run, encode_runs


def missing_jobs(cases: Sequence[Case], seeds: dict[str, int], retry_failed: bool) -> list[Job]:
    """Return the runs that do not ship yet, the lowest seeds first.

    Args:
        seeds: The number of seeds of each method.
    """
    done = {
        (case, run.method, run.seed)
        for case in cases
        for run in baselines_for(case)
        if not (retry_failed and run.outcome.error)
    }
    return [
        Job(case, method, BuiltInMethod(method, {}), seed)
        for seed in range(max(seeds.values()))
        for method in seeds
        for case in cases
        if seed < seeds[method] and (case, method, seed) not in done
    ]


def ship(case: Case, run: Run, policy_file: bytes | None) -> None:
    """Put a run into the package and on to the page. Its policy does not ship.

    A failed run ships too, or the baselines would flatter its method. But a worker's death says
    nothing about the method.
    """
    outcome = run.outcome
    name = f"{run.title}, {run.method}, seed {run.seed}"
    if outcome.is_lost:
        announce(f"{name} stays missing: {outcome.error}")
        return
    # A traceback holds the paths of the worker's machine.
    without_paths = replace(run, outcome=replace(outcome, traceback=""))
    _change_runs(case, lambda runs: [*runs, without_paths])
    if outcome.error:
        announce(f"{name} ships as failed:\n{outcome.traceback}")
    else:
        announce(f"{name} ships, after {outcome.seconds / 60:.1f} minutes of training.")


def remove(case: Case, methods: Sequence[str]) -> None:
    """Remove some methods' shipped runs on a case."""
    _change_runs(case, lambda runs: [run for run in runs if run.method not in methods])


def _change_runs(case: Case, change: Callable[[list[Run]], Iterable[Run]]) -> None:
    """Rewrite a case's file and the page. Of two runs of one method and seed, the later stays."""
    path = baselines_path(case)
    make_folder(path.parent)
    with uninterrupted():
        with replacing(path) as file:  # Writers take turns, so none loses another's run.
            runs = {(run.method, run.seed): run for run in change(baselines_for(case))}
            file.write(encode_runs(runs[place] for place in sorted(runs)))
        write_page()


def main(command_line: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tasks", nargs="*", metavar="ID", help="default: all of baselines.toml")
    add("--methods", nargs="+", choices=BASELINE_METHODS, default=BASELINE_METHODS)
    add("--workers", type=int, help="the most runs at a time; default: one for each core")
    add("--ray", metavar="ADDRESS", help="run on the Ray cluster with this head")
    add("--retry-failed", action="store_true", help="repeat the runs that raised an exception")
    add("--again", action="store_true", help="first remove these methods' runs on these tasks")
    arguments = parser.parse_args(command_line)

    plan = planned()
    by_id = {case.id: case for case in plan.cases}
    ids = [choice("task", find_spec(name).id, by_id) for name in arguments.tasks]
    cases = [by_id[id] for id in dict.fromkeys(ids or by_id)]
    seeds = {method: plan.seeds[method] for method in arguments.methods}
    limit = None if arguments.workers is None else count("--workers", arguments.workers)
    workers = Workers("ray" if arguments.ray else None, limit, arguments.ray)

    if arguments.again:
        for case in cases:
            remove(case, arguments.methods)
    jobs = missing_jobs(cases, seeds, arguments.retry_failed)
    if jobs:
        do_jobs(jobs, workers, ship)
    write_page()
    print(f"Still missing: {len(missing_jobs(plan.cases, plan.seeds, retry_failed=False))} runs.")


if __name__ == "__main__":
    main()
