"""A study's folder, which has a file for each run that has ended."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import exclusive_use, make_folder, replacing
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.progress import announce
from hydroenv.studies.case import Case
from hydroenv.studies.methods import StudyMethod
from hydroenv.studies.record import Run, encode_runs, read_runs

# This folder's name marks a study, so it is one that no other program would choose.
_RUNS = "study-runs"
# The files that `hydroenv study` writes beside the runs.
CSV_FILES = {table: f"{table}.csv" for table in ("rows", "summary", "probabilities", "curves")}
LATEX_FILES = {table: f"{table}.tex" for table in ("summary", "probabilities")}
PLOT_FILE = "curves.pdf"


@contextmanager
def opened(folder: Path) -> Iterator[None]:
    """Make a study's folder if need be, and keep other studies out of it during a block."""
    if not (folder / _RUNS).is_dir():
        for name in ("run.json", *CSV_FILES.values(), *LATEX_FILES.values(), PLOT_FILE):
            if (folder / name).exists():
                raise InputError(
                    f"The folder '{folder}' holds '{name}' and no study: choose another output."
                )
    make_folder(folder / _RUNS)
    with exclusive_use(folder):
        yield


def stored_runs(folder: Path) -> Iterator[Run]:
    """Yield every run in a study's folder."""
    if not (folder / _RUNS).is_dir():
        raise InputError(f"The folder '{folder}' holds no study.")
    for path in sorted((folder / _RUNS).glob("*/[!.]*.json")):
        yield from read_runs(path)


def check_same_study(
    folder: Path, cases: Sequence[Case], methods: Mapping[str, StudyMethod]
) -> None:
    """Raise unless a study has every case of the folder's runs, and means the same by each name.

    A failed run binds nothing, so the mistake that made it fail can be mended.
    """
    budgets = {case.key: case.budget for case in cases}
    for run in stored_runs(folder):
        if run.outcome.error:
            continue
        if run.key not in budgets:
            cause = f"this study lacks its task {run.title}, or has other settings for it"
        elif budgets[run.key] != run.budget:
            cause = f"its budget on {run.title} is {run.budget:,} steps, not {budgets[run.key]:,}"
        elif run.method in methods and methods[run.method].definition != run.definition:
            cause = (
                f"its method {run.method!r} had other code, other settings or another version. "
                "Give today's method another name"
            )
            raise InputError(f"The folder '{folder}' holds a different study: {cause}.")
        else:
            continue
        raise InputError(
            f"The folder '{folder}' holds a different study: {cause}. Choose another output."
        )


def load_run(folder: Path, case: Case, method: str, seed: int) -> Run | None:
    """Return a stored run, or None if it has not ended yet."""
    path = run_path(folder, case, method, seed)
    return read_runs(path)[0] if path.exists() else None


def store_run(folder: Path, case: Case, run: Run, policy_file: bytes | None) -> None:
    """Store a run, and the contents of its policy's file beside it. Tell of a failure."""
    path = run_path(folder, case, run.method, run.seed)
    with uninterrupted():
        make_folder(path.parent)
        if policy_file is not None:
            with replacing(path.with_suffix(".npz")) as file:
                file.write(policy_file)
        with replacing(path) as file:  # This comes last, as it marks the run as ended.
            file.write(encode_runs([run]))
    if run.outcome.error:
        cause = run.outcome.error
        announce(f"{run.method} failed on {run.title}, seed {run.seed}: {cause} See {path}")


def run_path(folder: Path, case: Case, method: str, seed: int) -> Path:
    """Return the path of a run's file."""
    case_name = f"{_file_name(case.name)}-{digest(case.key, case.budget)[:10]}"
    # Some file systems take capitals and small letters for the same.
    is_plain = re.fullmatch(r"[a-z0-9_]+", method)
    method_name = method if is_plain else f"{_file_name(method)}-{digest(method)[:8]}"
    return folder / _RUNS / case_name / f"{method_name}-{seed}.json"


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)
