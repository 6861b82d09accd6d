"""Warnings about settings that are allowed, but unlikely to give what the user wants."""

import warnings

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import SolverWarning
from hydroenv.spec.flow import watched_walls
from hydroenv.spec.inputs import labels
from hydroenv.stepping.guard import NOISY_DT

_THICKEST_CELL = 1.5  # At a wall, in units of a laminar boundary layer, sqrt(nu).
_CALLER = 7  # The frames from here up to the user's `gymnasium.make`.


def warn_of_rough_mesh(setup: Setup, physics: Physics) -> None:
    """By the typical height of the cells on the walls that are measured or moved."""
    flow, mesh = setup.flow, physics.mesh
    facets = physics.boundary.facets([*labels(flow.shear), *watched_walls(flow)] or flow.walls)
    if not len(facets):
        return
    height = np.median(2 * mesh.areas[mesh.facet_cells[facets]] / np.hypot(*mesh.normals[facets].T))
    if physics.reynolds > (resolved := physics.reynolds_length * (_THICKEST_CELL / height) ** 2):
        message = (
            f"The mesh '{setup.mesh.name}' resolves boundary layers up to about Re "
            f"{resolved:.0f}, so results at Re {physics.reynolds:g} are rough: use a finer mesh."
        )
        warnings.warn(message, SolverWarning, stacklevel=_CALLER)


def warn_of_short_steps(setup: Setup) -> None:
    if min(setup.action_interval, setup.max_dt) < NOISY_DT:
        message = (
            f"With time steps under {NOISY_DT:g}, forces and pressures are noisy after a reset."
        )
        warnings.warn(message, SolverWarning, stacklevel=_CALLER)
