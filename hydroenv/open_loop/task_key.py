"""The part of a configuration that decides what an action signal is worth, and its key."""

import json
from dataclasses import MISSING, Field, fields, replace
from typing import Any

from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.fem.physics import Physics
from hydroenv.open_loop.fingerprint import fingerprint
from hydroenv.runtime.cache import digest, rounded
from hydroenv.spec.flow import Flow

# These settings change what is observed or how the flow is computed, but not the task's cost.
_IRRELEVANT_SETTINGS = (
    "observation",
    "probes",
    "quantities",
    "agents",
    "reward_baseline",
    "perturbation",
    "refine",
    "max_dt",
    "comm",
    "render_mode",
    "render_options",
)
_IRRELEVANT_FLOW_FIELDS = ("observation", "probes", "agents", "window", "aliases")
# The key takes these from the `Physics` or the `Setup`, where they are arrays and numbers.
_RESOLVED_FLOW_FIELDS = (
    "meshes",
    "reynolds",
    "inflow",
    "force",
    "noise",
    "heat",
    "actuators",
    "disturbances",
    "patterns",
    "cost",
    "lift_weight",
    "control_weight",
    "action_interval",
    "start",
)


def search_config(id: str, config: Config) -> Config:
    """Return the configuration on which the signal for another configuration is searched.

    All the meshes that a flow lists pose one task, so the search runs on the default one. Any other
    mesh may have another geometry, and is kept.
    """
    setup = setup_of(id, config)
    config = config.without(*_IRRELEVANT_SETTINGS)
    if isinstance(config.mesh, str) and config.mesh in setup.flow.meshes:
        config = config.without("mesh")
    if config.engine == "firedrake":  # It has neither batches that pay nor single precision.
        config = config.without("engine")
    return replace(config, precision="single")


def setup_of(id: str, config: Config) -> Setup:
    """Return a configuration, resolved for the flow of an id."""
    return Setup.of(find_spec(id).kwargs["flow"], config)


def task_key(setup: Setup) -> str:
    """Return a key of the physics, mesh, actuators, cost and starts. It is alike on any machine.

    Raises:
        OpaqueError: If the cost, a disturbance or a start could change without changing the key.
    """
    flow = setup.flow
    physics = Physics.of(flow, setup.mesh, setup.reynolds[0])
    cost = setup.task.cost
    if not callable(cost):
        cost = {name: weight for name, weight in cost.items() if weight}
    settings = {
        "reynolds": setup.reynolds,
        "action_interval": setup.action_interval,
        "start": setup.start,
        "spin_up": setup.spin_up,
        "cost": cost,
        "actuators": [
            (control.variable, control.limit, control.lag) for control in physics.controls
        ],
        "disturbances": [(entry.acts_on, entry.signal) for entry in flow.disturbances],
        "flow": _other_flow_fields(flow),
    }
    arrays = [rounded(pattern) for pattern in physics.patterns]
    for disturbance in physics.disturbances:
        arrays += [rounded(disturbance.prescribed), rounded(disturbance.source)]
    described = json.dumps(fingerprint(settings))
    return digest(physics.solution_key, physics.actuation_key, described, *arrays)


def _other_flow_fields(flow: Flow) -> dict[str, object]:
    """Return a flow's remaining fields. Defaults are left out, so a new field changes no key."""
    skipped = (*_IRRELEVANT_FLOW_FIELDS, *_RESOLVED_FLOW_FIELDS)
    return {
        field.name: getattr(flow, field.name)
        for field in fields(flow)
        if field.name not in skipped and not _is_default(field, getattr(flow, field.name))
    }


def _is_default(field: Field[Any], value: object) -> bool:
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return default is not MISSING and fingerprint(value) == fingerprint(default)
