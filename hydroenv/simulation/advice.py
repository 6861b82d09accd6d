"""Warnings about settings that are allowed, but unlikely to give what the user wants."""

import warnings

from hydroenv.config.setup import Setup
from hydroenv.runtime.errors import SolverWarning
from hydroenv.stepping.guard import NOISY_DT

_STACK_LEVEL = 7  # The frames from here up to the user's call of `gymnasium.make`.


def warn_of_short_steps(setup: Setup) -> None:
    """Warn if the time steps are so short that the pressure is noisy after a reset."""
    noisy_dt = NOISY_DT * setup.scales.time
    if min(setup.action_interval, setup.max_dt) < noisy_dt:
        message = (
            f"With time steps under {noisy_dt:g}, forces and pressures are noisy after a reset."
        )
        warnings.warn(message, SolverWarning, stacklevel=_STACK_LEVEL)
