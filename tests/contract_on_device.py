"""The contract's tests on the torch engine. They are slow on a processor, so they run only by name:

./run pytest tests/contract_on_device.py
"""

from functools import partial

import pytest
import support
import test_contract
from test_contract import *  # noqa: F403
from test_devices import DEVICE

PRELUDE = f"""
import functools, support
support.make = functools.partial(support.make, device={DEVICE!r})
"""


@pytest.fixture(autouse=True)
def on_device(monkeypatch):
    for name in ("make", "make_vec"):
        monkeypatch.setattr(test_contract, name, partial(getattr(support, name), device=DEVICE))
    monkeypatch.setattr(test_contract, "python", lambda code: support.python(PRELUDE + code))
