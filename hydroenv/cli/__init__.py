"""The `hydroenv` command."""

import io
import sys
import warnings
from collections.abc import Sequence

from hydroenv.cli.arguments import parse
from hydroenv.runtime.errors import HydroenvError, InputError
from hydroenv.runtime.interrupts import repeating_lost_interrupts
from hydroenv.runtime.progress import announce


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    An error is printed as one line. The status is 2 for a user's mistake, 1 for another error,
    and 130 after an interrupt.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows a pipe or a file has a narrow encoding, which lacks the Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with repeating_lost_interrupts(), warnings.catch_warnings():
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
