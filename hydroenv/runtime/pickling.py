"""Objects that hold users' functions, which `pickle` alone cannot send to another process."""

import copyreg
from contextvars import ContextVar
from typing import Any, Self

import cloudpickle

_is_nested = ContextVar("is_nested", default=False)


class PickledByValue:
    """Takes its lambdas and closures along, whichever pickler is asked."""

    def __reduce__(self) -> tuple[Any, ...]:
        if _is_nested.get():  # A closure may well hold the object that holds it.
            return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]
        outer = _is_nested.set(True)
        try:
            return cloudpickle.loads, (cloudpickle.dumps(self),)
        finally:
            _is_nested.reset(outer)


class Declaration(PickledByValue):
    """It never changes, so a copy is the thing itself, with the same functions."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def name_of(function: Any) -> str:
    """How a stored file refers to a function. Nothing ever imports such a name from a file."""
    named = getattr(function, "func", function)
    return f"{named.__module__}:{getattr(named, '__qualname__', type(named).__qualname__)}"
