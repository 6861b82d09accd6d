"""The contract's tests on the torch engine. They are slow on a processor, so they run only by name:

./run pytest -m '' tests/contract/contract_on_device.py
"""

from functools import partial

import pytest
import support
from numerics.test_devices import DEVICE

from contract import test_contract
from contract.test_contract import *  # noqa: F403

pytestmark = []  # The names come from the hook below.
CHEAPER = {"CylinderJets3D": {"planes": 8}}


def pytest_generate_tests(metafunc):
    """Eight whole episodes of a span would take hours."""
    is_long = "without_control" in metafunc.function.__name__
    metafunc.parametrize("name", support.NAMES + ([] if is_long else support.SPANS))


@pytest.fixture(autouse=True)
def on_device(monkeypatch, name):
    keywords = {"device": DEVICE} | CHEAPER.get(name, {})
    for maker in ("make", "make_vec"):
        monkeypatch.setattr(test_contract, maker, partial(getattr(support, maker), **keywords))
    prelude = (
        f"import functools, support\nsupport.make = functools.partial(support.make, **{keywords})"
    )
    monkeypatch.setattr(test_contract, "python", lambda code: support.python(prelude + code))
