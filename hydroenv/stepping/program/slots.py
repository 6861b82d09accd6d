"""Where everything lies in the work array, and the operations that any equation needs on it."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.physics import Physics
from hydroenv.stepping.ipcs import BDF2, EXTRAPOLATION
from hydroenv.stepping.program.operations import Across, Blend, Product, Rows
from hydroenv.stepping.program.regions import regions_of


class Slots:
    """The state's variables have the ranges that their `Layout` gives them, but within those the
    nodes and vertices are in their order of elimination. What a step needs besides is taken after.

    The levels of the history form a ring: a step overwrites the oldest, and copies none.

    Attributes:
        places: For each turn of the ring, the slot of each entry of `Fields.values`.
        order: For each variable, the entry of its values that each of its slots holds.
        regions: For the nodes and the vertices, that of each in this order.
    """

    def __init__(self, physics: Physics, dtype: np.dtype) -> None:
        self._layout = layout = physics.layout.plane
        self._span = physics.span
        self.size, self.dtype = layout.size, dtype
        self.one, self.per_dt, self.spare = self.take(1), self.take(1), self.take(2)
        self.rates, self.inputs = (
            self.take(len(physics.transported) + 1),
            self.take(len(physics.inputs)),
        )

        orders = {
            "nodes": physics.operators.node_order,
            "vertices": physics.operators.vertex_order,
            "boundary": np.arange(layout.boundary_nodes),
            "domain": np.arange(1),
        }
        cells = {"nodes": physics.mesh.cells, "vertices": physics.mesh.cells[:, :3]}
        self.regions = {k: regions_of(np.argsort(orders[k])[cells[k]]) for k in cells}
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

    def extrapolation(self, levels: list[range], change: range) -> Blend:
        """Overwrite the oldest level with the next one's guess, and give its rate of change."""
        rate = BDF2[0] * np.array(EXTRAPOLATION) + [*BDF2[1:], 0]
        # Rounded so as to add up to 1 exactly: any rest would act as a force that grows as 1/dt.
        newer = np.array(EXTRAPOLATION[:2], self.dtype).astype(float)
        onward = [*newer, 1 - newer.sum()]
        return Blend([levels[-1], change], levels, [onward, (0, 0, 0)], [(0, 0, 0), rate])

    def averaged(self, slots: range) -> list[Across]:
        """Give each plane the mean of them all, if there is a span."""
        count = self._span.count if self._span else 1
        return [Across(slots, np.full((count, count), 1 / count), slots)] * (count > 1)

    def sum(
        self,
        target: range,
        terms: dict[range, Any],
        rows: np.ndarray | None = None,
        dt: float | None = None,
    ) -> list[Product]:
        """target = the sum of matrix @ source, on all of its rows or on some, if there are any."""
        everything = range(self.size)
        matrix = csr_array((len(target), len(everything)))
        for source, term in terms.items():
            entries = coo_array(term)
            where = entries.row, entries.col + source.start
            matrix += csr_array((entries.data, where), shape=matrix.shape)
        product = Product(target, Rows.of(matrix, rows), everything, dt)
        return [product] if len(product.rows.numbers) else []
