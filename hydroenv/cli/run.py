"""`hydroenv run`: one episode under a controller, with its statistics and optional files."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.analysis.shedding import Shedding
from hydroenv.cli import pd
from hydroenv.cli.folders import name_tuned_mesh
from hydroenv.cli.keywords import config_of
from hydroenv.cli.outputs import render_config, requests_output, run_with_outputs
from hydroenv.cli.rollout import Trace, no_control, random_control, roll_out
from hydroenv.config.config import Config
from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.envs.single import FlowEnv
from hydroenv.evaluation.candidate import candidate_for
from hydroenv.evaluation.departures import level_of
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_policy
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import action_interval_of, check_actuated, evaluation_time
from hydroenv.spec.objective import linear_signals
from hydroenv.spec.scales import decimals_for

CONTROLLERS = ("none", "random", "pd", "open-loop", "classical", "shipped")
"""The values of --policy that are not paths."""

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
    if pd.is_requested(arguments):
        config, controller = pd.config_and_controller(spec, arguments, config)
        return _make_env(spec, config), controller
    if arguments.policy not in CONTROLLERS:
        policy = Policy.load(arguments.policy)
        return _env_of(policy, f"The policy '{arguments.policy}'", spec, config), policy
    level = level_of(spec.id, config)
    if arguments.policy == "shipped":
        policy = shipped_policy(spec.id, level)
        return _env_of(policy, "The shipped policy", spec, config), policy
    if arguments.policy in ("open-loop", "classical"):
        candidate = candidate_for(spec.id, arguments.policy, level, config)
        config = candidate.config.overridden_by(config)
        batch_of_one = native_batch(spec.id, 1, config.without("render_mode", "render_options"))
        control = candidate.make_controller(batch_of_one)
        return _make_env(spec, config), lambda observation: control(observation[None])[0]
    env = _make_env(spec, config)
    if arguments.policy == "random":
        check_actuated(batch_of(env).setup.flow, "Random control")
        return env, random_control(env, arguments.seed)
    return env, no_control(env)


def _env_of(policy: Policy, title: str, spec: EnvSpec, overrides: Config) -> FlowEnv:
    """Make the environment that a policy was trained on, but in double precision."""
    if policy.env_id != spec.id:
        raise InputError(f"{title} is for {policy.env_id}, not {spec.id}.")
    config = replace(policy.config, precision="double").overridden_by(overrides)
    env = _make_env(spec, config)
    policy.check_fits(env.observation_space, env.action_space, title)
    return env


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
