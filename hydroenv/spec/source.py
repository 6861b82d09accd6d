"""The forms in which a flow can be registered."""

from collections.abc import Callable
from inspect import signature
from pkgutil import resolve_name

from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow

FlowSource = Flow | Callable[..., Flow] | str
"""A flow, a function that returns a flow, or such a function's name as "module:name"."""


def flow_maker(source: FlowSource) -> Callable[..., Flow]:
    """Return the function that makes the flow. Its keywords become keywords of the environment."""
    resolved = resolve_name(source) if isinstance(source, str) else source
    if isinstance(resolved, Flow):
        return lambda: resolved
    if not callable(resolved):
        raise InputError(f"A flow is a Flow, or a function that returns one, not {source!r}.")
    parameters = signature(resolved).parameters.values()
    if any(parameter.default is parameter.empty for parameter in parameters):
        raise InputError(f"Each argument of {source!r} must be a named keyword with a default.")
    return resolved
