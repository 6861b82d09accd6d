"""The commands' flags."""

import argparse
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from gymnasium.envs.registration import EnvSpec

from hydroenv.cli import commands, mesh
from hydroenv.cli.folders import NOT_SETTINGS, recorded_command
from hydroenv.cli.keywords import (
    KEYWORD_FLAGS,
    LISTS_OF_NUMBERS,
    MESH_DETAIL_FLAGS,
    names_function,
    own_defaults,
    own_flags,
    own_keywords,
)
from hydroenv.cli.outputs import FIGURE_FORMATS, keeps_anything
from hydroenv.cli.run import CONTROLLERS, run
from hydroenv.cli.stability import EIGENVALUES, MULTIPLIERS, stability
from hydroenv.cli.train import DEFAULT_METHOD, train
from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.io.migration import once_ignored
from hydroenv.io.policy_file import policy_file
from hydroenv.measures.sampler import FIELD_NAMES
from hydroenv.runtime.errors import InputError, require, unknown
from hydroenv.spec.flow import EVALUATION_STEPS
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training import METHODS
from hydroenv.viz.shown import ALL_SHOWN


def parse(words: Sequence[str] | None) -> argparse.Namespace:
    """The arguments of a command; for one that repeats or resumes a run, those of its record."""
    words = sys.argv[1:] if words is None else words
    typed = _parsed(words)
    if typed.command is recorded_command:
        recorded = _recorded(typed.folder, typed)
        recorded.output = typed.output
    elif getattr(typed, "resume", None):
        bare = _parsed(["train", *filter(None, [typed.id]), f"--resume={typed.resume}"])
        if vars(typed) | {"cost": None, "device": None} != vars(bare):
            raise InputError("--resume goes on with the recorded settings, and takes no others.")
        recorded = _recorded(typed.resume, typed)
        if recorded.command is not train:
            raise InputError(f"The folder '{typed.resume}' holds a run, not a training.")
        recorded.resume = typed.resume
    elif typed.command is train and typed.id is None:
        raise InputError("train needs an ID, or --resume (see `hydroenv train --help`)")
    elif typed.command is run and _names_output(words) and not keeps_anything(typed):
        raise InputError("--output is where a run is kept: add --record, --plot or the like.")
    else:
        return typed
    recorded.id, recorded.device = typed.id or recorded.id, typed.device
    return recorded


def _names_output(words: Sequence[str]) -> bool:
    return any(word.partition("=")[0] == "--output" for word in words)


def _recorded(folder: Path, typed: argparse.Namespace) -> argparse.Namespace:
    words = recorded_command(folder, typed.id)
    try:
        recorded = _parsed(words)
    except InputError as error:
        raise InputError(f"The record in '{folder}' has a bad setting: {error}") from None
    if typed.cost != recorded.cost and (typed.cost or names_function(recorded.cost)):
        raise InputError(
            f"The cost of the run in '{folder}' is {' '.join(recorded.cost or ['the default'])}. "
            "--cost must name it again if it is a function, as a record imports nothing."
        )
    _drop_what_was_ignored(recorded)
    return recorded


def _drop_what_was_ignored(recorded: argparse.Namespace) -> None:
    """Take the flags out of a record that its release ignored, and that are now refused."""
    flow = flow_of(find_spec(recorded.id), Config.from_keywords(own_keywords(recorded)))
    concerned = ["engine", "num_threads", "max_dt", "observation", "probes"]
    config = Config(**{name: getattr(recorded, name) for name in concerned})
    has_own_sensors = recorded.command is run and recorded.policy not in ("none", "random")
    for name in once_ignored(config, flow):
        if name != "probes" or recorded.observation or not has_own_sensors:
            setattr(recorded, name, None)


def _parsed(words: Sequence[str]) -> argparse.Namespace:
    """A list of numbers becomes one word first, or argparse would take an id after it for one."""
    listing, joined = [f"--{name.replace('_', '-')}" for name in LISTS_OF_NUMBERS], list[str]()
    for word in words:
        if len(joined) > 1 and joined[-2] in listing and re.match(r"-?\.?\d", word):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return _parser(*words[:2]).parse_args(joined)


def _policy(text: str) -> str | Path:
    return text if text in CONTROLLERS else policy_file(text)


