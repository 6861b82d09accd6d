"""The environment's keywords as flags."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from hydroenv.flows import flow_maker
from hydroenv.flows.flow import Flow
from hydroenv.geometry.mesh import Label, Mesh, to_json
from hydroenv.runtime.errors import InputError
from hydroenv.starts.catalogue import START_NAMES

Keywords = dict[str, Any]


def _mesh(text: str) -> str | Path:
    return Path(text).absolute() if Path(text).suffix and Path(text).is_file() else text


def _start(text: str) -> str | Path:
    return Path(text).absolute() if text not in START_NAMES and Path(text).is_file() else text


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
    "reynolds": {"type": float, "help": "the Reynolds number"},
    **MESH_FLAGS,
    "engine": {"help": "compiled or firedrake"},
    "precision": {"help": "double or single"},
    "action_interval": {"type": float, "help": "simulated time per action"},
    "max_dt": {"type": float, "help": "a cap on the time step"},
    "max_substeps": {"type": int, "help": "the guard's budget per action"},
    "observation": {"nargs": "+", "metavar": "SENSOR", "help": "such as: control velocity"},
    "start": {"type": _start, "help": "developed, steady, rest, or a checkpoint"},
    "perturbation": {"type": float, "help": "the size of a disturbance of the start"},
    "lift_weight": {"type": float, "help": "the weight of |lift| in the cost"},
    "control_weight": {"type": float, "help": "the weight of the squared control in the cost"},
    "num_threads": {"type": int, "help": "threads that share a batch"},
}


def keywords_of(arguments: Namespace) -> Keywords:
    """Those that were given. A file's path is absolute, as a policy remembers it."""
    given = {k: v for k, v in vars(arguments).items() if k in KEYWORD_FLAGS and v is not None}
    details = {k.removeprefix("mesh_"): given.pop(k) for k in [*given] if k.startswith("mesh_")}
    if details:
        if not isinstance(given.get("mesh"), Path):
            raise InputError(f"--mesh-{next(iter(details))} needs --mesh, with a file that exists.")
        details["boundaries"] = _boundaries(details.get("boundaries", []))
        given["mesh"] = to_json(Mesh(given["mesh"], **details))
    return {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}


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


def usual_flow(spec: EnvSpec) -> Flow:
    return flow_maker(spec.kwargs["flow"])()
