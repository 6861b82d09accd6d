"""`hydroenv dataset`: a policy's episodes as a Minari dataset."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hydroenv.cli.commands import POLICY_HELP, config_and_policy
from hydroenv.studies.dataset import EPISODES
from hydroenv.studies.dataset import dataset as make_dataset


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's own flags."""
    add = parser.add_argument
    add("--policy", default="shipped", help=f"random, {POLICY_HELP}; default: %(default)s")
    add("--episodes", type=int, default=EPISODES, help="default: %(default)s")
    add("--steps", type=int, help="actions in each episode; default: the task's")
    # Some flows have a keyword `noise`, which becomes a flag too.
    add(
        "--action-noise",
        type=float,
        default=0.0,
        metavar="DEVIATION",
        help="of the Gaussian noise that is added to each action; default: 0",
    )
    add("--name", help="Minari's id for the dataset; default: hydroenv/TASK/POLICY-v0, or the next")
    add("--output", type=Path, help="the folder of all datasets; default: Minari's")


def dataset(arguments: Namespace) -> None:
    """Store the episodes, and print the dataset's name, size and place."""
    config, policy = config_and_policy(arguments)
    stored = make_dataset(
        arguments.id,
        policy,
        arguments.episodes,
        action_noise=arguments.action_noise,
        steps=arguments.steps,
        seed=arguments.seed,
        name=arguments.name,
        output=arguments.output,
        **config.to_keywords(),
    )
    print(f"dataset: {stored.id}")
    print(f"episodes: {stored.total_episodes}")
    print(f"steps: {stored.total_steps}")
    print(f"folder: {stored.storage.data_path.parent}")
