"""The uncontrolled flow's history, with readings that its spin-up did not store."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice
from math import ceil

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.measures.history import History, history_sample
from hydroenv.runtime.cache import digest
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.attractor import Attractor
from hydroenv.starts.oscillation import UPSAMPLING
from hydroenv.starts.spin_up import uncontrolled
from hydroenv.starts.volume import Volume
from hydroenv.stepping.stepper import Outcome

_STANDARD_READINGS = "history"  # The name under which the readings of every history are stored.
_LENGTHS_IN_CHAOS = 4  # A chaotic flow's second run is this many times as long as its history.


def history_with(attractor: Attractor | Volume, further: Mapping[str, Readout]) -> History:
    """Return an attractor's history, with the readings of any further readouts.

    Further readouts need a second run. All readings then come from that run, so
    a cost may combine readings that were taken at one moment.
    """
    if not further:
        return attractor.history
    name = further_history_name(attractor, further)
    solution = find_solution(name, partial(further_history_solution, attractor, further))
    readings = {group: values.astype(float) for group, values in solution.items()}
    standard_readings = readings.pop(_STANDARD_READINGS)
    return History(standard_readings, attractor.history.spacing, further=readings)


def further_history_name(attractor: Attractor | Volume, further: Mapping[str, Readout]) -> str:
    """Return the name under which a history with further readings is cached or shipped."""
    key_parts = sorted(further)
    if _is_upsampled(attractor):
        key_parts.append("upsampled")
    return f"history-{digest(attractor.key, *key_parts)}"


def further_history_solution(
    attractor: Attractor | Volume, further: Mapping[str, Readout]
) -> dict[str, np.ndarray]:
    """Run the uncontrolled flow again, and return [sample, reading] of each group by name."""
    physics = attractor.physics
    sample_count, run = _second_run(attractor)
    samples = []
    with progress(f"History at Re {physics.reynolds:g}", "samples", sample_count) as bar:
        for outcome in islice(run, sample_count):
            standard_readings = history_sample(physics, outcome.series.readings[-1, 0])
            further_readings = read_further(physics, outcome.state.fields[0], further)
            samples.append({_STANDARD_READINGS: standard_readings} | further_readings)
            bar.update()

    solution = {}
    for group in samples[0]:
        readings = np.array([sample[group] for sample in samples])
        if _is_upsampled(attractor):
            readings = _upsampled(readings)
        solution[group] = readings.astype(np.float32)
    return solution


def _is_upsampled(attractor: Attractor | Volume) -> bool:
    """Return whether a history was resampled to a finer spacing than the longest time step.

    A run at that spacing would take shorter steps than an episode, and so have other means.
    """
    history = attractor.history
    is_fine = history.spacing < attractor.physics.max_dt
    return isinstance(attractor, Attractor) and is_fine and len(history.readings) % UPSAMPLING == 0


def _upsampled(readings: np.ndarray) -> np.ndarray:
    """Return [sample, reading] at a finer spacing, from the first sample up to the last."""
    from scipy.interpolate import CubicSpline  # Slow to import, and a warm start never needs it.

    fine_count = UPSAMPLING * (len(readings) - 1)
    return CubicSpline(np.arange(len(readings)), readings)(np.arange(fine_count) / UPSAMPLING)


def _second_run(attractor: Attractor | Volume) -> tuple[int, Iterator[Outcome]]:
    """Return the number of samples to take, and the uncontrolled intervals that give them.

    A chaotic flow runs for one settling time from each of many starts. Its bursts can be so rare
    that one long run has another mean than the episodes from those starts.
    """
    physics = attractor.physics
    history = attractor.history
    if _is_upsampled(attractor):
        spacing = UPSAMPLING * history.spacing
        run = uncontrolled(physics, attractor.base_flow, spacing, attractor.snapshot)
        return len(history.readings) // UPSAMPLING + 1, run
    run_from = partial(uncontrolled, physics, attractor.base_flow, history.spacing)
    if isinstance(attractor, Volume) or physics.noises or attractor.is_periodic:
        return len(history.readings), run_from(attractor.snapshot)
    samples_in_run = max(round(physics.settling_time / history.spacing), 1)
    run_count = ceil(_LENGTHS_IN_CHAOS * len(history.readings) / samples_in_run)
    starts = map(attractor.ensemble_fields, (np.arange(run_count) + 0.5) / run_count)
    runs = (islice(run_from(start, "single"), samples_in_run) for start in starts)
    return run_count * samples_in_run, chain.from_iterable(runs)


def read_further(
    physics: Physics, fields: Fields, further: Mapping[str, Readout]
) -> dict[str, np.ndarray]:
    """Return each readout's readings of one flow, averaged over the segments of any span."""
    means = {}
    for name, readout in further.items():
        readings = readout.read([fields], physics.operators)
        means[name] = readings.reshape(physics.segments, -1).mean(axis=0)
    return means
