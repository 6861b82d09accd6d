import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=15)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """A cold cache of the tests' own, unless HYDROENV_CACHE_DIR names one to keep between runs."""
    os.environ.setdefault("HYDROENV_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
