"""Handing a study's runs to an executor, and storing each as it ends."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from typing import NamedTuple

from hydroenv.runtime.errors import HydroenvError, InputError
from hydroenv.runtime.progress import progress
from hydroenv.studies.case import Case
from hydroenv.studies.methods import BuiltInMethod, StudyMethod
from hydroenv.studies.own_code import pickled
from hydroenv.studies.parcel import Parcel
from hydroenv.studies.record import Outcome, Run
from hydroenv.studies.worker import perform

# An executor's size is unknown. It gets this many runs at a time, unless `workers` says otherwise.
_RUNS_FOR_A_CLUSTER = 256

Result = tuple[Outcome, bytes | None]
Store = Callable[[Case, Run, bytes | None], None]
"""A function that keeps a run which has ended, and the contents of its policy's file."""


class Job(NamedTuple):
    """A run that is yet to be done."""

    case: Case
    name: str
    method: StudyMethod
    seed: int


class Workers(NamedTuple):
    """Where the runs are done.

    Attributes:
        executor: None for local processes, "ray", or the user's executor.
        limit: The most runs at a time, or None for a default.
    """

    executor: Executor | str | None
    limit: int | None
    ray_address: str | None

    def check(self) -> None:
        """Raise unless the settings fit together."""
        is_ray = isinstance(self.executor, str) and self.executor == "ray"
        if not is_ray and not isinstance(self.executor, Executor | None):
            is_dask = hasattr(self.executor, "get_executor")
            hint = " For Dask, pass client.get_executor()." if is_dask else ""
            raise InputError(
                f'executor must be None, "ray" or a concurrent.futures.Executor, not '
                f"{self.executor!r}.{hint}"
            )
        if self.ray_address is not None and not is_ray:
            raise InputError('ray_address needs executor="ray".')


def do_jobs(jobs: Sequence[Job], workers: Workers, store: Store) -> None:
    """Check all the jobs, and then do them. A job that fails is stored as failed."""
    _check_built_in_methods(jobs)
    cases = dict.fromkeys(job.case for job in jobs)
    parcels = {case: pickled(Parcel.of(case), f"the task {case.title}") for case in cases}
    methods = {job.name: job.method for job in jobs}
    pickles = {name: pickled(method, f"the method {name!r}") for name, method in methods.items()}
    driver_version = version("hydroenv")

    waiting = iter(jobs)
    running: dict[Future[Result], Job] = {}
    with (
        _executor_for(workers, list(cases)) as (executor, most_at_once),
        progress("Study", "runs", len(jobs)) as bar,
    ):
        try:
            while True:
                for job in islice(waiting, most_at_once - len(running)):
                    arguments = (driver_version, parcels[job.case], pickles[job.name], job.seed)
                    running[executor.submit(perform, *arguments)] = job
                if not running:
                    return
                # On Windows, Ctrl-C does not interrupt a wait.
                ended, _ = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
                # Results come first, as the others may show that the executor is broken.
                for future in sorted(ended, key=_has_no_result):
                    job = running.pop(future)
                    outcome, policy_file = _result_of(future)
                    store(job.case, _run_of(job, outcome), policy_file)
                    bar.update()
        except BrokenExecutor as error:
            raise HydroenvError(
                f"The executor cannot go on ({error}). The finished runs are stored: call the "
                "study again for the others. The default executor outlives a worker's death."
            ) from error
        finally:
            for future in running:
                future.cancel()


def _check_built_in_methods(jobs: Sequence[Job]) -> None:
    """Raise if a built-in method cannot honour its settings on a case."""
    one_of_each_pair = {(job.case, job.name): job for job in jobs}
    for case, name, method, seed in one_of_each_pair.values():
        if isinstance(method, BuiltInMethod):
            try:
                method.plan(case.id, case.config, case.budget, seed)
            except InputError as error:
                raise InputError(f"Cannot run {name!r} on {case.title}: {error}") from None


@contextmanager
def _executor_for(workers: Workers, cases: Sequence[Case]) -> Iterator[tuple[Executor, int]]:
    """Yield the executor, and the most runs that it gets at a time. The user's own stays open."""
    cores = max(case.config.num_threads or 1 for case in cases)
    if isinstance(workers.executor, Executor):
        yield workers.executor, workers.limit or _RUNS_FOR_A_CLUSTER
    elif workers.executor == "ray":
        from hydroenv.studies.ray_cluster import RayCluster  # Ray is optional.

        needs_gpu = any((case.config.device or "").startswith("cuda") for case in cases)
        with RayCluster(workers.ray_address, cores, int(needs_gpu)) as cluster:
            yield cluster, workers.limit or _RUNS_FOR_A_CLUSTER
    else:
        from hydroenv.studies.local_processes import LocalProcesses, core_count  # A slow import.

        with LocalProcesses() as processes:
            yield processes, workers.limit or max(core_count() // cores, 1)


def _has_no_result(future: Future[Result]) -> bool:
    return future.cancelled() or future.exception() is not None


def _result_of(future: Future[Result]) -> Result:
    """Return what a worker sent, or the outcome of a lost run. `perform` catches a run's errors."""
    if future.cancelled():
        return Outcome(error="The executor cancelled the run.", is_lost=True), None
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, BrokenExecutor):  # It does not tell which run is to blame.
        raise error
    last_line = str(error).strip().rpartition("\n")[2]
    summary = f"{type(error).__name__}: {last_line}"
    return Outcome(error=summary, is_lost=True, traceback=str(error)), None


def _run_of(job: Job, outcome: Outcome) -> Run:
    case = job.case
    return Run(
        id=case.id,
        level=case.level,
        title=case.title,
        key=case.key,
        budget=case.budget,
        method=job.name,
        definition=job.method.definition,
        seed=job.seed,
        outcome=outcome,
    )
