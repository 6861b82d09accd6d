"""The `hydroenv` command."""

import sys
import warnings
from collections.abc import Sequence

from hydroenv.cli.arguments import keywords_of, parser
from hydroenv.runtime.errors import HydroenvError, InputError
from hydroenv.runtime.progress import announce


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gets one line, and the status 2."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: announce(f"warning: {message}")
            arguments = parser().parse_args(argv)
            arguments.command(arguments, keywords_of(arguments))
    except (HydroenvError, OSError) as error:
        print(f"hydroenv: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("hydroenv: interrupted", file=sys.stderr)
        return 130
    return 0
