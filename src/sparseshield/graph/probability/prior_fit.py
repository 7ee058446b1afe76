"""Fitting the prior of `learned` to what happened on edges after their features were recorded."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.graph.probability.learned import FEATURE_COUNT, FIRST_PRIOR, Prior, posterior
from sparseshield.jit import kernel

_MIN_PASSES = 30  # with fewer, the prior stays as it is
_STIFFNESS = 3.0  # pulls each parameter towards the first prior, like a normal prior with this precision
_RELAY_PASSES = 5.0  # imagined passes of reposts, which pull `relay` towards 1
_MIN_RELAY = 0.05
_MIN_EXPECTED_SHARE = 1 / 8  # of the observed passes, in the curvature; it shortens a step from a very bad fit
_MAX_UNSEEN = 2.0
_UNSEEN_EXPONENT = 0.75
_STEPS = 2  # each fit starts from the last


class EdgeOutcomes(NamedTuple):
    """Edges at one moment, and what followed on each until a later one."""

    features: Floats
    passes: Floats
    chances: Floats
    later_posts: Floats  # by the tail
    later_reposts: Floats
    post_passes: Floats  # of those posts, by the head
    repost_passes: Floats


def fit_prior(samples: list[EdgeOutcomes], start: Prior) -> Prior:
    """Maximise the Poisson likelihood of the later passes, by Fisher scoring from `start`."""
    if sum(sample.post_passes.sum() + sample.repost_passes.sum() for sample in samples) < _MIN_PASSES:
        return start
    outcomes = EdgeOutcomes(*map(np.concatenate, zip(*samples, strict=True)))
    first = _parameters(FIRST_PRIOR)
    values = _parameters(start)
    relay = start.relay
    for _ in range(_STEPS):
        relay, gradient, curvature = _score(outcomes, values)
        step = np.linalg.solve(curvature + _STIFFNESS * np.eye(len(values)), gradient - _STIFFNESS * (values - first))
        values = values + step / max(1, np.abs(step).max())
    return Prior(values[:-1].copy(), float(np.exp(values[-1])), relay)


def _parameters(prior: Prior) -> Floats:
    """Return the weights, followed by the logarithm of the strength."""
    return np.append(prior.weights, np.log(prior.strength))


@kernel
def _score(outcomes: EdgeOutcomes, values: Floats) -> tuple[float, Floats, Floats]:
    """Return the best `relay` for these parameters, and the likelihood's gradient and curvature.

    The sums are written out because BLAS would round differently with each number of threads.
    """
    strength = np.exp(values[-1])
    count = len(outcomes.passes)
    probabilities = np.empty(count)
    odds_against = np.empty(count)
    post_passes = repost_passes = expected_of_posts = expected_of_reposts = 0.0
    for row in range(count):
        log_odds = 0.0
        for feature in range(FEATURE_COUNT):
            log_odds += outcomes.features[row, feature] * values[feature]
        odds_against[row] = np.exp(-log_odds)
        probabilities[row] = posterior(outcomes.passes[row], outcomes.chances[row], odds_against[row], strength)
        post_passes += outcomes.post_passes[row]
        repost_passes += outcomes.repost_passes[row]
        expected_of_posts += probabilities[row] * outcomes.later_posts[row]
        expected_of_reposts += probabilities[row] * outcomes.later_reposts[row]
    level = (post_passes + 1) / (expected_of_posts + 1)  # an error that posts show too is not the relay's
    relay = min(max((repost_passes + _RELAY_PASSES) / (level * expected_of_reposts + _RELAY_PASSES), _MIN_RELAY), 1)

    size = FEATURE_COUNT + 1
    slopes = np.empty(size)
    gradient = np.zeros(size)
    curvature = np.zeros((size, size))
    for row in range(count):
        observed = outcomes.post_passes[row] + outcomes.repost_passes[row]
        expected = probabilities[row] * (outcomes.later_posts[row] + relay * outcomes.later_reposts[row])
        if not observed and not expected:
            continue
        # How the logarithm of the chance moves with each parameter.
        pull = strength * probabilities[row] / (outcomes.passes[row] + strength)
        against = pull * odds_against[row]
        for feature in range(FEATURE_COUNT):
            slopes[feature] = outcomes.features[row, feature] * against
        slopes[FEATURE_COUNT] = pull / probabilities[row] - pull - against
        for one in range(size):
            gradient[one] += slopes[one] * (observed - expected)
            weighted = slopes[one] * max(expected, observed * _MIN_EXPECTED_SHARE)
            for other in range(size):
                curvature[one, other] += weighted * slopes[other]
    return relay, gradient, curvature


def unseen_factor(on_known_edges: int, on_new_edges: int) -> float:
    """Estimate how much further reposts spread than known edges explain, from recent passes of reposts.

    The factor grows more slowly than the passes on new edges, since those tend to lead to users who spread less.

    >>> unseen_factor(1000, 0), round(unseen_factor(1000, 300), 2)
    (1.0, 1.21)
    """
    return min((1 + on_new_edges / (on_known_edges + _MIN_PASSES)) ** _UNSEEN_EXPONENT, _MAX_UNSEEN)