def _plot_file(text: str) -> Path:
    require("matplotlib", extra="plot")  # Before the work, whose result would go undrawn.
    return Path(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^31 - 1")
    return int(text)


_JUDGED = f"{EVALUATION_STEPS}, or a span's episode if that is longer"
_ID: dict[str, Any] = {"metavar": "ID", "help": "an environment, such as CylinderRotary"}
_SEED: dict[str, Any] = {"type": _seed, "default": 0, "help": "default: 0"}
_OUTPUT: dict[str, Any] = {"type": Path, "default": "runs", "help": "the new folder's parent"}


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


def _parser(verb: str = "", id: str = "") -> argparse.ArgumentParser:
    """With the flags of a flow's own keywords, if its id follows the command's name."""
    top = _Parser(prog="hydroenv", description="Environments for controlling fluid flows.")
    verbs = top.add_subparsers(required=True, metavar="COMMAND")
    _command(verbs, "list", commands.list_ids, "List the environments.")
    _add_run(_command(verbs, "run", run, "Run a flow, and measure the last half of the run."))
    _add_train(_command(verbs, "train", train, "Train a policy, save it and judge it."))
    _add_evaluate(
        _command(verbs, "evaluate", commands.evaluate, "Judge a policy on test episodes.")
    )
    _add_repeat(_command(verbs, "repeat", recorded_command, "Repeat a run or a training."))
    _add_stability(_command(verbs, "stability", stability, "Find the least stable modes."))
    mesh.add_flags(_command(verbs, "mesh", mesh.show_mesh, "List a mesh's groups, and draw it."))
    _add_cache(_command(verbs, "cache", commands.show_cache, "Show, fill or clear the cache."))
    if verb in ("run", "train", "evaluate", "stability") and id and not id.startswith("-"):
        _add_own_keywords(verbs.choices[verb], find_spec(id))
    return top


def _command(under: Any, name: str, action: Any, summary: str) -> argparse.ArgumentParser:
    added = under.add_parser(name, help=summary, description=summary)
    added.set_defaults(command=action)
    return added


def _add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", **_ID)
    add("--policy", type=_policy, default="none", help="none (default), random, pd, or a saved one")
    add("--time", type=float, help=f"default: that of so many actions: {_JUDGED}")
    add("--seed", **_SEED)

    add = parser.add_argument_group(
        "for --policy pd, whose action is -(kp y + kd dy/dt)"
    ).add_argument
    add("--kp", type=float, nargs="+", help="one gain, or one for each actuator")
    add("--kd", type=float, nargs="+", help="the same; default: 0")
    add("--sensor", help="y, as in lift or v_4, or v for one each; default: the flow's last")
    add("--filter-time", type=float, help="of dy/dt; default: the action interval")

    add = parser.add_argument_group("what to keep, in a new folder").add_argument
    add("--record", nargs="*", choices=FIELD_NAMES, help="every step in HDF5, with these fields")
    add("--animate", action="store_true", help="the flow as a GIF")
    add("--video", action="store_true", help="the flow as an MP4")
    add("--figure", nargs="+", choices=FIGURE_FORMATS, help="the flow, with axes, above its traces")
    add("--plot", action="store_true", help="the forces and the control")
    add("--paraview", action="store_true", help="the fields as a series for ParaView")
    add("--checkpoint", action="store_true", help="the last state")
    add("--output", **_OUTPUT)

    add = parser.add_argument_group("for --animate, --video and --figure").add_argument
    add("--field", choices=ALL_SHOWN, help="default: the flow's own")
    add("--window", type=float, nargs=4, metavar=("LEFT", "RIGHT", "BOTTOM", "TOP"))
    add("--size", type=int, nargs="+", metavar="PIXELS", help="the width, and perhaps the height")
    add("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of the colours")
    add("--slice-z", type=float, metavar="Z", help="where a span is sliced")
    add("--view-y", type=float, metavar="Y", help="the height at which it is seen from above")
    _add_keywords(parser)


def _add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", nargs="?", **_ID)
    add("--resume", type=Path, metavar="FOLDER", help="go on with a training that was stopped")
    add("--seed", **_SEED)
    add("--output", **_OUTPUT)
    add("--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s")
    add = parser.add_argument_group("the method's, with defaults tuned for each flow").add_argument
    for field in fields(Hyperparameters):
        add(f"--{field.name.replace('_', '-')}", type=field.type, **field.metadata)
    _add_keywords(parser)


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", **_ID)
    add("--policy", default="shipped", help="shipped (default), classical, none, or a saved one")
    add("--episodes", type=int, default=10, help="default: %(default)s")
    add("--steps", type=int, help=f"actions in each; default: {_JUDGED}")
    add("--json", action="store_true", help="print that, and not a table")
    add("--plot", type=Path, metavar="FILE", help="draw the first episode, as .png, .pdf or .svg")
    _add_keywords(parser)


def _add_repeat(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="the run's, which is left as it is")
    add("id", nargs="?", metavar="MODULE:ID", help="for a flow of your own")
    add("--cost", nargs=1, metavar="MODULE:FUNCTION", help="for a cost of your own")
    add("--device", **KEYWORD_FLAGS["device"])
    add("--output", **_OUTPUT)


def _add_stability(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", **_ID)
    add("--wavenumber", type=float, nargs="+", metavar="BETA", help="of waves along z")
    add("--floquet", action="store_true", help="of the periodic flow, and not of the steady one")
    add("--count", type=int, help=f"to show; default: {EIGENVALUES}, or {MULTIPLIERS} multiplier")
    add("--shift", type=complex, nargs="+", help="look near these, as in 0.1+0.9j")
    add("--plot", type=_plot_file, metavar="PNG", help="draw the modes into a new file")
    _add_keywords(parser, ["level", "reynolds", "mesh", *MESH_DETAIL_FLAGS, "max_dt"])


def _add_cache(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION")
    _command(actions, "show", commands.show_cache, "Show the folder and its size (the default).")
    _command(actions, "clear", commands.clear_cache, "Empty it.")
    fill = _command(actions, "fill", commands.fill_cache, "Build all that environments need.")
    fill.add_argument("ids", metavar="ID", nargs="*", help="default: every flow in two dimensions")
    fill.add_argument("--num-envs", type=int, default=1, help="default: %(default)s")
    _add_keywords(fill)


def _add_keywords(parser: argparse.ArgumentParser, names: Iterable[str] = KEYWORD_FLAGS) -> None:
    group = parser.add_argument_group("keywords of the environment")
    for name in names:
        group.add_argument(f"--{name.replace('_', '-')}", **KEYWORD_FLAGS[name])


def _add_own_keywords(parser: argparse.ArgumentParser, spec: EnvSpec) -> None:
    group, defaults = parser.add_argument_group(f"keywords of {spec.name}"), {}
    for name, flag in own_flags(spec).items():
        with suppress(argparse.ArgumentError):  # The command's own flag keeps its meaning.
            if name not in NOT_SETTINGS:
                group.add_argument(f"--{name.replace('_', '-')}", **flag)
                defaults[name] = own_defaults(spec)[name]
    parser.set_defaults(own_defaults=defaults)
