"""A description of a value, with any functions in it, that changes whenever the value does."""

import dis
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Real
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from hydroenv.runtime.cache import digest, rounded

# What these packages offer is known by its name alone.
_STABLE_PACKAGES = ("hydroenv", "numpy", "scipy", "math", "cmath", "builtins", "operator")
# Code that uses one of these names can read what no description of the code would show.
_READS_OUTSIDE = {"open", "eval", "exec", "globals", "load", "loadtxt", "genfromtxt", "fromfile"}


class OpaqueError(Exception):
    """A value holds something whose changes could go unnoticed, such as an arbitrary object."""


def fingerprint(value: object, enclosing: tuple[object, ...] = ()) -> object:
    """Return nested lists of strings that describe a value.

    A function is described by its code, and by all the values that the code can reach: defaults,
    closure and globals. Its name alone would not tell that it has been edited.

    Args:
        enclosing: The functions that are being described, so that a recursive one ends.

    Raises:
        OpaqueError: If no description can be trusted.
    """
    describe = partial(fingerprint, enclosing=enclosing)
    if value is None or value is Ellipsis or isinstance(value, bool | str | bytes | complex):
        return repr(value)
    if isinstance(value, Real):
        return f"{float(value) + 0.0:.12g}"
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiubc":
        scale = float(np.abs(value).max(initial=0)) or 1.0
        return [describe(scale), digest(rounded(value / scale))]
    if isinstance(value, Mapping):
        return sorted(([describe(key), describe(item)] for key, item in value.items()), key=repr)
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=repr)
    if isinstance(value, slice):
        return ["slice", describe([value.start, value.stop, value.step])]
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return describe([value.__func__, value.__self__])
    if isinstance(value, CodeType):
        return [value.co_code.hex(), describe([value.co_names, value.co_consts])]
    if isinstance(value, FunctionType):
        return _function_fingerprint(value, enclosing)
    if is_dataclass(value) and not isinstance(value, type) and _is_stable(type(value).__module__):
        attributes = {field.name: getattr(value, field.name) for field in fields(value)}
        return [type(value).__name__, describe(attributes)]
    return _stable_name(value)


def _function_fingerprint(function: FunctionType, enclosing: tuple[object, ...]) -> object:
    if function in enclosing:
        return function.__qualname__
    describe = partial(fingerprint, enclosing=(*enclosing, function))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    bound_values = describe([closure, function.__defaults__, function.__kwdefaults__])
    if _is_stable(function.__module__):
        # Python's versions compile to different code, and the shipped signals serve them all.
        return [function.__qualname__, bound_values]

    names: set[str] = set()
    for code in _nested_code(function.__code__):
        names.update(code.co_names)
        if any(instruction.opname == "IMPORT_NAME" for instruction in dis.get_instructions(code)):
            raise OpaqueError(f"{function.__qualname__} imports a module")
    if names & _READS_OUTSIDE:
        raise OpaqueError(f"{function.__qualname__} may read a file")
    used_globals = {name: function.__globals__[name] for name in names & set(function.__globals__)}
    return [describe([function.__code__, used_globals, vars(function)]), bound_values]


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and the code of the functions that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _stable_name(value: object) -> str:
    """Return the name of a stable package's module, class or compiled function."""
    name = getattr(value, "__name__", "")
    if isinstance(value, ModuleType):
        package = name
    elif isinstance(value, np.ufunc):
        package = "numpy"
    else:
        package = getattr(value, "__module__", None) or ""
    if not name or not _is_stable(package):
        raise OpaqueError(f"it holds {name or type(value).__name__!r}")
    return name


def _is_stable(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _STABLE_PACKAGES
