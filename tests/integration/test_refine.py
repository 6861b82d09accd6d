"""The keyword `refine` in environments, stored files and the command."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import episode, make, physics_of, play

import hydroenv
from hydroenv.config.config import Config
from hydroenv.evaluation.departures import task_departures


def cell_count(env):
    return len(physics_of(env).mesh.cells)


@pytest.mark.slow
def test_the_drag_in_the_channel_converges_to_the_published_one():
    errors = []
    for refine in (0.7, 1, 2):
        env = make("ChannelCylinderJets", reynolds=20, spin_up=False, refine=refine)
        errors.append(env.reset()[1]["drag"] / 5.57953523 - 1)
    assert np.abs(errors).max() < 2e-3
    assert abs(errors[-1]) < 1e-4


def test_a_state_goes_on_on_a_refined_mesh_and_then_from_its_checkpoint(small, tmp_path):
    actions = [1.0, -1.0]
    unrefined = small(spin_up=False)
    episode(unrefined, actions)
    unrefined.unwrapped.save(tmp_path / "unrefined.h5")
    env = small(spin_up=False, refine=1.5, start=tmp_path / "unrefined.h5")
    assert cell_count(env) == approx(2.25 * cell_count(unrefined), rel=0.03)
    assert_allclose(episode(env, actions)["drag"], play(unrefined, actions)["drag"], rtol=0.02)

    env.unwrapped.save(tmp_path / "refined.h5")
    loaded = hydroenv.load_checkpoint(tmp_path / "refined.h5")
    assert_equal(play(loaded, actions)["drag"], play(env, actions)["drag"])


def test_a_span_keeps_its_planes(small):
    span = {"span": hydroenv.Span(length=1, planes=4)}
    flat = small(spin_up=False, refine=0.7)
    env = small(span, spin_up=False, refine=0.7)
    assert cell_count(env) == cell_count(flat)
    assert physics_of(env).span.shape == (4,)
    assert_allclose(episode(env, [[1.0]])["drag"].mean(), episode(flat, [1.0])["drag"], rtol=1e-3)


@pytest.mark.usefixtures("in_empty_folder")
def test_a_refined_run_is_repeated_to_the_bit(small_flow, register, cli):
    register(small_flow)
    cli("run Own --refine 0.7 --no-spin-up --time 0.2 --checkpoint")
    cli("repeat runs/Own-1")
    assert json.loads(Path("runs/Own-2/run.json").read_text())["settings"]["refine"] == 0.7
    first, second = sorted(Path("runs").glob("*/checkpoint.h5"))
    assert first.read_bytes() == second.read_bytes()
    assert cell_count(hydroenv.load_checkpoint(second)) < 400


@pytest.mark.parametrize(("refine", "expected"), [(1, {}), (2, {"refine": 2})])
def test_an_evaluation_lists_a_refinement_as_its_only_departure(refine, expected):
    config = Config(refine=refine, precision="single")
    assert task_departures("CylinderRotary", config) == expected


@pytest.mark.parametrize("refine", [0, -1, "2", True, float("nan")])
def test_a_factor_must_be_a_positive_number(refine):
    with pytest.raises(hydroenv.InputError, match="refine must be a positive number"):
        make(refine=refine)
