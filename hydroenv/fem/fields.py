"""The one table of what a flow's state holds, and where."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array

from hydroenv.fem.planes import FLAT, Planes
from hydroenv.geometry.triangulation import Triangulation

LEVELS = 3
"""The moments in a history: the present, and two steps back."""


@dataclass(frozen=True)
class Variable:
    """A field of the state, with values at each of the places that it lives on."""

    name: str
    lives_on: Literal["nodes", "vertices", "boundary", "domain"]
    components: tuple[int, ...] = ()
    has_history: bool = False


VARIABLES = (
    Variable("velocity", "nodes", (2,), has_history=True),
    # Its gradient makes the velocity divergence-free.
    Variable("potential", "vertices", has_history=True),
    Variable("pressure", "vertices"),
    # The fluid's force on each node at which anything is prescribed.
    Variable("reaction", "boundary", (2,)),
)


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each variable lies in one flat array: first the levels of those with a history, newest
    first, and then the others.

    With a span, that array and every variable gain a last axis for the planes. Shapes, sizes,
    slices and rows stay those of one plane.
    """

    mesh: Triangulation
    boundary_nodes: int
    variables: tuple[Variable, ...] = VARIABLES
    span: Planes = FLAT

    @cached_property
    def plane(self) -> Self:
        return replace(self, span=FLAT) if self.span else self

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each variable's, at one moment."""
        counts = {
            "nodes": len(self.mesh.nodes),
            "vertices": self.mesh.num_vertices,
            "boundary": self.boundary_nodes,
            "domain": 1,
        }
        return {v.name: (counts[v.lives_on], *v.components) for v in self.variables}

    @cached_property
    def level_size(self) -> int:
        return sum(prod(self.shapes[v.name]) for v in self.variables if v.has_history)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each variable's present values lie."""
        slices, ends = {}, {True: 0, False: LEVELS * self.level_size}
        for variable in self.variables:
            start = ends[variable.has_history]
            ends[variable.has_history] += prod(self.shapes[variable.name])
            slices[variable.name] = slice(start, ends[variable.has_history])
        return slices

    @cached_property
    def size(self) -> int:
        return max(LEVELS * self.level_size, *(part.stop for part in self.slices.values()))

    def view(self, values: np.ndarray, variable: Variable) -> np.ndarray:
        """A variable within a flat array: [level, ...] if it has a history."""
        where, shape = self.slices[variable.name], self.shapes[variable.name] + self.span.shape
        if not variable.has_history:
            return values[where].reshape(shape)
        levels = values[: LEVELS * self.level_size].reshape(LEVELS, -1, *self.span.shape)
        return levels[:, where].reshape(-1, *shape)

    def fields(self, **arrays: ArrayLike) -> "Fields":
        """Fields from some variables' values, and 0 for the rest. One level stands for all."""
        values, variables = (
            np.zeros((self.size, *self.span.shape)),
            {v.name: v for v in self.variables},
        )
        for name, array in arrays.items():
            self.view(values, variables[name])[...] = array
        return Fields(values, self)

    def extruded(self, flat: "Fields") -> "Fields":
        """Two-dimensional fields in every plane, with 0 for the variables that they lack."""
        if not self.span:
            return flat
        own = {v.name: flat.layout.view(flat.values, v) for v in flat.layout.variables}
        return self.fields(**{name: values[..., None] for name, values in own.items()})

    def rows(self, **blocks: Any) -> csr_array:
        """Rows on the flat array, from rows on the present values of some variables."""
        entries = {name: coo_array(block) for name, block in blocks.items()}
        data, rows = (np.concatenate([getattr(e, p) for e in entries.values()]) for p in _PARTS)
        columns = np.concatenate([e.col + self.slices[name].start for name, e in entries.items()])
        count = next(iter(entries.values())).shape[0]
        return csr_array((data, (rows, columns)), shape=(count, self.size))


_PARTS = "data", "row"


@dataclass(frozen=True, eq=False)
class Fields:
    """One environment's fields. They never change, so keeping them is all that a rollback needs."""

    values: np.ndarray
    layout: Layout

    def __post_init__(self) -> None:
        self.values.setflags(write=False)

    def __getitem__(self, name: str) -> np.ndarray:
        """A variable's present values."""
        layout = self.layout
        return self.values[layout.slices[name]].reshape(layout.shapes[name] + layout.span.shape)

    @property
    def planes(self) -> list["Fields"]:
        """Those of each plane of a span."""
        return [Fields(values, self.layout.plane) for values in self.values.T]

    @property
    def history(self) -> np.ndarray:
        """[level, value] of all the variables that have one."""
        return self.values[: LEVELS * self.layout.level_size].reshape(LEVELS, -1)

    @property
    def instant(self) -> np.ndarray:
        """The values of all the others."""
        return self.values[LEVELS * self.layout.level_size :].ravel()

    @classmethod
    def of(cls, history: np.ndarray, instant: np.ndarray, layout: Layout) -> Self:
        """From a history, or from one level that stands for all, and the other values."""
        levels = np.broadcast_to(history, (LEVELS, layout.level_size * layout.span.count))
        return cls(np.concatenate([*levels, instant]).reshape(-1, *layout.span.shape), layout)

    def detached(self) -> "Fields":
        """Return these fields, cut from any graph of gradients. Only a device's have one."""
        return self

    def with_history(self, history: np.ndarray) -> Self:
        return self.of(history, self.instant, self.layout)

    def only(self, *names: str) -> "Fields":
        """The present values of those variables that it has, at every level, and 0 for the rest."""
        return self.layout.fields(
            **{name: self[name] for name in names if name in self.layout.shapes}
        )

    def with_added(self, **arrays: ArrayLike) -> Self:
        """With something added to some variables, at every level."""
        return type(self)(self.values + self.layout.fields(**arrays).values, self.layout)
