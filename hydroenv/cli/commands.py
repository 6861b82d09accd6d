"""What each command does, given its arguments and the environment's keywords among them."""

import inspect
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.analysis.shedding import Shedding
from hydroenv.analysis.stability import leading_modes, usual_shifts
from hydroenv.control.pd import PDController
from hydroenv.control.policy import Policy
from hydroenv.control.rollout import Controller, no_control, random_control, roll_out
from hydroenv.envs.driver import Driver
from hydroenv.envs.registry import find_spec, prepare, registered
from hydroenv.envs.settings import Settings
from hydroenv.envs.single import FlowEnv
from hydroenv.flows import flow_maker
from hydroenv.output.folders import new_run_folder
from hydroenv.runtime import cache
from hydroenv.runtime.checks import choice, count, number
from hydroenv.runtime.errors import InputError

Keywords = dict[str, Any]

_POLICY_FILE = "policy.npz"
_SENSOR_OF = {"drag": "forces", "lift": "forces", "u": "velocity", "v": "velocity", "p": "pressure"}
_SENSOR_OF |= {name: name for name in ("shear", "vorticity", "control")}
_JUDGED_ACTIONS = 400  # Of the flow's usual interval.
_COARSEST_SAMPLING = 2  # In usual intervals. Past it, a signal read once an action may alias.


def list_ids(arguments: Namespace, keywords: Keywords) -> None:
    width = max(len(spec.id) for spec in registered())
    for spec in registered():
        summary = (inspect.getdoc(flow_maker(spec.kwargs["flow"])) or "").partition("\n")[0]
        print(f"{spec.id:{width}}  {summary}")


def run(arguments: Namespace, keywords: Keywords) -> None:
    spec = find_spec(arguments.id)
    duration = _judged_time(spec) if arguments.time is None else number("--time", arguments.time)
    env, controller = _controlled(spec, arguments, keywords)
    trace = roll_out(env, controller, duration, arguments.seed, "Running").last_half()
    figures = Shedding.of(trace.objective, trace.signal, env.action_interval)
    objective, signal = trace.names
    no_period = f"none (the {signal} shows fewer than two periods)"
    print(f"from time {trace.time[0] - env.action_interval:g} to {trace.time[-1]:g}")
    print(f"mean {objective}: {figures.mean:.5g}")
    if env.action_interval > _COARSEST_SAMPLING * _usual_interval(spec):
        print(f"{signal} amplitude and Strouhal number: none (the action interval is too long)")
        return
    print(f"{signal} amplitude: {figures.amplitude:.4f}")
    print(
        "Strouhal number:", no_period if np.isnan(figures.strouhal) else f"{figures.strouhal:.4f}"
    )


def train(arguments: Namespace, keywords: Keywords) -> None:
    spec = find_spec(arguments.id)
    steps, num_envs = count("--steps", arguments.steps), count("--num-envs", arguments.num_envs)
    if keywords.get("engine") != "firedrake":
        keywords.setdefault("precision", "single")
    # Probes show where the vortices are, which forces do not. The control is state too: it lags.
    if flow_maker(spec.kwargs["flow"])().probes is not None:
        keywords["observation"] = ["control", "velocity"]
    # These refuse a mistake before the slow imports and before any folder.
    Settings.of(spec.kwargs["flow"], keywords)
    judge = _environment_for(spec, keywords, {})
    from hydroenv.control import ppo
    from hydroenv.output.plots import plot_training

    folder = new_run_folder(arguments.output, spec.name)
    policy, history = ppo.train(spec.id, keywords, steps, num_envs, arguments.seed)
    policy.save(folder / _POLICY_FILE)
    print(f"policy: {folder / _POLICY_FILE}")

    duration, fresh_seed = _judged_time(spec), arguments.seed + num_envs
    uncontrolled = roll_out(judge, no_control(judge), duration, fresh_seed, "Without control")
    controlled = roll_out(judge, policy, duration, fresh_seed, "With the policy")
    plot_training(folder / "training.png", history, num_envs, uncontrolled, controlled)
    before, after = (trace.last_half().objective.mean() for trace in (uncontrolled, controlled))
    objective, _ = controlled.names
    print(f"plot: {folder / 'training.png'}")
    print(f"from time {duration / 2:g} to {duration:g}, with seed {fresh_seed}")
    print(f"mean {objective} without control: {before:.5g}")
    print(f"mean {objective} with the policy: {after:.5g}")
    print(f"{objective} saving: {100 * (1 - after / before):.1f} %")


