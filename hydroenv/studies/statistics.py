"""The statistics of a few seeds on several tasks, after Agarwal et al. (2021).

A stratum is the array of one method's figures on one task, with an entry for each seed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
_RESAMPLES = 2000
# No resample's mean lies outside the range of the runs. That range holds the median of n runs with
# the probability 1 - 2^(1 - n): 50 % for two runs, 75 % for three, 88 % for four and 94 % for five.
_FEWEST_FOR_BOOTSTRAP = 5
_TRIMMED_SHARE = 0.25


class Interval(NamedTuple):
    """An estimate with its 95 % confidence interval. With one seed, the bounds are NaN."""

    value: float
    low: float
    high: float


def interquartile_mean(strata: Sequence[np.ndarray]) -> Interval:
    """Return the mean of the middle half of all runs, with a stratified bootstrap interval.

    Two to four seeds on one task are too few to resample, and get Student's interval.
    """
    from scipy.stats import trim_mean  # A slow import.

    runs = np.concatenate(strata)
    if np.isnan(runs).any():  # Some versions of SciPy would trim an undefined figure as the best.
        return Interval(np.nan, np.nan, np.nan)
    value = trim_mean(runs, _TRIMMED_SHARE)
    if len(strata) == 1 and 1 < len(runs) < _FEWEST_FOR_BOOTSTRAP:
        return _student_interval(float(value), runs)
    rng = np.random.default_rng(0)
    resamples = np.hstack([_resampled(stratum, rng) for stratum in strata])
    return _interval(value, trim_mean(resamples, _TRIMMED_SHARE, axis=1), strata)


def probability_of_improvement(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray]
) -> Interval:
    """Return the probability that a run of one method beats a run of another, on a random task.

    A tie counts as a half.

    Args:
        first, second: Each method's strata, for the same tasks.
    """
    rng = np.random.default_rng(0)
    pairs = list(zip(first, second, strict=True))
    value = np.mean([_share_of_wins(ours, theirs) for ours, theirs in pairs])
    resampled_shares = [
        _share_of_wins(_resampled(ours, rng), _resampled(theirs, rng)) for ours, theirs in pairs
    ]
    interval = _interval(float(value), np.mean(resampled_shares, axis=0), [*first, *second])
    if interval.low != interval.high:
        return interval
    # If one method wins every pair, so it does in every resample, however few the seeds are.
    independent_pairs = sum(min(len(ours), len(theirs)) for ours, theirs in pairs)
    return _wilson_interval(interval.value, independent_pairs)


def _share_of_wins(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return Mann and Whitney's U over the number of pairs, along the last axis."""
    from scipy.stats import rankdata  # A slow import.

    our_count = ours.shape[-1]
    ranks = rankdata(np.concatenate([ours, theirs], axis=-1), axis=-1)
    wins = ranks[..., :our_count].sum(axis=-1) - our_count * (our_count + 1) / 2
    return wins / (our_count * theirs.shape[-1])


def _resampled(stratum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return [resample, seed] draws with replacement."""
    return rng.choice(stratum, (_RESAMPLES, len(stratum)))


def _interval(value: float, resampled: np.ndarray, strata: Sequence[np.ndarray]) -> Interval:
    """Return the percentile interval, expanded for the number of seeds.

    The plain interval is too narrow for few seeds: the bootstrap's variance lacks a factor of
    n / (n - 1), and its tails are not Student's. So the percentiles are moved outwards by both.
    """
    from scipy.stats import norm, t  # A slow import.

    seeds = min(len(stratum) for stratum in strata)
    if seeds < 2:
        return Interval(float(value), np.nan, np.nan)
    degrees_of_freedom = sum(len(stratum) - 1 for stratum in strata)
    width = np.sqrt(seeds / (seeds - 1)) * t.ppf((1 + CONFIDENCE) / 2, degrees_of_freedom)
    tail = norm.sf(width)
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return Interval(float(value), float(low), float(high))


def _student_interval(value: float, runs: np.ndarray) -> Interval:
    """Return an interval about a value, as wide as Student's is for the mean of the runs."""
    from scipy.stats import sem, t  # A slow import.

    radius = float(t.ppf((1 + CONFIDENCE) / 2, len(runs) - 1) * sem(runs))
    return Interval(value, value - radius, value + radius)


def _wilson_interval(share: float, trials: int) -> Interval:
    """Return Wilson's score interval for a share of successes."""
    from scipy.stats import norm  # A slow import.

    weight = norm.ppf((1 + CONFIDENCE) / 2) ** 2 / trials
    centre = (share + weight / 2) / (1 + weight)
    radius = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Interval(share, float(max(centre - radius, 0)), float(min(centre + radius, 1)))
