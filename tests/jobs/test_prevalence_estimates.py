"""The estimator and the draw, against every sample that could be drawn."""

from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, hypergeom

from sparseshield.jobs.prevalence import strata
from sparseshield.jobs.prevalence.estimator import Tallies, estimate_share


def tallies(posts, harmful, read, unsure=0):
    posts, harmful, read = np.array([posts, harmful, read], float)
    return Tallies(posts, harmful, read - harmful - unsure, np.zeros_like(posts) + unsure)


def test_the_mean_over_every_possible_sample_is_the_truth():
    population = [[1, 0, 0, 0, 0, 0, 0], [1, 1, 0, 1, 0], [0, 1, 0]]
    read = [2, 3, 1]
    samples = product(*(combinations(labels, count) for labels, count in zip(population, read, strict=True)))
    estimates = [estimate_share(tallies([7, 5, 3], list(map(sum, sample)), read)).value for sample in samples]
    assert (len(estimates), np.mean(estimates)) == (630, pytest.approx(5 / 15))


@pytest.mark.parametrize("seed", range(25))
def test_the_exact_coverage_is_at_least_95_percent(seed):
    """From no hate to nearly all, and from one label in a stratum to all of it."""
    random = np.random.default_rng(seed)
    posts = random.choice([4, 30, 300, 100_000], 3)
    read = np.minimum(posts, random.choice([1, 2, 5, 12], 3))
    harmful = random.binomial(posts, random.choice([0, 0.01, 0.1, 0.5, 0.95], 3))
    truth, covered = harmful.sum() / posts.sum(), 0
    chances = [hypergeom.pmf(range(n + 1), size, count, n) for size, count, n in zip(posts, harmful, read, strict=True)]
    for found in product(*map(np.flatnonzero, chances)):
        value, low, high = estimate_share(tallies(posts, found, read))
        assert 0 <= low <= value + 1e-12 <= high + 2e-12
        if low - 1e-12 <= truth <= high + 1e-12:
            covered += np.prod([own[count] for own, count in zip(chances, found, strict=True)])
    assert covered >= 0.95


@pytest.mark.parametrize("harmful", [0, 1, 10, 100, 200])
def test_one_large_stratum_gets_about_the_interval_of_clopper_and_pearson(harmful):
    _, low, high = estimate_share(tallies([1e9], [harmful], [200]))
    assert (low, high) == pytest.approx(binomtest(harmful, 200).proportion_ci(), rel=0.02, abs=0.001)


def test_the_interval_allows_that_no_unread_post_is_harmful():
    assert estimate_share(tallies([30], [3], [28])).low == 3 / 30


def test_what_is_not_known_counts_both_ways():
    assert estimate_share(tallies([10, 30], [1, 3], [10, 30])) == pytest.approx((0.1, 0.1, 0.1))
    assert estimate_share(tallies([10], [2], [10], unsure=2)) == pytest.approx((0.25, 0.2, 0.4))
    one_unread = tallies([30, 10], [3, 0], [30, 0])
    assert estimate_share(one_unread) == (None, pytest.approx(0.075), pytest.approx(0.325))
    assert estimate_share(one_unread, np.array([np.nan, 0.5])).value == pytest.approx(0.2)


def population(count, group_count, seed=0):
    random = np.random.default_rng(seed)
    hate = pl.Series("hate", np.where(random.random(count) < 0.1, np.nan, random.random(count) ** 8), nan_to_null=True)
    groups = (random.random(count) ** 2 * group_count).astype(int).astype(str)
    posts = pl.DataFrame(hate).with_columns(group=groups, flagged=(hate > 0.8).fill_null(False), has_text=True)
    return posts.with_columns(strata.bands(posts))


@pytest.mark.parametrize(
    ("group_count", "size"), [(1, 10), (1, 300), (5, 100), (5, 400), (200, 10), (200, 150), (9, 5000)]
)
def test_every_stratum_is_drawn_from_and_comes_early(group_count, size):
    posts = population(2000, group_count)
    posts = posts.with_columns(strata.stratify(posts, size))
    rows = strata.draw(posts, size, np.random.default_rng(0))
    assert len(set(rows)) == len(rows) == min(size, 2000)
    stratum_count = posts["stratum"].n_unique()
    assert posts["stratum"][rows[:stratum_count]].n_unique() == stratum_count
    assert posts.group_by("stratum").agg(pl.col.hate.is_null().n_unique())["hate"].max() == 1


def test_the_first_rows_favour_no_post_of_a_stratum():
    posts = population(40, 1)
    posts = posts.with_columns(strata.stratify(posts, 20))
    firsts = np.concatenate([strata.draw(posts, 20, np.random.default_rng(seed))[:8] for seed in range(150)])
    posts = posts.with_columns(times=np.bincount(firsts, minlength=40))
    expected = pl.col.times.mean().over("stratum")
    assert posts.select(((pl.col.times - expected).abs() / expected.sqrt()).max()).item() < 3.5
