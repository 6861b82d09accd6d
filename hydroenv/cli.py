"""The `hydroenv` command."""

import argparse
import inspect
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hydroenv.analysis.shedding import Shedding
from hydroenv.control.policy import Policy
from hydroenv.control.rollout import Controller, no_control, random_control, roll_out
from hydroenv.envs.registry import flow_name, full_id, prepare
from hydroenv.envs.settings import count, number
from hydroenv.envs.single import FlowEnv
from hydroenv.flows import FLOWS
from hydroenv.output.folders import new_run_folder
from hydroenv.runtime import cache
from hydroenv.runtime.errors import HydroenvError, InputError, unknown
from hydroenv.runtime.progress import announce

_POLICY_FILE = "policy.npz"
_JUDGED_TIME = 100.0
_KEYWORD_FLAGS: dict[str, dict[str, Any]] = {
    "reynolds": {"type": float, "help": "the Reynolds number"},
    "mesh": {"help": "coarse, medium, fine, or a Gmsh file"},
    "engine": {"help": "compiled or firedrake"},
    "precision": {"help": "double or single"},
    "action_interval": {"type": float, "help": "simulated time per action"},
    "max_dt": {"type": float, "help": "a cap on the time step"},
    "max_substeps": {"type": int, "help": "the guard's budget per action"},
    "start": {"help": "developed, steady or rest"},
    "perturbation": {"type": float, "help": "the size of a disturbance of the start"},
    "lift_weight": {"type": float, "help": "the weight of |lift| in the cost"},
    "control_weight": {"type": float, "help": "the weight of the squared control in the cost"},
    "num_threads": {"type": int, "help": "threads that share a batch"},
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gets one line, and the status 2."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: announce(f"warning: {message}")
            arguments = _parser().parse_args(argv)
            arguments.command(arguments)
    except (HydroenvError, OSError) as error:
        print(f"hydroenv: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("hydroenv: interrupted", file=sys.stderr)
        return 130
    return 0


def _list(arguments: argparse.Namespace) -> None:
    width = max(len(full_id(name)) for name in FLOWS)
    for name, make_flow in FLOWS.items():
        summary = (inspect.getdoc(make_flow) or "").partition("\n")[0]
        print(f"{full_id(name):{width}}  {summary}")


def _run(arguments: argparse.Namespace) -> None:
    duration = number("--time", arguments.time)
    env, controller = _controlled(flow_name(arguments.id), arguments)
    trace = roll_out(env, controller, duration, arguments.seed, "Running").last_half()
    figures = Shedding.of(trace.drag, trace.lift, env.action_interval)
    no_period = "none (the lift shows fewer than two periods)"
    print(f"from time {trace.time[0] - env.action_interval:g} to {trace.time[-1]:g}")
    print(f"mean drag: {figures.mean_drag:.4f}")
    print(f"lift amplitude: {figures.lift_amplitude:.4f}")
    print(
        "Strouhal number:", no_period if np.isnan(figures.strouhal) else f"{figures.strouhal:.4f}"
    )


def _controlled(name: str, arguments: argparse.Namespace) -> tuple[FlowEnv, Controller]:
    if arguments.policy in ("none", "random"):
        env = FlowEnv(name, **_keywords(arguments))
        is_random = arguments.policy == "random"
        return env, random_control(env, arguments.seed) if is_random else no_control(env)
    path = Path(arguments.policy)
    policy = Policy.load(path / _POLICY_FILE if path.is_dir() else path)
    if policy.env_id != full_id(name):
        raise InputError(f"The policy '{path}' is for {policy.env_id}, not {full_id(name)}.")
    env = _environment_of(policy, _keywords(arguments))
    if policy.mean.shape != env.observation_space.shape:
        raise InputError(f"The policy '{path}' does not fit the sensors that it names.")
    return env, policy


def _environment_of(policy: Policy, changes: dict[str, Any]) -> FlowEnv:
    """The one that it was trained on, but in double precision unless the changes say otherwise."""
    return FlowEnv(flow_name(policy.env_id), **policy.keywords | {"precision": "double"} | changes)


def _train(arguments: argparse.Namespace) -> None:
    name, keywords = flow_name(arguments.id), _keywords(arguments)
    steps, num_envs = count("--steps", arguments.steps), count("--num-envs", arguments.num_envs)
    if keywords.get("engine") != "firedrake":
        keywords.setdefault("precision", "single")
    FlowEnv(name, **keywords)  # Refuses a mistake before the slow imports, and before any folder.
    from hydroenv.control.ppo import train
    from hydroenv.output.plots import plot_training

    folder = new_run_folder(arguments.output, name)
    policy, drags = train(full_id(name), keywords, steps, num_envs, arguments.seed)
    policy.save(folder / _POLICY_FILE)
    print(f"policy: {folder / _POLICY_FILE}")

    env, fresh_seed = _environment_of(policy, {}), arguments.seed + num_envs
    uncontrolled = roll_out(env, no_control(env), _JUDGED_TIME, fresh_seed, "Without control")
    controlled = roll_out(env, policy, _JUDGED_TIME, fresh_seed, "With the policy")
    plot_training(folder / "training.png", drags, num_envs, uncontrolled, controlled)
    before, after = (trace.last_half().drag.mean() for trace in (uncontrolled, controlled))
    print(f"plot: {folder / 'training.png'}")
    print(f"from time {_JUDGED_TIME / 2:g} to {_JUDGED_TIME:g}, with seed {fresh_seed}")
    print(f"mean drag without control: {before:.4f}")
    print(f"mean drag with the policy: {after:.4f}")
    print(f"drag saving: {100 * (1 - after / before):.1f} %")


def _show_cache(arguments: argparse.Namespace) -> None:
    print(cache.root())
    for section, size in cache.sizes().items():
        print(f"  {section:10}{size / 1e6:9.1f} MB")


def _fill_cache(arguments: argparse.Namespace) -> None:
    for env_id in [full_id(name) for name in arguments.ids or FLOWS]:
        prepare(env_id, arguments.num_envs, **_keywords(arguments))
    _show_cache(arguments)


def _clear_cache(arguments: argparse.Namespace) -> None:
    cache.clear_cache()
    _show_cache(arguments)


def _keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The environment's keywords that were given as flags."""
    keywords = {k: v for k, v in vars(arguments).items() if k in _KEYWORD_FLAGS and v is not None}
    if (mesh := Path(keywords.get("mesh", ""))).suffix and mesh.is_file():
        keywords["mesh"] = str(mesh.absolute())  # A policy remembers it, and runs from anywhere.
    return keywords


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^31 - 1")
    return int(text)


class _Parser(argparse.ArgumentParser):
    """Raises on a mistake, and takes no abbreviation, which a later flag could make ambiguous."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        namespace, rest = super().parse_known_args(args, namespace)
        if flags := [word.partition("=")[0] for word in rest if word.startswith("--")]:
            raise InputError(unknown("flag", flags[0], self._option_string_actions))
        return namespace, rest


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hydroenv", description="Environments for controlling fluid flows.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(under: Any, name: str, action: Any, summary: str) -> argparse.ArgumentParser:
        added = under.add_parser(name, help=summary, description=summary)
        added.set_defaults(command=action)
        return added

    command(commands, "list", _list, "List the environments.")

    run = command(commands, "run", _run, "Run a flow, and measure the last half of the run.")
    run.add_argument("--policy", default="none", help="none (default), random, or a saved policy")
    run.add_argument("--time", type=float, default=_JUDGED_TIME, help="default: %(default)g")

    train = command(commands, "train", _train, "Train a policy with PPO, save it and judge it.")
    train.add_argument("--steps", type=int, default=40_960, help="in all; default: %(default)s")
    train.add_argument("--num-envs", type=int, default=16, help="default: %(default)s")
    train.add_argument("--output", type=Path, default=Path("runs"), help="default: %(default)s")

    for simulation in (run, train):
        simulation.add_argument("id", metavar="ID", help="an environment, such as CylinderRotary")
        simulation.add_argument("--seed", type=_seed, default=0, help="default: %(default)s")

    actions = command(commands, "cache", _show_cache, "Show, fill or clear the cache.")
    on_cache = actions.add_subparsers(metavar="ACTION")
    command(on_cache, "show", _show_cache, "Show the folder and its size (the default).")
    command(on_cache, "clear", _clear_cache, "Empty it.")
    fill = command(on_cache, "fill", _fill_cache, "Build all that environments need.")
    fill.add_argument("ids", metavar="ID", nargs="*", help="default: every environment")
    fill.add_argument("--num-envs", type=int, default=1, help="default: %(default)s")

    for takes_keywords in (run, train, fill):
        group = takes_keywords.add_argument_group("keywords of the environment")
        for keyword, settings in _KEYWORD_FLAGS.items():
            group.add_argument(f"--{keyword.replace('_', '-')}", **settings)
    return parser
