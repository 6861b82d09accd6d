"""Pickling objects that hold a user's functions, which `pickle` alone often refuses."""

import copyreg
from contextvars import ContextVar
from typing import Self

import cloudpickle

_inside_cloudpickle = ContextVar("inside_cloudpickle", default=False)


class PickledByValue:
    """A base class whose objects keep their lambdas and closures, whichever pickler is used."""

    def __reduce__(self) -> tuple[object, ...]:
        # A closure may hold the object that holds it, so cloudpickle is started only once.
        # Within that call, objects are pickled in the ordinary way.
        if _inside_cloudpickle.get():
            return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]
        token = _inside_cloudpickle.set(True)
        try:
            return cloudpickle.loads, (cloudpickle.dumps(self),)
        finally:
            _inside_cloudpickle.reset(token)


class Declaration(PickledByValue):
    """A base class for immutable objects. A deep copy is the same object, functions included."""

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self


def name_of(function: object) -> str:
    """Return "module:name", by which a stored file refers to a function.

    The name is only a description: nothing ever imports a name that a file holds.
    """
    unwrapped = getattr(function, "func", function)  # A `functools.partial` has `func`.
    name = getattr(unwrapped, "__qualname__", type(unwrapped).__qualname__)
    return f"{unwrapped.__module__}:{name}"
