"""The flags for an environment's keywords, and the `Config` that they give.

Every environment takes the settings of `Config`. A flow's function may take further keywords, such
as `same_sign`, which are called flow keywords here.
"""

import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypedDict, get_args, get_origin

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
from hydroenv.geometry.readers.openfoam import holds_mesh
from hydroenv.geometry.reading import dropped_axis
from hydroenv.io.keywords_file import read_keywords
from hydroenv.io.probes import read_probes
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.plain import as_plain
from hydroenv.spec.meshing import chosen_mesh
from hydroenv.spec.source import flow_maker
from hydroenv.starts.catalogue import START_NAMES


class Flag(TypedDict, total=False):
    """The keyword arguments of `ArgumentParser.add_argument` for one flag."""

    action: str
    choices: Sequence[str]
    const: str
    default: object
    help: str
    metavar: str | tuple[str, ...]
    nargs: int | str
    type: Callable[[str], object]


def flag_name(name: str) -> str:
    """Return the flag for a keyword's name, such as "--max-dt" for "max_dt"."""
    return f"--{name.replace('_', '-')}"


def _parse_mesh(text: str) -> str | Path:
    """Return the absolute path of a mesh that exists, or else the text, as a mesh's name."""
    path = Path(text)
    is_file = bool(path.suffix) and path.is_file()
    is_case = text not in ("coarse", "medium", "fine") and holds_mesh(path)
    return path.absolute() if is_file or is_case else text


def _parse_start(text: str) -> str | Path:
    """Return the absolute path of a checkpoint that exists, or else the text, as a start's name."""
    path = Path(text)
    return path.absolute() if text not in START_NAMES and path.is_file() else text


def _parse_numbers(text: str) -> float | list[float]:
    """Return one number, or a list if the text holds several with spaces between them."""
    try:
        numbers = [float(word) for word in text.split(" ")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None
    return numbers if len(numbers) > 1 else numbers[0]


# Together with --mesh, these flags give the arguments of a `Mesh`.
MESH_DETAIL_FLAGS: dict[str, Flag] = {
    "mesh_tags": {"type": Path, "metavar": "XDMF", "help": "a second file with the edges' tags"},
    "mesh_scale": {"type": float, "metavar": "FACTOR", "help": "multiplies the file's coordinates"},
    "mesh_shift": {
        "type": float,
        "nargs": 2,
        "metavar": ("X", "Y"),
        "help": "is added to the coordinates after scaling",
    },
    "mesh_boundaries": {
        "nargs": "+",
        "metavar": "NAME=GROUPS",
        "help": "the file's tags or names for the flow's boundaries, as in: inlet=3 cylinder=4,5",
    },
}
# How the words of a flag are parsed, by the type of its setting.
_FLAG_OF_TYPE: dict[object, Flag] = {
    str | None: {},
    int | None: {"type": int},
    float | None: {"type": float},
    bool | None: {"action": "store_true"},
    Numbers | None: {"type": _parse_numbers},
    Names | None: {"nargs": "+"},
    Observation | None: {"nargs": "+"},
    CostChoice | None: {"nargs": "+"},
    Probes | None: {"type": Path},
    MeshChoice | None: {"type": _parse_mesh},
    StartChoice | None: {"type": _parse_start},
}


def _flags_of_settings() -> dict[str, Flag]:
    """Return a flag for each setting that has a help text.

    A boolean setting gets a switch that turns it off, such as --no-spin-up.
    """
    flags: dict[str, Flag] = {"level": {"help": "easy, medium or hard"}}
    for name, setting in SETTINGS.items():
        if setting.metadata["help"] is None:
            continue
        flag = _FLAG_OF_TYPE[setting.type].copy()
        flag["help"] = setting.metadata["help"]
        if setting.metadata["metavar"]:
            flag["metavar"] = setting.metadata["metavar"]
        is_switch = "action" in flag
        flags[f"no_{name}" if is_switch else name] = flag
        if name == "mesh":
            flags |= MESH_DETAIL_FLAGS
    return flags


KEYWORD_FLAGS = _flags_of_settings()
"""The flags for the keywords that every environment takes, by their names in the arguments."""

LISTS_OF_NUMBERS = [
    name for name, flag in KEYWORD_FLAGS.items() if flag.get("type") is _parse_numbers
]
"""The names of the flags that take one number or several."""


def config_of(arguments: Namespace, spec: EnvSpec | None = None) -> Config:
    """Return the configuration that the flags give.

    The paths in it are absolute, because a trained policy stores them.

    Args:
        spec: The environment to configure; by default, the one that the command names.
    """
    keywords = _typed_keywords(arguments)
    if "cost" in keywords:
        keywords["cost"] = _parse_cost(keywords["cost"])

    mesh_details = {}
    for name in MESH_DETAIL_FLAGS:
        if name in keywords:
            mesh_details[name.removeprefix("mesh_")] = keywords.pop(name)
    if mesh_details:
        keywords["mesh"] = to_json(_mesh_with_details(keywords.get("mesh"), mesh_details))

    probes_file = keywords.pop("probes", None)
    keywords = {name: as_plain(value) for name, value in keywords.items()}
    config = Config.from_keywords(keywords | flow_keywords(arguments))
    keywords_file = getattr(arguments, "keywords", None)
    if keywords_file is not None:
        config = read_keywords(keywords_file).overridden_by(config)
    if probes_file is None:
        return config
    # The columns that a file of probes may have depend on whether the flow has a span.
    flow = flow_of(spec or find_spec(arguments.id), config)
    mesh = chosen_mesh(flow, config.mesh or next(iter(flow.meshes)))
    probes = read_probes(probes_file, bool(flow.span), lambda: dropped_axis(mesh))
    return replace(config, probes=probes)


def _typed_keywords(arguments: Namespace) -> dict[str, Any]:
    """Return the values of the keyword flags that were typed. A switch --no-X gives X=False."""
    keywords = {}
    switched_off = {}
    for name in KEYWORD_FLAGS:
        value = getattr(arguments, name, None)
        if name.startswith("no_"):
            if value:
                switched_off[name.removeprefix("no_")] = False
        elif value is not None:
            keywords[name] = value
    return keywords | switched_off


def is_function_cost(cost_words: list[str] | None) -> bool:
    """Return whether the words of --cost name a function, as MODULE:FUNCTION."""
    return any(":" in word for word in cost_words or [])


def _parse_cost(words: list[str]) -> object:
    """Return what the words of --cost give: an imported function, or the weights of quantities."""
    if is_function_cost(words) and len(words) == 1:
        try:
            return resolve_name(words[0])
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"Cannot import the cost {words[0]!r} ({error}): is it on PYTHONPATH?"
            ) from None

    weights = {}
    text = " ".join(words).strip(", ")
    for term in re.split(r"[,\s]+", text):
        name, equals_sign, weight = term.partition("=")
        if name in weights:
            raise InputError(f"--cost weighs {name!r} twice.")
        try:
            weights[name] = float(weight) if equals_sign else 1.0
        except ValueError:
            raise InputError(f"--cost takes weights like drag=1, not {term!r}.") from None
    return weights


