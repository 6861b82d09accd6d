"""`hydroenv run`: one episode under a controller, with its statistics and optional files."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.analysis.shedding import Shedding
from hydroenv.cli.folders import name_tuned_mesh
from hydroenv.cli.keywords import config_of
from hydroenv.cli.outputs import render_config, requests_output, run_with_outputs
from hydroenv.cli.rollout import Trace, no_control, random_control, roll_out
from hydroenv.config.config import Config
from hydroenv.control.laws import Controller
from hydroenv.control.pd import PDController
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.envs.single import FlowEnv
from hydroenv.evaluation.runs import MakeController
from hydroenv.open_loop import open_loop_signal
from hydroenv.policies.policy import Policy
from hydroenv.runtime.checks import choice, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow, action_interval_of, check_actuated, evaluation_time
from hydroenv.spec.objective import linear_signals
from hydroenv.spec.scales import decimals_for

CONTROLLERS = ("none", "random", "pd", "open-loop")
"""The values of --policy that are not paths."""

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

# Both limits are in units of the flow's default action interval.
_SHORTEST_WINDOW = 16  # A shorter window shows only the jitter of the actions.
_LONGEST_INTERVAL = 2  # At a longer interval, a signal that is read once an action may alias.


def run(arguments: Namespace) -> None:
    """Run one episode, write the files that are asked for, and print the last half's statistics."""
    spec = find_spec(arguments.id)
    config = config_of(arguments).overridden_by(render_config(arguments))
    if arguments.time is not None:
        arguments.time = number("--time", arguments.time)
    env, controller = _make_env_and_controller(spec, arguments, config)
    if arguments.time is None:  # It is set in the arguments, so that the run record holds it.
        arguments.time = evaluation_time(batch_of(env).setup.flow)
    name_tuned_mesh(arguments, batch_of(env).setup)

    if requests_output(arguments):
        trace = run_with_outputs(spec, env, controller, arguments)
    else:
        trace = roll_out(env, controller, arguments.time, arguments.seed, "Running")
    _print_statistics(trace.last_half(), env)


def _make_env_and_controller(
    spec: EnvSpec, arguments: Namespace, config: Config
) -> tuple[FlowEnv, Controller]:
    """Make both together, because a controller may decide what the environment observes."""
    _check_pd_flags(arguments)
    if arguments.policy not in CONTROLLERS:
        return _make_env_and_saved_policy(spec, arguments.policy, config)
    if arguments.policy == "pd":
        return _make_env_and_pd_controller(spec, arguments, config)
    env = _make_env(spec, config)
    if arguments.policy == "random":
        check_actuated(batch_of(env).setup.flow, "Random control")
        return env, random_control(env, arguments.seed)
    if arguments.policy == "open-loop":
        make_controller: MakeController = open_loop_signal(spec.id, config).controller
        batch_controller = make_controller(env)  # It takes the environment as a batch of one.
        return env, lambda observation: batch_controller(observation)[0]
    return env, no_control(env)


def _check_pd_flags(arguments: Namespace) -> None:
    has_gain = arguments.kp is not None or arguments.kd is not None
    has_pd_flag = has_gain or arguments.sensor is not None or arguments.filter_time is not None
    is_pd = arguments.policy == "pd"
    if (is_pd and not has_gain) or (has_pd_flag and not is_pd):
        raise InputError("--policy pd needs --kp or --kd, and its flags need --policy pd.")


def _make_env_and_pd_controller(
    spec: EnvSpec, arguments: Namespace, config: Config
) -> tuple[FlowEnv, Controller]:
    if arguments.sensor is not None:
        sensor = _sensor_of(arguments.sensor, flow_of(spec, config))
        config = replace(config, observation=config.observation or sensor)
    env = _make_env(spec, config)
    controller = PDController(
        env,
        kp=np.squeeze(arguments.kp or 0),
        kd=np.squeeze(arguments.kd or 0),
        sensor=arguments.sensor,
        filter_time=arguments.filter_time,
    )
    return env, controller


def _sensor_of(entry: str, flow: Flow) -> str:
    """Return the sensor that puts a named entry into the observation."""
    for name in (entry, re.sub(r"_[uvw]$", "", entry)):  # "tip_u" is a component of "tip".
        if name in flow.measures:
            return name
    without_index = re.sub(r"_\d+$", "", entry)  # "v_4" gives "v".
    sensor_of_signal = _SENSOR_OF_SIGNAL | {name: name for name in flow.measures}
    return sensor_of_signal[choice("sensor", without_index, sensor_of_signal)]


def _make_env_and_saved_policy(
    spec: EnvSpec, path: Path, overrides: Config
) -> tuple[FlowEnv, Controller]:
    """Load a policy, and make the environment that it was trained on, but in double precision."""
    policy = Policy.load(path)
    if policy.env_id != spec.id:
        raise InputError(f"The policy '{path}' is for {policy.env_id}, not {spec.id}.")
    config = replace(policy.config, precision="double").overridden_by(overrides)
    env = _make_env(spec, config)
    policy.check_fits(env.observation_space, env.action_space, f"The policy '{path}'")
    return env, policy


def _make_env(spec: EnvSpec, config: Config) -> FlowEnv:
    """Make an environment without wrappers, and so without a time limit."""
    env = FlowEnv(**spec.kwargs, **config.to_keywords())
    env.spec = spec
    return env


def _print_statistics(trace: Trace, env: FlowEnv) -> None:
    """Print the means, and the signal's amplitude and Strouhal number where they are reliable."""
    interval = env.action_interval
    batch = batch_of(env)
    default_interval = action_interval_of(batch.setup.flow)
    signal = trace.names.signal
    signal_unit = batch.simulations.first.task.measured.quantities[signal].unit
    scaled_interval = batch.setup.scaled_action_interval
    shedding = Shedding.of(trace.objective, trace.signal / signal_unit, scaled_interval)

    print(f"from time {trace.time[0] - interval:g} to {trace.time[-1]:g}")
    print(f"mean {trace.names.quantity}: {shedding.mean:.5g}")
    for name, values in trace.other_means.items():
        print(f"mean {name}: {values.mean():.5g}")
    is_linear = signal in linear_signals(batch.setup.flow)
    frequency = "Strouhal number" if is_linear else f"{signal} frequency times L/U"
    if interval > _LONGEST_INTERVAL * default_interval:
        print(f"{signal} amplitude and {frequency}: none (the action interval is too long)")
        return

    amplitude = shedding.amplitude * signal_unit
    print(f"{signal} amplitude: {amplitude:.{decimals_for(signal_unit, 4)}f}")
    if len(trace.time) * interval < _SHORTEST_WINDOW * default_interval:
        print(f"{frequency}: none (the window is too short: raise --time)")
    elif np.isnan(shedding.strouhal):
        causes = "it does not oscillate, or the window is too short"
        print(f"{frequency}: none (the {signal} shows fewer than two periods: {causes})")
    else:
        print(f"{frequency}: {shedding.strouhal:.4f}")
