"""A group of environments in the lanes of a work tensor. Nothing here waits for the device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from threading import Lock

import torch

from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines.torch.cuda.graphs import TensorFunction
from hydroenv.stepping.engines.torch.kernels import Kernel, Work
from hydroenv.stepping.engines.torch.plan import Plan
from hydroenv.stepping.engines.torch.toolkit import recorder_for

Tape = list[list[torch.Tensor]]
"""For the first reading and then for each time step, what the nonlinear kernels have read."""


class Workspace:
    """An engine's work tensors, one for each width. Its runs use them in turns.

    A tensor never moves, because a recorded graph holds its address.

    Attributes:
        record: Makes a function quicker to call again and again.
        lock: Is held by the run whose turn it is.
    """

    def __init__(self, place: Place) -> None:
        self.record = recorder_for(place)
        self.lock = Lock()
        self._by_width: dict[int, torch.Tensor] = {}

    def work(self, plan: Plan, width: int) -> Work:
        """Return the work tensor for a number of environments."""
        if width not in self._by_width:
            with torch.inference_mode(False):
                self._by_width[width] = plan.place.empty(plan.size, plan.span.count * width)
        return Work(self._by_width[width], width, plan.dt)


class Run:
    """The time steps of one length, for a fixed number of environments, which is its `width`.

    All methods but `pull_back` must be called within `loaded`.
    """

    def __init__(self, plan: Plan, width: int, workspace: Workspace) -> None:
        self.place = plan.place
        self.width = width
        self._plan = plan
        self._lock = workspace.lock
        work = workspace.work(plan, width)
        self._work = work
        record = workspace.record
        self._read = record(partial(_read, plan, work))
        self._read_taped = record(partial(_taped, _read, plan, work))
        self._step = record(partial(_step, plan, work))
        self._step_taped = record(partial(_taped, _step, plan, work))
        self._crossing_rates = record(partial(_crossing_rates, plan, work))
        self._read_back = record(partial(_read_back, plan, work))
        self._step_back = record(partial(_step_back, plan, work))

    @contextmanager
    def loaded(self, values: torch.Tensor) -> Iterator[None]:
        """Hold the workspace within a block, which starts from `values[environment, ...]`."""
        with self._holding(values):
            self._work[self._plan.one].fill_(1)
            yield

    def values(self) -> torch.Tensor:
        """Return [environment, ...] the values of the present fields."""
        values = self._work.slots.index_select(0, self._plan.places)
        return values.unflatten(1, (*self._plan.span.shape, -1)).movedim(-1, 0)

    def read(self, tape: Tape | None = None) -> torch.Tensor:
        """Return [environment, reading] the readout of the present fields."""
        if tape is None:
            return self._read()[0]
        readings, *kept = self._read_taped()
        tape.append(kept)
        return readings

    def advance(self, inputs: torch.Tensor, tape: Tape | None = None) -> torch.Tensor:
        """Take one time step that ends at `inputs[environment, input]`, and return the readings."""
        inputs = inputs.to(self.place.dtype)
        if tape is None:
            return self._step(inputs)[0]
        readings, *kept = self._step_taped(inputs)
        tape.append(kept)
        return readings

    def crossing_rates(self) -> torch.Tensor:
        """Return [environment] `Physics.rate`."""
        return self._crossing_rates()[0]

    def pull_back(
        self, tape: Tape, to_values: torch.Tensor, to_readings: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the sensitivities to the first values and to the inputs of a taped run.

        Args:
            to_values: [environment, ...] the sensitivity to the last values.
            to_readings: [steps + 1, environment, reading] the sensitivity to the readings.
        """
        # Here the work tensor holds sensitivities in place of values.
        with self._holding(to_values):
            to_readings = to_readings.double()
            to_inputs = []
            for step in reversed(range(1, len(tape))):
                to_inputs += self._step_back(to_readings[step], *tape[step])
            self._read_back(to_readings[0], *tape[0])
            return self.values(), torch.stack(to_inputs[::-1])

    @contextmanager
    def _holding(self, values: torch.Tensor) -> Iterator[None]:
        """Hold the workspace, with some values in the fields' slots and 0 in all others."""
        # Tensors that are made here may serve later calls, whatever mode those are in.
        with self._lock, torch.inference_mode(False), torch.no_grad():
            by_slot = values.movedim(0, -1).flatten(1).to(self.place.dtype)
            self._work.slots.zero_()
            self._work.slots.index_copy_(0, self._plan.places, by_slot)
            yield


# The functions that are recorded. Each changes the work tensor, and returns a list of tensors.


def _read(plan: Plan, work: Work) -> list[torch.Tensor]:
    """Evaluate the readout, and return the readings."""
    _forward(plan.read, work)
    return [plan.readings.get(work) * plan.readings.share]


def _step(plan: Plan, work: Work, inputs: torch.Tensor) -> list[torch.Tensor]:
    """Take a time step, and return the readings after it."""
    plan.inputs.put(work, inputs)
    _forward(plan.step, work)
    return _read(plan, work)


def _taped(
    function: TensorFunction, plan: Plan, work: Work, *arguments: torch.Tensor
) -> list[torch.Tensor]:
    """Return a function's results, followed by what its kernels keep for the adjoint."""
    kept: list[torch.Tensor] = []
    results = function(plan, replace(work, tape=kept), *arguments)
    return [*results, *kept]


def _crossing_rates(plan: Plan, work: Work) -> list[torch.Tensor]:
    """Return the rate that the guard watches."""
    _forward(plan.before_rates, work)
    rates = []
    for rate in plan.rates:
        values = work.slots.index_select(0, rate.reads.flatten())
        rates.append(rate.function(values.unflatten(0, rate.reads.shape)))
    by_plane = torch.stack(rates).view(len(rates), -1, work.environments)
    return [plan.span.overall_rate(by_plane.amax(dim=1).double())]


def _read_back(
    plan: Plan, work: Work, to_readings: torch.Tensor, *kept: torch.Tensor
) -> list[torch.Tensor]:
    """Apply the adjoint of the readout. Return the tape's tensors that the readout did not keep."""
    remaining = list(kept)
    plan.readings.put(work, to_readings * plan.readings.share)
    _backward(plan.read, replace(work, tape=remaining))
    return remaining


def _step_back(
    plan: Plan, work: Work, to_readings: torch.Tensor, *kept: torch.Tensor
) -> list[torch.Tensor]:
    """Apply the adjoint of a time step and its readout. Return the sensitivity to its inputs."""
    remaining = _read_back(plan, work, to_readings, *kept)
    work[plan.inputs.slots].zero_()
    _backward(plan.step, replace(work, tape=remaining))
    return [plan.inputs.get(work)]


def _forward(kernels: Sequence[Kernel], work: Work) -> None:
    for kernel in kernels:
        kernel.forward(work)


def _backward(kernels: Sequence[Kernel], work: Work) -> None:
    for kernel in reversed(kernels):
        kernel.backward(work)
