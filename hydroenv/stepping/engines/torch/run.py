"""Some environments in the lanes of a work tensor. Nothing here waits for the device."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hydroenv.fem.planes import Planes
from hydroenv.runtime.devices import Place, Sparse
from hydroenv.stepping.engines.torch.kernels import Kernel, Work, picking


class Port:
    """Slots through which a caller's [environment, entry] come in or go out. With a span, an entry
    belongs to a segment, and stands in each of its planes.

    Args:
        shared: So many last slots have one entry for the whole span.

    Attributes:
        share: That of one plane in a segment's mean.
    """

    def __init__(self, slots: range, span: Planes, place: Place, shared: int = 0) -> None:
        entries = np.arange(span.segments * (len(slots) - shared) + shared)
        owners = span.spread(entries, shared).ravel()
        self.slots, self.share = slots, span.segments / span.count
        self._owners, self._sums = (
            place.index(owners),
            Sparse(picking(owners, len(entries)).T, place),
        )

    def put(self, work: Work, values: torch.Tensor) -> None:
        work[self.slots].view(-1, len(values)).copy_(values.T.index_select(0, self._owners))

    def get(self, work: Work) -> torch.Tensor:
        """The transpose of `put`."""
        return self._sums.times(work[self.slots].view(-1, work.environments)).T.double()


class Plan(NamedTuple):
    """All that a run with one time step needs.

    Attributes:
        size: The count of slots.
        planes: As in a `Layout`.
        places: The slot of each of the fields' values.
        rates: Each function that the guard watches, and the slots that it reads.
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
    rates: Sequence[tuple[Callable[[torch.Tensor], torch.Tensor], torch.Tensor]]


class Run:
    """As the protocol `TapedRun`, on tensors, which are [environment, ...]."""

    def __init__(self, plan: Plan, values: torch.Tensor, taped: bool = False) -> None:
        self._plan, lanes = plan, plan.span.count * len(values)
        slots = values.new_zeros((plan.size, lanes), dtype=plan.place.dtype)
        self._work = Work(slots, len(values), plan.dt, [] if taped else None)
        self._load(values)
        self._work[plan.one].fill_(1)

    def values(self) -> torch.Tensor:
        values = self._work.slots.index_select(0, self._plan.places)
        return values.unflatten(1, (*self._plan.span.shape, -1)).movedim(-1, 0)

    def read(self) -> torch.Tensor:
        self._forward(self._plan.read)
        return self._plan.readings.get(self._work) * self._plan.readings.share

    def advance(self, inputs: torch.Tensor) -> torch.Tensor:
        self._plan.inputs.put(self._work, inputs)
        self._forward(self._plan.step)
        return self.read()

    def crossing_rates(self) -> torch.Tensor:
        self._forward(self._plan.before_rates)
        rates = [rate(self._work.slots[reads]) for rate, reads in self._plan.rates]
        by_plane = torch.stack(rates).view(len(rates), -1, self._work.environments)
        return self._plan.span.overall_rate(by_plane.amax(dim=1).double())

    def pull_back(
        self, to_values: torch.Tensor, to_readings: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        plan, work, to_inputs = self._plan, self._work, []
        work.slots.zero_()
        self._load(to_values)
        for step in reversed(range(len(to_readings))):
            plan.readings.put(work, to_readings[step] * plan.readings.share)
            self._backward(plan.read)
            if step:
                work[plan.inputs.slots].zero_()
                self._backward(plan.step)
                to_inputs.append(plan.inputs.get(work))
        return self.values(), torch.stack(to_inputs[::-1])

    def _load(self, values: torch.Tensor) -> None:
        by_slot = values.movedim(0, -1).flatten(1).to(self._plan.place.dtype)
        self._work.slots.index_copy_(0, self._plan.places, by_slot)

    def _forward(self, kernels: Sequence[Kernel]) -> None:
        for kernel in kernels:
            kernel.forward(self._work)

    def _backward(self, kernels: Sequence[Kernel]) -> None:
        for kernel in reversed(kernels):
            kernel.backward(self._work)
