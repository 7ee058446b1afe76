"""Fits the prior of `learned` to how edges, as they once stood, went on to behave."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.graph.probability.learned import FEATURE_COUNT, FIRST_PRIOR, Prior, posterior
from sparseshield.jit import kernel

_FEWEST_PASSES = 30  # below this the first prior stands
_STIFFNESS = 3.0  # pulls each parameter towards the first prior, like a normal prior with this precision
_RELAY_PASSES, _LEAST_RELAY = 5.0, 0.05
_MOST_UNSEEN = 2.0
_STEPS = 2  # each fit starts from the last


class Trial(NamedTuple):
    """Edges at one moment, and what followed on each until a later one."""

    features: Floats
    passes: Floats
    chances: Floats
    later_posts: Floats  # by the tail
    later_reposts: Floats
    post_passes: Floats  # of those posts, by the head
    repost_passes: Floats


def fit_prior(trials: list[Trial], start: Prior) -> Prior:
    """Maximise the Poisson likelihood of the later passes, by Fisher scoring from `start`."""
    if sum(trial.post_passes.sum() + trial.repost_passes.sum() for trial in trials) < _FEWEST_PASSES:
        return start
    trial = Trial(*map(np.concatenate, zip(*trials, strict=True)))
    first, values = (np.append(prior.weights, np.log(prior.strength)) for prior in (FIRST_PRIOR, start))
    relay = start.relay
    for _ in range(_STEPS):
        relay, gradient, curvature = _score(trial, values)
        step = np.linalg.solve(curvature + _STIFFNESS * np.eye(len(values)), gradient - _STIFFNESS * (values - first))
        values = values + step / max(1, np.abs(step).max())
    return Prior(values[:-1].copy(), float(np.exp(values[-1])), relay)


@kernel
def _score(trial: Trial, values: Floats) -> tuple[float, Floats, Floats]:
    """The best `relay` at these values, and the likelihood's gradient and curvature. BLAS would vary with threads."""
    strength, count = np.exp(values[-1]), len(trial.passes)
    chances, odds_against = np.empty(count), np.empty(count)
    post_passes = repost_passes = expected_of_posts = expected_of_reposts = 0.0
    for row in range(count):
        log_odds = 0.0
        for feature in range(FEATURE_COUNT):
            log_odds += trial.features[row, feature] * values[feature]
        odds_against[row] = np.exp(-log_odds)
        chances[row] = posterior(trial.passes[row], trial.chances[row], odds_against[row], strength)
        post_passes, repost_passes = post_passes + trial.post_passes[row], repost_passes + trial.repost_passes[row]
        expected_of_posts += chances[row] * trial.later_posts[row]
        expected_of_reposts += chances[row] * trial.later_reposts[row]
    level = (post_passes + 1) / (expected_of_posts + 1)  # so that both are judged alike
    relay = min(max((repost_passes + _RELAY_PASSES) / (level * expected_of_reposts + _RELAY_PASSES), _LEAST_RELAY), 1)

    size = FEATURE_COUNT + 1
    slopes, gradient, curvature = np.empty(size), np.zeros(size), np.zeros((size, size))
    for row in range(count):
        observed = trial.post_passes[row] + trial.repost_passes[row]
        expected = chances[row] * (trial.later_posts[row] + relay * trial.later_reposts[row])
        if not observed and not expected:
            continue
        # How the logarithm of the chance moves with each parameter.
        pull = strength * chances[row] / (trial.passes[row] + strength)
        against = pull * odds_against[row]
        for feature in range(FEATURE_COUNT):
            slopes[feature] = trial.features[row, feature] * against
        slopes[FEATURE_COUNT] = pull / chances[row] - pull - against
        for one in range(size):
            gradient[one] += slopes[one] * (observed - expected)
            weighted = slopes[one] * max(expected, observed / 8)
            for other in range(size):
                curvature[one, other] += weighted * slopes[other]
    return relay, gradient, curvature


def unseen_factor(on_known_edges: int, on_new_edges: int) -> float:
    """By how much reposts spread further than known edges explain, from recent passes of reposts.

    Not in full proportion: an edge that shows late tends to lead to a user who spreads less.

    >>> unseen_factor(1000, 0), round(unseen_factor(1000, 300), 2)
    (1.0, 1.21)
    """
    return min((1 + on_new_edges / (on_known_edges + _FEWEST_PASSES)) ** 0.75, _MOST_UNSEEN)
