"""Measure and store the converged figures of some ids: ./run python -m meshes.converge ID ...

They come from the mesh `medium`. That mesh has only three cells across a jet, so around cylinders
the powers come from a refined member of the flow's family of meshes. The eigenvalue and the figures
at a higher Reynolds number do too, as that mesh takes less time.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from meshes.cases import CASES, TOLERANCES
from meshes.families import FAMILIES
from meshes.stored import CONVERGED, WINNERS, load, store
from meshes.trial import Figures
from meshes.trials import measure, trial_of

_FINENESS = 2.5
_RUNS_ON_MEDIUM = ("steady", "steady_at_re_20", "uncontrolled", "controlled")


def converged_figures(id: str) -> Figures:
    """Return every figure of an id that has a tolerance."""
    runs = CASES[id].runs
    on_medium = trial_of(id, "medium")
    family_names = [name for name, family in FAMILIES.items() if id in family.ids]
    if not family_names or family_names[0] in ("layer", "airfoil"):
        figures = measure(on_medium, runs)
    else:
        figures = measure(on_medium, [run for run in runs if run in _RUNS_ON_MEDIUM])
        refined = _on_refined_mesh(id, family_names[0])
        figures = refined | figures | {"controlled power": refined["controlled power"]}
    return {name: value for name, value in figures.items() if name in TOLERANCES}


def _on_refined_mesh(id: str, family_name: str) -> Figures:
    family = FAMILIES[family_name]
    sizes = family.refined(load(WINNERS)[family_name], _FINENESS)
    with TemporaryDirectory() as folder:
        mesh, _ = family.build(sizes, Path(folder) / "refined.msh")
        return measure(trial_of(id, mesh), CASES[id].runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m meshes.converge", description=__doc__)
    parser.add_argument("ids", nargs="+", choices=list(CASES))
    for id in parser.parse_args().ids:
        store(CONVERGED, id, converged_figures(id))
