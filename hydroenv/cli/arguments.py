"""The commands' flags."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from hydroenv.cli import commands
from hydroenv.runtime.errors import InputError, unknown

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


def keywords_of(arguments: argparse.Namespace) -> dict[str, Any]:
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
        self._negative_number_matcher = re.compile(r"-\.?\d")  # Such as -1e-3 and -0.1+2j.

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        namespace, rest = super().parse_known_args(args, namespace)
        if flags := [word.partition("=")[0] for word in rest if word.startswith("--")]:
            raise InputError(unknown("flag", flags[0], self._option_string_actions))
        return namespace, rest


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="hydroenv", description="Environments for controlling fluid flows.")
    verbs = top.add_subparsers(required=True, metavar="COMMAND")

    def command(under: Any, name: str, action: Any, summary: str) -> argparse.ArgumentParser:
        added = under.add_parser(name, help=summary, description=summary)
        added.set_defaults(command=action)
        return added

    command(verbs, "list", commands.list_ids, "List the environments.")

    run = command(verbs, "run", commands.run, "Run a flow, and measure the last half of the run.")
    run.add_argument(
        "--policy", default="none", help="none (default), random, pd, or a saved policy"
    )
    run.add_argument("--time", type=float, help="default: that of 400 actions")

    pd = run.add_argument_group("for --policy pd, whose action is -(kp y + kd dy/dt)")
    pd.add_argument("--kp", type=float, nargs="+", help="one gain, or one for each actuator")
    pd.add_argument("--kd", type=float, nargs="+", help="the same; default: 0")
    pd.add_argument("--sensor", help="y, such as lift, shear or v_4; default: the flow's last")
    pd.add_argument("--filter-time", type=float, help="of dy/dt; default: the action interval")

    stability = command(verbs, "stability", commands.stability, "Find the leading eigenvalues.")
    stability.add_argument("--count", type=int, default=6, help="to show; default: %(default)s")
    stability.add_argument(
        "--shift", type=complex, nargs="+", help="look near these, as in 0.1+0.9j"
    )
    stability.add_argument(
        "--plot", type=Path, metavar="PNG", help="draw the modes into a new file"
    )
    for keyword in ("reynolds", "mesh"):
        stability.add_argument(f"--{keyword}", **_KEYWORD_FLAGS[keyword])

    train = command(
        verbs, "train", commands.train, "Train a policy with PPO, save it and judge it."
    )
    train.add_argument("--steps", type=int, default=40_960, help="in all; default: %(default)s")
    train.add_argument("--num-envs", type=int, default=16, help="default: %(default)s")
    train.add_argument("--output", type=Path, default=Path("runs"), help="default: %(default)s")

    for takes_id in (run, stability, train):
        takes_id.add_argument("id", metavar="ID", help="an environment, such as CylinderRotary")
    for simulation in (run, train):
        simulation.add_argument("--seed", type=_seed, default=0, help="default: %(default)s")

    actions = command(verbs, "cache", commands.show_cache, "Show, fill or clear the cache.")
    on_cache = actions.add_subparsers(metavar="ACTION")
    command(on_cache, "show", commands.show_cache, "Show the folder and its size (the default).")
    command(on_cache, "clear", commands.clear_cache, "Empty it.")
    fill = command(on_cache, "fill", commands.fill_cache, "Build all that environments need.")
    fill.add_argument("ids", metavar="ID", nargs="*", help="default: every environment")
    fill.add_argument("--num-envs", type=int, default=1, help="default: %(default)s")

    for takes_keywords in (run, train, fill):
        group = takes_keywords.add_argument_group("keywords of the environment")
        for keyword, settings in _KEYWORD_FLAGS.items():
            group.add_argument(f"--{keyword.replace('_', '-')}", **settings)
    return top
