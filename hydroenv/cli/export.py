"""`hydroenv export`: a trained policy as an ONNX model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hydroenv.policies.shipped import load_policy
from hydroenv.runtime.errors import PathError


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    add = parser.add_argument
    add(
        "policy",
        metavar="POLICY",
        help="a training's folder or policy, or an ID",
    )
    add("file", type=Path, metavar="FILE", help="the new model, such as policy.onnx")
    add("--level", help="the level of a shipped policy")
    add("--precision", default="double", help="of the model: double (default) or single")


def export(arguments: Namespace) -> None:
    """Write a policy as an ONNX model, into a file that does not exist yet."""
    if arguments.file.exists():
        raise PathError(f"'{arguments.file}' exists, and is not overwritten: choose another name.")
    policy = load_policy(arguments.policy, arguments.level)
    policy.to_onnx(arguments.file, arguments.precision)
    print(f"model: {arguments.file}")
