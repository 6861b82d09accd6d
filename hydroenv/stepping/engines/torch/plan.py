"""The plan of a time step: its kernels, and the slots through which values enter and leave."""

from collections.abc import Callable, Sequence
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
