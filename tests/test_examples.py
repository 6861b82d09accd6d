"""The examples, run small."""

import re
import runpy

import gymnasium as gym
import numpy as np
from pytest import approx
from support import ROOT


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]


def test_wake_feedback_lowers_the_drag():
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


def test_sb3_learns_within_two_episodes():
    first, second = example("train_with_sb3")(steps=5120).reshape(2, 16).mean(axis=1)
    assert second > first + 3
