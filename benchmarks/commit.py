"""This checkout's speed beside that of another commit, on one core and in single precision.

    ./run python -m benchmarks.commit COMMIT [ID ...] [--parts steps resets new-mesh]

The parts are:
    steps     the seconds for each simulated time unit and environment, on each default mesh
    resets    the cylinder's first reset at Re 150, with an empty cache
    new-mesh  its first reset on a mesh that it has not seen. This runs only if it is named.

Each checkout has a process of its own. They take turns, so that a busy moment slows both alike.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.tables import print_header, print_row
from benchmarks.timing import on_one_core
from hydroenv.flows.removed import find_removed
from hydroenv.runtime.machine import processor

ROOT = Path(__file__).parents[1]
WORKER = Path(__file__).with_name("commit_worker.py")
ROUNDS = 6
# The number of timed actions for a batch. The ids whose actions take longer get fewer.
USUAL_ACTIONS = 24
ACTIONS = {
    "Pinball-v0": 12,
    "Pinball-v1": 12,
    "ElasticCylinder-v0": 12,
    "CylinderJets3D-v0": 2,
    "RayleighBenard3D-v0": 12,
    "TurbulentChannel-v0": 60,
}


class Case(NamedTuple):
    """A column of the table of steps. It takes `length` times the id's number of actions."""

    title: str
    num_envs: int
    is_random: bool
    length: int


CASES = [
    Case("One environment, no control", num_envs=1, is_random=False, length=4),
    Case("Batch of 16, random actions", num_envs=16, is_random=True, length=1),
]


class Checkout:
    """A process that runs `commit_worker.py` on one checkout. Use it in a `with` statement.

    Args:
        folder: The folder that holds the package.
        cache: The cache folder, if it is not to be the usual one.
    """

    def __init__(self, folder: Path, cache: str | None = None) -> None:
        self._folder = folder
        variables = os.environ | {"PYTHONPATH": str(folder)}
        if cache:
            variables["HYDROENV_CACHE_DIR"] = cache
        self._process = subprocess.Popen(
            [sys.executable, "-P", WORKER],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate()  # The worker ends when its input does.

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the `Worker`, and return its result."""
        print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        if not reply:
            raise SystemExit(f"The checkout in {self._folder} failed in {method}{arguments}.")
        return json.loads(reply)


def seconds_per_time_unit(checkouts: list[Checkout], id: str, case: Case) -> list[float]:
    """Return each checkout's total time over the timed actions, divided by the simulated time."""
    action_count = case.length * ACTIONS.get(id, USUAL_ACTIONS)
    old, new = checkouts
    settings = (case.num_envs, case.is_random, action_count)
    old.call("prepare", id, {}, *settings)
    removed = find_removed(id)
    if removed:  # Its successor poses the same problem.
        new.call("prepare", removed.successor, removed.keywords, *settings)
    else:
        new.call("prepare", id, {}, *settings)
    totals = [Counter() for _ in checkouts]
    for indices in np.array_split(range(action_count), min(ROUNDS, action_count)):
        for checkout, total in zip(checkouts, totals, strict=True):
            total.update(checkout.call("run", int(indices[0]), int(indices[-1]) + 1))
    return [total["seconds"] / total["time_units"] for total in totals]


def chosen_ids(available: list[str], names: list[str]) -> list[str]:
    """Return the ids that have one of the names, with or without a version; or else all ids."""
    chosen = []
    for name in names:
        matches = [id for id in available if name in (id, id.rpartition("-v")[0])]
        if not matches:
            raise SystemExit(f"That commit has no id {name!r}. It has {', '.join(available)}.")
        chosen += matches
    return chosen or available


def print_steps(old_folder: Path, names: list[str]) -> None:
    with Checkout(old_folder) as old, Checkout(ROOT) as new:
        ids = chosen_ids(old.call("ids"), names)
        headings = ["Flow"]
        for case in CASES:
            headings += [f"{case.title}: seconds before", "Now", "Times as fast"]
        print_header(*headings)
        for id in ids:
            cells = [f"`{id}`"]
            for case in CASES:
                before, now = seconds_per_time_unit([old, new], id, case)
                cells += [f"{before:.3g}", f"{now:.3g}", f"{before / now:.2f}"]
            print_row(*cells)


def first_reset(folder: Path, keywords: dict[str, object]) -> dict[str, float]:
    """Time a first reset. The cache is new, or one checkout would read what the other prepared."""
    with TemporaryDirectory() as cache, Checkout(folder, cache) as checkout:
        return checkout.call("first_reset", keywords)


def print_first_reset(old_folder: Path, title: str, keywords: dict[str, object]) -> None:
    before = first_reset(old_folder, keywords)
    now = first_reset(ROOT, keywords)
    print_header("First reset", "Seconds before", "Now", "Times as fast", "Change of the baseline")
    print_row(
        title,
        f"{before['seconds']:.1f}",
        f"{now['seconds']:.1f}",
        f"{before['seconds'] / now['seconds']:.2f}",
        f"{100 * (now['baseline'] / before['baseline'] - 1):+.3f} %",
    )


def write_new_mesh(path: Path) -> None:
    """Write a mesh that no cache knows: the cylinder's `medium`, a ten-thousandth larger."""
    import meshio

    mesh = meshio.read(ROOT / "hydroenv/flows/meshes/cylinder-medium.msh", "gmsh")
    mesh.points *= 1.0001
    mesh.write(path, "gmsh22", binary=False)


def extract_package(commit: str, folder: Path) -> None:
    command = ["git", "archive", "--end-of-options", commit, "hydroenv"]
    archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"Git cannot read the package at {commit!r}.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commit")
    parser.add_argument("ids", nargs="*", metavar="ID", help="by default, all of that commit's")
    parser.add_argument(
        "--parts", nargs="+", choices=["steps", "resets", "new-mesh"], default=["steps", "resets"]
    )
    options = parser.parse_args()
    if options.ids and "steps" not in options.parts:
        parser.error("The ids apply only to the part 'steps'.")
    return options


@on_one_core()
def main() -> None:
    options = parse_options()
    with TemporaryDirectory() as folder:
        old_folder = Path(folder)
        extract_package(options.commit, old_folder)
        print(f"{processor()}: this checkout beside {options.commit}")
        if "steps" in options.parts:
            print_steps(old_folder, options.ids)
        if "resets" in options.parts:
            print_first_reset(old_folder, "Re 150", {"reynolds": 150})
        if "new-mesh" in options.parts:
            mesh_file = old_folder / "new.msh"
            write_new_mesh(mesh_file)
            print_first_reset(old_folder, "a new mesh", {"mesh": str(mesh_file)})


if __name__ == "__main__":
    main()
