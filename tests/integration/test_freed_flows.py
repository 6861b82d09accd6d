"""A loop over environments, trainings or runs does not keep the matrices of the earlier ones."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import hydroenv
from benchmarks.small_box import BRIEF, guess, small_box
from hydroenv.fem.physics import Physics

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def count_new_flows():
    """Python's own full collections are rare, so the test does not rely on one."""

    def count_flows():
        return sum(type(each) is Physics for each in gc.get_objects())

    gc.collect()
    gc.collect()  # Some of an earlier test's flows become garbage only by the first collection.
    gc.disable()
    at_first = count_flows()
    yield lambda: count_flows() - at_first
    gc.enable()


@pytest.mark.parametrize("device", [None, torch.device("cpu")], ids=["compiled", "torch"])
def test_an_environment_frees_its_flow_without_a_collection(small, count_new_flows, device):
    env = small(spin_up=False, device=device)
    env.reset(seed=0)
    env.step(env.action_space.sample())
    env.unwrapped.field("vorticity")
    assert count_new_flows() > 0
    del env
    assert count_new_flows() <= 0


def test_trainings_do_not_pile_up_their_flows(small_flow, register, monkeypatch, count_new_flows):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 6)
    id = register(small_flow)
    counts = []
    for seed in range(2):
        hydroenv.train(id, "gradient", seed, steps=16, num_envs=2, rollout_steps=4, spin_up=False)
        counts.append(count_new_flows())
    assert counts[1] <= counts[0]


def test_a_studys_worker_frees_the_flows_of_each_run(register, count_new_flows):
    with ThreadPoolExecutor(1) as executor:
        study = hydroenv.study(register(small_box), guess, 2, steps=8, executor=executor, **BRIEF)
    assert len(study.rows) == 2
    assert count_new_flows() <= 0
