"""The layout of the work array, and the operations on it that every equation needs."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import coo_array, csr_array, sparray

from hydroenv.fem.fields import LEVELS, Layout
from hydroenv.fem.physics import Physics
from hydroenv.stepping.ipcs import BDF2, EXTRAPOLATION
from hydroenv.stepping.program.operations import Across, Blend, Product, Rows
from hydroenv.stepping.program.regions import regions_of


class Slots:
    """The allocation of the work array's rows, which are called slots.

    The state's variables come first, in the ranges that their `Layout` gives them. Within each
    range, the nodes and vertices are in their order of elimination. Temporary values follow, in
    slots that `take` allocates.

    The levels of the history form a ring: a step overwrites the oldest level, and copies none. So
    the slots of a level depend on the `turn`, which is the number of steps taken modulo `LEVELS`.

    Attributes:
        size: The number of slots allocated so far.
        one: A slot that holds the constant 1.
        per_dt: A slot that holds each lane's 1 / dt.
        spare: Two slots that nothing reads, to which an engine's padding rows can write.
        rates: The slots in which an engine gathers the crossing rates: one for the velocity, one
            for entering fluid, and one for each scalar.
        inputs: The slots of the controls and the forcings' signals.
        places: For each turn, the slot of each entry of `Fields.values`.
        order: For each variable, the entry of its values that each of its slots holds.
        regions: For "nodes" and "vertices", each point's region, in the order of elimination.
    """

    def __init__(self, physics: Physics, dtype: np.dtype) -> None:
        layout = physics.layout.plane
        self._layout = layout
        self._span = physics.span
        self.dtype = dtype
        self.size = layout.size
        self.one = self.take(1)
        self.per_dt = self.take(1)
        self.spare = self.take(2)
        self.rates = self.take(len(physics.transported) + 1)
        self.inputs = self.take(len(physics.inputs))

        point_orders = {
            "nodes": physics.operators.node_order,
            "vertices": physics.operators.vertex_order,
            "boundary": np.arange(layout.boundary_nodes),
            "domain": np.arange(1),
        }
        cells = physics.mesh.cells
        self.regions = {
            "nodes": regions_of(np.argsort(point_orders["nodes"])[cells]),
            "vertices": regions_of(np.argsort(point_orders["vertices"])[cells[:, :3]]),
        }
        self.order: dict[str, np.ndarray] = {}
        first_places = np.arange(layout.size)
        for variable in layout.variables:
            shape = layout.shapes[variable.name]
            entries = np.arange(np.prod(shape)).reshape(shape)
            order = entries[point_orders[variable.lives_on]].ravel()
            self.order[variable.name] = order
            # Permute the variable's part of `first_places`, at every level, through a view.
            variable_places = layout.view(first_places, variable)
            variable_places += np.argsort(order).reshape(shape) - entries
        self.places = [_places_at_turn(first_places, layout, turn) for turn in range(LEVELS)]

    def of(self, name: str) -> range:
        """Return the slots of a variable that has no history."""
        return range(self._layout.size)[self._layout.slices[name]]

    def history(self, name: str, turn: int) -> list[range]:
        """Return the slots of a variable's levels, newest first, after `turn` steps."""
        first = self.of(name)
        shifts = [(age - turn) % LEVELS * self._layout.level_size for age in range(LEVELS)]
        return [range(first.start + shift, first.stop + shift) for shift in shifts]

    def take(self, count: int) -> range:
        """Allocate `count` new slots, and return them."""
        self.size += count
        return range(self.size - count, self.size)

    def extrapolation(self, levels: list[range], time_derivative: range) -> Blend:
        """Return the operation that overwrites the oldest level with the extrapolated next level.

        Args:
            levels: The slots of a variable's levels, newest first.
            time_derivative: The slots that receive BDF2's time derivative at the extrapolation.
        """
        derivative_weights = BDF2[0] * np.array(EXTRAPOLATION) + [*BDF2[1:], 0]
        # The rounded weights must add up to exactly 1. A remainder would act as a force that grows
        # as 1/dt.
        newer_weights = np.array(EXTRAPOLATION[:2], self.dtype).astype(float)
        weights = [*newer_weights, 1 - newer_weights.sum()]
        return Blend(
            targets=[levels[-1], time_derivative],
            sources=levels,
            fixed=[weights, (0, 0, 0)],
            timed=[(0, 0, 0), derivative_weights],
        )

    def average_over_span(self, slots: range) -> list[Across]:
        """Return the operation that gives each plane the mean over the span, if there is a span."""
        count = self._span.count if self._span else 1
        if count == 1:
            return []
        return [Across(slots, np.full((count, count), 1 / count), slots)]

    def sum(
        self,
        target: range,
        terms: Mapping[range, np.ndarray | sparray],
        rows: np.ndarray | None = None,
        dt: float | None = None,
    ) -> list[Product]:
        """Return the operation target = sum of matrix @ source, or none if it would have no rows.

        Args:
            terms: For each source's slots, the matrix that multiplies them.
            rows: The rows of the target that are written, or None for all of them.
            dt: If given, only the lanes with this dt change.
        """
        all_slots = range(self.size)
        matrix = csr_array((len(target), len(all_slots)))
        for source, term in terms.items():
            entries = coo_array(term)
            positions = (entries.row, entries.col + source.start)
            matrix += csr_array((entries.data, positions), shape=matrix.shape)
        product = Product(target, Rows.of(matrix, rows), all_slots, dt)
        return [product] if len(product.rows.numbers) else []


def _places_at_turn(first_places: np.ndarray, layout: Layout, turn: int) -> np.ndarray:
    """Return the slot of each entry of `Fields.values` after `turn` steps, from those at turn 0."""
    ring_size = LEVELS * layout.level_size
    in_ring = (first_places[:ring_size] - turn * layout.level_size) % ring_size
    return np.append(in_ring, first_places[ring_size:]).astype("i4")
