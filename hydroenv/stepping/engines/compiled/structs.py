"""The kernels' structures, declared once for both their C header and their NumPy types."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

PACK = 4  # A block's columns come in packs of this size, so that its loop has few iterations.
MIXED = 4  # The number of time steps whose matrices one product can serve, given as many lanes.
_BYTES_OF_PRODUCT_VECTOR = 32

Member = np.ndarray | range | list[int] | float
"""The value of a structure's member: see `array_of`."""
Arguments = dict[str, Member]
"""The members of the structure that a kernel takes, by name."""


@dataclass(frozen=True)
class Build:
    """The settings for which the kernels are compiled. A vector holds `lanes * cells` reals.

    Attributes:
        real: The floating-point type.
        lanes: The number of environments, or of a span's planes, in a vector.
        cells: The number of cells side by side in a vector.
        blocks: The number of blocks in the work array. Only a span with more planes than lanes
            has several.
        spans: Whether to build the kernels for spans, which takes as long as all the others.
    """

    real: np.dtype
    lanes: int
    cells: int
    blocks: int = 1
    spans: bool = False

    @property
    def macros(self) -> dict[str, str | int]:
        """The macros that the C sources need, by name."""
        rows_in_vector = self.for_products.cells
        return {
            "REAL": {4: "float", 8: "double"}[self.real.itemsize],
            "REAL_BYTES": self.real.itemsize,
            "ROWS_IN_VECTOR": rows_in_vector,
            "STACKED": self.for_products.rows // rows_in_vector,
            "LANES": self.lanes,
            "CELLS": self.cells,
            "PACK": PACK,
            "MIXED": MIXED,
            "SPANS": int(self.spans),
        }

    @property
    def for_products(self) -> "Build":
        """The settings for sparse products, in which a matrix's rows take the place of cells.

        Rows lie side by side only for the narrowest batches. Each entry of the matrix is then
        stored once for every lane, and with more lanes, reading it would cost more than it saves.
        Such a product waits for memory, and a block with fewer rows holds fewer zeros. So it uses
        at most half of a 64-byte vector.
        """
        lane_bytes = self.lanes * self.real.itemsize
        if lane_bytes > 8:
            return replace(self, cells=1)
        return replace(self, cells=min(self.cells, _BYTES_OF_PRODUCT_VECTOR // lane_bytes))

    @property
    def rows(self) -> int:
        """The number of rows in a block of a matrix."""
        return max(self.cells, 2)

    @property
    def shared(self) -> int:
        """The number of reals in the C type `shared`, which holds one number of the geometry."""
        return 1 if self.cells == 1 else self.cells * self.lanes

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Return `values[..., cell]`, which all environments share, as the C type `shared`."""
        return values.repeat(self.shared // self.cells, axis=-1)


# The members of each structure, with their C types. An "int64_t" is mostly a count or the offset
# of a slot. A type with a "*" is the address of an array. Any other member is a number or an array
# within the structure.
STRUCTS: dict[str, dict[str, str]] = {
    # As in `Triangulation`, the nodes are the vertices and then the midpoint opposite each vertex,
    # and the gradients belong to the barycentric coordinates.
    "cell": {
        "node": "int[6][CELLS]",
        "vertex": "int[3][CELLS]",
        "gradient": "shared[3][2]",
        "area": "shared",
    },
    # A velocity at the nodes of a cell.
    "nodal": {"value": "shared[6][2]"},
    # A quadrature point of an `Opening`.
    "point": {
        "node": "int[6]",
        "on_side": "int",  # The number of points from this one to the end of its side.
        "value": "real[6]",  # The basis functions of the point's cell.
        "across": "real[6]",  # Their derivatives along the normal.
        "normal": "real[2]",
        "weight": "real",
        "slope_damping": "real",
        "ambient": "real",
    },
    # One source of a `Blend`. Its weight in each target is fixed + timed / dt.
    "term": {"source": "int", "fixed": "real[2]", "timed": "real[2]"},
    # A `Blend`.
    "mixture": {
        "targets": "int64_t",
        "terms": "int64_t",
        "count": "int64_t",
        "per_dt": "int64_t",
        "target": "int*",
        "term": "term*",
    },
    # Some rows of a matrix. A block of width 2 acts on two neighbouring slots alike.
    "block": {"target": "int[STACKED][CELLS]", "columns": "int", "width": "int"},
    # One column of a block. The offset counts reals from the start of the source.
    "column": {"offset": "int", "value": "shared[STACKED]"},
    # A `Product`.
    "matrix": {
        "source": "int64_t",
        "num_blocks": "int64_t",
        "num_columns": "int64_t",
        "per_dt": "int64_t",
        "blocks": "block*",
        "columns": "column*",
        "only_per_dt": "double",  # Unless this is 0, lanes with another 1/dt are left alone.
    },
    # One column of a block, with a value for each of several time steps.
    "mixed_column": {"offset": "int", "value": "real[STACKED][MIXED]"},
    # The same `Product` at several time steps. Lanes with another 1/dt are left alone.
    "mixed_matrix": {
        "source": "int64_t",
        "num_blocks": "int64_t",
        "per_dt": "int64_t",
        "blocks": "block*",
        "columns": "mixed_column*",
        "per_dts": "real[MIXED]",
    },
    # A `Residual`.
    "equation": {
        "target": "int64_t",
        "count": "int64_t",
        "velocity": "int64_t",
        "acceleration": "int64_t",
        "pressure": "int64_t",
        "num_cells": "int64_t",
        "cells": "cell*",
        "num_points": "int64_t",
        "points": "point*",
        "nu": "double",
        "still": "double",
    },
    # A measure of the velocity minus a reference, which is given for each cell.
    "measure": {
        "target": "int64_t",
        "velocity": "int64_t",
        "num_cells": "int64_t",
        "reference": "nodal*",
        "cells": "cell*",
    },
    # A `GradientForm`.
    "gradient_measure": {
        "target": "int64_t",
        "velocity": "int64_t",
        "num_cells": "int64_t",
        "cells": "cell*",
        "weights": "real[4][4]",
    },
    # A `ScalarResidual`.
    "scalar_equation": {
        "target": "int64_t",
        "count": "int64_t",
        "velocity": "int64_t",
        "scalar": "int64_t",
        "change": "int64_t",
        "nodes": "int64_t",
        "num_cells": "int64_t",
        "cells": "cell*",
        "diffusivity": "double",
        "num_points": "int64_t",
        "points": "point*",
    },
    # A measure of a scalar along the direction (x, y), with a target for each group of cells.
    "scalar_measure": {
        "target": "int64_t",
        "count": "int64_t",
        "velocity": "int64_t",
        "scalar": "int64_t",
        "num_cells": "int64_t",
        "nodes": "int64_t",
        "cells": "cell*",
        "group": "int*",
        "x": "double",
        "y": "double",
    },
    # A `SpanTerms`.
    "span_equations": {
        "target": "int64_t",  # The fluxes, and then the imbalances.
        "count": "int64_t",
        "velocity": "int64_t",
        "spanwise": "int64_t",
        "nodes": "int64_t",
        "departures": "int64_t",
        "slopes": "int64_t",
        "imbalances": "int64_t",
        "fields": "int64_t",  # The number of fields, of which the first is the velocity.
        "num_cells": "int64_t",
        "cells": "cell*",
        "residuals": "int*",
        "diffusivities": "real*",
    },
    # An `Across`.
    "dense": {
        "target": "int64_t",
        "source": "int64_t",
        "count": "int64_t",
        "adds": "int64_t",
        "blocks": "int64_t",
        "stride": "int64_t",  # The number of slots from one block of the work array to the next.
        "matrix": "real*",  # [target's block, source's plane, lane], as is the transposed one.
        "transposed": "real*",
    },
    # An `Across` whose matrix is `own` times the identity, plus `all` in every entry.
    "uniform": {
        "target": "int64_t",
        "source": "int64_t",
        "count": "int64_t",
        "adds": "int64_t",
        "blocks": "int64_t",
        "stride": "int64_t",
        "own": "double",
        "all": "double",
    },
    # A `ModalProduct`: compressed sparse rows, with a value for each lane.
    "modal": {
        "target": "int64_t",
        "count": "int64_t",
        "rows": "int*",
        "ends": "int*",
        "columns": "int*",
        "values": "real*",
    },
    # The points where fluid may enter. Here a point's `ambient` is the speed at which the base flow
    # enters, and its `weight` is a rate per speed.
    "entrance": {
        "target": "int64_t",
        "velocity": "int64_t",
        "num_points": "int64_t",
        "points": "point*",
    },
    # A range of slots, and the target of their greatest magnitude or of their sum of squares.
    # "save" has no target.
    "extent": {"target": "int64_t", "source": "int64_t", "count": "int64_t"},
    # A call of a kernel. It starts when `after` of the earlier calls are done. The values that it
    # saves, or that were saved for it, begin at the slot `saved` of a step's tape.
    "call": {"kernel": "int64_t", "arguments": "int64_t", "after": "int64_t", "saved": "int64_t"},
    # Calls on one block of the work array. `first` and `saved` are that block's first slot in the
    # work array and in a step's tape.
    "chain": {"first": "int64_t", "saved": "int64_t", "count": "int64_t", "calls": "call*"},
    # Calls, and the number of threads that share them.
    "sequence": {"count": "int64_t", "calls": "call*", "threads": "int64_t"},
    # A `RateLaw`.
    "rate_law": {"factor": "double", "takes_root": "int64_t"},
    # All that interval.c needs to step a group, forwards or backwards.
    "plan": {
        "size": "int64_t",  # The number of slots in a block of the work array.
        "blocks": "int64_t",
        "planes": "int64_t",
        "segments": "int64_t",
        "entries": "int64_t",  # The number of values in the fields of one plane.
        "places": "int*",  # [turn, entry] the slot of each of those values.
        "one": "int64_t",
        "per_dt": "int64_t",
        "first_input": "int64_t",
        "segment_inputs": "int64_t",
        "shared_inputs": "int64_t",
        "first_reading": "int64_t",
        "readings": "int64_t",  # Of one segment.
        "first_rate": "int64_t",
        "rates": "int64_t",
        "rate_laws": "rate_law*",
        "share_of_spanwise_rate": "double",
        "check_every": "int64_t",
        "tape_size": "int64_t",  # The number of slots that a step saves in each block.
        "read": "sequence*",  # The readout before the first step.
        "step": "sequence*",  # For each turn, one step and the readout after it.
        "measure_rates": "sequence*",  # For each turn.
    },
    # One environment of a group. `start` and `end` are the addresses of its fields' values.
    # `steps_taken` is 0 until its attempt has ended.
    "member": {
        "steps": "int64_t",
        "dt": "double",
        "start": "int64_t",
        "end": "int64_t",
        "steps_taken": "int64_t",
        "peak_rate": "double",
    },
}

# These structures are laid out for `Build.for_products`.
_OF_PRODUCTS = ("block", "column", "mixed_column")

# Each of these kernels has an adjoint named *_transposed, which takes the same structure.
_DIFFERENTIABLE = {
    "blend": "mixture",
    "product": "matrix",
    "residual": "equation",
    "energy": "measure",
    "gradient_form": "gradient_measure",
    "scalar_residual": "scalar_equation",
    "flux": "scalar_measure",
    "scalar_energy": "scalar_measure",
    "sum_of_squares": "extent",
    "span_terms": "span_equations",
    "across": "dense",
    "across_alike": "uniform",
    "modal_product": "modal",
}
# The structure that each kernel takes.
KERNELS = {
    "save": "extent",
    "mixed_product": "mixed_matrix",
    "in_block": "chain",
    "largest": "extent",
    "crossing_rates": "measure",
    "entering_rate": "entrance",
    "steepest_slope": "scalar_measure",
    **_DIFFERENTIABLE,
    **{f"{name}_transposed": struct for name, struct in _DIFFERENTIABLE.items()},
}


def header(build: Build) -> str:
    """Return the text of structs.h, which declares the structures and the kernels.

    The compiler checks the sources against these declarations.
    """
    lines = []
    for variant in dict.fromkeys([build, build.for_products]):
        lines.append(f"#if CELLS == {variant.cells}")
        lines += [f"#define {name} {order}" for name, order in _shuffles(variant).items()]
        lines.append("#endif")
    for name, members in STRUCTS.items():
        declarations = " ".join(_declaration(member, c_type) for member, c_type in members.items())
        lines.append(f"typedef struct {{ {declarations} }} {name};")
    lines += [f"KERNEL({name}, {struct});" for name, struct in KERNELS.items()]
    return "\n".join(lines) + "\n"


def array_of(struct: str, build: Build, **members: Member) -> np.ndarray:
    """Return an array of C structures, from a value or an array of values for each member.

    The structure's first member sets the shape of the result. A range stands for its first slot.
    A pointer is given as the array that it points at, which must outlive the structures.

    Raises:
        TypeError: If the members are not those of the structure, or a pointer's array is of the
            wrong type or is not contiguous.
    """
    c_types = STRUCTS[struct]
    if members.keys() != c_types.keys():
        raise TypeError(f"A {struct} has {list(c_types)}, not {list(members)}.")
    values = {name: _stored_value(members[name], c_type, build) for name, c_type in c_types.items()}
    dtype = dtype_of(struct, build)
    first_member = next(iter(c_types))
    shape = np.shape(values[first_member])
    structs = np.zeros(shape[: len(shape) - dtype[first_member].ndim], dtype)
    for name, value in values.items():
        structs[name] = value
    return structs


def _shuffles(build: Build) -> dict[str, str]:
    """Return the index lists of the vector shuffles, by the name of their macro.

    UNZIP turns two vectors of pairs into one vector for each component, and ZIP turns them back.
    SWAP_n swaps neighbouring runs of n cells.
    """
    width = build.cells * build.lanes
    unzip = np.arange(2 * width).reshape(-1, 2, build.lanes).swapaxes(0, 1)
    orders = {}
    orders["UNZIP_0"], orders["UNZIP_1"] = unzip.reshape(2, -1)
    orders["ZIP_0"], orders["ZIP_1"] = unzip.argsort(axis=None).reshape(2, -1)
    for n in (1, 2, 4, 8):
        orders[f"SWAP_{n}"] = (np.arange(width) ^ (n * build.lanes)) % width
    return {name: ", ".join(map(str, order)) for name, order in orders.items()}


def _declaration(member: str, c_type: str) -> str:
    """Return the C declaration of a structure's member."""
    if c_type.endswith("*"):
        return f"const {c_type[:-1]} *{member};"
    base, bracket, sizes = c_type.partition("[")
    return f"{base} {member}{bracket}{sizes};"


def _stored_value(value: Member, c_type: str, build: Build) -> Member:
    """Return what a structure stores for a member: a first slot, an address or the value itself."""
    if not c_type.endswith("*"):
        return value.start if isinstance(value, range) else value
    assert isinstance(value, np.ndarray)
    if value.dtype != dtype_of(c_type[:-1], build) or not value.flags.c_contiguous:
        raise TypeError(f"A {c_type} cannot point at an array of {value.dtype}, or one with gaps.")
    return value.ctypes.data


@cache
def dtype_of(c_type: str, build: Build) -> np.dtype:
    """Return the NumPy type that has the memory layout of a C type."""
    if c_type in _OF_PRODUCTS:
        build = build.for_products
    if c_type in STRUCTS:
        members = [(name, dtype_of(part, build)) for name, part in STRUCTS[c_type].items()]
        return np.dtype(members, align=True)
    base, *sizes = c_type.replace("]", "").split("[")
    shape = [int(build.macros.get(size, size)) for size in sizes]
    if base == "shared":
        shape.append(build.shared)
    number_types = {"int": np.intc, "int64_t": np.int64, "double": np.double}
    number_type = np.uintp if "*" in base else number_types.get(base, build.real)
    return np.dtype((number_type, tuple(shape)))
