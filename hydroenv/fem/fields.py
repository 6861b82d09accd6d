"""The variables of a flow's state, and their places in one flat array."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array, sparray

from hydroenv.fem.planes import FLAT, Planes
from hydroenv.geometry.stretching import stretched
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.properties import cached_unless_self
from hydroenv.spec.scales import UNIT_SCALES, Scales, without_round_off

LEVELS = 3
"""The number of time levels in a history: the present, and the two steps before it."""


@dataclass(frozen=True)
class Variable:
    """A field of the state.

    Attributes:
        lives_on: Where the field has values: at all nodes, at the vertices, at the boundary nodes
            with a prescribed velocity, or once for the whole domain.
        components: The shape of the value at one such place.
        has_history: Whether the state also holds the field's earlier time levels.
    """

    name: str
    lives_on: Literal["nodes", "vertices", "boundary", "domain"]
    components: tuple[int, ...] = ()
    has_history: bool = False


VARIABLES = (
    Variable("velocity", "nodes", (2,), has_history=True),
    # The potential's gradient makes the velocity divergence-free.
    Variable("potential", "vertices", has_history=True),
    Variable("pressure", "vertices"),
    # The fluid's force on each node at which any component of the velocity is prescribed.
    Variable("reaction", "boundary", (2,)),
)
"""The variables that every flow has."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The place of each variable in one flat array.

    The array begins with the time levels of the variables that have a history, newest level first.
    The other variables follow.

    With a span, the array and every variable gain a last axis for the planes. Shapes, sizes, slices
    and rows still refer to one plane.

    The mesh, the span and the values are in scaled units. `scales` converts them to the user's.
    """

    mesh: Triangulation
    boundary_nodes: int
    variables: tuple[Variable, ...] = VARIABLES
    span: Planes = FLAT
    scales: Scales = UNIT_SCALES

    @cached_unless_self
    def in_user_units(self) -> Self:
        """This layout on the mesh and the span in the user's units, for pictures and files."""
        length = self.scales.length
        if length == 1:
            return self
        span = self.span and replace(self.span, length=without_round_off(length * self.span.length))
        return replace(self, mesh=stretched(self.mesh, length), span=span, scales=UNIT_SCALES)

    @cached_unless_self
    def plane(self) -> Self:
        """The layout of a single plane."""
        return replace(self, span=FLAT) if self.span else self

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each variable at one time level."""
        counts = {
            "nodes": len(self.mesh.nodes),
            "vertices": self.mesh.num_vertices,
            "boundary": self.boundary_nodes,
            "domain": 1,
        }
        return {
            variable.name: (counts[variable.lives_on], *variable.components)
            for variable in self.variables
        }

    @cached_property
    def level_size(self) -> int:
        """The number of values in one time level of the history."""
        names = [variable.name for variable in self.variables if variable.has_history]
        return sum(prod(self.shapes[name]) for name in names)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """The slice of the flat array that holds each variable's present values."""
        slices = {}
        next_in_history = 0
        next_after_history = LEVELS * self.level_size
        for variable in self.variables:
            size = prod(self.shapes[variable.name])
            if variable.has_history:
                start = next_in_history
                next_in_history += size
            else:
                start = next_after_history
                next_after_history += size
            slices[variable.name] = slice(start, start + size)
        return slices

    @cached_property
    def size(self) -> int:
        """The length of the flat array."""
        stops = [part.stop for part in self.slices.values()]
        return max(LEVELS * self.level_size, *stops)

    def view(self, values: np.ndarray, variable: Variable) -> np.ndarray:
        """Return a view of a variable in a flat array, as [level, ...] if it has a history."""
        part = self.slices[variable.name]
        shape = self.shapes[variable.name] + self.span.shape
        if not variable.has_history:
            return values[part].reshape(shape)
        levels = values[: LEVELS * self.level_size].reshape(LEVELS, -1, *self.span.shape)
        return levels[:, part].reshape(-1, *shape)

    def fields(self, **arrays: ArrayLike) -> "Fields":
        """Return fields with these values for the named variables, and 0 for the others.

        An array for a single time level is copied to every level.
        """
        values = np.zeros((self.size, *self.span.shape))
        variables = {variable.name: variable for variable in self.variables}
        for name, array in arrays.items():
            self.view(values, variables[name])[...] = array
        return Fields(values, self)

    def extruded(self, flat: "Fields") -> "Fields":
        """Copy two-dimensional fields into every plane. Variables that they lack are 0."""
        if not self.span:
            return flat
        arrays = {
            variable.name: flat.layout.view(flat.values, variable)[..., None]
            for variable in flat.layout.variables
        }
        return self.fields(**arrays)

    def rows(self, **blocks: ArrayLike | sparray) -> csr_array:
        """Return a matrix on the flat array, from blocks on the named variables' present values.

        All blocks have the same number of rows.
        """
        matrices = [coo_array(block) for block in blocks.values()]
        offsets = [self.slices[name].start for name in blocks]
        data = np.concatenate([matrix.data for matrix in matrices])
        rows = np.concatenate([matrix.row for matrix in matrices])
        columns = np.concatenate(
            [matrix.col + offset for matrix, offset in zip(matrices, offsets, strict=True)]
        )
        num_rows = matrices[0].shape[0]
        return csr_array((data, (rows, columns)), shape=(num_rows, self.size))


@dataclass(frozen=True, eq=False)
class Fields:
    """The fields of one environment, in one flat array.

    The array is read-only, so a rollback needs only a reference to the earlier fields.
    """

    values: np.ndarray
    layout: Layout

    def __post_init__(self) -> None:
        self.values.setflags(write=False)

    def __getitem__(self, name: str) -> np.ndarray:
        """Return a variable's present values."""
        layout = self.layout
        return self.values[layout.slices[name]].reshape(layout.shapes[name] + layout.span.shape)

    @property
    def planes(self) -> list["Fields"]:
        """The fields of each plane of a span."""
        return [Fields(values, self.layout.plane) for values in self.values.T]

    @property
    def history(self) -> np.ndarray:
        """The [level, value] array of all the variables that have a history."""
        return self.values[: LEVELS * self.layout.level_size].reshape(LEVELS, -1)

    @property
    def instant(self) -> np.ndarray:
        """The values of all the variables that have no history, as one vector."""
        return self.values[LEVELS * self.layout.level_size :].ravel()

    @classmethod
    def of(cls, history: np.ndarray, instant: np.ndarray, layout: Layout) -> Self:
        """Build fields from their `history` and their `instant` values.

        A history of a single time level is copied to every level.
        """
        levels = np.broadcast_to(history, (LEVELS, layout.level_size * layout.span.count))
        values = np.concatenate([*levels, instant])
        return cls(values.reshape(-1, *layout.span.shape), layout)

    def detached(self) -> "Fields":
        """Return these fields, detached from any autograd graph. Only a device's have a graph."""
        return self

    def with_history(self, history: np.ndarray) -> Self:
        """Return a copy with another history."""
        return self.of(history, self.instant, self.layout)

    def only(self, *names: str) -> "Fields":
        """Return fields with the named variables' present values at every level, and 0 elsewhere.

        Names that the layout lacks are ignored.
        """
        arrays = {name: self[name] for name in names if name in self.layout.shapes}
        return self.layout.fields(**arrays)

    def with_added(self, **arrays: ArrayLike) -> Self:
        """Return a copy with these arrays added to the named variables, at every time level."""
        increment = self.layout.fields(**arrays)
        return type(self)(self.values + increment.values, self.layout)


FieldValues = Fields | Mapping[str, np.ndarray]
"""A container that gives a variable's present values by its name."""
