"""The statistics of a study, and the key by which it notices an edited method."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from hydroenv.studies.own_code import code_key
from hydroenv.studies.statistics import interquartile_mean, probability_of_improvement
from verification.intervals import SCORES, coverage_of_mean


def test_the_interquartile_mean_drops_a_quarter_of_all_runs_at_each_end():
    mean = interquartile_mean([np.array([-100.0, 1, 2, 3]), np.array([4.0, 5, 6, 100])])
    assert mean.value == 3.5 and mean.low < 3.5 < mean.high


def test_the_bootstrap_resamples_within_each_task():
    assert interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_one_seed_gives_no_interval():
    mean = interquartile_mean([np.array([0.1]), np.array([0.3])])
    assert mean.value == approx(0.2) and np.isnan([mean.low, mean.high]).all()


@pytest.mark.parametrize(("scores", "tasks"), [("normal", 4), ("skewed", 1)])
def test_ten_seeds_cover_the_true_mean(scores, tasks):
    assert 0.90 <= coverage_of_mean(SCORES[scores], tasks, seeds=10, studies=400) <= 0.98


@pytest.mark.parametrize("seeds", [2, 3, 4])
def test_a_few_seeds_on_one_task_cover_the_true_mean_too(seeds):
    assert 0.90 <= coverage_of_mean(SCORES["normal"], 1, seeds, studies=300) <= 0.98


def test_three_seeds_get_students_interval():
    radius = 4.3027 / np.sqrt(3)  # The quantile for two degrees of freedom is from a table.
    assert interquartile_mean([np.array([1.0, 2, 3])]) == approx((2, 2 - radius, 2 + radius), 1e-3)


def test_an_undefined_figure_is_not_trimmed_away():
    strata = [np.array([1.0, 2])] * 3 + [np.array([np.nan, np.nan])]
    assert np.isnan(interquartile_mean(strata)).all()


def test_the_probability_counts_pairs_within_each_task_and_a_tie_as_a_half():
    first = [np.array([1.0, 3]), np.array([10.0, 20])]
    second = [np.array([1.0, 2, 4]), np.array([5.0, 6])]
    assert probability_of_improvement(first, second).value == approx((2.5 / 6 + 1) / 2)


def test_three_wins_of_three_are_no_certainty():
    # Wilson's lower bound for n successes of n is n / (n + 1.96^2).
    probability = probability_of_improvement([np.array([4.0, 5, 6])], [np.array([1.0, 2, 3])])
    assert probability == approx((1, 3 / (3 + 1.96**2), 1), abs=1e-4)


SOURCE = """
import argparse, enum, functools, os, pathlib
RATE = 0.1
FLAGS = argparse.Namespace(epochs=7, layers=range(8), file=pathlib.Path("first.npz"))
class Mode(enum.Enum):
    SLOW = 11
    FAST = 12
MODE = Mode.SLOW
class Base:
    def reset(self):
        self.state = 13
class Filter(Base):
    gain = 14
    def __call__(self, x):
        return 2 * x
    @staticmethod
    def clip(x):
        return min(x, 15)
    @property
    def width(self):
        return 16
@functools.cache
def weights():
    return 17
def helper(x):
    return x + 1 if x else helper(1)
def method(x, size=3):
    return helper(RATE * size) + Filter()(x) + len(os.environ), FLAGS, MODE, weights()
"""
EDITS = [
    ("0.1", "0.2"),
    ("x + 1", "x - 1"),
    ("2 * x", "3 * x"),
    ("size=3", "size=4"),
    ("epochs=7", "epochs=9"),
    ("range(8)", "range(9)"),
    ("first.npz", "second.npz"),
    ("Mode.SLOW", "Mode.FAST"),
    ("state = 13", "state = 9"),
    ("gain = 14", "gain = 9"),
    ("min(x, 15)", "min(x, 9)"),
    ("return 16", "return 9"),
    ("return 17", "return 9"),
]


def key_of(source, **keywords):
    namespace = {"__name__": "a_users_module"}
    exec(source, namespace)
    return code_key(partial(namespace["method"], **keywords))


@pytest.mark.parametrize("edit", EDITS)
def test_a_methods_key_follows_its_code_and_all_that_it_uses(edit):
    assert key_of(SOURCE.replace(*edit)) != key_of(SOURCE)


def test_a_methods_key_follows_its_arguments_but_no_comment_or_docstring():
    documented = SOURCE.replace("size=3):", 'size=3):\n    """Words."""\n    # More words.')
    documented = documented.replace("(Base):", '(Base):\n    "Words."')
    assert key_of(f"\n\nUNUSED = 1\n{documented}") == key_of(SOURCE) != key_of(SOURCE, size=5)
