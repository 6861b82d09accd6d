"""`hydroenv train`: the flags of a training, and its report."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from hydroenv.cli.folders import create_run_folder
from hydroenv.cli.keywords import config_of, flag_name, is_function_cost
from hydroenv.envs.registry import find_spec
from hydroenv.runtime.errors import command_line
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training import DEFAULT_METHOD, FALLBACK_METHOD, METHODS
from hydroenv.training.loop import run_training
from hydroenv.training.plan import HYPERPARAMETERS, Plan


def add_method_flags(parser: ArgumentParser) -> None:
    """Add the flags that only this command has."""
    add = parser.add_argument
    add(
        "--method",
        choices=METHODS,
        help=f"default: {DEFAULT_METHOD}, or {FALLBACK_METHOD} with a setting that "
        f"{DEFAULT_METHOD} cannot honour",
    )
    add(
        "--keywords",
        type=Path,
        metavar="JSON",
        help="a file of the environment's keywords, which flags override",
    )
    group = parser.add_argument_group("hyperparameters, whose defaults depend on the method")
    for field in fields(Hyperparameters):
        group.add_argument(flag_name(field.name), type=field.type, **field.metadata)


def train(arguments: Namespace) -> None:
    """Start or resume a training, and print its report."""
    spec = find_spec(arguments.id)
    config = config_of(arguments)
    requested = {name: getattr(arguments, name) for name in HYPERPARAMETERS}
    plan = Plan.of(spec.id, config, arguments.method, arguments.seed, requested, spell=flag_name)

    vars(arguments).update(plan.settings)  # So that the run record holds the defaults.
    folder = arguments.resume or create_run_folder("train", spec, arguments)
    try:
        print(run_training(plan, folder))
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"go on with: {_resume_command(arguments, folder)}") from None


def _resume_command(arguments: Namespace, folder: Path) -> str:
    """Return the command line that resumes the training.

    The line repeats a user's flow and cost function, which a run record cannot import, and the
    device, which a run record does not hold.
    """
    words = ["hydroenv", "train"]
    if ":" in arguments.id:
        words.append(arguments.id)
    words += ["--resume", str(folder)]
    if is_function_cost(arguments.cost):
        words += ["--cost", *arguments.cost]
    if arguments.device:
        words += ["--device", arguments.device]
    return command_line(words)
