"""The methods of a study: the package's own, and the user's functions."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from hydroenv.config.config import Config
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.plain import as_plain
from hydroenv.studies.own_code import code_key
from hydroenv.training import METHODS
from hydroenv.training.plan import HYPERPARAMETERS, Plan

SHIPPED_SUFFIX = " (shipped)"
_LONGEST_NAME = 80

MethodFunction = Callable[..., object]
"""A user's function of `make_envs`, `steps`, `seed` and `report`, which returns a policy."""
MethodChoice = str | MethodFunction | Mapping[str, Any]
"""A built-in method's name, a function, or a dictionary of a "method" and its hyperparameters."""


@dataclass(frozen=True)
class BuiltInMethod:
    """A method of `hydroenv.train`.

    Attributes:
        method: A key of `METHODS`.
        hyperparameters: The hyperparameters that the user chose.
    """

    method: str
    hyperparameters: Mapping[str, object]

    @property
    def definition(self) -> str:
        """A text that changes with the method, its settings and the package's version."""
        settings = json.dumps(as_plain(self.hyperparameters), sort_keys=True)
        return f"hydroenv {version('hydroenv')}: {self.method} {settings}"

    def plan(self, id: str, config: Config, budget: int, seed: int) -> Plan:
        """Return the checked training, or raise if the method cannot work within the budget."""
        plan = Plan.of(id, config, self.method, seed, {**self.hyperparameters, "steps": budget})
        if "rollout_steps" in plan.settings:
            first_update = plan.hyperparameters.rollout_steps * plan.hyperparameters.num_envs
            if budget < first_update:
                raise InputError(f"steps must be at least {first_update:,}, for one update.")
        return plan


@dataclass(frozen=True)
class OwnMethod:
    """A user's function."""

    function: MethodFunction

    @cached_property
    def definition(self) -> str:
        """A text that changes with the function's code."""
        return f"function {code_key(self.function)}"


StudyMethod = BuiltInMethod | OwnMethod


def methods_by_name(methods: object) -> dict[str, StudyMethod]:
    """Return the checked methods, from one, from a list, or from a dictionary by name."""
    if isinstance(methods, Mapping) and "method" not in methods:
        named_choices = list(methods.items())
    else:
        choices = methods if isinstance(methods, list | tuple) else [methods]
        named_choices = [(_default_name(one), one) for one in choices]
    if not named_choices:
        raise InputError("methods must name at least one method.")

    by_name = {}
    for name, method_choice in named_choices:
        method = _checked_method(method_choice)
        _check_name(name)
        if name in by_name:
            raise InputError(
                f"Two methods are called {name!r}. Give methods as a dictionary, with a name for "
                "each."
            )
        by_name[name] = method
    return by_name


def _default_name(method: object) -> object:
    if isinstance(method, Mapping):
        return method.get("method")
    if isinstance(method, str):
        return method
    function = getattr(method, "func", method)  # A `functools.partial` has `func`.
    return getattr(function, "__name__", type(function).__name__)


def _check_name(name: object) -> None:
    is_text = isinstance(name, str) and name.strip() and name.isprintable()
    if not is_text or len(str(name)) > _LONGEST_NAME:
        raise InputError(
            f"A method's name must be one line of at most {_LONGEST_NAME} characters, not {name!r}."
        )
    if str(name).endswith(SHIPPED_SUFFIX):
        raise InputError(f"Only the shipped baselines have a name like {name!r}: choose another.")


def _checked_method(method: object) -> StudyMethod:
    if callable(method):
        _check_parameters(method)
        return OwnMethod(method)
    settings = dict(method) if isinstance(method, Mapping) else {"method": method}
    if "method" not in settings:
        raise InputError(f'The settings {settings} need a "method", such as "ppo".')
    name = choice("method", settings.pop("method"), METHODS)
    if "steps" in settings:
        raise InputError(f"The method {name} cannot have steps of its own: all share one budget.")
    for setting in settings:
        choice("hyperparameter", setting, [known for known in HYPERPARAMETERS if known != "steps"])
    return BuiltInMethod(name, settings)


def _check_parameters(function: MethodFunction) -> None:
    try:
        inspect.signature(function).bind("make_envs", "steps", "seed", "report")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The method {_default_name(function)!r} must take make_envs, steps, seed and report "
            f"({error})."
        ) from None
