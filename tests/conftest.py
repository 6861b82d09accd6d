import os
from tempfile import TemporaryDirectory

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=15)
settings.load_profile("seeded")


def pytest_configure(config):
    """One cold cache for all the workers, unless HYDROENV_CACHE_DIR names one to keep."""
    if "HYDROENV_CACHE_DIR" not in os.environ:
        folder = TemporaryDirectory(prefix="hydroenv-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["HYDROENV_CACHE_DIR"] = folder.name
