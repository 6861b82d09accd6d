"""The one place where a number becomes a control value."""

import sys
from typing import SupportsFloat


def as_control(value: SupportsFloat) -> float:
    """A plain `float`; or the `AdjFloat` itself while pyadjoint is taping, to stay on the tape.

    The result is only ever assigned to a coefficient. Written into a form, each new value would
    compile and load one more kernel, until the process could map no more.
    """
    pyadjoint = sys.modules.get("pyadjoint")  # Nothing is taping if it was never imported.
    if pyadjoint and isinstance(value, pyadjoint.AdjFloat) and pyadjoint.annotate_tape():
        return value
    return float(value)
