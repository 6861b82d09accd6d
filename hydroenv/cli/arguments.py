"""The flags of the commands, and the parsing of a command line."""

import argparse
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from gymnasium.envs.registration import EnvSpec

from hydroenv.cli import check, commands, dataset, export, mesh, pd, stability, study
from hydroenv.cli.doctor import doctor
from hydroenv.cli.folders import NOT_SETTINGS, recorded_command
from hydroenv.cli.keywords import (
    KEYWORD_FLAGS,
    LISTS_OF_NUMBERS,
    Flag,
    flag_name,
    flow_keyword_defaults,
    flow_keyword_flag,
    flow_keywords,
    is_function_cost,
)
from hydroenv.cli.outputs import FIGURE_FORMATS, requests_output
from hydroenv.cli.run import CONTROLLERS, run
from hydroenv.cli.train import add_method_flags, train
from hydroenv.config.config import SETTINGS, Config
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.flows.removed import as_words
from hydroenv.io.migration import StoredSettings, migrated
from hydroenv.io.policy_file import policy_file
from hydroenv.io.run_record import Record
from hydroenv.measures.sampler import FIELD_NAMES
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.spec.flow import EVALUATION_STEPS, Flow
from hydroenv.viz.shown import ALL_SCALARS


def parse(words: Sequence[str] | None) -> Namespace:
    """Return the arguments of a command line, which is by default the process's.

    A command that repeats or resumes a run gets the arguments in that run's record. The attribute
    `command` of the result is the function to call with the arguments.
    """
    if words is None:
        words = sys.argv[1:]
    typed = _parse_words(words)
    if typed.command is recorded_command:
        return _arguments_to_repeat(typed)
    if getattr(typed, "resume", None):
        return _arguments_to_resume(typed)
    if typed.command is train and typed.id is None:
        raise InputError("train needs an ID, or --resume (see `hydroenv train --help`)")
    if typed.command is run and _has_output_flag(words) and not requests_output(typed):
        raise InputError("--output is where a run is kept: add --record, --plot or the like.")
    return typed


def _has_output_flag(words: Sequence[str]) -> bool:
    return any(word.partition("=")[0] == "--output" for word in words)


def _arguments_to_repeat(typed: Namespace) -> Namespace:
    recorded = _recorded_arguments(typed.folder, typed)
    recorded.output = typed.output
    return recorded


def _arguments_to_resume(typed: Namespace) -> Namespace:
    # Beside --resume, only the id, --cost and --device may differ from their defaults.
    id_words = [typed.id] if typed.id else []
    without_flags = _parse_words(["train", *id_words, f"--resume={typed.resume}"])
    if vars(typed) | {"cost": None, "device": None} != vars(without_flags):
        raise InputError("--resume goes on with the recorded settings, and takes no others.")

    recorded = _recorded_arguments(typed.resume, typed)
    if recorded.command is not train:
        raise InputError(f"The folder '{typed.resume}' holds a run, not a training.")
    recorded.resume = typed.resume
    return recorded


def _recorded_arguments(folder: Path, typed: Namespace) -> Namespace:
    """Return the arguments in a folder's run record, with the id and the device that were typed.

    Parsing leaves a cost as words, so a record alone imports no function. If the recorded cost is a
    function, the user must type it again. A typed cost must equal the recorded one.
    """
    record = Record.load(folder)
    words = recorded_command(record, folder, typed.id)
    try:
        recorded = _parse_words(words)
    except InputError as error:
        raise InputError(f"The record in '{folder}' has a bad setting: {error}") from None
    if typed.cost != recorded.cost and (typed.cost or is_function_cost(recorded.cost)):
        raise InputError(
            f"The cost of the run in '{folder}' is {' '.join(recorded.cost or ['the default'])}. "
            "--cost must name it again if it is a function, as a record imports nothing."
        )
    recorded = _migrated_arguments(recorded, record)
    recorded.id = typed.id or recorded.id
    recorded.device = typed.device
    return recorded


def _migrated_arguments(recorded: Namespace, record: Record) -> Namespace:
    """Return the arguments that do today what a record's arguments did in its own release."""
    stored = StoredSettings(record.id, vars(recorded), _chosen_by_controller(recorded))
    return _as_arguments(migrated(stored, "run record", record.file_format, _find_flow))


def _as_arguments(settings: StoredSettings) -> Namespace:
    """Return settings as parsed arguments, in which some flags hold words and not values."""
    arguments = {**settings.keywords, "id": settings.env_id}
    for name in ("cost", "observation"):
        if arguments[name] is not None:
            arguments[name] = as_words(arguments[name])
    for name, default in arguments["flow_keyword_defaults"].items():
        if arguments[name] is not None:
            words = as_words(arguments[name])
            arguments[name] = words if isinstance(default, list | tuple) else words[0]
    return Namespace(**arguments)


