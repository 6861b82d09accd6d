"""Comparing results with the release's, within tolerances that hold on any x86 processor.

Each tolerance is a share of the greatest size of the quantity that is compared.
"""

import numpy as np
from numpy.testing import assert_allclose, assert_equal

# Processors differ in round-off, which forces and pressures amplify by 1/dt. This also leaves room
# for sums in another order, and lies far below the effect of a lost time level or base flow.
DOUBLE_PRECISION = 1e-8
# Observations and recorded fields are rounded to single precision, where the last bit may flip.
ROUNDED_TO_SINGLE = 1e-6
# For a run in single precision, against the release's run in double precision. The airfoil's
# pressures differ most, as its time step is the shortest: by 3e-4.
SINGLE_PRECISION = 2e-3
# A command prints five digits of a mean, of which the last may flip.
PRINTED = 2e-4


def assert_close(actual, expected, tolerance, name):
    """Assert equal shapes, floats within the tolerance, and equal values of any other type."""
    actual = np.asarray(actual)
    assert actual.shape == expected.shape, name
    if expected.dtype.kind != "f":
        assert_equal(actual, expected, err_msg=name)
        return
    if expected.dtype == np.float32:
        tolerance = max(tolerance, ROUNDED_TO_SINGLE)
    allowed = tolerance * abs(expected).max()
    assert_allclose(actual, expected, rtol=0, atol=allowed, equal_nan=False, err_msg=name)


def assert_all_close(actual, expected, tolerance):
    """Compare each expected array with the actual one of its name. There may be further ones."""
    assert expected
    for name, values in expected.items():
        assert_close(actual[name], values, tolerance, name)
