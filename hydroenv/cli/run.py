"""`hydroenv run`: one episode under some controller, measured and, if asked, kept."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.analysis.shedding import Shedding
from hydroenv.cli.keywords import config_of
from hydroenv.cli.outputs import keeps_anything, kept_run, picture_config
from hydroenv.cli.rollout import Trace, no_control, random_control, roll_out
from hydroenv.config.config import Config
from hydroenv.control.laws import Controller
from hydroenv.control.pd import PDController
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.envs.single import FlowEnv
from hydroenv.policies.policy import Policy
from hydroenv.runtime.checks import choice, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import evaluation_time

CONTROLLERS = ("none", "random", "pd")

_SENSOR_OF = {"drag": "forces", "lift": "forces", "u": "velocity", "v": "velocity", "p": "pressure"}
_SENSOR_OF |= {"T": "temperature", "w": "velocity", "u'": "fluctuation", "v'": "fluctuation"}
_SENSOR_OF |= {f"vorticity-{axis}": "vorticity" for axis in "xyz"}
_SENSOR_OF |= {name: name for name in ("shear", "torque", "vorticity", "control")}
_SENSOR_OF |= {name: name for name in ("displacement", "body_velocity")}
_SHORTEST_WINDOW = 16  # In default intervals. A shorter one shows only the actions' jitter.
_COARSEST_SAMPLING = 2  # In default intervals. Past it, a signal read once an action may alias.


def run(arguments: Namespace) -> None:
    spec = find_spec(arguments.id)
    config = config_of(arguments).overridden_by(picture_config(arguments))
    duration = None if arguments.time is None else number("--time", arguments.time)
    env, controller = _controlled(spec, arguments, config)
    arguments.time = duration or evaluation_time(batch_of(env).setup.flow)
    if keeps_anything(arguments):
        trace = kept_run(spec, env, controller, arguments)
    else:
        trace = roll_out(env, controller, arguments.time, arguments.seed, "Running")
    _report(trace.last_half(), env)


def _environment(spec: EnvSpec, config: Config) -> FlowEnv:
    """Make an environment without wrappers, and so without a limit to its episode."""
    env = FlowEnv(**spec.kwargs, **config.to_keywords())
    env.spec = spec
    return env


def _report(trace: Trace, env: FlowEnv) -> None:
    interval, default_interval = env.action_interval, batch_of(env).setup.flow.action_interval
    figures, (objective, signal) = Shedding.of(trace.objective, trace.signal, interval), trace.names
    print(f"from time {trace.time[0] - interval:g} to {trace.time[-1]:g}")
    print(f"mean {objective}: {figures.mean:.5g}")
    for name, values in trace.further.items():
        print(f"mean {name}: {values.mean():.5g}")
    if interval > _COARSEST_SAMPLING * default_interval:
        print(f"{signal} amplitude and Strouhal number: none (the action interval is too long)")
        return
    print(f"{signal} amplitude: {figures.amplitude:.4f}")
    if len(trace.time) * interval < _SHORTEST_WINDOW * default_interval:
        print("Strouhal number: none (the window is too short: raise --time)")
    elif np.isnan(figures.strouhal):
        causes = "it does not oscillate, or the window is too short"
        print(f"Strouhal number: none (the {signal} shows fewer than two periods: {causes})")
    else:
        print(f"Strouhal number: {figures.strouhal:.4f}")


def _controlled(spec: EnvSpec, arguments: Namespace, config: Config) -> tuple[FlowEnv, Controller]:
    pd = {name: vars(arguments)[name] for name in ("kp", "kd", "sensor", "filter_time")}
    pd = {name: value for name, value in pd.items() if value is not None}
    if (arguments.policy == "pd") != bool(pd) or (pd and not {"kp", "kd"} & set(pd)):
        raise InputError("--policy pd needs --kp or --kd, and its flags need --policy pd.")
    if arguments.policy not in CONTROLLERS:
        return _saved_policy(arguments.policy, spec, config)
    if "sensor" in pd:
        symbol = choice("sensor", re.sub(r"_\d+$", "", pd["sensor"]), _SENSOR_OF)
        config = replace(config, observation=config.observation or _SENSOR_OF[symbol])
    env = _environment(spec, config)
    if pd:
        gains = {gain: np.squeeze(pd.get(gain, 0)) for gain in ("kp", "kd")}
        return env, PDController(env, **pd | gains)
    if arguments.policy == "random":
        return env, random_control(env, arguments.seed)
    return env, no_control(env)


def _saved_policy(path: Path, spec: EnvSpec, changes: Config) -> tuple[FlowEnv, Controller]:
    policy = Policy.load(path)
    if policy.env_id != spec.id:
        raise InputError(f"The policy '{path}' is for {policy.env_id}, not {spec.id}.")
    env = _environment(spec, replace(policy.config, precision="double").overridden_by(changes))
    policy.check_fits(env.observation_space, env.action_space, f"The policy '{path}'")
    return env, policy
