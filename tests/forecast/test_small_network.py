"""On a tree the expected values are exact, so every plan can be worked out by hand."""

import numpy as np
import pytest

from sparseshield.forecast.forecaster import Forecast
from sparseshield.forecast.small_network import (
    best_first,
    build_small_network,
    no_shields,
    shield_in_turn,
)
from sparseshield.graph.network import Network

SIZE = 7


def passes(parents, probabilities, first_hand, shielded):
    chances = first_hand.copy()
    for user in range(SIZE):
        chances[user] += chances[parents[user - 1]] * probabilities[user - 1] if user else 0
        chances[user] *= user not in shielded
    return chances


@pytest.mark.parametrize("seed", range(20))
def test_gains_and_greedy_picks_agree_with_the_sum_over_a_tree(seed):
    random = np.random.default_rng(seed)
    parents = np.array([random.integers(user // 2, user) for user in range(1, SIZE)], np.int32)
    probabilities, first_hand = random.uniform(0.4, 0.6, SIZE - 1), random.uniform(0.1, 0.15, SIZE)
    onward = np.zeros(SIZE)
    for user in range(SIZE - 1, 0, -1):
        onward[parents[user - 1]] += probabilities[user - 1] * (1 + onward[user])
    users = np.arange(SIZE, dtype=np.int32)
    forecast = Forecast(users, passes(parents, probabilities, first_hand, ()), np.ones(SIZE), onward, 0.0)
    graph = Network.from_edges(SIZE, parents, users[1:], probabilities)
    network = build_small_network(graph, forecast, np.zeros(SIZE, np.int32))

    def gain(user, earlier):
        without, with_user = (passes(parents, probabilities, first_hand, plan) for plan in (earlier, [*earlier, user]))
        return without.sum() - with_user.sum()

    picks, gains = best_first(network, no_shields(network), np.ones(SIZE), 4, 0.0)
    for turn, pick in enumerate(picks):
        earlier = picks[:turn].tolist()
        assert gains[turn] == pytest.approx(gain(pick, earlier), rel=0.06)  # small changes are not followed
        assert gain(pick, earlier) >= 0.94 * max(gain(user, earlier) for user in users)
    assert shield_in_turn(network, no_shields(network), picks) == pytest.approx(gains)
