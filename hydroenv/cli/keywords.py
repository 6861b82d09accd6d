"""The environment's keywords as flags."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from hydroenv.flows import flow_maker
from hydroenv.flows.flow import Flow
from hydroenv.starts.catalogue import START_NAMES

Keywords = dict[str, Any]


def _mesh(text: str) -> str | Path:
    return Path(text).absolute() if Path(text).suffix and Path(text).is_file() else text


def _start(text: str) -> str | Path:
    return Path(text).absolute() if text not in START_NAMES and Path(text).is_file() else text


KEYWORD_FLAGS: dict[str, dict[str, Any]] = {
    "reynolds": {"type": float, "help": "the Reynolds number"},
    "mesh": {"type": _mesh, "help": "coarse, medium, fine, or a Gmsh file"},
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
    return {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}


def usual_flow(spec: EnvSpec) -> Flow:
    return flow_maker(spec.kwargs["flow"])()
