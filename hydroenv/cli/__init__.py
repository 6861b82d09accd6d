"""The `hydroenv` command."""

import sys
import warnings
from collections.abc import Sequence

from hydroenv.cli.arguments import parse
from hydroenv.runtime.errors import HydroenvError, InputError
from hydroenv.runtime.progress import announce


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gets one line, and the status 2."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: announce(f"warning: {message}")
            arguments = parse(argv)
            arguments.command(arguments)
    except (HydroenvError, OSError) as error:
        print(f"hydroenv: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        print("hydroenv: interrupted", *interrupt.args, sep="; ", file=sys.stderr)
        return 130
    return 0
