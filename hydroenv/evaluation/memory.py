"""A separate memory for each episode of a user's function.

A deep copy of a function is the function itself, so it would share its closure and its globals.
A copy by cloudpickle shares everything that a module can import, and reloading a class from a
script rewrites that class's methods. So functions and classes are not copied here. Instead, the
variables that they read are found, and each episode gets a deep copy of the variables' values.
An episode's values are in place only for as long as its call lasts.
"""

import dis
import gc
import logging
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Space

from hydroenv.envs.base import FlowBase
from hydroenv.evaluation.noise import is_generator

_UNSET = object()  # The value of a variable that does not exist yet.
_IMMUTABLE = (type(None), int, float, complex, str, bytes, np.generic, CodeType)
_CONTAINERS = (list, tuple, dict, set, frozenset)
_GLOBAL_OPERATIONS = ("LOAD_GLOBAL", "STORE_GLOBAL")
_FUNCTION_ATTRIBUTES = ("__defaults__", "__kwdefaults__", "__dict__")


class _Variable(Protocol):
    """A place outside any instance where a function can keep a value."""

    def read(self) -> object: ...

    def write(self, value: object) -> None: ...


class _Global(NamedTuple):
    """A global variable of a module."""

    namespace: dict[str, object]
    name: str

    def read(self) -> object:
        return self.namespace.get(self.name, _UNSET)

    def write(self, value: object) -> None:
        if value is _UNSET:
            self.namespace.pop(self.name, None)
        else:
            self.namespace[self.name] = value


class _Attribute(NamedTuple):
    """An attribute of a class or of a function, or the contents of a closure's cell."""

    owner: type | FunctionType | CellType
    name: str

    def read(self) -> object:
        try:
            return getattr(self.owner, self.name)
        except (AttributeError, ValueError):  # An empty cell raises the second.
            return _UNSET

    def write(self, value: object) -> None:
        if value is self.read():
            return  # Some classes, such as enumerations, refuse any assignment.
        if value is _UNSET:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)


class Holdings:
    """Everything that a policy can reach, apart from the insides of installed libraries.

    Attributes:
        variables: The variables that the policy's code reads or writes.
        generators: The random generators among the values.
        shared: By their ids, the values that all episodes use without a copy: the generators,
            whatever cannot be copied, and large things that hold no memory of an episode.
    """

    def __init__(self, policy: object) -> None:
        self.policy = policy
        self.generators: list[object] = []
        self.shared: dict[int, object] = {id(_UNSET): _UNSET}
        self._variables: dict[tuple[int, str], _Variable] = {}
        self._own_module = getattr(policy, "__module__", None)
        self._pending = [policy]
        seen = {}
        while self._pending:
            value = self._pending.pop()
            if id(value) not in seen and not isinstance(value, _IMMUTABLE):
                seen[id(value)] = value  # The reference keeps the id from being used again.
                self._visit(value)
        self.variables = list(self._variables.values())

    def _visit(self, value: object) -> None:
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, FlowBase):
            self.shared[id(value)] = value
            self._pending.append(vars(value).get("action_space"))
        elif is_generator(value):
            self.shared[id(value)] = value
            self.generators.append(value)
        elif _holds_no_memory(value) or not _can_be_copied(value):
            self.shared[id(value)] = value
        else:
            if isinstance(value, Space):
                self._pending.append(value.np_random)  # A space makes it only when first asked.
            self._pending += [type(value), *gc.get_referents(value)]

    def _visit_function(self, function: FunctionType) -> None:
        cells = [_Attribute(cell, "cell_contents") for cell in function.__closure__ or ()]
        if not self._is_users(function.__globals__.get("__name__")):
            # A library's decorator holds the user's function in its closure.
            self._pending += [cell.read() for cell in cells]
            return
        for attribute in [*cells, *(_Attribute(function, name) for name in _FUNCTION_ATTRIBUTES)]:
            self._add(attribute.owner, attribute)

        instructions = list(_instructions(function.__code__))
        global_names = [step.argval for step in instructions if step.opname in _GLOBAL_OPERATIONS]
        attribute_names = [step.argval for step in instructions if "ATTR" in step.opname]
        attribute_names += [step.argval for step in instructions if "METHOD" in step.opname]
        self._add_globals(function.__globals__, global_names, attribute_names)

    def _add_globals(
        self, namespace: dict[str, object], names: list[str], attribute_names: list[str]
    ) -> None:
        """Add some globals, and those that the code reaches through a module of the user's."""
        for name in dict.fromkeys(names):
            self._add(namespace, _Global(namespace, name))
            value = namespace.get(name)
            if isinstance(value, ModuleType) and self._is_users(value.__name__):
                inner = vars(value)
                # Each attribute is followed once, as modules may import each other.
                inner_names = [other for other in attribute_names if other in inner]
                remaining = [other for other in attribute_names if other not in inner]
                self._add_globals(inner, inner_names, remaining)

    def _visit_class(self, cls: type) -> None:
        if not self._is_users(cls.__module__):
            return
        self._pending += cls.__bases__
        for name, value in vars(cls).items():
            if isinstance(value, FunctionType):
                self._pending.append(value)
            elif isinstance(value, staticmethod | classmethod | property):
                self._pending += gc.get_referents(value)
            elif not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__"):
                self._add(cls, _Attribute(cls, name))

    def _add(self, owner: object, variable: _Global | _Attribute) -> None:
        self._variables[id(owner), variable.name] = variable
        self._pending.append(variable.read())

    def _is_users(self, module_name: object) -> bool:
        """Return whether a module holds the user's code, and not that of an installed library."""
        if module_name == self._own_module and isinstance(self.policy, FunctionType):
            return True
        return not isinstance(module_name, str) or not _is_library(module_name)


