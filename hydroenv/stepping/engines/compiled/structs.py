"""The kernels' structures, declared once: for their C header and for their NumPy types."""

from functools import cache
from typing import Any

import numpy as np

# Each member has the type of a slot's offset or a count ("long"), of an array's address (with a
# "*"), or of a number or array within the structure.
STRUCTS: dict[str, dict[str, str]] = {
    # As in Triangulation: the vertices, then the midpoint opposite each; the barycentric gradients.
    "cell": {"node": "int[6]", "vertex": "int[3]", "gradient": "real[3][2]", "area": "real"},
    # Start, end and midpoint; the outward normal, as long as the facet.
    "facet": {"node": "int[3]", "normal": "real[2]"},
    # A source, and its weight in each target: fixed + timed / dt.
    "term": {"source": "int", "fixed": "real[2]", "timed": "real[2]"},
    "mixture": dict.fromkeys(["targets", "terms", "count", "per_dt"], "long")
    | {"target": "int*", "term": "term*"},
    # Unless only_per_dt is 0, the lanes with another time step are left alone.
    "matrix": dict.fromkeys(["target", "source", "parts", "rows", "per_dt"], "long")
    | dict.fromkeys(["number", "start", "column"], "int*")
    | {"value": "real*", "only_per_dt": "double"},
    "equation": dict.fromkeys(["target", "count", "velocity", "acceleration", "pressure"], "long")
    | {"num_cells": "long", "cells": "cell*", "num_facets": "long", "outlet": "facet*"}
    | {"nu": "double"},
    # Of the velocity less a reference, which has two values for each node.
    "measure": dict.fromkeys(["target", "velocity", "num_cells"], "long")
    | {"reference": "real*", "cells": "cell*"},
    "scalar_equation": dict.fromkeys(["target", "count", "velocity", "scalar", "change"], "long")
    | {"num_cells": "long", "cells": "cell*", "diffusivity": "double"},
    # Along the direction (x, y), with a target for each group of cells.
    "scalar_measure": dict.fromkeys(["target", "count", "velocity", "scalar", "num_cells"], "long")
    | {"cells": "cell*", "group": "int*", "x": "double", "y": "double"},
    # Entry i of each of the arrays, which are given by their addresses, has the slot place[i].
    "transfer": {"count": "long", "place": "int*", "arrays": "long*"},
    "call": {"kernel": "long", "arguments": "long"},
}

# Each of these has a twin named *_transposed, which takes the same arguments.
_DIFFERENTIABLE = {"blend": "mixture", "product": "matrix", "residual": "equation"}
_DIFFERENTIABLE |= {
    "energy": "measure",
    "scalar_residual": "scalar_equation",
    "flux": "scalar_measure",
}
KERNELS = {"load": "transfer", "store": "transfer"}
KERNELS |= {"crossing_rates": "measure", "steepest_slope": "scalar_measure"}
KERNELS |= {
    name + suffix: struct
    for name, struct in _DIFFERENTIABLE.items()
    for suffix in ("", "_transposed")
}


def header() -> str:
    """The structures and the kernels' prototypes, against which the compiler checks the sources."""
    lines = []
    for name, members in STRUCTS.items():
        declared = [_declaration(member, kind) for member, kind in members.items()]
        lines.append(f"typedef struct {{ {' '.join(declared)} }} {name};")
    return "\n".join([*lines, *(f"KERNEL({name}, {of});" for name, of in KERNELS.items()), ""])


def array_of(struct: str, real: np.dtype, **members: Any) -> np.ndarray:
    """Structures from a value, or an array of them, for each member.

    A range stands for its first slot. Where an address is wanted an array gives it, and must then
    outlive the structures.
    """
    kinds = STRUCTS[struct]
    if members.keys() != kinds.keys():
        raise TypeError(f"A {struct} has {list(kinds)}, not {list(members)}.")
    values = {name: _value(members[name], kind, real) for name, kind in kinds.items()}
    dtype, first = _dtype(struct, real), next(iter(kinds))
    shape = np.shape(values[first])
    structs = np.zeros(shape[: len(shape) - dtype[first].ndim], dtype)
    for name, value in values.items():
        structs[name] = value
    return structs


def _declaration(member: str, kind: str) -> str:
    base, bracket, sizes = kind.partition("[")
    return f"const {base[:-1]} *{member};" if "*" in base else f"{base} {member}{bracket}{sizes};"


def _value(value: Any, kind: str, real: np.dtype) -> Any:
    if not kind.endswith("*"):
        return value.start if isinstance(value, range) else value
    if value.dtype != _dtype(kind[:-1], real) or not value.flags.c_contiguous:
        raise TypeError(f"A {kind} cannot point at an array of {value.dtype}, or one with gaps.")
    return value.ctypes.data


@cache
def _dtype(kind: str, real: np.dtype) -> np.dtype:
    if kind in STRUCTS:
        return np.dtype([(name, _dtype(k, real)) for name, k in STRUCTS[kind].items()], align=True)
    base, *sizes = kind.replace("]", "").split("[")
    numbers = {"int": np.intc, "long": np.long, "double": np.double, "real": real}
    return np.dtype((np.uintp if "*" in base else numbers[base], tuple(map(int, sizes))))
