"""The protocol `TapedRun`, for callers whose arrays are NumPy's."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from hydroenv.fem.fields import Fields
from hydroenv.stepping.engines.torch.run import Plan, Run


class HostRun:
    """A run on the device for each time step, given each environment's plan."""

    def __init__(self, fields: Sequence[Fields], plans: Sequence[Plan], taped: bool) -> None:
        self._layout, self._place = fields[0].layout, plans[0].place
        dts, self._runs = np.array([plan.dt for plan in plans]), []
        for dt in np.unique(dts):
            own = np.flatnonzero(dts == dt)
            values = self._place.real([fields[i].values for i in own.tolist()])
            self._runs.append((Run(plans[int(own[0])], values, taped), own))
        self._order = np.argsort(np.concatenate([own for _, own in self._runs]))

    def read(self) -> np.ndarray:
        return self._each(lambda run, _: run.read())

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        return self._each(lambda run, own: run.advance(self._place.real(inputs[own])))

    def crossing_rates(self) -> np.ndarray:
        return self._each(lambda run, _: run.crossing_rates())

    def finish(self, which: np.ndarray) -> list[Fields]:
        values = self._each(lambda run, _: run.values())
        return [Fields(values[i].copy(), self._layout) for i in which]

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        ((run, _),) = self._runs
        with self._place.working():
            to_first, to_inputs = run.pull_back(*map(self._place.real, (to_fields, to_readings)))
        return list(to_first.numpy(force=True)), to_inputs.numpy(force=True)

    def _each(self, work: Callable[[Run, np.ndarray], torch.Tensor]) -> np.ndarray:
        with self._place.working():
            parts = [work(run, own).numpy(force=True) for run, own in self._runs]
        return np.concatenate(parts)[self._order]
