"""Converting numbers to control values without losing pyadjoint's tape."""

import sys
from typing import SupportsFloat

import numpy as np


def as_control(value: SupportsFloat) -> float:
    """Return a `float`, or an `AdjFloat` unchanged while pyadjoint is taping, so it stays taped.

    Only assign the result to a coefficient. If it were written into a form, each new value would
    compile and load one more kernel, until the process could map no more libraries.
    """
    return value if is_taped(value) else float(value)  # type: ignore[return-value]


def is_taped(values: object) -> bool:
    """Return whether pyadjoint is taping and a number or an array holds an `AdjFloat`."""
    pyadjoint = sys.modules.get("pyadjoint")  # Nothing is taping if it was never imported.
    if not pyadjoint or not pyadjoint.annotate_tape():
        return False
    return any(isinstance(value, pyadjoint.AdjFloat) for value in np.array(values, object).flat)
