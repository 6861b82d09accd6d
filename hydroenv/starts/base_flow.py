"""The base flow that suits an attractor. A flow that stays near it takes long steps."""

import numpy as np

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
        return _mean_along_period(physics, mean)
    return np.zeros_like(mean) if physics.homogeneous or physics.patterns else mean


def _mean_along_period(physics: Physics, velocity: np.ndarray) -> np.ndarray:
    section = physics.section
    fields = section.layout.fields(velocity=velocity)
    shifts = np.outer(np.arange(_SHIFTS) / _SHIFTS, section.mesh.periods[0])
    return np.mean([interpolated(fields, section, shift)["velocity"] for shift in shifts], axis=0)
