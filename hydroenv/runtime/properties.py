"""A cached property for values that may be the object itself."""

from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


class cached_unless_self(cached_property[Value]):
    """A `cached_property` that does not store its value if that is the object itself.

    An object that refers to itself is freed only by a full garbage collection. Those are rare,
    since the collector counts objects and does not see the size of their arrays.
    """

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = super().__get__(instance, owner)
        if value is instance:
            vars(instance).pop(str(self.attrname), None)
        return value
