"""Runs on a device, for callers that work with NumPy arrays."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from hydroenv.fem.fields import Fields
from hydroenv.stepping.engines.torch.run import Plan, Run


class HostRun:
    """A group of environments on the device. It implements the protocol `TapedRun`.

    The environments that have the same time step share one `Run`.

    Args:
        fields: The fields of each environment.
        plans: The plan for each environment's time step.
        taped: Whether `pull_back` will be called. That needs one time step for all.
    """

    def __init__(self, fields: Sequence[Fields], plans: Sequence[Plan], taped: bool) -> None:
        self._layout = fields[0].layout
        self._place = plans[0].place
        # Each run, with the indices of its environments.
        self._runs: list[tuple[Run, np.ndarray]] = []
        dts = np.array([plan.dt for plan in plans])
        for dt in np.unique(dts):
            members = np.flatnonzero(dts == dt)
            values = self._place.real([fields[i].values for i in members.tolist()])
            run = Run(plans[int(members[0])], values, taped)
            self._runs.append((run, members))
        self._callers_order = np.argsort(np.concatenate([members for _, members in self._runs]))

    def read(self) -> np.ndarray:
        """Return [environment, reading] the readout of the present fields."""
        return self._collect(lambda run, _: run.read())

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one time step that ends at `inputs[environment, input]`, and return the readings."""
        return self._collect(lambda run, members: run.advance(self._place.real(inputs[members])))

    def crossing_rates(self) -> np.ndarray:
        """Return [environment] `Physics.rate`."""
        return self._collect(lambda run, _: run.crossing_rates())

    def finish(self, which: np.ndarray) -> list[Fields]:
        """Return the fields of the environments with the indices `which`."""
        values = self._collect(lambda run, _: run.values())
        return [Fields(values[i].copy(), self._layout) for i in which]

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the sensitivities to the first fields and to the inputs, and end the run."""
        ((run, _),) = self._runs
        place = self._place
        with place.working():
            to_first, to_inputs = run.pull_back(place.real(to_fields), place.real(to_readings))
        return list(to_first.numpy(force=True)), to_inputs.numpy(force=True)

    def _collect(self, function: Callable[[Run, np.ndarray], torch.Tensor]) -> np.ndarray:
        """Call a function on each run and its members, and return [environment, ...] the result."""
        with self._place.working():
            parts = [function(run, members).numpy(force=True) for run, members in self._runs]
        return np.concatenate(parts)[self._callers_order]
