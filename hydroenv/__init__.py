"""Gymnasium environments for controlling fluid flows. Importing this registers their ids.

The names below and the modules `shapes`, `wrappers`, `sb3`, `torch`, `torchrl` and `pettingzoo` are
public. All else is private.
"""

import importlib as _importlib
from importlib.metadata import version as _version
from types import ModuleType as _ModuleType

from hydroenv.analysis.model import LinearModel, linear_model
from hydroenv.checking.check import check
from hydroenv.checking.report import Report
from hydroenv.control.pd import PDController
from hydroenv.envs.loading import load_checkpoint
from hydroenv.envs.registry import get_flow, prepare, register
from hydroenv.envs.registry import register_built_in_flows as _register_built_in_flows
from hydroenv.evaluation.protocol import evaluate
from hydroenv.evaluation.result import Evaluation
from hydroenv.geometry.around.request import mesh_around
from hydroenv.geometry.mesh import Mesh
from hydroenv.policies.shipped import load_policy
from hydroenv.runtime.cache import clear_cache
from hydroenv.runtime.errors import (
    HydroenvError,
    InputError,
    InstallationError,
    SolverError,
    SolverWarning,
)
from hydroenv.spec.agents import Agents
from hydroenv.spec.body import Body, Spring
from hydroenv.spec.flow import Flow
from hydroenv.spec.heat import Heat
from hydroenv.spec.inputs import Actuator, Disturbance, Noise
from hydroenv.spec.measure import Measure
from hydroenv.spec.scales import Scales
from hydroenv.spec.span import Span
from hydroenv.studies.dataset import dataset
from hydroenv.studies.results import Study
from hydroenv.studies.study import study
from hydroenv.training.loop import TrainingResult
from hydroenv.training.train import train

__all__ = [
    "Actuator",
    "Agents",
    "Body",
    "Disturbance",
    "Evaluation",
    "Flow",
    "Heat",
    "HydroenvError",
    "InputError",
    "InstallationError",
    "LinearModel",
    "Measure",
    "Mesh",
    "Noise",
    "PDController",
    "Report",
    "Scales",
    "SolverError",
    "SolverWarning",
    "Span",
    "Spring",
    "Study",
    "TrainingResult",
    "check",
    "clear_cache",
    "dataset",
    "evaluate",
    "get_flow",
    "linear_model",
    "load_checkpoint",
    "load_policy",
    "mesh_around",
    "prepare",
    "register",
    "study",
    "train",
]

__version__ = _version("hydroenv")

_register_built_in_flows()


def __getattr__(name: str) -> _ModuleType:
    """Import a public module when it is first used, as these modules are slow to import."""
    if name in ("pettingzoo", "sb3", "shapes", "torch", "torchrl", "wrappers"):
        return _importlib.import_module(f"hydroenv.{name}")
    raise AttributeError(f"module 'hydroenv' has no attribute {name!r}")
