import numpy as np
import pytest

from sparseshield.engine.allowance import Allowance
from sparseshield.engine.outlook import ShieldRanking
from sparseshield.ledger.database import scratch_ledger
from sparseshield.ledger.demands import Demands


def ranking(size):
    gains = size / np.arange(1, 401) ** 0.9 / 50
    return ShieldRanking(np.arange(400, dtype=np.int32), gains, gains)


@pytest.fixture
def store():
    return Demands(scratch_ledger())


def spend(allowance, sizes, first_id=0):
    counts = []
    for case_id, size in enumerate(sizes, first_id):
        counts.append(allowance.offer(case_id, wanted := ranking(size)).user_count)
        allowance.spend(wanted.first(counts[-1]), kept_until=1, now=0)
    return np.array(counts)


@pytest.mark.parametrize("feeds_per_post", [2, 20])
@pytest.mark.parametrize("growth", [0.1, 1, 10])
def test_the_mean_cost_meets_the_allowance_as_posts_change(store, feeds_per_post, growth):
    sizes = np.random.default_rng(0).lognormal(0, 1.2, 1200) * np.geomspace(1, growth, 1200)
    assert spend(Allowance(feeds_per_post, store), sizes).mean() == pytest.approx(feeds_per_post, rel=0.1)


def test_feeds_go_where_they_prevent_most(store):
    sizes = np.random.default_rng(1).lognormal(0, 1.5, 600)
    spent = spend(Allowance(10, store), sizes)
    saved = sum(ranking(size).gains[:count].sum() for size, count in zip(sizes, spent, strict=True))
    best = np.sort(np.concatenate([ranking(size).gains for size in sizes]))[-spent.sum() :].sum()
    assert saved > 0.97 * best
    assert (spent.min(), spent.max() > 100) == (0, True)


def test_it_goes_on_from_the_store_and_follows_a_new_setting(store):
    sizes = np.random.default_rng(2).lognormal(0, 1, 700)
    whole = spend(Allowance(5, Demands(scratch_ledger())), sizes)
    spend(Allowance(5, store), sizes[:300])
    assert spend(Allowance(5, store), sizes[300:], 300).tolist() == whole[300:].tolist()
    assert spend(Allowance(20, store), sizes, 700).mean() == pytest.approx(20, rel=0.1)


def test_a_later_round_earns_no_new_allowance_however_many_posts_came_between(store):
    allowance, spent = Allowance(5, store), np.zeros(1500, int)
    for case_id in [*range(len(spent))] * 3:
        left = ShieldRanking(*(column[spent[case_id] :] for column in ranking(1)))
        count = allowance.offer(case_id, left).user_count
        allowance.spend(left.first(count), kept_until=1, now=0)
        spent[case_id] += count
    assert spent.mean() == pytest.approx(5, rel=0.1)
