"""The trial that suits each id."""

from collections.abc import Iterable

from hydroenv.flows.convection import RAYLEIGH_BENARD
from meshes.cases import CASES
from meshes.convection_trial import ConvectionTrial
from meshes.trial import Figures, MeshChoice, Trial


def trial_of(id: str, mesh: MeshChoice, spin_up: bool = False) -> Trial | ConvectionTrial:
    """Return an id's trial on a mesh."""
    trial_class = ConvectionTrial if id == RAYLEIGH_BENARD.id else Trial
    return trial_class(CASES[id], mesh, spin_up)


def measure(trial: Trial | ConvectionTrial, runs: Iterable[str]) -> Figures:
    """Return the figures of a trial's runs with these names."""
    figures: Figures = {}
    for name in runs:
        figures |= getattr(trial, name)()
    return figures
