"""The command `check`."""

from argparse import ArgumentParser, Namespace

from hydroenv.checking.check import REFINEMENTS, plan_check
from hydroenv.cli.commands import POLICY_HELP, config_and_policy
from hydroenv.runtime.progress import announce


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's own flags."""
    add = parser.add_argument
    add("--policy", default="none", help=f"{POLICY_HELP}; default: %(default)s")
    add(
        "--refinements",
        type=float,
        nargs="+",
        default=REFINEMENTS,
        metavar="FACTOR",
        help="the factors by which the other meshes are finer; default: %(default)s",
    )
    add("--episodes", type=int, help="default: 4, or 10 with a policy")
    add("--steps", type=int, help="actions in each episode, of which the last half is measured")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON instead of a table")
    output.add_argument("--dry-run", action="store_true", help="print the cost, and run nothing")


def check(arguments: Namespace) -> None:
    """Check a case, and print the report as a table or as JSON."""
    config, policy = config_and_policy(arguments)
    plan = plan_check(
        arguments.id,
        policy,
        arguments.refinements,
        arguments.episodes,
        arguments.steps,
        config,
    )
    if arguments.dry_run:
        print(plan)
        return
    announce(str(plan))
    report = plan.run()
    print(report.to_json() if arguments.json else report)
