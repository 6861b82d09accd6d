"""Draw the manual's pictures, each from a real run."""

import argparse
import contextlib
from fnmatch import fnmatch
from tempfile import TemporaryDirectory

from docs.pictures import examples, flows, tasks, trainers, tutorial

DRAWINGS = (
    flows.DRAWINGS | tasks.DRAWINGS | examples.DRAWINGS | trainers.DRAWINGS | tutorial.DRAWINGS
)
"""For each name, a function that runs something in the working folder and saves its picture."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m docs.pictures", description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        default=["*"],
        metavar="NAME",
        help=f"a name, or a pattern such as 'gallery/*'; default: all of {', '.join(DRAWINGS)}",
    )
    patterns = parser.parse_args().patterns
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in DRAWINGS):
            parser.error(f"no picture is called {pattern}; --help lists the names")
    for name, draw in DRAWINGS.items():
        if any(fnmatch(name, pattern) for pattern in patterns):
            print(f"Drawing {name}", flush=True)
            with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                draw()


if __name__ == "__main__":
    main()
