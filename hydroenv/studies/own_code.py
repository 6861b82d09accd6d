"""A user's own code: pickling it for a worker that lacks its files, and noticing an edit."""

import dis
import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import cloudpickle

from hydroenv.open_loop.fingerprint import OpaqueError, fingerprint
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError


def is_own(module_name: str | None) -> bool:
    """Return whether a module is the user's own, and not part of Python or of an installation."""
    package = (module_name or "").partition(".")[0]
    if package == "hydroenv" or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(package)
    if package == "__main__" or not isinstance(module, ModuleType):
        return True
    # `vars` does not wake a lazy module, as `getattr` would.
    locations = [*vars(module).get("__path__", ()), vars(module).get("__file__")]
    location = next(filter(None, locations), None)
    return location is not None and not _holds_installed_packages(Path(location).parent)


@cache
def _holds_installed_packages(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


def pickled(value: object, name: str) -> bytes:
    """Return a pickle that holds the user's own functions and classes, and not only their names.

    Args:
        name: What an error calls the value.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    own_packages = [
        module
        for package, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and vars(module).get("__name__") == package
        if "." not in package and package not in registered and is_own(package)
    ]
    for package in own_packages:
        cloudpickle.register_pickle_by_value(package)
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # An object's own `__reduce__` may raise anything.
        raise InputError(
            f"Cannot send {name} to a worker ({error}). Make such an object inside the function "
            "that uses it."
        ) from error
    finally:
        for package in own_packages:
            cloudpickle.unregister_pickle_by_value(package)


def code_key(value: object) -> str:
    """Return a key that changes when the user's code in a value does, or a number that it uses.

    Comments, docstrings and line numbers do not enter. Unlike a `fingerprint`, the key exists for
    any value. In return it misses a change in a file, or inside another library's object.
    """
    return digest(json.dumps(_Description().of(value)))


class _Description:
    """Describes values as nested lists, and each object only once, so that a cycle ends."""

    def __init__(self) -> None:
        self._described: dict[int, object] = {}  # The references keep the ids from being reused.

    def of(self, value: object) -> object:
        if isinstance(value, tuple):
            return [self.of(item) for item in value]
        if id(value) in self._described:
            return "described before"
        parts = _parts_of(value)
        if parts is not None:
            self._described[id(value)] = value
            return self.of(parts)
        try:
            return fingerprint(value)
        except OpaqueError:
            return type(value).__name__


def _parts_of(value: object) -> tuple[object, ...] | None:
    """Return the values that a value consists of, or None if it is not to be taken apart."""
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, Mapping):
        return tuple(value.items())
    if isinstance(value, partial):
        return (value.func, value.args, value.keywords)
    if isinstance(value, MethodType):
        return (value.__func__, value.__self__)
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(value, CodeType):
        return tuple((step.opname, step.argval) for step in dis.get_instructions(value))
    if isinstance(value, type):
        return _parts_of_class(value)
    if isinstance(value, property):
        return (value.fget, value.fset)
    if isinstance(value, cached_property):
        return (value.func,)
    if isinstance(value, Namespace | SimpleNamespace):
        return (vars(value),)
    if isinstance(value, Enum):
        return (value.name, value.value)
    if isinstance(value, PurePath):
        return (value.as_posix(),)
    if isinstance(value, range):
        return (value.start, value.stop, value.step)
    if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
        return (value.__wrapped__,)  # A static method, a class method, or a cached function.
    if is_dataclass(value):
        return (type(value), *[getattr(value, field.name) for field in fields(value)])
    if is_own(type(value).__module__):
        return (type(value), getattr(value, "__dict__", None))
    return None


def _parts_of_class(cls: type) -> tuple[object, ...]:
    """Return a class's name, and if it is the user's, its bases, its methods and its constants."""
    if not is_own(cls.__module__):
        return (cls.__name__,)
    members = [
        (name, member)
        for name, member in vars(cls).items()
        # Python keeps the docstring, the line number and its own caches under such names.
        if isinstance(member, FunctionType) or not name.startswith("__")
    ]
    return (cls.__name__, cls.__bases__, *members)


def _parts_of_function(function: FunctionType) -> tuple[object, ...]:
    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    bound_values = (closure, function.__defaults__, function.__kwdefaults__)
    if not is_own(function.__module__):
        return (function.__qualname__, bound_values)
    global_names = set(_names_read(function.__code__, ("LOAD_GLOBAL", "LOAD_NAME")))
    attribute_names = set(_names_read(function.__code__, ("LOAD_ATTR", "LOAD_METHOD")))
    used_globals = _values_named(function.__globals__, global_names)
    used_from_modules = [
        _values_named(vars(value), attribute_names)
        for value in used_globals
        if isinstance(value, ModuleType) and is_own(value.__name__)
    ]
    return (function.__code__, bound_values, used_globals, used_from_modules)


def _values_named(namespace: Mapping[str, object], names: set[str]) -> list[object]:
    return [namespace[name] for name in sorted(names) if name in namespace]


def _names_read(code: CodeType, operations: tuple[str, ...]) -> Iterator[str]:
    """Yield the names that some operations read, in some code or in the functions in it."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _names_read(step.argval, operations)
        elif step.opname in operations:
            yield step.argval
