"""The environment's keywords as flags."""

import re
from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gymnasium.envs.registration import EnvSpec

from hydroenv.config.config import (
    SETTINGS,
    Config,
    CostChoice,
    MeshChoice,
    Names,
    Numbers,
    Observation,
    Probes,
    StartChoice,
)
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.geometry.mesh import Label, Mesh, to_json
from hydroenv.io.probes import read_probes
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.plain import as_plain
from hydroenv.spec.source import flow_maker
from hydroenv.starts.catalogue import START_NAMES

Flag = dict[str, Any]
"""The arguments of `ArgumentParser.add_argument`."""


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


# With --mesh, these give a `Mesh`.
MESH_DETAIL_FLAGS: dict[str, Flag] = {
    "mesh_scale": {"type": float, "metavar": "FACTOR", "help": "multiplies the file's coordinates"},
    "mesh_shift": {"type": float, "nargs": 2, "metavar": ("X", "Y"), "help": "is then added"},
    "mesh_boundaries": {
        "nargs": "+",
        "metavar": "NAME=GROUPS",
        "help": "the file's tags or names for the flow's boundaries, as in: inlet=3 cylinder=4,5",
    },
}
# How the words of a flag are read, by the type of its setting.
_FLAG_OF_TYPE: dict[object, Flag] = {
    str | None: {},
    int | None: {"type": int},
    float | None: {"type": float},
    bool | None: {"action": "store_true"},
    Numbers | None: {"type": _numbers},
    Names | None: {"nargs": "+"},
    Observation | None: {"nargs": "+"},
    CostChoice | None: {"nargs": "+"},
    Probes | None: {"type": Path},
    MeshChoice | None: {"type": _mesh},
    StartChoice | None: {"type": _start},
}


def _flags_of_settings() -> dict[str, Flag]:
    """Return a flag for each setting that has a help. A switch turns its setting off."""
    flags: dict[str, Flag] = {"level": {"help": "easy, medium or hard"}}
    for name, setting in SETTINGS.items():
        if setting.metadata["help"] is None:
            continue
        flag = _FLAG_OF_TYPE[setting.type] | {"help": setting.metadata["help"]}
        if setting.metadata["metavar"]:
            flag["metavar"] = setting.metadata["metavar"]
        flags[f"no_{name}" if "action" in flag else name] = flag
        if name == "mesh":
            flags |= MESH_DETAIL_FLAGS
    return flags


KEYWORD_FLAGS = _flags_of_settings()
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


def config_of(arguments: Namespace, spec: EnvSpec | None = None) -> Config:
    """Return the configuration that the flags give, for a flow that is by default the command's.

    A file's path is absolute, as a policy remembers it.
    """
    typed = {name: getattr(arguments, name, None) for name in KEYWORD_FLAGS}
    keywords = {name: value for name, value in typed.items() if value is not None}
    for switch in [name for name in keywords if name.startswith("no_")]:
        if keywords.pop(switch):
            keywords[switch.removeprefix("no_")] = False
    if "cost" in keywords:
        keywords["cost"] = _cost(keywords["cost"])
    details = {
        name.removeprefix("mesh_"): keywords.pop(name)
        for name in MESH_DETAIL_FLAGS
        if name in keywords
    }
    if details:
        if not isinstance(keywords.get("mesh"), Path):
            raise InputError(f"--mesh-{next(iter(details))} needs --mesh, with a file that exists.")
        details["boundaries"] = _boundaries(details.get("boundaries", []))
        keywords["mesh"] = to_json(Mesh(keywords["mesh"], **details))

    probes_file = keywords.pop("probes", None)
    keywords = {name: as_plain(value) for name, value in keywords.items()}
    config = Config.from_keywords(keywords | own_keywords(arguments))
    if probes_file is None:
        return config
    flow = flow_of(spec or find_spec(arguments.id), config)
    return replace(config, probes=read_probes(probes_file, in_span=bool(flow.span)))


def own_keywords(arguments: Namespace) -> dict[str, object]:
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
