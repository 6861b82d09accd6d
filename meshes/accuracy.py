"""Print the default meshes' errors: ./run python -m meshes.accuracy [ID ...] [--mesh MESH]

Each flow is spun up as it is for a user, and compared with `converged.json`. A cell gives the
largest error of its kind. The status is 1 if any error passes its tolerance.
"""

import argparse
import sys

from meshes.cases import CASES, TOLERANCES, errors_of
from meshes.stored import CONVERGED, load
from meshes.trial import Figures
from meshes.trials import measure, trial_of

# The figures behind each column of errors.
_COLUMNS = {
    "Mean drag or Nusselt number": [
        "mean drag",
        *(name for name in TOLERANCES if "Nusselt" in name),
    ],
    "Strouhal number": ["Strouhal number"],
    "Lift amplitude": ["lift amplitude"],
    "Power": ["pulse power", "random power", "controlled power"],
    "Saving, points": ["saving"],
}


def table_row(id: str, figures: Figures, errors: dict[str, float]) -> str:
    """Return an id's line of the table."""
    substeps = (figures[name] for name in ("substeps", "random substeps", "batch substeps"))
    cells = [f"`{id}`", f"{figures['cells']:,}", ", ".join(f"{count:.0f}" for count in substeps)]
    for names in _COLUMNS.values():
        measured = [name for name in names if name in errors]
        if not measured:
            cells.append("")
            continue
        worst = max(measured, key=lambda name: abs(errors[name]))
        cells.append(_formatted(worst, errors[worst]))
    return f"| {' | '.join(cells)} |"


def _formatted(name: str, error: float) -> str:
    return f"{error:+.2g}" if TOLERANCES[name].is_absolute else f"{100 * error:+.2f} %"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m meshes.accuracy", description=__doc__)
    converged = load(CONVERGED)
    ids = [id for id in CASES if id in converged]
    parser.add_argument("ids", nargs="*", choices=ids, help="default: all with converged figures")
    parser.add_argument("--mesh", default="coarse")
    arguments = parser.parse_args()

    headings = ["Id", "Cells", "Substeps: no control, random, batch", *_COLUMNS]
    print(f"| {' | '.join(headings)} |")
    print("|---" * len(headings) + "|")
    misses = []
    for id in arguments.ids or ids:
        figures = measure(trial_of(id, arguments.mesh, spin_up=True), CASES[id].runs)
        errors = errors_of(figures, converged[id])
        print(table_row(id, figures, errors), flush=True)
        for name, error in errors.items():
            if not abs(error) <= TOLERANCES[name].allowed:
                misses.append(f"- `{id}`, {name}: {_formatted(name, error)}")
    if misses:
        print("\nPast the tolerance:\n", *misses, sep="\n")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
