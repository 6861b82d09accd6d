"""`hydroenv.study`: its arguments, and the runs that they ask for."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from inspect import signature
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.config.config import SETTINGS
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.runs import EPISODES
from hydroenv.runtime.cache import digest
from hydroenv.runtime.checks import as_path, count, flag
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.spec.source import flow_maker
from hydroenv.studies.baselines import baselines_for
from hydroenv.studies.case import Case
from hydroenv.studies.comparison import Comparison
from hydroenv.studies.dispatch import Job, Workers, do_jobs
from hydroenv.studies.folder import check_same_study, load_run, opened, store_run
from hydroenv.studies.methods import SHIPPED_SUFFIX, MethodChoice, StudyMethod, methods_by_name
from hydroenv.studies.record import Run
from hydroenv.studies.results import Study
from hydroenv.training.plan import HYPERPARAMETERS, SEED_LIMIT

MOST_RUNS = 100_000
Seeds = int | Sequence[int]
# A keyword of the grid becomes a column, so it cannot have another column's name.
_COLUMNS = ("id", "method", "seed", "score", "saving", "budget", "seconds", "failed", "error")


def study(
    tasks: str | Sequence[str],
    methods: MethodChoice | Sequence[MethodChoice] | Mapping[str, MethodChoice] = "auto",
    seeds: Seeds | Mapping[str, Seeds] = 5,
    output: str | os.PathLike[str] | None = None,
    executor: Executor | str | None = None,
    *,
    levels: str | Sequence[str] | None = None,
    grid: Mapping[str, Sequence[object]] | None = None,
    steps: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    episodes: int = EPISODES,
    evaluation_steps: int | None = None,
    baselines: bool = True,
    retry_failed: bool = False,
    **keywords: Any,
) -> Study:
    """Train and evaluate every method on every task from several seeds, and compare the methods.

    Each run is stored as it ends. A later call with the same output does only what is missing, and
    may add seeds, methods and tasks. See docs/studies.md.

    Args:
        tasks: The ids, as for `gymnasium.make`; the namespace and the version may be left out.
        methods: A list of methods, or a dictionary of them by name. A method is one of `train`'s,
            such as "auto" or {"method": "ppo", "num_envs": 8}. Or it is a function of
            `make_envs`, `steps`, `seed` and `report` that returns a policy.
        seeds: The number of seeds, or a list of seeds; or a dictionary of either by method.
        output: The study's folder. By default, one in "studies" that is named after the tasks.
        executor: None for local processes, "ray", or any `concurrent.futures.Executor`.
        levels: The levels at which to run each task. By default, only its default level.
        grid: The values to sweep, by the environment's keyword. Every combination is run.
        steps: The actions that each run may simulate, summed over its environments. By default,
            the budget that the task states.
        workers: The most runs at a time. By default, one for each local core, or 256 on an
            executor.
        ray_address: The address of the Ray cluster's head.
        episodes, evaluation_steps: The number of test episodes and their actions, as in `evaluate`.
        baselines: Whether to show the shipped runs that have the same task and budget.
        retry_failed: Whether to repeat the runs that raised an exception. A run is always repeated
            if its worker died, or if it failed and its method has changed since.
        keywords: The environment's keywords, for every task.

    Raises:
        InputError: Before any run starts, if an argument cannot be honoured, or if the folder
            holds a different study or one that is running.
    """
    methods_to_run = methods_by_name(methods)
    seeds_of = _seeds_by_method(seeds, list(methods_to_run))
    placement = Workers(executor, _optional_count("workers", workers), ray_address)
    placement.check()
    shows_baselines = flag("baselines", baselines)
    retry_failed = flag("retry_failed", retry_failed)
    budget = _optional_count("steps", steps)
    episode_count = count("episodes", episodes)
    evaluation_steps = _optional_count("evaluation_steps", evaluation_steps, least=2)

    runs_of_a_case = sum(map(len, seeds_of.values()))
    cases = [
        Case.of(id, keywords | level, swept, budget, episode_count, evaluation_steps)
        for id, level, swept in _combinations(tasks, levels, grid, keywords, runs_of_a_case)
    ]
    _check_distinct(cases)
    folder = _default_folder(cases) if output is None else as_path("output", output)
    jobs = list(_jobs(cases, methods_to_run, seeds_of))
    with opened(folder):
        check_same_study(folder, cases, methods_to_run)
        missing = [job for job in jobs if _is_missing(job, folder, retry_failed)]
        if missing:
            do_jobs(missing, placement, partial(store_run, folder))
        return Study(folder, _comparison(jobs, folder, shows_baselines), shows_baselines)


def _optional_count(name: str, value: object, least: int = 1) -> int | None:
    return None if value is None else count(name, value, least)


def _as_list(name: str, value: object) -> list[Any]:
    """Return the entries of a sequence that is not empty, and not past the limit of runs."""
    if isinstance(value, np.ndarray) and value.ndim:
        value = list(value)
    if not isinstance(value, list | tuple | range) or not value:
        raise InputError(f"{name} must be a list with at least one entry, not {value!r}.")
    if value[MOST_RUNS:]:
        raise InputError(f"A study has at most {MOST_RUNS:,} runs, and {name} alone asks for more.")
    return list(value)


def _names(argument: str, value: object) -> list[str]:
    """Return a list of names, from one name or from a sequence."""
    names = [value] if isinstance(value, str) else _as_list(argument, value)
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"{argument} must list names, not {name!r}.")
    return names


def _seeds_by_method(seeds: object, methods: list[str]) -> dict[str, list[int]]:
    if not isinstance(seeds, Mapping):
        return dict.fromkeys(methods, _checked_seeds(seeds))
    if seeds.keys() != set(methods):
        raise InputError(f"seeds must name the methods {methods}, not {list(seeds)}.")
    return {method: _checked_seeds(seeds[method]) for method in methods}


def _checked_seeds(seeds: object) -> list[int]:
    if not isinstance(seeds, list | tuple | range | np.ndarray):
        seeds = range(count("seeds", seeds))
    numbers = [count("A seed", seed, least=0) for seed in _as_list("seeds", seeds)]
    if max(numbers) >= SEED_LIMIT or len(set(numbers)) < len(numbers):
        raise InputError("The seeds must differ from each other, and be less than 2^31.")
    return sorted(numbers)


def _combinations(
    tasks: object,
    levels: object,
    grid: object,
    keywords: Mapping[str, object],
    runs_of_a_case: int,
) -> Iterator[tuple[str, dict[str, str], dict[str, object]]]:
    """Yield each case's id, its keyword `level` if levels are given, and its point of the grid."""
    ids = [find_spec(id).id for id in _names("tasks", tasks)]
    level_keywords: list[dict[str, str]] = [{}]
    if levels is not None:
        level_keywords = [{"level": level} for level in _names("levels", levels)]
    if not isinstance(grid, Mapping | None):
        raise InputError(f"grid must be a dictionary of lists by keyword, not {grid!r}.")
    grid = grid or {}
    for name in grid:
        if name in keywords:
            raise InputError(f"{name} is in the grid, and is also a keyword of the whole study.")
        if name in (*_COLUMNS, *signature(study).parameters):
            raise InputError(
                f"{name} cannot be in the grid, which holds an environment's keywords."
            )
    for id in ids:
        _check_keywords(id, [*keywords, *grid], has_levels=levels is not None)
    sweeps = [_as_list(f"The grid's {name}", values) for name, values in grid.items()]

    runs = len(ids) * len(level_keywords) * prod(map(len, sweeps)) * runs_of_a_case
    if runs > MOST_RUNS:
        raise InputError(f"A study has at most {MOST_RUNS:,} runs, and this one has {runs:,}.")
    for id, level, *values in product(ids, level_keywords, *sweeps):
        yield id, level, dict(zip(grid, values, strict=True))