def _mesh_with_details(file: object, details: Mapping[str, Any]) -> Mesh:
    """Return the mesh for the value of --mesh, and for the values of the flags --mesh-X by X."""
    if not isinstance(file, Path):
        first_detail = next(iter(details))
        raise InputError(f"--mesh-{first_detail} needs --mesh, with a file that exists.")
    boundaries = _parse_boundaries(details.get("boundaries", []))
    return Mesh(file, **{**details, "boundaries": boundaries})


def _parse_boundaries(entries: list[str]) -> dict[Label, list[Label]]:
    """Return the file's groups for each boundary, from entries such as "cylinder=4,5"."""
    boundaries: dict[Label, list[Label]] = {}
    for entry in entries:
        if not re.fullmatch(r"[^=]+=[^,]+(,[^,]+)*", entry):
            raise InputError(f"--mesh-boundaries takes entries like cylinder=4,5, not {entry!r}.")
        name, groups = entry.split("=", 1)
        labels = [_parse_label(group) for group in groups.split(",")]
        boundaries.setdefault(_parse_label(name), []).extend(labels)
    return boundaries


def _parse_label(text: str) -> Label:
    return int(text) if text.removeprefix("-").isdecimal() else text


def flow_keyword_defaults(spec: EnvSpec) -> dict[str, object]:
    """Return the default of each parameter of an environment's flow function.

    A parameter that takes a sequence, and whose default is None, gets an empty tuple. Its flag then
    takes several words.
    """
    defaults = {}
    for name, parameter in signature(flow_maker(spec.kwargs["flow"])).parameters.items():
        types = [get_origin(option) or option for option in get_args(parameter.annotation)]
        takes_sequence = any(option in (Sequence, list, tuple) for option in types)
        is_optional_sequence = parameter.default is None and takes_sequence
        defaults[name] = () if is_optional_sequence else parameter.default
    return defaults


def flow_keyword_flag(default: object) -> Flag:
    """Return the flag for a flow keyword. Its value stays text until `flow_keywords` reads it."""
    help_text = f"default: {default}".replace("%", "%%")
    if isinstance(default, bool):
        return Flag(
            help=help_text, nargs="?", const="true", type=str.lower, choices=["true", "false"]
        )
    if isinstance(default, list | tuple):
        return Flag(help=help_text if default else "several values", nargs="+")
    return Flag(help=help_text)


def flow_keywords(arguments: Namespace) -> dict[str, object]:
    """Return the values of the flow keywords that were typed as flags."""
    keywords: dict[str, object] = {}
    for name, default in getattr(arguments, "flow_keyword_defaults", {}).items():
        typed = getattr(arguments, name)
        if isinstance(typed, list):
            first_default = next(iter(default), None)
            keywords[name] = [_parse_like_default(name, word, first_default) for word in typed]
        elif typed is not None:
            keywords[name] = _parse_like_default(name, typed, default)
    return keywords


def _parse_like_default(name: str, word: str, default: object) -> object:
    """Convert a word to the kind of a keyword's default: text, a boolean or a number.

    With a default of any other kind, such as None, the word becomes a number if it reads as one.
    """
    if isinstance(default, str):
        return word
    if isinstance(default, bool):
        return word.lower() == "true"
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(word)
    if isinstance(default, int | float):
        raise InputError(f"{flag_name(name)} takes a number, not {word!r}.")
    return word