def _chosen_by_controller(arguments: Namespace) -> list[str]:
    """Return the keywords that a command's controller may choose, where no flag sets them."""
    if arguments.command is not run:
        return []
    if arguments.policy not in CONTROLLERS:  # A saved policy, whose own file is migrated.
        return [*SETTINGS, *arguments.flow_keyword_defaults]
    return ["observation"] if arguments.sensor is not None else []


def _find_flow(settings: StoredSettings) -> Flow:
    """Return the flow for settings whose keywords are parsed arguments."""
    arguments = _as_arguments(settings)
    keywords = {"level": arguments.level} | flow_keywords(arguments)
    return flow_of(find_spec(settings.env_id), Config.from_keywords(keywords))


def _parse_words(words: Sequence[str]) -> Namespace:
    return _parser(*words[:2]).parse_args(_join_number_lists(words))


def _join_number_lists(words: Sequence[str]) -> list[str]:
    """Return the words, with the numbers after a flag such as --reynolds joined into one word.

    If such a flag took several words, argparse would take an id after the numbers for one of them.
    """
    list_flags = [flag_name(name) for name in LISTS_OF_NUMBERS]
    joined: list[str] = []
    for word in words:
        is_in_list = len(joined) > 1 and joined[-2] in list_flags
        if is_in_list and re.match(r"-?\.?\d", word):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def _parse_policy(text: str) -> str | Path:
    return text if text in CONTROLLERS else policy_file(text)


def _parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^31 - 1")
    return int(text)


_DEFAULT_STEPS = f"{EVALUATION_STEPS}, or a span's episode if that is longer"
_COMMANDS_WITH_FLOW_KEYWORDS = ("run", "train", "evaluate", "dataset", "check", "stability")
_ID: Flag = {"metavar": "ID", "help": "an environment, such as CylinderRotary"}
_SEED: Flag = {"type": _parse_seed, "default": 0, "help": "default: 0"}
_OUTPUT: Flag = {"type": Path, "default": "runs", "help": "the parent of the new folder"}


class _Parser(ArgumentParser):
    """A parser that raises `InputError` on a mistake.

    It accepts no abbreviated flags, because a flag that is added later could make one ambiguous.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        # Words such as -1e-3 and -0.1+2j are values, not flags.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        """Raise the message, where argparse would print the usage and exit."""
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def parse_known_args(  # type: ignore[override]
        self, args: Sequence[str] | None = None, namespace: Namespace | None = None
    ) -> tuple[Namespace | None, list[str]]:
        """Parse the words, and refuse an unknown flag here, where the valid flags are known."""
        namespace, unparsed = super().parse_known_args(args, namespace)
        unknown_flags = [word.partition("=")[0] for word in unparsed if word.startswith("--")]
        if unknown_flags:
            raise InputError(unknown("flag", unknown_flags[0], self._option_string_actions))
        return namespace, unparsed


def _parser(command_name: str = "", id: str = "") -> ArgumentParser:
    """Build the parser for a command line that starts with these two words.

    If an id follows the command's name, the command also gets a flag for each keyword of that
    flow's function.
    """
    description = "Environments for controlling fluid flows."
    parser: ArgumentParser = _Parser(prog="hydroenv", description=description)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    command = partial(_add_command, subparsers)

    command("list", commands.list_ids, "List the environments, with their tasks.")
    _add_run_flags(command("run", run, "Run a flow, and measure the last half of the run."))
    _add_train_flags(command("train", train, "Train a policy, save it and evaluate it."))
    _add_evaluate_flags(
        command("evaluate", commands.evaluate, "Evaluate a policy on test episodes.")
    )
    study.add_flags(command("study", study.study, "Compare methods over tasks and seeds."))
    _add_dataset_flags(command("dataset", dataset.dataset, "Store episodes as a Minari dataset."))
    export.add_flags(command("export", export.export, "Write a policy as an ONNX model."))
    _add_check_flags(command("check", check.check, "Give each result with its error."))
    # `recorded_command` only marks this command: `parse` puts the recorded one in its place.
    _add_repeat_flags(command("repeat", recorded_command, "Repeat a run or a training."))
    _add_stability_flags(
        command("stability", stability.stability, "Find modes, responses or gains.")
    )
    mesh.add_flags(command("mesh", mesh.show_mesh, "List a mesh's groups, and draw it."))
    _add_cache_actions(command("cache", commands.show_cache, "Show, fill or clear the cache."))
    command("doctor", doctor, "Describe this installation, and test it.")

    if command_name in _COMMANDS_WITH_FLOW_KEYWORDS and id and not id.startswith("-"):
        _add_flow_keyword_flags(subparsers.choices[command_name], find_spec(id))
    return parser


def _add_command(
    subparsers: "argparse._SubParsersAction[ArgumentParser]",
    name: str,
    function: Callable[..., object],
    summary: str,
) -> ArgumentParser:
    """Add a command that calls a function, and return the command's parser."""
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=function)
    return parser