def _check_keywords(id: str, names: Sequence[str], has_levels: bool) -> None:
    """Raise unless an id's environment takes these keywords."""
    of_flow = list(signature(flow_maker(find_spec(id).kwargs["flow"])).parameters)
    if has_levels and "level" not in of_flow:
        raise InputError(f"{id} has no levels: leave out levels.")
    of_study = [name for name in signature(study).parameters if name != "keywords"]
    for name in names:
        if name == "level":
            raise KeywordError('A study takes levels, as in levels=["easy"], and not level.')
        if name in SETTINGS or name in of_flow:
            continue
        if name in HYPERPARAMETERS:
            raise KeywordError(
                f'{name} belongs to a method. Give it as {{"method": "ppo", "{name}": ...}}.'
            )
        raise KeywordError(unknown(f"keyword for {id}", name, [*of_study, *SETTINGS, *of_flow]))


def _check_distinct(cases: Sequence[Case]) -> None:
    by_key: dict[str, Case] = {}
    by_title: dict[str, Case] = {}
    for case in cases:
        same_task = by_key.setdefault(case.key, case)
        if same_task is not case:
            raise InputError(f"'{same_task.title}' and '{case.title}' pose the same task.")
        if by_title.setdefault(case.title, case) is not case:
            raise InputError(
                f"Two tasks would both be called '{case.title}'. Give the flows, files or "
                "functions different names."
            )


def _default_folder(cases: Sequence[Case]) -> Path:
    """Return a folder that is the same for the same cases, and differs for any others."""
    key = digest(*sorted(f"{case.key} {case.budget}" for case in cases))
    return Path("studies", f"{find_spec(cases[0].id).name}-{key[:8]}")


def _jobs(
    cases: Sequence[Case], methods: Mapping[str, StudyMethod], seeds_of: Mapping[str, list[int]]
) -> Iterator[Job]:
    """Yield all runs, the first seeds first, so that an unfinished study has some of everything."""
    for position in range(max(map(len, seeds_of.values()))):
        for case, (name, method) in product(cases, methods.items()):
            if position < len(seeds_of[name]):
                yield Job(case, name, method, seeds_of[name][position])


def _is_missing(job: Job, folder: Path, retry_failed: bool) -> bool:
    run = load_run(folder, job.case, job.name, job.seed)
    if run is None:
        return True
    has_changed = run.definition != job.method.definition
    return bool(run.outcome.error) and (retry_failed or run.outcome.is_lost or has_changed)


def _comparison(jobs: Sequence[Job], folder: Path, with_baselines: bool) -> Comparison:
    runs: dict[Case, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        run = load_run(folder, job.case, job.name, job.seed)
        if run is None:
            raise InputError(f"A run's file was removed from '{folder}': call the study again.")
        runs[job.case][job.name].append(run)
    for case in runs if with_baselines else ():
        for run in baselines_for(case):
            runs[case][run.method + SHIPPED_SUFFIX].append(run)
    return Comparison({case: dict(by_method) for case, by_method in runs.items()})