class Memory:
    """One episode's copy of a policy, and of the values of its variables."""

    def __init__(self, holdings: Holdings) -> None:
        self._variables = holdings.variables
        self._copies = dict(holdings.shared)
        self._policy = self._copy(holdings.policy)
        self._values = [self._copy(variable.read()) for variable in self._variables]

    @contextmanager
    def in_place(self) -> Iterator[Callable[..., Any]]:
        """Give the variables this episode's values for a while, and yield the policy to call."""
        originals = [variable.read() for variable in self._variables]
        self._write(self._values)
        try:
            yield self._policy
        finally:
            self._values = [variable.read() for variable in self._variables]
            self._write(originals)

    def _write(self, values: list[object]) -> None:
        for variable, value in zip(self._variables, values, strict=True):
            variable.write(value)

    def _copy(self, value: Any) -> Any:
        """Return a deep copy, or the value itself if it refuses to be copied."""
        copies = dict(self._copies)  # A copy that fails halfway must leave nothing behind.
        with suppress(Exception):
            value = deepcopy(value, copies)
            self._copies = copies
        return value


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of some code, and of the functions that are defined in it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _holds_no_memory(value: object) -> bool:
    # A model of Stable-Baselines3 may hold gigabytes of samples. Its caller holds any memory.
    is_model = hasattr(type(value), "get_vec_normalize_env")
    is_constant = isinstance(value, np.ndarray) and not value.flags.writeable
    return is_model or is_constant or isinstance(value, ModuleType | logging.Logger)


def _can_be_copied(value: object) -> bool:
    """Return whether an object can be copied, if its parts can. A lock or a file cannot."""
    if isinstance(value, (*_CONTAINERS, MethodType)) or hasattr(type(value), "__deepcopy__"):
        return True
    try:
        value.__reduce_ex__(4)
    except Exception:
        return False
    return True


@cache
def _is_library(module_name: str) -> bool:
    """Return whether a module belongs to Python, to an installed package, or to hydroenv."""
    package = module_name.partition(".")[0]
    if package == "hydroenv" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None or package == "__main__":
        return False
    path = Path(file)
    is_installed = bool({"site-packages", "dist-packages"} & set(path.parts))
    return is_installed or path.is_relative_to(sysconfig.get_path("stdlib"))
