import pytest

from . import flows


@pytest.fixture(autouse=True)
def with_this_releases_flows(with_own_flows_in_an_empty_folder):
    """The fixture that this one uses removes the ids again."""
    flows.register()
