"""Observations of fields that are on a device, computed so that PyTorch can differentiate them."""

from dataclasses import replace

import numpy as np

from hydroenv.runtime.devices import Place, Sparse
from hydroenv.stepping.device_fields import device_state_of
from hydroenv.stepping.state import State
from hydroenv.tasks.sensors import Sensors

import torch  # isort: skip


class DeviceSensors:
    """A copy of the matrices of `Sensors` on a device."""

    def __init__(self, sensors: Sensors, place: Place) -> None:
        rows, mix = sensors.matrices
        in_double = replace(place, dtype=torch.float64)
        self._sensors = sensors
        self._place = place
        self._touched_slots = np.unique(rows.indices)
        self._rows = Sparse(rows[:, self._touched_slots], in_double)
        self._mix = Sparse(mix, in_double)
        self._squared = place.index(sensors.squared_samples)
        self._targets = place.copy(sensors.targets[:, None])

    def read(self, state: State) -> torch.Tensor:
        """Return the observations as [environment, entry], in double precision."""
        resident = device_state_of(state, self._place, self._touched_slots)
        # The environments go last, so that one product samples all planes of all environments.
        values = resident.values.double().movedim(0, -1).flatten(1).contiguous()
        samples = self._rows.times(values).view(-1, len(state))
        if len(self._squared):
            squares = (samples[self._squared] - self._targets).square()
            samples = samples.index_copy(0, self._squared, squares)
        time_and_reynolds = self._place.copy(np.column_stack([state.time, state.reynolds]))
        scalars = torch.hstack([resident.control, time_and_reynolds])
        entries = self._mix.times(torch.vstack([samples, scalars.T]))
        return self._sensors.subtract_means(entries.T)
