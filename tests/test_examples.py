"""The examples, run small."""

import re
import runpy

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx
from support import ROOT


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]


@pytest.fixture
def plot(tmp_path):
    """Where an example must leave a picture."""
    yield tmp_path / "plot.png"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_wake_feedback_lowers_the_drag(example):
    without, controlled = example("wake_feedback")(np.array([0, 0.6]), duration=40)
    assert without == approx(1.488, rel=0.005) and controlled < 1.41


def test_a_square_cylinder_gets_the_batch_the_guard_and_the_sensors(capsys):
    path = ROOT / "examples" / "square_cylinder.py"
    assert len(path.read_text().splitlines()) < 50
    runpy.run_path(str(path), run_name="__main__")
    del gym.registry["example/SquareJets-v0"]
    figures = re.findall(r"drag (\S+), lift (\S+)", capsys.readouterr().out)
    (drag, lift), blowing, sucking, one_sided = np.array(figures, dtype=float)
    # Simulations of a square at Re 100 give a drag of about 1.5, and near walls raise it.
    assert 1.5 < drag < 1.9 and abs(lift) < 0.05
    assert sucking[0] < drag < blowing[0] and one_sided[1] < -0.2


def test_sb3_learns_within_two_episodes(example):
    first, second = example("train_with_sb3")(steps=5120).reshape(2, 16).mean(axis=1)
    assert second > first + 3


def test_pd_halves_the_lift(example, plot):
    assert example("pd_sweep")(50, plot, kp=np.array([0.25, 0.5]), kd=np.array([0.2, 0.4])) < 0.5


def test_pyadjoint_finds_better_actions(example, plot):
    assert (
        example("open_loop_pyadjoint")(actions=2, interval=0.025, iterations=2, plot=plot) > 0.005
    )


def test_planning_ahead_lowers_the_drag(example, plot):
    assert example("receding_horizon")(duration=4, horizon=32, iterations=2, plot=plot) > 0.002


def test_backpropagation_finds_a_policy_that_lowers_the_drag(example, plot):
    assert example("backpropagate_policy")(updates=3, window=24, duration=30, plot=plot) > 0.01


def test_lqg_holds_the_unstable_steady_flow(example, plot):
    assert example("lqg")("CylinderRotary", points=8, order=10, plot=plot, duration=50) < 0.01
