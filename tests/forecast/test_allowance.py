import numpy as np
import pytest

from sparseshield.engine.allowance import Allowance
from sparseshield.engine.outlook import Ranking


def ranking(size):
    gains = size / np.arange(1, 401) ** 0.9 / 50
    return Ranking(np.arange(400, dtype=np.int32), gains, gains)


def spend(allowance, sizes, first_id=0):
    demands = []
    for case_id, size in enumerate(sizes, first_id):
        offer = allowance.offer(case_id, wanted := ranking(size))
        demands.append((case_id, allowance.spend(case_id, wanted.first(offer.user_count))))
    return demands


def costs(demands):
    return np.array([demand.spent for _, demand in demands])


@pytest.mark.parametrize("feeds_per_post", [5, 20])
@pytest.mark.parametrize("growth", [0.1, 1, 10])
def test_the_mean_cost_meets_the_allowance_as_posts_change(feeds_per_post, growth):
    sizes = np.random.default_rng(0).lognormal(0, 1.2, 1200) * np.geomspace(1, growth, 1200)
    assert costs(spend(Allowance(feeds_per_post, []), sizes)).mean() == pytest.approx(feeds_per_post, rel=0.1)


def test_feeds_go_where_they_prevent_most():
    sizes = np.random.default_rng(1).lognormal(0, 1.5, 600)
    spent = costs(spend(Allowance(10, []), sizes)).astype(int)
    saved = sum(ranking(size).gains[:count].sum() for size, count in zip(sizes, spent, strict=True))
    best = np.sort(np.concatenate([ranking(size).gains for size in sizes]))[-spent.sum() :].sum()
    assert saved > 0.97 * best
    assert (spent.min(), spent.max() > 100) == (0, True)


def test_it_goes_on_from_stored_demands_and_follows_a_new_setting():
    sizes = np.random.default_rng(2).lognormal(0, 1, 700)
    whole = spend(Allowance(5, []), sizes)
    assert costs(spend(Allowance(5, whole[:300]), sizes[300:], 300)).tolist() == costs(whole[300:]).tolist()
    assert costs(spend(Allowance(20, whole[:300]), sizes[300:], 300)).mean() == pytest.approx(20, rel=0.1)
