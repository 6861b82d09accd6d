"""The environment's keywords as flags."""

import re
from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.probes import read_probes
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.flows import flow_maker
from hydroenv.geometry.mesh import Label, Mesh, to_json
from hydroenv.runtime.errors import InputError
from hydroenv.starts.catalogue import START_NAMES

Keywords = dict[str, Any]


def _mesh(text: str) -> str | Path:
    return Path(text).absolute() if Path(text).suffix and Path(text).is_file() else text


def _start(text: str) -> str | Path:
    return Path(text).absolute() if text not in START_NAMES and Path(text).is_file() else text


def _numbers(text: str) -> float | list[float]:
    try:
        numbers = [float(word) for word in text.split(" ")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None
    return numbers if len(numbers) > 1 else numbers[0]


MESH_FLAGS: dict[str, dict[str, Any]] = {
    "mesh": {"type": _mesh, "help": "coarse, medium, fine, or a file"},
    "mesh_scale": {"type": float, "metavar": "FACTOR", "help": "multiplies the file's coordinates"},
    "mesh_shift": {"type": float, "nargs": 2, "metavar": ("X", "Y"), "help": "is then added"},
    "mesh_boundaries": {
        "nargs": "+",
        "metavar": "NAME=GROUPS",
        "help": "the file's tags or names for the flow's boundaries, as in: inlet=3 cylinder=4,5",
    },
}
KEYWORD_FLAGS: dict[str, dict[str, Any]] = {
    "level": {"help": "easy, medium or hard"},
    "reynolds": {"type": _numbers, "help": "the Reynolds number, or several to draw from"},
    **MESH_FLAGS,
    "engine": {"help": "compiled, firedrake or torch"},
    "device": {"help": "PyTorch's, such as cuda; it chooses the torch engine"},
    "precision": {"help": "double or single"},
    "action_interval": {"type": float, "help": "simulated time per action"},
    "max_dt": {"type": float, "help": "a cap on the time step"},
    "max_substeps": {"type": int, "help": "the guard's budget per action"},
    "observation": {"nargs": "+", "metavar": "SENSOR", "help": "such as: control velocity"},
    "probes": {"type": Path, "metavar": "CSV", "help": "a file with the sensors' x, y and any z"},
    "actuator_limit": {"type": _numbers, "help": "one for all actuators, or one for each"},
    "actuator_lag": {"type": _numbers, "help": "the same"},
    "start": {"type": _start, "help": "developed, attractor, steady, rest, or a checkpoint"},
    "no_spin_up": {"action": "store_true", "help": "never compute the developed flow"},
    "perturbation": {"type": float, "help": "the size of a disturbance of the start"},
    "cost": {"nargs": "+", "help": "weights, as in: drag=1 power=1; or MODULE:FUNCTION"},
    "quantities": {"nargs": "+", "metavar": "NAME", "help": "to report too, such as: torque power"},
    "lift_weight": {"type": float, "help": "the weight of |lift| in the cost"},
    "control_weight": {"type": float, "help": "the weight of the squared control in the cost"},
    "num_threads": {"type": int, "help": "threads that share a batch, or a large mesh"},
}
LISTS_OF_NUMBERS = [name for name, flag in KEYWORD_FLAGS.items() if flag.get("type") is _numbers]


def own_flags(spec: EnvSpec) -> dict[str, dict[str, Any]]:
    """One for each keyword of a flow's function. Its value stays text until it is used."""
    flags = {}
    for name, default in own_defaults(spec).items():
        flag: dict[str, Any] = {"help": f"default: {default}".replace("%", "%%")}
        if isinstance(default, bool):
            flag |= {"nargs": "?", "const": "true", "type": str.lower, "choices": ["true", "false"]}
        flags[name] = flag | ({"nargs": "+"} if isinstance(default, list | tuple) else {})
    return flags


def names_function(cost: list[str] | None) -> bool:
    return any(":" in word for word in cost or [])


def keywords_of(arguments: Namespace, spec: EnvSpec | None = None) -> Keywords:
    """Those that were given, for a flow that is by default the command's. A file's path is
    absolute, as a policy remembers it."""
    given = {k: v for k, v in vars(arguments).items() if k in KEYWORD_FLAGS and v is not None}
    if given.pop("no_spin_up", False):
        given["spin_up"] = False
    if "cost" in given:
        given["cost"] = _cost(given["cost"])
    given |= own_keywords(arguments)
    if "probes" in given:
        flow = flow_of(spec or find_spec(arguments.id), given)
        given["probes"] = read_probes(given["probes"], in_span=bool(flow.span))
    details = {k[len("mesh_") :]: given.pop(k) for k in MESH_FLAGS if k != "mesh" and k in given}
    if details:
        if not isinstance(given.get("mesh"), Path):
            raise InputError(f"--mesh-{next(iter(details))} needs --mesh, with a file that exists.")
        details["boundaries"] = _boundaries(details.get("boundaries", []))
        given["mesh"] = to_json(Mesh(given["mesh"], **details))
    return {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}


def own_keywords(arguments: Namespace) -> Keywords:
    """Return those of the flow's function that were given."""
    defaults = vars(arguments).get("own_defaults", {})
    typed = {name: getattr(arguments, name) for name in defaults}
    return {k: _own_value(k, text, defaults[k]) for k, text in typed.items() if text is not None}


def own_defaults(spec: EnvSpec) -> dict[str, Any]:
    parameters = signature(flow_maker(spec.kwargs["flow"])).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def _own_value(name: str, typed: str | list[str], default: Any) -> Any:
    """Of the kind of the keyword's default."""
    if isinstance(typed, list):
        return [_own_value(name, word, next(iter(default), None)) for word in typed]
    if isinstance(default, bool | str):
        return typed if isinstance(default, str) else typed.lower() == "true"
    for kind in (int, float):
        with suppress(ValueError):
            return kind(typed)
    if isinstance(default, int | float):
        raise InputError(f"--{name.replace('_', '-')} takes a number, not {typed!r}.")
    return typed


def _cost(words: list[str]) -> Any:
    if names_function(words) and len(words) == 1:
        try:
            return resolve_name(words[0])
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"Cannot import the cost {words[0]!r} ({error}): is it on PYTHONPATH?"
            ) from None
    weights = {}
    for word in re.split(r"[,\s]+", " ".join(words).strip(", ")):
        name, has_weight, weight = word.partition("=")
        if name in weights:
            raise InputError(f"--cost weighs {name!r} twice.")
        try:
            weights[name] = float(weight) if has_weight else 1.0
        except ValueError:
            raise InputError(f"--cost takes weights like drag=1, not {word!r}.") from None
    return weights


def _boundaries(entries: list[str]) -> dict[Label, list[Label]]:
    boundaries: dict[Label, list[Label]] = {}
    for entry in entries:
        if not re.fullmatch(r"[^=]+=[^,]+(,[^,]+)*", entry):
            raise InputError(f"--mesh-boundaries takes entries like cylinder=4,5, not {entry!r}.")
        name, groups = entry.split("=", 1)
        boundaries.setdefault(_label(name), []).extend(map(_label, groups.split(",")))
    return boundaries


def _label(text: str) -> Label:
    return int(text) if text.removeprefix("-").isdecimal() else text
