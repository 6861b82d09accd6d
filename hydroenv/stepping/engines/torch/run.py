"""A group of environments in the lanes of a work tensor. Nothing here waits for the device."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from hydroenv.fem.planes import Planes
from hydroenv.runtime.devices import Place, Sparse
from hydroenv.stepping.engines.torch.kernels import Kernel, Work, picking


class Port:
    """The slots through which a caller's [environment, entry] tensor enters or leaves a run.

    With a span, an entry belongs to a segment, and has a slot in each of that segment's planes.

    Args:
        shared: The number of slots, at the end, that have one entry for the whole span.

    Attributes:
        slots: The range of slots.
        share: The weight of one plane in a segment's mean.
    """

    def __init__(self, slots: range, span: Planes, place: Place, shared: int = 0) -> None:
        self.slots = slots
        self.share = span.segments / span.count
        num_entries = span.segments * (len(slots) - shared) + shared
        # [slot * planes + plane] the entry that each slot holds in each plane.
        entries = span.spread(np.arange(num_entries), shared).ravel()
        self._entries = place.index(entries)
        self._sum_over_planes = Sparse(picking(entries, num_entries).T, place)

    def put(self, work: Work, values: torch.Tensor) -> None:
        """Write `values[environment, entry]` into all the planes of each entry."""
        work[self.slots].view(-1, len(values)).copy_(values.T.index_select(0, self._entries))

    def get(self, work: Work) -> torch.Tensor:
        """Return [environment, entry] the sums over each entry's planes: the transpose of `put`."""
        by_environment = work[self.slots].view(-1, work.environments)
        return self._sum_over_planes.times(by_environment).T.double()


class Rate(NamedTuple):
    """A rate that the guard watches.

    Attributes:
        function: Gives [lane] the rate, from the values of the slots in `reads`.
        reads: The slots, in the shape of the function's argument without the lanes.
    """

    function: Callable[[torch.Tensor], torch.Tensor]
    reads: torch.Tensor


class Plan(NamedTuple):
    """All that a run with one time step needs.

    Attributes:
        place: The device and the precision.
        dt: The time step.
        size: The number of slots.
        span: The flow's planes.
        one: The slot that holds the constant 1.
        inputs, readings: The ports of the inputs and of the readings.
        places: The slot of each of the fields' values.
        step: The kernels that take one time step.
        read: The kernels that evaluate the readout.
        before_rates: The kernels that find the velocity relative to the mesh, which the rates read.
        rates: The rates that the guard watches.
    """

    place: Place
    dt: float
    size: int
    span: Planes
    one: range
    inputs: Port
    readings: Port
    places: torch.Tensor
    step: Sequence[Kernel]
    read: Sequence[Kernel]
    before_rates: Sequence[Kernel]
    rates: Sequence[Rate]


class Run:
    """Environments with one time step, in a work tensor on the device.

    Args:
        values: [environment, ...] the values of the first fields.
        taped: Whether `pull_back` will be called.
    """

    def __init__(self, plan: Plan, values: torch.Tensor, taped: bool = False) -> None:
        self._plan = plan
        lanes = plan.span.count * len(values)
        slots = values.new_zeros((plan.size, lanes), dtype=plan.place.dtype)
        self._work = Work(slots, len(values), plan.dt, tape=[] if taped else None)
        self._load(values)
        self._work[plan.one].fill_(1)

    @property
    def nbytes(self) -> int:
        """The memory of the work tensor and of the tape."""
        return sum(tensor.nbytes for tensor in [self._work.slots, *(self._work.tape or ())])

    def values(self) -> torch.Tensor:
        """Return [environment, ...] the values of the present fields."""
        values = self._work.slots.index_select(0, self._plan.places)
        return values.unflatten(1, (*self._plan.span.shape, -1)).movedim(-1, 0)

    def read(self) -> torch.Tensor:
        """Return [environment, reading] the readout of the present fields."""
        self._forward(self._plan.read)
        return self._plan.readings.get(self._work) * self._plan.readings.share

    def advance(self, inputs: torch.Tensor) -> torch.Tensor:
        """Take one time step that ends at `inputs[environment, input]`, and return the readings."""
        self._plan.inputs.put(self._work, inputs)
        self._forward(self._plan.step)
        return self.read()

    def crossing_rates(self) -> torch.Tensor:
        """Return [environment] `Physics.rate`."""
        self._forward(self._plan.before_rates)
        rates = [rate.function(self._work.slots[rate.reads]) for rate in self._plan.rates]
        by_plane = torch.stack(rates).view(len(rates), -1, self._work.environments)
        return self._plan.span.overall_rate(by_plane.amax(dim=1).double())

    def pull_back(
        self, to_values: torch.Tensor, to_readings: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the sensitivities to the first values and to the inputs. No step may follow.

        Args:
            to_values: [environment, ...] the sensitivity to the last values.
            to_readings: [steps + 1, environment, reading] the sensitivity to the readings.
        """
        plan = self._plan
        # The kernels consume a copy of the tape, so that the adjoint can be run again.
        work = replace(self._work, tape=list(self._work.tape or ()))
        # From here on, the work tensor holds sensitivities in place of values.
        work.slots.zero_()
        self._load(to_values)
        to_inputs = []
        for step in reversed(range(len(to_readings))):
            plan.readings.put(work, to_readings[step] * plan.readings.share)
            _backward(plan.read, work)
            if step > 0:
                work[plan.inputs.slots].zero_()
                _backward(plan.step, work)
                to_inputs.append(plan.inputs.get(work))
        return self.values(), torch.stack(to_inputs[::-1])

    def _load(self, values: torch.Tensor) -> None:
        by_slot = values.movedim(0, -1).flatten(1).to(self._plan.place.dtype)
        self._work.slots.index_copy_(0, self._plan.places, by_slot)

    def _forward(self, kernels: Sequence[Kernel]) -> None:
        for kernel in kernels:
            kernel.forward(self._work)


def _backward(kernels: Sequence[Kernel], work: Work) -> None:
    for kernel in reversed(kernels):
        kernel.backward(work)
