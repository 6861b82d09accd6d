"""`--policy pd`: a PD controller from the flags of a command that runs a policy."""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.config.config import Config
from hydroenv.control.pd import PDController
from hydroenv.envs.registry import flow_of
from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow

# For each signal that --sensor may name, the sensor that puts it into the observation.
_SENSOR_OF_SIGNAL = {
    "drag": "forces",
    "lift": "forces",
    "u": "velocity",
    "v": "velocity",
    "p": "pressure",
    "T": "temperature",
    "w": "velocity",
    "u'": "fluctuation",
    "v'": "fluctuation",
    "vorticity-x": "vorticity",
    "vorticity-y": "vorticity",
    "vorticity-z": "vorticity",
    "shear": "shear",
    "torque": "torque",
    "vorticity": "vorticity",
    "control": "control",
    "displacement": "displacement",
    "body_velocity": "body_velocity",
}


def add_flags(parser: ArgumentParser) -> None:
    """Add the controller's flags."""
    group = parser.add_argument_group("for --policy pd, whose action is -(kp y + kd dy/dt)")
    add = group.add_argument
    add("--kp", type=float, nargs="+", help="the proportional gain, or one for each actuator")
    add("--kd", type=float, nargs="+", help="the derivative gain, or one for each; default: 0")
    add(
        "--sensor",
        nargs="+",
        help="the signal y, such as lift or v_4; or one for each actuator, as a list or as v for "
        "all the probes; default: the last entry of the observation",
    )
    add(
        "--filter-time",
        type=float,
        help="the time constant of the filter on dy/dt; default: the action interval",
    )


def is_requested(arguments: Namespace) -> bool:
    """Return whether the policy is pd. Raise if it lacks a gain, or if another has its flags."""
    has_gain = arguments.kp is not None or arguments.kd is not None
    has_flag = has_gain or arguments.sensor is not None or arguments.filter_time is not None
    is_pd = arguments.policy == "pd"
    if (is_pd and not has_gain) or (has_flag and not is_pd):
        raise InputError("--policy pd needs --kp or --kd, and its flags need --policy pd.")
    return is_pd


def config_and_controller(
    spec: EnvSpec, arguments: Namespace, config: Config
) -> tuple[Config, PDController]:
    """Return the keywords under which the controller's signals are observed, and the controller.

    The task keeps its own sensors if they serve.
    """
    signals = arguments.sensor or []
    env = FlowEnv(**spec.kwargs, **config.to_keywords())
    observed = {*env.observation_names, *map(_without_index, env.observation_names)}
    if config.observation is None and not observed.issuperset(signals):
        flow = flow_of(spec, config)
        sensors = dict.fromkeys(_sensor_of(signal, flow) for signal in signals)
        config = replace(config, observation=list(sensors))
        env = FlowEnv(**spec.kwargs, **config.to_keywords())
    controller = PDController(
        env,
        kp=np.squeeze(arguments.kp or 0),
        kd=np.squeeze(arguments.kd or 0),
        sensor=signals[0] if len(signals) == 1 else signals,
        filter_time=arguments.filter_time,
    )
    return config, controller


def _sensor_of(entry: str, flow: Flow) -> str:
    """Return the sensor that puts a named entry into the observation."""
    for name in (entry, re.sub(r"_[uvw]$", "", entry)):  # "tip_u" is a component of "tip".
        if name in flow.measures:
            return name
    sensor_of_signal = _SENSOR_OF_SIGNAL | {name: name for name in flow.measures}
    return sensor_of_signal[choice("sensor", _without_index(entry), sensor_of_signal)]


def _without_index(entry: str) -> str:
    """Return an entry's name without its probe's number: "v_4" gives "v"."""
    return re.sub(r"_\d+$", "", entry)
