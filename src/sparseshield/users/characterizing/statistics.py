"""Intervals, effect sizes and tests. Every interval is at 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from sparseshield.graph.network import Floats

Interval = tuple[float, float]

LEVEL = 0.05
_Z = 1.959964  # the normal quantile of that level


@dataclass(frozen=True)
class Summary:
    count: int
    mean: float
    mean_interval: Interval
    median: float


@dataclass(frozen=True)
class Effect:
    """Cliff's delta is the chance that a user of the first group has more than one of the second, minus the reverse."""

    delta: float
    interval: Interval
    p: float  # of ranks: the larger of Mann and Whitney's and Brunner and Munzel's
    welch_p: float | None  # of means, as in the paper


class Share(NamedTuple):
    share: float
    interval: Interval
    p: float


def summary(values: Floats) -> Summary:
    """Describe two values or more."""
    mean = float(values.mean())
    margin = float(stats.t.isf(LEVEL / 2, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values)))
    return Summary(len(values), mean, (mean - margin, mean + margin), float(np.median(values)))


def effect(first: Floats, second: Floats) -> Effect:
    """Compare two groups of two values or more.

    >>> effect(np.array([2.0, 3, 4]), np.array([1.0, 2, 3])).delta == 5 / 9
    True
    """
    wins = _dominance(first, second)
    losses = _dominance(second, first)
    delta = float(wins.sum() / (len(first) * len(second)))
    variances = np.array(
        [np.var(wins / len(second), ddof=1) / len(first), np.var(losses / len(first), ddof=1) / len(second)]
    )
    variance = variances.sum()
    is_constant = np.ptp(first) == np.ptp(second) == 0
    p = 1.0 if is_constant and not delta else float(stats.mannwhitneyu(first, second).pvalue)
    if variance:  # where nearly all values are zero, one user who differs is enough to mislead Mann and Whitney's test
        freedom = variance**2 / (variances**2 / [len(first) - 1, len(second) - 1]).sum()
        brunner_munzel_p = float(2 * stats.t.sf(abs(delta) / math.sqrt(variance), freedom))
        p = max(p, brunner_munzel_p)
    moments = [value for group in (first, second) for value in (group.mean(), group.std(ddof=1), len(group))]
    welch = math.nan if is_constant else float(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue)
    interval = _delta_interval(delta, float(variance), min(len(first), len(second)))
    return Effect(delta, interval, p, None if math.isnan(welch) else welch)


def _dominance(values: Floats, others: Floats) -> Floats:
    """Count, for each value, the others that are lower, minus those that are higher."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(others)).astype(float)


def _delta_interval(delta: float, variance: float, count: int) -> Interval:
    """Cliff's asymmetric interval. Groups that do not overlap show no variance, so there their size sets the bound."""
    if abs(delta) == 1:
        bound = (count - _Z**2) / (count + _Z**2)
        return (bound, 1) if delta > 0 else (-1, -bound)
    room = 1 - delta**2
    spread = _Z**2 * variance
    margin = math.sqrt(spread * (room**2 + spread))
    return (delta * room - margin) / (room + spread), (delta * room + margin) / (room + spread)


def clustered_share(hits: Floats, totals: Floats, expected: float) -> Share:
    """Return the share of hits among several users' edges, its interval, and the p-value against the `expected` share.

    One user's edges are not independent, so the edges count only by their effective number (Kish). The interval and
    the test are Clopper and Pearson's, on counts that are not whole (Korn and Graubard).
    """
    share = float(hits.sum() / totals.sum())
    size = _effective_size(hits, totals, share)
    successes = share * size
    failures = (1 - share) * size
    low = 0.0
    p_above = 1.0
    if successes:
        lower = stats.beta(successes, failures + 1)
        low = float(lower.ppf(LEVEL / 2))
        p_above = float(lower.cdf(expected))
    high = 1.0
    p_below = 1.0
    if failures:
        upper = stats.beta(successes + 1, failures)
        high = float(upper.isf(LEVEL / 2))
        p_below = float(upper.sf(expected))
    return Share(share, (low, high), p=min(2 * p_above, 2 * p_below, 1.0))


def _effective_size(hits: Floats, totals: Floats, share: float) -> float:
    """Return the number of independent edges whose share would vary as much."""
    user_count = len(totals)
    edge_count = totals.sum()
    if user_count < 2 or not 0 < share < 1:
        return float(user_count)
    variance = np.square(hits - share * totals).sum() / edge_count**2 * user_count / (user_count - 1)
    size = share * (1 - share) / variance if variance else edge_count
    size *= (stats.t.isf(LEVEL / 2, max(edge_count - 1, 1)) / stats.t.isf(LEVEL / 2, user_count - 1)) ** 2
    return float(np.clip(size, 1, edge_count))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Correct p-values for their number, so that the chance of any false finding stays within the level.

    >>> holm([0.01, None, 0.04, 0.03])
    [0.03, None, 0.06, 0.06]
    """
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        highest = min(1.0, max(highest, p * (len(ranked) - rank)))
        corrected[index] = highest
    return corrected
