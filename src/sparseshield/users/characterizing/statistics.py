"""Intervals, effect sizes and tests. Every interval is at 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from sparseshield.graph.network import Floats

Interval = tuple[float, float]

LEVEL = 0.05
_Z = 1.959964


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


def summary(values: Floats) -> Summary:
    """Of two values or more."""
    mean = float(values.mean())
    margin = float(stats.t.isf(LEVEL / 2, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values)))
    return Summary(len(values), mean, (mean - margin, mean + margin), float(np.median(values)))


def effect(first: Floats, second: Floats) -> Effect:
    """
    >>> effect(np.array([2.0, 3, 4]), np.array([1.0, 2, 3])).delta == 5 / 9
    True
    """
    wins, losses = _dominance(first, second), _dominance(second, first)
    delta = float(wins.sum() / (len(first) * len(second)))
    parts = np.array(
        [np.var(side / len(other), ddof=1) / len(side) for side, other in ((wins, second), (losses, first))]
    )
    variance = parts.sum()
    is_constant = np.ptp(first) == np.ptp(second) == 0
    p = 1.0 if is_constant and not delta else float(stats.mannwhitneyu(first, second).pvalue)
    if variance:  # where nearly all values are zero, one user who differs is enough to mislead Mann and Whitney's test
        freedom = variance**2 / (parts**2 / [len(first) - 1, len(second) - 1]).sum()
        p = max(p, float(2 * stats.t.sf(abs(delta) / math.sqrt(variance), freedom)))
    moments = [value for side in (first, second) for value in (side.mean(), side.std(ddof=1), len(side))]
    welch = math.nan if is_constant else float(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue)
    interval = _delta_interval(delta, float(variance), min(len(first), len(second)))
    return Effect(delta, interval, p, None if math.isnan(welch) else welch)


def _dominance(values: Floats, others: Floats) -> Floats:
    """For each value, how many others are lower, minus how many are higher."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(others)).astype(float)


def _delta_interval(delta: float, variance: float, count: int) -> Interval:
    """Cliff's asymmetric interval. Groups that do not overlap show no variance, so there their size sets the bound."""
    if abs(delta) == 1:
        bound = (count - _Z**2) / (count + _Z**2)
        return (bound, 1) if delta > 0 else (-1, -bound)
    room, spread = 1 - delta**2, _Z**2 * variance
    margin = math.sqrt(spread * (room**2 + spread))
    return (delta * room - margin) / (room + spread), (delta * room + margin) / (room + spread)


def clustered_share(hits: Floats, totals: Floats, expected: float) -> tuple[float, Interval, float]:
    """The share of hits among several users' edges, its interval, and the p-value against the `expected` share.

    One user's edges are not independent, so the edges count for only as many as would vary as much (Kish).
    """
    share, size = float(hits.sum() / totals.sum()), float(len(totals))
    if 0 < share < 1 and size > 1:
        variance = np.square(hits - share * totals).sum() / totals.sum() ** 2 * size / (size - 1)
        worth = share * (1 - share) / variance if variance else totals.sum()
        worth *= (stats.t.isf(LEVEL / 2, max(totals.sum() - 1, 1)) / stats.t.isf(LEVEL / 2, size - 1)) ** 2
        size = float(np.clip(worth, 1, totals.sum()))
    found, missed = share * size, (1 - share) * size
    # Clopper and Pearson's interval and its test, which take counts that are not whole (Korn and Graubard).
    lower, upper = stats.beta(found, missed + 1), stats.beta(found + 1, missed)
    interval = float(lower.ppf(LEVEL / 2)) if found else 0.0, float(upper.isf(LEVEL / 2)) if missed else 1.0
    p = 2 * min(lower.cdf(expected) if found else 1, upper.sf(expected) if missed else 1, 0.5)
    return share, interval, float(p)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected for their number, so that the chance of any false finding stays within the level.

    >>> holm([0.01, None, 0.04, 0.03])
    [0.03, None, 0.06, 0.06]
    """
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        corrected[place] = highest = min(1.0, max(highest, p * (len(ranked) - rank)))
    return corrected
