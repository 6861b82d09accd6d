"""Warnings about settings that are allowed, but unlikely to give what the user wants."""

import warnings

from hydroenv.envs.sampler import FIELD_NAMES
from hydroenv.envs.settings import Settings
from hydroenv.fem.problem import Problem
from hydroenv.runtime.errors import SolverWarning
from hydroenv.stepping.guard import NOISY_DT

_THICKEST_CELL = 1.5  # At a wall, in units of a laminar boundary layer, sqrt(nu).


def warn_of_rough_settings(settings: Settings, problem: Problem) -> None:
    def warn(message: str, category: type[Warning] = SolverWarning) -> None:
        warnings.warn(message, category, stacklevel=7)

    resolved = settings.flow.reynolds_length * (_THICKEST_CELL / problem.wall_spacing) ** 2
    if problem.reynolds > resolved:
        warn(
            f"The mesh '{settings.mesh.name}' resolves boundary layers up to about Re "
            f"{resolved:.0f}, so results at Re {problem.reynolds:g} are rough: use a finer mesh."
        )
    if min(settings.action_interval, settings.max_dt) < NOISY_DT:
        warn(f"With time steps under {NOISY_DT:g}, forces and pressures are noisy after a reset.")
    if settings.probes is not None and not set(settings.observation) & set(FIELD_NAMES):
        names = ", ".join(FIELD_NAMES)
        warn(f"The probes are not observed: put one of {names} in `observation`.", UserWarning)
