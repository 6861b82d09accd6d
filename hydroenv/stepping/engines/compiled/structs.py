"""The kernels' structures, declared once: for their C header and for their NumPy types."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

PACK = 4  # A block's columns come in packs, so that its loop has few turns.


@dataclass(frozen=True)
class Build:
    """What the kernels are compiled for: so many environments and cells in a vector of reals."""

    real: np.dtype
    lanes: int
    cells: int
    blocks: int = 1  # Of the work array, for a span with more planes than lanes.
    spans: bool = False  # Whether to build their kernels, which takes as long as all the others.

    @property
    def macros(self) -> dict[str, object]:
        real = {4: "float", 8: "double"}[self.real.itemsize]
        sizes = {"LANES": self.lanes, "CELLS": self.cells, "PACK": PACK, "SPANS": int(self.spans)}
        side_by_side = self.for_products.cells
        blocks = {"ROWS_IN_VECTOR": side_by_side, "STACKED": self.for_products.rows // side_by_side}
        return {"REAL": real, **blocks, **sizes}

    @property
    def for_products(self) -> "Build":
        """Rows lie side by side only for the narrowest batches. Each entry of the matrix is then
        stored for every lane, and with more of those, reading it would cost more than it saves."""
        return self if self.lanes * self.real.itemsize <= 8 else replace(self, cells=1)

    @property
    def rows(self) -> int:
        """Those in a block of a matrix."""
        return max(self.cells, 2)

    @property
    def shared(self) -> int:
        """The reals in a number of the geometry."""
        return 1 if self.cells == 1 else self.cells * self.lanes

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Numbers [..., cell] that all environments share, as the type `shared`."""
        return values.repeat(self.shared // self.cells, axis=-1)


# Each member has the type of a slot's offset or a count ("long"), of an array's address (with a
# "*"), or of a number or array within the structure.
STRUCTS: dict[str, dict[str, str]] = {
    # As in Triangulation: the vertices, then the midpoint opposite each; the barycentric gradients.
    "cell": {"node": "int[6][CELLS]", "vertex": "int[3][CELLS]"}
    | {"gradient": "shared[3][2]", "area": "shared"},
    "nodal": {"value": "shared[6][2]"},
    # A quadrature point of an `Opening`, with its cell's basis functions and their normal slopes.
    # `on_side` counts the points from this one to the end of its side.
    "point": {"node": "int[6]", "on_side": "int", "value": "real[6]", "across": "real[6]"}
    | {"normal": "real[2]", "weight": "real", "slope_damping": "real", "ambient": "real"},
    # A source, and its weight in each target: fixed + timed / dt.
    "term": {"source": "int", "fixed": "real[2]", "timed": "real[2]"},
    "mixture": dict.fromkeys(["targets", "terms", "count", "per_dt"], "long")
    | {"target": "int*", "term": "term*"},
    # One of width 2 acts on two neighbouring slots alike. An offset counts reals into the source.
    "block": {"target": "int[STACKED][CELLS]", "columns": "int", "width": "int"},
    "column": {"offset": "int", "value": "shared[STACKED]"},
    # Unless only_per_dt is 0, the lanes with another time step are left alone.
    "matrix": dict.fromkeys(["source", "num_blocks", "num_columns", "per_dt"], "long")
    | {"blocks": "block*", "columns": "column*", "only_per_dt": "double"},
    "equation": dict.fromkeys(["target", "count", "velocity", "acceleration", "pressure"], "long")
    | {"num_cells": "long", "cells": "cell*", "num_points": "long", "points": "point*"}
    | {"nu": "double", "still": "double"},
    # Of the velocity less a reference, which is given for each cell.
    "measure": dict.fromkeys(["target", "velocity", "num_cells"], "long")
    | {"reference": "nodal*", "cells": "cell*"},
    "gradient_measure": dict.fromkeys(["target", "velocity", "num_cells"], "long")
    | {"cells": "cell*", "weights": "real[4][4]"},
    "scalar_equation": dict.fromkeys(["target", "count", "velocity", "scalar", "change"], "long")
    | {"nodes": "long", "num_cells": "long", "cells": "cell*", "diffusivity": "double"}
    | {"num_points": "long", "points": "point*"},
    # Along the direction (x, y), with a target for each group of cells.
    "scalar_measure": dict.fromkeys(["target", "count", "velocity", "scalar", "num_cells"], "long")
    | {"nodes": "long", "cells": "cell*", "group": "int*", "x": "double", "y": "double"},
    # The target is the fluxes and then the imbalances. The first of the fields is the velocity.
    "span_equations": dict.fromkeys(["target", "count", "velocity", "spanwise", "nodes"], "long")
    | dict.fromkeys(["departures", "slopes", "imbalances", "fields", "num_cells"], "long")
    | {"cells": "cell*", "residuals": "int*", "diffusivities": "real*"},
    # The blocks are `stride` slots apart. A matrix is [target's block, source's plane, lane].
    "dense": dict.fromkeys(["target", "source", "count", "adds", "blocks", "stride"], "long")
    | {"matrix": "real*", "transposed": "real*"},
    # The same for a matrix that is `own` times the identity, plus `all` in every entry.
    "uniform": dict.fromkeys(["target", "source", "count", "adds", "blocks", "stride"], "long")
    | {"own": "double", "all": "double"},
    # Compressed rows, with a value in each lane.
    "modal": dict.fromkeys(["target", "count"], "long")
    | {"rows": "int*", "ends": "int*", "columns": "int*", "values": "real*"},
    # A point's `ambient` is the speed at which the wind enters, and its weight a rate per speed.
    "entrance": dict.fromkeys(["target", "velocity", "num_points"], "long") | {"points": "point*"},
    "extent": dict.fromkeys(["target", "source", "count"], "long"),
    # Entry i of each of the arrays, which are given by their addresses, has the slot place[i].
    "transfer": {"count": "long", "place": "int*", "arrays": "long*"},
    # It waits until so many of the calls before it are done.
    "call": {"kernel": "long", "arguments": "long", "after": "long"},
    # The first slot of its block, in the work array and in what was saved.
    "chain": {"first": "long", "saved": "long", "count": "long", "calls": "call*"},
}

# Each of these has a twin named *_transposed, which takes the same arguments.
_DIFFERENTIABLE = {"blend": "mixture", "product": "matrix", "residual": "equation"}
_DIFFERENTIABLE |= {
    "energy": "measure",
    "gradient_form": "gradient_measure",
    "scalar_residual": "scalar_equation",
    "flux": "scalar_measure",
    "scalar_energy": "scalar_measure",
    "span_terms": "span_equations",
    "across": "dense",
    "across_alike": "uniform",
    "modal_product": "modal",
}
KERNELS = {"load": "transfer", "store": "transfer", "in_block": "chain", "largest": "extent"}
KERNELS |= {
    "crossing_rates": "measure",
    "entering_rate": "entrance",
    "steepest_slope": "scalar_measure",
}
KERNELS |= {
    name + suffix: struct
    for name, struct in _DIFFERENTIABLE.items()
    for suffix in ("", "_transposed")
}


def header(build: Build) -> str:
    """The structures and the kernels' prototypes, against which the compiler checks the sources."""
    lines = [f"#define {name} {value}" for name, value in _shuffles(build).items()]
    for name, members in STRUCTS.items():
        declared = [_declaration(member, kind) for member, kind in members.items()]
        lines.append(f"typedef struct {{ {' '.join(declared)} }} {name};")
    return "\n".join([*lines, *(f"KERNEL({name}, {of});" for name, of in KERNELS.items()), ""])


def array_of(struct: str, build: Build, **members: Any) -> np.ndarray:
    """Structures from a value, or an array of them, for each member.

    A range stands for its first slot. Where an address is wanted an array gives it, and must then
    outlive the structures.
    """
    kinds = STRUCTS[struct]
    if members.keys() != kinds.keys():
        raise TypeError(f"A {struct} has {list(kinds)}, not {list(members)}.")
    values = {name: _value(members[name], kind, build) for name, kind in kinds.items()}
    dtype, first = _dtype(struct, build), next(iter(kinds))
    shape = np.shape(values[first])
    structs = np.zeros(shape[: len(shape) - dtype[first].ndim], dtype)
    for name, value in values.items():
        structs[name] = value
    return structs


def _shuffles(build: Build) -> dict[str, str]:
    """The orders that turn two vectors of pairs into one of each component, and back; and those
    that swap neighbouring runs of so many cells."""
    width = build.cells * build.lanes
    unzipped = np.arange(2 * width).reshape(-1, 2, build.lanes).swapaxes(0, 1)
    halved = {"UNZIP": unzipped, "ZIP": unzipped.argsort(axis=None)}
    orders = {f"{name}_{k}": o.reshape(2, -1)[k] for name, o in halved.items() for k in range(2)}
    orders |= {f"SWAP_{n}": (np.arange(width) ^ n * build.lanes) % width for n in (1, 2, 4, 8)}
    return {name: ", ".join(map(str, order)) for name, order in orders.items()}


def _declaration(member: str, kind: str) -> str:
    base, bracket, sizes = kind.partition("[")
    return f"const {base[:-1]} *{member};" if "*" in base else f"{base} {member}{bracket}{sizes};"


def _value(value: Any, kind: str, build: Build) -> Any:
    if not kind.endswith("*"):
        return value.start if isinstance(value, range) else value
    if value.dtype != _dtype(kind[:-1], build) or not value.flags.c_contiguous:
        raise TypeError(f"A {kind} cannot point at an array of {value.dtype}, or one with gaps.")
    return value.ctypes.data


@cache
def _dtype(kind: str, build: Build) -> np.dtype:
    if kind in STRUCTS:
        return np.dtype([(name, _dtype(k, build)) for name, k in STRUCTS[kind].items()], align=True)
    base, *sizes = kind.replace("]", "").split("[")
    shape: Any = [build.macros.get(size) or int(size) for size in sizes]
    numbers = {"int": np.intc, "long": np.long, "double": np.double}
    number = np.uintp if "*" in base else numbers.get(base, build.real)
    return np.dtype((number, (*shape, *[build.shared] * (base == "shared"))))
