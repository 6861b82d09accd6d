import gymnasium as gym
import pytest

from . import own_flows


@pytest.fixture(autouse=True)
def with_own_flows_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(gym.registry)
    own_flows.register()
    yield
    for id in set(gym.registry) - before:
        del gym.registry[id]
