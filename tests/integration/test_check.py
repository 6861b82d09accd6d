"""`hydroenv.check` and its command, on cases whose answers are known."""

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

import hydroenv
from hydroenv import shapes
from hydroenv.cli import main
from verification.error_bars import CYLINDER, in_a_stream, side_heated

ID = "checked/Case-v0"


@pytest.fixture
def register():
    yield lambda flow: hydroenv.register(ID, flow)
    gym.registry.pop(ID, None)


def assert_bounds_closely(estimate, true_value):
    value, error = estimate
    assert abs(value - true_value) < error < 5 * abs(value - true_value)


def test_a_coarse_heated_square_is_within_its_error_which_comes_from_the_mesh(register, capsys):
    register(side_heated(1e5, cells=8))
    report = hydroenv.check(ID, episodes=1, steps=20)
    assert_bounds_closely(report.estimates["nusselt"], 4.5216)
    errors = report.errors["nusselt"]
    assert errors.mesh > 10 * (errors.step + errors.averaging)
    assert errors.box is None and 1 < errors.order < 5
    assert "strouhal" not in report.estimates
    assert "nusselt: use a finer mesh, as with refine=1.5" in str(report)
    assert "Not checked: the size of the domain" in str(report)
    printed = capsys.readouterr().err
    assert printed.index("That costs about") < printed.index("Running the case")


@pytest.mark.slow
def test_a_coarse_wakes_frequency_and_its_saving_are_within_their_errors():
    keywords = {"refine": 0.7, "episodes": 2}
    assert_bounds_closely(
        hydroenv.check("CylinderRotary", **keywords).estimates["strouhal"], CYLINDER["strouhal"]
    )
    report = hydroenv.check("CylinderRotary", "classical", **keywords)
    evaluation = hydroenv.evaluate("CylinderRotary", "classical", **keywords)
    assert report.estimates["saving"].value == approx(evaluation.saving.mean)
    assert report.estimates["score"].value == approx(evaluation.score.mean)
    converged = hydroenv.evaluate("CylinderRotary", "classical", 2, mesh="coarse-0.1").saving.mean
    saving, error = report.estimates["saving"]
    assert abs(saving - converged) < error < 0.05


@pytest.mark.slow
def test_a_channel_gets_cells_for_its_walls_and_keeps_its_width(register):
    stream = in_a_stream(shapes.circle(), 20, box=(-3, 8, -2, 2))
    register(replace(stream, slip=[], walls=["body", "sides"]))
    report = hydroenv.check(ID, episodes=1, steps=8, spin_up=False)
    drag, _ = report.estimates["drag"]
    # Coarse cells in the inlet's corners would take some per cent from a uniform inflow's flux.
    assert report.errors["drag"].mesh < 0.02 * drag
    assert report.errors["drag"].box is None and "the size of the domain" in report.not_checked


@pytest.mark.slow
def test_near_walls_are_found_to_be_the_largest_error(register):
    register(in_a_stream(shapes.circle(), 20, box=(-4, 10, -4, 4)))
    report = hydroenv.check(ID, episodes=1, steps=8)
    assert_bounds_closely(report.estimates["drag"], 2.0)  # Fornberg (1980), unbounded.
    assert report.errors["drag"].box > 5 * report.errors["drag"].mesh
    assert "larger box" in report.advice[0]


@pytest.mark.slow
def test_a_frequency_that_the_actions_cannot_sample_is_left_out_and_not_aliased():
    report = hydroenv.check("CylinderRotary", refine=0.7, episodes=1, action_interval=4, steps=40)
    assert "strouhal" not in report.estimates
    assert "shorter action_interval" in report.not_checked[-1]


def test_a_hopeless_mesh_is_called_unreliable(register):
    register(side_heated(1e6, cells=6))
    report = hydroenv.check(ID, refinements=[1.5], episodes=1, steps=8, spin_up=False)
    assert not report.is_reliable
    assert "true errors may be larger" in report.advice[0]
    assert np.isnan(report.errors["nusselt"].order)


def test_the_command_prints_json_or_only_the_cost(register, capsys):
    register(side_heated(1e4, cells=6))
    main(["check", ID, "--dry-run", "--refinements", "2", "3"])
    printed = capsys.readouterr()
    assert "refine=3, on 648 cells" in printed.out and "Running" not in printed.err
    main(["check", ID, "--json", "--episodes", "1", "--steps", "8", "--no-spin-up"])
    nusselt = json.loads(capsys.readouterr().out)["estimates"]["nusselt"]
    assert abs(nusselt["value"] - 2.2448) < nusselt["error"] < 0.1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"refinements": [0.7]}, "need a factor above 1"),
        ({"refinements": [1.05]}, "ratio of at least"),
        ({"refinements": 2}, "one or two factors"),
        ({"refinements": [1000]}, "limit"),
        ({"steps": 3}, "at least 8"),
        ({"reynolds": [90, 100]}, "one Reynolds number"),
        ({"refin": 2}, "Did you mean 'refine'"),
    ],
)
def test_a_mistake_is_refused_before_any_run(keywords, message, capsys):
    with pytest.raises(hydroenv.InputError, match=message):
        hydroenv.check("CylinderRotary", **keywords)
    assert "Running" not in capsys.readouterr().err
