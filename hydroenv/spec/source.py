"""What a flow can be registered as."""

from collections.abc import Callable
from inspect import signature
from pkgutil import resolve_name

from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow

FlowSource = Flow | Callable[..., Flow] | str
"""A flow; a function that returns one; or that function's "module:name"."""


def flow_maker(source: FlowSource) -> Callable[..., Flow]:
    """The function that returns the flow. Its keywords become those of the environment."""
    found = resolve_name(source) if isinstance(source, str) else source
    if isinstance(found, Flow):
        return lambda: found
    if not callable(found):
        raise InputError(f"A flow is a Flow, or a function that returns one, not {source!r}.")
    if any(keyword.default is keyword.empty for keyword in signature(found).parameters.values()):
        raise InputError(f"Each argument of {source!r} must be a named keyword with a default.")
    return found
