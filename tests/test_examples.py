"""The examples, run small."""

import runpy

from pytest import approx
from support import ROOT

import numpy as np


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]


def test_wake_feedback_lowers_the_drag():
    without, controlled = example("wake_feedback")(np.array([0, 0.6]), duration=40)
    assert without == approx(1.488, rel=0.005) and controlled < 1.41


def test_sb3_learns_within_two_episodes():
    first, second = example("train_with_sb3")(steps=5120).reshape(2, 16).mean(axis=1)
    assert second > first + 3
