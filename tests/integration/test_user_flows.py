"""Declaring and registering a flow of one's own."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import episode, flow_of, make, random_actions

import hydroenv
from meshes.gmsh_files import build
from verification.squares import LID, SQUARE, sliding


@pytest.fixture
def box(tmp_path):
    """A closed square, with neither a body nor a shear sensor."""
    build(SQUARE, {"cells": 8, "grading": 1}, tmp_path / "square.msh")
    return hydroenv.Flow(
        meshes={"only": str(tmp_path / "square.msh")},
        reynolds=20,
        inflow={"lid": sliding},
        walls=["walls"],
        actuators=[LID, dataclasses.replace(LID, limit=0.5)],
        probes=[(0.5, 0.5), (0.25, 0.75)],
        observation=["velocity", "pressure"],
        action_interval=0.1,
        episode_steps=7,
    )


def test_a_closed_flow_runs_on_both_engines_and_in_a_batch(register, box):
    id = register(box)
    envs = [gym.make(id, engine=engine, start="rest") for engine in ("compiled", "firedrake")]
    actions = random_actions(envs[0], 7)
    ours, plain = (episode(env, actions, perturbation=0.1) for env in envs)
    assert_allclose(ours["reward"], plain["reward"], rtol=0, atol=1e-10)
    assert ours["truncated"].tolist() == [False] * 6 + [True] and "shear" not in ours
    assert ours["energy"].min() > 1e-5
    assert_equal(envs[0].unwrapped.actuator_limit, [0.1, 0.5])

    batch = episode(gym.make_vec(id, 2, start="rest"), np.stack([actions] * 2, 1), perturbation=0.1)
    assert_allclose(batch["obs"][:, 0], ours["obs"], atol=1e-6)


def test_a_flow_that_is_not_importable_reaches_spawned_workers(register, box):
    id = register(dataclasses.replace(box, inflow={"lid": lambda x, y: sliding(x, y)}))
    workers = gym.make_vec(id, 2, "async", vector_kwargs={"context": "spawn"})
    observations, _ = workers.reset(seed=0)
    workers.close()
    assert_equal(observations[0], gym.make(id).reset(seed=0)[0])


def test_the_keywords_of_a_flows_function_are_those_of_its_environment(register):
    def slower(limit=1.0):
        flow = flow_of("CylinderRotary")
        actuator = dataclasses.replace(flow.actuators[0], limit=limit)
        return dataclasses.replace(flow, actuators=[actuator])

    env = gym.make(register(slower), limit=np.pi / 4)
    assert_equal(episode(env, [1.0])["reward"], episode(make(), [0.5])["reward"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"walls": "walls"}, "walls must be a list"),
        ({"meshes": "square.msh"}, "meshes must be a dictionary"),
        ({"meshes": {"lost": "lost.msh"}}, "'lost.msh': there is no such file"),
        ({"actuators": [None]}, "must be an Actuator"),
        ({"outlets": ["walls"]}, "'walls' is given two conditions"),
        ({"bodies": ["wall"]}, "Did you mean 'walls'"),
        ({"noise": 0.3}, "must be a Noise"),
        ({"reynolds": -1}, "reynolds must be"),
        ({"inflow": {"lid": (1, 0)}}, "must be a function"),
        ({"inflow": {"lid": lambda x, y: x}}, "two components"),
        ({"inflow": {"lid": lambda x, y: (np.nan, 0)}}, "not finite"),
        ({"inflow": {"lid": lambda x, y: (0, -1)}}, "no outlet"),
        ({"actuators": [dataclasses.replace(LID, profile=lambda x, y: (0, 0))]}, "moves no fluid"),
        ({"observation": "forces"}, "no sensor 'forces'"),
        ({"probes": None}, "no default probes"),
    ],
)
def test_a_mistake_in_a_flow_is_refused_by_name(register, box, change, message):
    with pytest.raises(hydroenv.InputError, match=message):
        gym.make(register(dataclasses.replace(box, **change)))


def test_a_function_that_gives_no_flow_is_refused(register, box):
    with pytest.raises(hydroenv.InputError, match="must return a Flow"):
        register(lambda: None)
    for function in (lambda size: box, lambda **keywords: box):
        with pytest.raises(hydroenv.InputError, match="keyword with a default"):
            register(function)
