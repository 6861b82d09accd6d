"""Warnings about settings that are allowed, but unlikely to give what the user wants."""

import warnings

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import SolverWarning
from hydroenv.spec.flow import body_and_actuator_walls
from hydroenv.spec.inputs import labels
from hydroenv.stepping.guard import NOISY_DT

_MAX_WALL_CELL_HEIGHT = 1.5  # In units of a laminar boundary layer's thickness, sqrt(nu).
_STACK_LEVEL = 7  # The frames from here up to the user's call of `gymnasium.make`.


def warn_of_rough_mesh(setup: Setup, physics: Physics) -> None:
    """Warn if the cells at the walls are too high to resolve the boundary layers.

    The test uses the median height of the cells on the walls that are measured or actuated. If
    there are no such walls, it uses all walls.
    """
    flow = setup.flow
    mesh = physics.mesh
    walls_of_interest = [*labels(flow.shear), *body_and_actuator_walls(flow)]
    facets = physics.boundary.facets(walls_of_interest or flow.walls)
    if not len(facets):
        return
    cell_areas = mesh.areas[mesh.facet_cells[facets]]
    facet_lengths = np.hypot(*mesh.normals[facets].T)
    cell_height = np.median(2 * cell_areas / facet_lengths)
    max_reynolds = physics.reynolds_length * (_MAX_WALL_CELL_HEIGHT / cell_height) ** 2
    if physics.reynolds > max_reynolds:
        message = (
            f"The mesh '{setup.mesh.name}' resolves boundary layers up to about Re "
            f"{max_reynolds:.0f}, so results at Re {physics.reynolds:g} are rough: "
            "use a finer mesh."
        )
        warnings.warn(message, SolverWarning, stacklevel=_STACK_LEVEL)


def warn_of_short_steps(setup: Setup) -> None:
    """Warn if the time steps are so short that the pressure is noisy after a reset."""
    noisy_dt = NOISY_DT * setup.scales.time
    if min(setup.action_interval, setup.max_dt) < noisy_dt:
        message = (
            f"With time steps under {noisy_dt:g}, forces and pressures are noisy after a reset."
        )
        warnings.warn(message, SolverWarning, stacklevel=_STACK_LEVEL)