def stability(arguments: Namespace, keywords: Keywords) -> None:
    spec, shown, plot = find_spec(arguments.id), count("--count", arguments.count), arguments.plot
    if plot and (plot.exists() or plot.suffix.lower() != ".png" or not plot.parent.is_dir()):
        raise InputError(f"--plot must name a new .png file in a folder that exists, not '{plot}'.")
    if not np.isfinite(arguments.shift or 0).all():
        raise InputError("--shift must be finite.")
    driver = Driver(Settings.of(spec.kwargs["flow"], keywords), shape=())
    shifts = arguments.shift or usual_shifts(_usual_interval(spec))
    values, modes = (found[:shown] for found in leading_modes(driver.linear_model(), shifts))

    print(f"{spec.id} at Re {driver.problem.reynolds:g}, on {driver.settings.mesh.name}")
    print("growth rate   angular frequency")
    for value in values:
        print(f"{value.real:+11.4f}   {value.imag:17.4f}{'   unstable' * bool(value.real > 0)}")
    if plot:
        from hydroenv.output.plots import plot_modes

        plot_modes(plot, driver.problem.mesh, values, modes)
        print(f"plot: {plot}")


def show_cache(arguments: Namespace, keywords: Keywords) -> None:
    print(cache.root())
    for section, size in cache.sizes().items():
        print(f"  {section:10}{size / 1e6:9.1f} MB")


def fill_cache(arguments: Namespace, keywords: Keywords) -> None:
    for spec in [find_spec(id) for id in arguments.ids] or registered():
        prepare(spec.id, arguments.num_envs, **keywords)
    show_cache(arguments, keywords)


def clear_cache(arguments: Namespace, keywords: Keywords) -> None:
    cache.clear_cache()
    show_cache(arguments, keywords)


def _controlled(
    spec: EnvSpec, arguments: Namespace, keywords: Keywords
) -> tuple[FlowEnv, Controller]:
    pd = {name: vars(arguments)[name] for name in ("kp", "kd", "sensor", "filter_time")}
    pd = {name: value for name, value in pd.items() if value is not None}
    if (arguments.policy == "pd") != bool(pd) or (pd and not {"kp", "kd"} & set(pd)):
        raise InputError("--policy pd needs --kp or --kd, and its flags need --policy pd.")
    if arguments.policy not in ("none", "random", "pd"):
        return _saved_policy(Path(arguments.policy), spec, keywords)
    if "sensor" in pd:
        symbol = choice("sensor", pd["sensor"].partition("_")[0], _SENSOR_OF)
        keywords["observation"] = _SENSOR_OF[symbol]
    env = FlowEnv(**spec.kwargs, **keywords)
    if pd:
        gains = {gain: np.squeeze(pd.get(gain, 0)) for gain in ("kp", "kd")}
        return env, PDController(env, **pd | gains)
    return env, no_control(env) if arguments.policy == "none" else random_control(
        env, arguments.seed
    )


def _saved_policy(path: Path, spec: EnvSpec, changes: Keywords) -> tuple[FlowEnv, Controller]:
    policy = Policy.load(path / _POLICY_FILE if path.is_dir() else path)
    if policy.env_id != spec.id:
        raise InputError(f"The policy '{path}' is for {policy.env_id}, not {spec.id}.")
    env = _environment_for(spec, policy.keywords, changes)
    shapes = policy.mean.shape, policy(policy.mean).shape
    if shapes != (env.observation_space.shape, env.action_space.shape):
        raise InputError(
            f"The policy '{path}' does not fit the sensors and actuators of {spec.id}."
        )
    return env, policy


def _environment_for(spec: EnvSpec, trained_with: Keywords, changes: Keywords) -> FlowEnv:
    """As in the training, but in double precision unless the changes say otherwise."""
    return FlowEnv(**spec.kwargs, **trained_with | {"precision": "double"} | changes)


def _judged_time(spec: EnvSpec) -> float:
    return _JUDGED_ACTIONS * _usual_interval(spec)


def _usual_interval(spec: EnvSpec) -> float:
    return flow_maker(spec.kwargs["flow"])().action_interval