def _add_run_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", **_ID)
    add(
        "--policy",
        type=_parse_policy,
        default="none",
        help="none (default), random, pd, open-loop, classical, shipped, or a policy's path",
    )
    add("--time", type=float, help=f"simulated time; default, in actions: {_DEFAULT_STEPS}")
    add("--seed", **_SEED)

    pd.add_flags(parser)

    add = parser.add_argument_group("what to save, in a new folder").add_argument
    add("--record", nargs="*", choices=FIELD_NAMES, help="every step in HDF5, with these fields")
    add("--animate", action="store_true", help="the flow as a GIF")
    add("--video", action="store_true", help="the flow as an MP4")
    add("--figure", nargs="+", choices=FIGURE_FORMATS, help="the flow, with axes, above its traces")
    add("--plot", action="store_true", help="the forces and the control")
    add("--paraview", action="store_true", help="the fields as a series for ParaView")
    add("--checkpoint", action="store_true", help="the last state")
    add("--output", **_OUTPUT)

    add = parser.add_argument_group("for --animate, --video and --figure").add_argument
    add("--field", choices=ALL_SCALARS, help="the field to draw; the default depends on the flow")
    add("--window", type=float, nargs=4, metavar=("LEFT", "RIGHT", "BOTTOM", "TOP"))
    add("--size", type=int, nargs="+", metavar="PIXELS", help="the width, and perhaps the height")
    add("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the colour scale's limits")
    add("--slice-z", type=float, metavar="Z", help="where a span is sliced")
    add("--view-y", type=float, metavar="Y", help="the height of a span's view from above")
    _add_keyword_flags(parser)


def _add_train_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help=_ID["help"])
    add("--resume", type=Path, metavar="FOLDER", help="continue a training that was stopped")
    add("--seed", **_SEED)
    add("--output", **_OUTPUT)
    add_method_flags(parser)
    _add_keyword_flags(parser)


def _add_evaluate_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", **_ID)
    add("--policy", default="shipped", help=f"{commands.POLICY_HELP}; default: %(default)s")
    add("--episodes", type=int, default=10, help="default: %(default)s")
    add(
        "--steps",
        type=int,
        help=f"actions in each run; default: {EVALUATION_STEPS}, or the episode if that is longer",
    )
    add(
        "--wrappers",
        nargs="+",
        default=[],
        metavar="MODULE:NAME",
        help="vector wrappers, or functions that wrap a batch; innermost first",
    )
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--plot", type=Path, metavar="FILE", help="draw the result, as .png, .pdf or .svg")
    pd.add_flags(parser)
    _add_keyword_flags(parser)


def _add_dataset_flags(parser: ArgumentParser) -> None:
    parser.add_argument("id", **_ID)
    dataset.add_flags(parser)
    pd.add_flags(parser)
    parser.add_argument("--seed", **_SEED)
    _add_keyword_flags(parser)


def _add_check_flags(parser: ArgumentParser) -> None:
    parser.add_argument("id", **_ID)
    check.add_flags(parser)
    pd.add_flags(parser)
    _add_keyword_flags(parser)


def _add_repeat_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="the run's folder, which is not changed")
    add("id", nargs="?", metavar="MODULE:ID", help="needed if the run used a flow of your own")
    add("--cost", nargs=1, metavar="MODULE:FUNCTION", help="needed if the cost was a function")
    add("--device", **KEYWORD_FLAGS["device"])
    add("--output", **_OUTPUT)


def _add_stability_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", **_ID)
    add("--plot", type=Path, metavar="PNG", help="draw the result into a new file")
    stability.add_flags(parser)
    _add_keyword_flags(parser, stability.SETTINGS)


def _add_cache_actions(parser: ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="ACTION")
    action = partial(_add_command, subparsers)
    action("show", commands.show_cache, "Show the cache's folder and size (the default).")
    action("clear", commands.clear_cache, "Empty the cache.")
    fill = action("fill", commands.fill_cache, "Build all that the environments need.")
    fill.add_argument("ids", metavar="ID", nargs="*", help="default: every flow in two dimensions")
    fill.add_argument("--num-envs", type=int, default=1, help="default: %(default)s")
    _add_keyword_flags(fill)


def _add_keyword_flags(parser: ArgumentParser, names: Iterable[str] = KEYWORD_FLAGS) -> None:
    """Add flags for the keywords that every environment takes."""
    group = parser.add_argument_group("keywords of the environment")
    for name in names:
        group.add_argument(flag_name(name), **KEYWORD_FLAGS[name])


def _add_flow_keyword_flags(parser: ArgumentParser, spec: EnvSpec) -> None:
    """Add flags for the keywords of one flow's function, and store those keywords' defaults."""
    group = parser.add_argument_group(f"keywords of {spec.name}")
    defaults = {}
    for name, default in flow_keyword_defaults(spec).items():
        if name in NOT_SETTINGS:
            continue
        # If the command already has a flag of this name, that flag keeps its meaning.
        with suppress(argparse.ArgumentError):
            group.add_argument(flag_name(name), **flow_keyword_flag(default))
            defaults[name] = default
    parser.set_defaults(flow_keyword_defaults=defaults)
