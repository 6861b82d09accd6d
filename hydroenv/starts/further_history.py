"""The uncontrolled flow's history, with readings that its spin-up did not keep."""

from collections.abc import Mapping
from functools import partial
from itertools import islice

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.measures.history import History, history_sample
from hydroenv.runtime.cache import digest
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.attractor import Attractor
from hydroenv.starts.spin_up import uncontrolled
from hydroenv.starts.volume import Volume

_USUAL = "history"  # The entry for the readings that every history has.


def history_with(attractor: Attractor | Volume, further: Mapping[str, Readout]) -> History:
    """Return an attractor's history. With further readings, it is that of another run as long.

    All readings then come from that one run, so a cost may combine those of one moment.
    """
    if not further:
        return attractor.history
    name = further_history_name(attractor, further)
    solution = find_solution(name, partial(further_history_solution, attractor, further))
    readings = {key: values.astype(float) for key, values in solution.items()}
    return History(readings.pop(_USUAL), attractor.history.spacing, readings)


def further_history_name(attractor: Attractor | Volume, further: Mapping[str, Readout]) -> str:
    return f"history-{digest(attractor.key, *sorted(further))}"


def further_history_solution(
    attractor: Attractor | Volume, further: Mapping[str, Readout]
) -> dict[str, np.ndarray]:
    """Run on from the attractor's snapshot, and return each group of readings by its name."""
    physics = attractor.physics
    count = len(attractor.history.readings)
    run = uncontrolled(physics, attractor.base_flow, attractor.history.spacing, attractor.snapshot)
    samples = []
    with progress(f"History at Re {physics.reynolds:g}", "samples", count) as bar:
        for outcome in islice(run, count):
            usual = history_sample(physics, outcome.series.readings[-1, 0])
            samples.append(
                {_USUAL: usual} | read_further(physics, outcome.state.fields[0], further)
            )
            bar.update()
    return {key: np.array([sample[key] for sample in samples], np.float32) for key in samples[0]}


def read_further(
    physics: Physics, fields: Fields, further: Mapping[str, Readout]
) -> dict[str, np.ndarray]:
    """Return each readout's readings of one flow, as means over any span."""
    return {
        name: readout.read([fields], physics.operators).reshape(physics.segments, -1).mean(axis=0)
        for name, readout in further.items()
    }
