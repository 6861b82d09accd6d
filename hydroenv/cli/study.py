"""`hydroenv study`: a study from a TOML file, with its tables and its plot."""

import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from hydroenv.runtime.errors import InputError
from hydroenv.runtime.progress import announce
from hydroenv.studies.folder import CSV_FILES, LATEX_FILES, PLOT_FILE
from hydroenv.studies.results import Study
from hydroenv.studies.study import study as run_study
from hydroenv.studies.study_file import read_study


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a TOML file of the arguments of hydroenv.study")
    add("--workers", type=int, help="the most runs at a time; default: one for each core")
    add("--ray", metavar="ADDRESS", help="run on the Ray cluster with this head")
    add("--output", type=Path, help="the study's folder; default: the file's name, beside it")
    add("--retry-failed", action="store_true", help="repeat the runs that raised an exception")
    add(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module of yours, whose flows and functions the file may name",
    )


def study(arguments: Namespace) -> None:
    """Do the missing runs of a study, print its table, and write the tables and the plot."""
    for module in arguments.modules:
        try:
            import_module(module)
        except (ImportError, TypeError, ValueError) as error:
            raise InputError(f"Cannot import {module!r} ({error}): is it on PYTHONPATH?") from None
    flags = {
        "workers": arguments.workers,
        "executor": None if arguments.ray is None else "ray",
        "ray_address": arguments.ray,
        "output": arguments.output,
        "retry_failed": arguments.retry_failed or None,
    }
    typed = {name: value for name, value in flags.items() if value is not None}
    try:
        result = run_study(**read_study(arguments.file, arguments.modules) | typed)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("the same command does the missing runs") from None
    # A method's name may have a letter that the terminal's encoding lacks.
    encoding = sys.stdout.encoding or "utf-8"
    print(f"{result}\nfolder: {result.folder}".encode(encoding, "replace").decode(encoding))
    _write_files(result)


def _write_files(result: Study) -> None:
    for table, name in CSV_FILES.items():
        result.to_csv(result.folder / name, table)
    for table, name in LATEX_FILES.items():
        result.to_latex(result.folder / name, table)
    if find_spec("matplotlib") is None:
        announce(f"{PLOT_FILE} is not drawn, as that needs the extra 'plot'.")
    else:
        result.plot(result.folder / PLOT_FILE)
