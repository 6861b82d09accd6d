"""Moving values into and out of a work array, whose lanes hold environments or a span's planes.

A lane is one position in the processor's vector registers.
"""

from collections.abc import Callable

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.stepping.engines.compiled.library import Library
from hydroenv.stepping.program.slots import Slots


class Environments:
    """A work array with one environment in each lane. Spare lanes repeat the first environment.

    A `turn` says how far the ring of the history's levels has turned: see `Slots`.

    Attributes:
        work: [block, slot, lane] the work array, which has one block.
    """

    def __init__(self, library: Library, slots: Slots, physics: Physics) -> None:
        self.work = library.new_slots(slots.size)
        self._slots = slots
        self._by_lane = self.work[0].T
        # For each lane, the address of the array that the next load or store transfers.
        self._addresses = np.zeros(self.work.shape[-1], np.long)
        self._load = self._transfers(library, "load")
        self._store = self._transfers(library, "store")

    def load(self, arrays: list[np.ndarray], dts: np.ndarray, turn: int) -> None:
        """Load the values of each environment's fields, and each environment's time step."""
        self._count = len(arrays)
        lanes = np.arange(len(self._addresses))
        self._environment_of_lane = lanes * (lanes < self._count)
        (work,) = self.work
        work[self._slots.one.start] = 1
        work[self._slots.per_dt.start] = 1 / dts[self._environment_of_lane]
        arrays = [np.ascontiguousarray(array, dtype=self.work.dtype) for array in arrays]
        addresses = np.array([array.ctypes.data for array in arrays])
        self._addresses[:] = addresses[self._environment_of_lane]
        self._load[turn]()

    def store(self, which: np.ndarray, turn: int) -> list[np.ndarray]:
        """Return the values of the fields of the environments with the indices `which`."""
        arrays = [np.empty(len(self._slots.places[0]), dtype=self.work.dtype) for _ in which]
        self._addresses[:] = 0  # The kernel skips a lane whose address is null.
        self._addresses[which] = [array.ctypes.data for array in arrays]
        self._store[turn]()
        return arrays

    def put(self, slots: range, values: np.ndarray) -> None:
        """Write `values[environment, slot]` into some slots."""
        self._by_lane[:, slots.start : slots.stop] = values.take(self._environment_of_lane, axis=0)

    def get(self, slots: range) -> np.ndarray:
        """Return [environment, slot] the values in some slots, in double precision."""
        return self._by_lane[: self._count, slots.start : slots.stop].astype(float)

    # These methods differ from each other only in `OneSpan`.
    put_inputs = put_readings = put
    get_inputs = get_readings = greatest = get

    def _transfers(self, library: Library, kernel: str) -> list[Callable[..., object]]:
        """Return, for each turn, a function that calls the kernel "load" or "store"."""
        transfers = []
        for places in self._slots.places:
            call = library.bind(kernel, count=len(places), place=places, arrays=self._addresses)
            transfers.append(library.runner(self.work, [call]))
        return transfers


class OneSpan:
    """A work array with the planes of one environment in its lanes, block after block.

    The methods mirror those of `Environments`. Inputs and readings belong to the span's segments.

    Attributes:
        work: [block, slot, lane] the work array.
    """

    def __init__(self, library: Library, slots: Slots, physics: Physics) -> None:
        self.work = library.new_slots(slots.size)
        self._slots = slots
        self._span = physics.span
        self._num_forcings = len(physics.forcings)
        # With a block's lanes as one item, NumPy moves them in one piece.
        self._item_dtype = np.dtype((np.void, self.work[0, 0].nbytes))
        self._items = self.work.view(self._item_dtype)[..., 0]
        # For each turn, the entry of the fields' values that each slot holds.
        self._entries = [np.argsort(places) for places in slots.places]

    def load(self, arrays: list[np.ndarray], dts: np.ndarray, turn: int) -> None:
        """Load the values of the one environment's fields, and its time step."""
        (values,) = arrays
        entries = self._entries[turn]
        self.work[:, self._slots.one.start] = 1
        self.work[:, self._slots.per_dt.start] = 1 / dts[0]
        values = np.ascontiguousarray(values, self.work.dtype).reshape(len(entries), -1)
        self._items[:, : len(entries)] = values.view(self._item_dtype).take(entries, axis=0).T

    def store(self, which: np.ndarray, turn: int) -> list[np.ndarray]:
        """Return the values of the one environment's fields, in a list."""
        places = self._slots.places[turn]
        by_slot = np.ascontiguousarray(self._items[:, : len(places)].T)
        return [by_slot.take(places, axis=0).view(self.work.dtype)]

    def put_inputs(self, slots: range, values: np.ndarray) -> None:
        """Give each plane the inputs of its segment, and the forcings that all planes share."""
        self._put(slots, self._span.spread(values, self._num_forcings))

    def get_inputs(self, slots: range) -> np.ndarray:
        """Return the sensitivities to the inputs. This is the transpose of `put_inputs`."""
        return self._span.summed(self._get(slots), self._num_forcings)

    def get_readings(self, slots: range) -> np.ndarray:
        """Return the readings, as means over the planes of each segment."""
        return self._span.by_segment(self._get(slots))

    def put_readings(self, slots: range, values: np.ndarray) -> None:
        """Write the sensitivities to the readings. This is the transpose of `get_readings`."""
        self._put(slots, self._span.spread(values) * (self._span.segments / self._span.count))

    def greatest(self, slots: range) -> np.ndarray:
        """Return [1, slot] each slot's greatest value in any plane."""
        return self._get(slots).max(axis=-1)

    def _put(self, slots: range, values: np.ndarray) -> None:
        """Write `values[1, slot, plane]` into some slots."""
        by_slot = self.work[:, slots.start : slots.stop].swapaxes(0, 1)
        by_slot[:] = values.reshape(by_slot.shape)

    def _get(self, slots: range) -> np.ndarray:
        """Return [1, slot, plane] the values in some slots, in double precision."""
        by_slot = self.work[:, slots.start : slots.stop].swapaxes(0, 1)
        return by_slot.astype(float, order="C").reshape(1, len(slots), self._span.count)
