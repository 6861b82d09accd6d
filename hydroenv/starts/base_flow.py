"""The base flow that suits an attractor. A flow that stays near it takes long steps."""

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.starts.transfer import interpolated

_SHIFTS = 48  # The mean along a period is taken over this many evenly spaced shifts.


def has_mean_profile(physics: Physics) -> bool:
    """Return whether a flow is homogeneous, with a mean profile that its boundaries hold in place.

    In a box with two periods, the profile wanders across the box.
    """
    return physics.homogeneous and not physics.patterns and len(physics.mesh.periods) == 1


def base_flow_of(physics: Physics, mean: np.ndarray) -> np.ndarray:
    """Return [node, 2] the base flow for a flow's mean velocity over time and along any span.

    A homogeneous flow can lie anywhere along its period, so it gets its mean profile. If it has
    none, or if a flow has patterns and so several attractors, no one mean serves all its states.
    The base flow is then zero.
    """
    if has_mean_profile(physics):
        section = physics.section
        return mean_along_period(section, section.layout.fields(velocity=mean))["velocity"]
    return np.zeros_like(mean) if physics.homogeneous or physics.patterns else mean


def mean_along_period(section: Physics, fields: Fields) -> Fields:
    """Return the mean of two-dimensional fields along the mesh's first period."""
    shifts = np.outer(np.arange(_SHIFTS) / _SHIFTS, section.mesh.periods[0])
    shifted = [interpolated(fields, section, shift).values for shift in shifts]
    return Fields(np.mean(shifted, axis=0), section.layout)
