"""Whether two declarations say the same, even if they hold arrays, functions or meshes."""

from collections.abc import Mapping
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType

import numpy as np


def are_equal(first: object, second: object) -> bool:
    """Return whether two values are equal part by part. Lists, tuples and arrays count alike.

    Two functions are equal if they have the same code, and equal defaults and closures.
    """
    pending = [(first, second)]
    seen = {}
    while pending:
        left, right = pending.pop()
        if left is right or (id(left), id(right)) in seen:
            continue
        seen[id(left), id(right)] = (left, right)  # The references keep the ids from being reused.
        if isinstance(left, np.ndarray) and isinstance(right, np.ndarray) and left.dtype != object:
            if not np.array_equal(left, right):
                return False
            continue
        left_parts = _parts(left)
        right_parts = _parts(right)
        if left_parts is None or right_parts is None:
            if left_parts is not right_parts or not np.array_equal(left, right):  # type: ignore[arg-type]
                return False
        elif left_parts.keys() != right_parts.keys():
            return False
        else:
            pending += [(part, right_parts[key]) for key, part in left_parts.items()]
    return True


def _parts(value: object) -> Mapping[object, object] | None:
    """Return the parts of a value by their names or numbers, or None if it has no parts."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return dict(enumerate(value))
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, FunctionType):
        defaults = (value.__defaults__, value.__kwdefaults__)
        return {"code": value.__code__, "defaults": defaults, "closure": value.__closure__}
    if isinstance(value, CellType):
        try:
            return {"contents": value.cell_contents}
        except ValueError:  # The cell is empty.
            return {}
    if isinstance(value, type | ModuleType | np.ufunc) or not hasattr(value, "__dict__"):
        return None
    return {"type": type(value), "attributes": vars(value)}
