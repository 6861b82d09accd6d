"""The one place where a number becomes a control value."""

import sys
from typing import Any, SupportsFloat

import numpy as np


def as_control(value: SupportsFloat) -> float:
    """A plain `float`; or the `AdjFloat` itself while pyadjoint is taping, to stay on the tape.

    The result is only ever assigned to a coefficient. Written into a form, each new value would
    compile and load one more kernel, until the process could map no more.
    """
    return value if is_taped(value) else float(value)  # type: ignore[return-value]


def is_taped(values: Any) -> bool:
    """Whether pyadjoint is taping, and the number or any in the array is an `AdjFloat`."""
    pyadjoint = sys.modules.get("pyadjoint")  # Nothing is taping if it was never imported.
    if not pyadjoint or not pyadjoint.annotate_tape():
        return False
    return any(isinstance(value, pyadjoint.AdjFloat) for value in np.array(values, object).flat)
