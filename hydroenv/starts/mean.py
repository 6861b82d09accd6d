"""The uncontrolled flow's mean over time, and along any span."""

from functools import partial

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.runtime.cache import cached_solution, digest
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.progress import progress
from hydroenv.starts.attractor import Attractor
from hydroenv.starts.base_flow import mean_along_period
from hydroenv.starts.spin_up import uncontrolled
from hydroenv.starts.volume import Volume

_VERSION = 1
_STEPS_PER_SAMPLE = 5  # In units of the longest time step.
# The run's length in settling times, for a flow that is periodic and for any other.
_PERIODIC_DURATION = 2
_IRREGULAR_DURATION = 16


def mean_flow(physics: Physics) -> Fields:
    """Return the two-dimensional mean flow. A homogeneous flow is averaged along its period too.

    Raises:
        InputError: If the flow has several attractors.
    """
    if len(physics.patterns) > 1:
        raise InputError(
            "This flow has several attractors, each with its own mean: choose one by its keywords."
        )
    section = physics.section
    attractor = Volume(physics) if physics.span else Attractor(physics)
    if physics.span and not section.scalars and attractor.base_flow.any():
        return section.layout.fields(velocity=attractor.base_flow)  # The spin-up has averaged it.
    name = f"mean-{digest(attractor.key, _VERSION)}"
    solution = cached_solution(name, partial(_time_mean, physics, attractor))
    mean = section.layout.fields(**solution)
    if not physics.homogeneous or physics.patterns:
        return mean
    # The walls' loads keep their means over time, as only their sums are read.
    profile = mean_along_period(section, mean)
    changes = {name: profile[name] - mean[name] for name in (*section.transported, "pressure")}
    return mean.with_added(**changes)


def _time_mean(physics: Physics, attractor: Attractor | Volume) -> dict[str, np.ndarray]:
    """Return the mean of each of the section's variables, over a run from the snapshot."""
    is_periodic = isinstance(attractor, Attractor) and attractor.is_periodic
    duration = physics.settling_time * (_PERIODIC_DURATION if is_periodic else _IRREGULAR_DURATION)
    spacing = _STEPS_PER_SAMPLE * physics.max_dt
    # With tapered weights, an incomplete period hardly affects the mean.
    taper = np.hanning(max(round(duration / spacing), 50))
    run = uncontrolled(physics, attractor.base_flow, spacing, attractor.snapshot)
    total = np.zeros_like(attractor.snapshot.values)
    with progress(f"Mean flow at Re {physics.reynolds:g}", "intervals", len(taper)) as bar:
        for weight, outcome in zip(taper / taper.sum(), run, strict=False):
            total += weight * outcome.state.fields[0].values
            bar.update()
    mean = Fields(total.reshape(len(total), -1).mean(axis=1), physics.layout.plane)
    return {name: mean[name] for name in physics.section.layout.shapes}
