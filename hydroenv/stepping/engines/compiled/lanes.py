"""What the lanes of a work array hold: some environments, or the planes of one."""

from typing import Any

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.stepping.engines.compiled.library import Library
from hydroenv.stepping.program.slots import Slots


class Environments:
    """One in each lane. Spare lanes repeat the first. Arrays are [environment, ...].

    Attributes:
        work: [block, slot, lane]
    """

    def __init__(self, library: Library, slots: Slots, physics: Physics) -> None:
        self.work, self._at = library.new_slots(slots.size), slots
        self._addresses = np.zeros(self.work.shape[-1], np.long)
        self._calls = [
            [
                library.bind(kernel, count=len(places), place=places, arrays=self._addresses)
                for places in slots.places
            ]
            for kernel in ("load", "store")
        ]
        self._load, self._store = (
            [library.runner(self.work, [call]) for call in calls] for calls in self._calls
        )
        self._by_lane = self.work[0].T

    def load(self, arrays: list[np.ndarray], dts: np.ndarray, turn: int) -> None:
        """The values of each one's fields."""
        self._count, lanes = len(arrays), np.arange(len(self._addresses))
        self._lanes = lanes * (lanes < self._count)
        (work,) = self.work
        work[self._at.one.start], work[self._at.per_dt.start] = 1, 1 / dts[self._lanes]
        arrays = [np.ascontiguousarray(array, dtype=self.work.dtype) for array in arrays]
        self._addresses[:] = np.array([array.ctypes.data for array in arrays])[self._lanes]
        self._load[turn]()

    def store(self, which: np.ndarray, turn: int) -> list[np.ndarray]:
        arrays = [np.empty(len(self._at.places[0]), dtype=self.work.dtype) for _ in which]
        self._addresses[:] = 0
        self._addresses[which] = [array.ctypes.data for array in arrays]
        self._store[turn]()
        return arrays

    def put(self, slots: range, values: np.ndarray) -> None:
        self._by_lane[:, slots.start : slots.stop] = values.take(self._lanes, axis=0)

    def get(self, slots: range) -> np.ndarray:
        return self._by_lane[: self._count, slots.start : slots.stop].astype(float)

    # A span tells these apart.
    put_inputs = put_readings = put
    get_inputs = get_readings = greatest = get


class OneSpan:
    """Its planes, block after block. Its inputs and readings are those of its segments."""

    def __init__(self, library: Library, slots: Slots, physics: Physics) -> None:
        self.work, self._at = library.new_slots(slots.size), slots
        self._span, self._forcings = physics.span, len(physics.forcings)
        # With a block's lanes as one item, NumPy moves them in one piece.
        self._item = np.dtype((np.void, self.work[0, 0].nbytes))
        self._items = self.work.view(self._item)[..., 0]
        self._entries = [np.argsort(places) for places in slots.places]

    def load(self, arrays: list[np.ndarray], dts: np.ndarray, turn: int) -> None:
        (values,), at, entries = arrays, self._at, self._entries[turn]
        self.work[:, at.one.start], self.work[:, at.per_dt.start] = 1, 1 / dts[0]
        values = np.ascontiguousarray(values, self.work.dtype).reshape(len(entries), -1)
        self._items[:, : len(entries)] = values.view(self._item).take(entries, axis=0).T

    def store(self, which: np.ndarray, turn: int) -> list[np.ndarray]:
        places = self._at.places[turn]
        by_slot = np.ascontiguousarray(self._items[:, : len(places)].T)
        return [by_slot.take(places, axis=0).view(self.work.dtype)]

    def put_inputs(self, slots: range, values: np.ndarray) -> None:
        self._put(slots, self._span.spread(values, self._forcings))

    def get_inputs(self, slots: range) -> np.ndarray:
        return self._span.summed(self._get(slots), self._forcings)

    def get_readings(self, slots: range) -> np.ndarray:
        return self._span.by_segment(self._get(slots))

    def put_readings(self, slots: range, values: np.ndarray) -> None:
        self._put(slots, self._span.spread(values) * (self._span.segments / self._span.count))

    def greatest(self, slots: range) -> np.ndarray:
        return self._get(slots).max(axis=-1)

    def _put(self, slots: range, values: Any) -> None:
        own = self.work[:, slots.start : slots.stop].swapaxes(0, 1)
        own[:] = values.reshape(own.shape)

    def _get(self, slots: range) -> np.ndarray:
        own = self.work[:, slots.start : slots.stop].swapaxes(0, 1)
        return own.astype(float, order="C").reshape(1, len(slots), self._span.count)
