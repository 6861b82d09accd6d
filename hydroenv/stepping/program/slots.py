"""Where everything lies in the work array."""

import numpy as np

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.physics import Physics


class Slots:
    """The state's variables have the ranges that their `Layout` gives them, but within those the
    nodes and vertices are in their order of elimination. What a step needs besides is taken after.

    The levels of the history form a ring: a step overwrites the oldest, and copies none.

    Attributes:
        places: For each turn of the ring, the slot of each entry of `Fields.values`.
        order: For each variable, the entry of its values that each of its slots holds.
    """

    def __init__(self, physics: Physics) -> None:
        self._layout = layout = physics.layout
        self.size = layout.size
        self.one, self.per_dt, self.rates = self.take(1), self.take(1), self.take(1)
        self.inputs = self.take(len(physics.inputs))

        orders = {
            "nodes": physics.operators.node_order,
            "vertices": physics.operators.vertex_order,
            "boundary": np.arange(layout.boundary_nodes),
        }
        self.order, places = {}, np.arange(layout.size)
        for variable in layout.variables:
            entries = np.arange(np.prod(shape := layout.shapes[variable.name])).reshape(shape)
            self.order[variable.name] = order = entries[orders[variable.lives_on]].ravel()
            own = layout.view(places, variable)
            own += np.argsort(order).reshape(shape) - entries
        ring = LEVELS * layout.level_size
        self.places = [
            np.append((places[:ring] - turn * layout.level_size) % ring, places[ring:]).astype("i4")
            for turn in range(LEVELS)
        ]

    def of(self, name: str) -> range:
        """The slots of a variable without a history."""
        return range(self._layout.size)[self._layout.slices[name]]

    def history(self, name: str, turn: int) -> list[range]:
        """The slots of a variable's levels, newest first, after `turn` steps."""
        first = self.of(name)
        shifts = ((age - turn) % LEVELS * self._layout.level_size for age in range(LEVELS))
        return [range(first.start + shift, first.stop + shift) for shift in shifts]

    def take(self, count: int) -> range:
        self.size += count
        return range(self.size - count, self.size)
