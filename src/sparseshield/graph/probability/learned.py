"""The `learned` model: the chance that v passes on a post of u's, from fading counts and a prior.

    p = (passes + a) / (chances + a / m)

Passes and chances count from the moment that the edge is known: the event that made it is why we look at it, so it
would inflate every rate. That event, and all else that is known of the pair, sets the prior mean m instead.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats
from sparseshield.jit import inline

HALF_LIFE = 14.0  # days, of every count

_ASSUMED_PASSES = 0.5  # with the next, the rate of an author of whom nothing is known
_ASSUMED_CHANCES = 5

# Counts are as of `stamp`, in days on the live graph's clock.
EDGE = np.dtype(
    [
        ("passes", "f4"),  # of posts that came after the edge was known
        ("first_passes", "f4"),  # of earlier posts
        ("looks", "f4"),  # likes, replies and mentions
        ("posts_before", "f4"),  # the tail's, before the edge was known
        ("reposts_before", "f4"),
        ("stamp", "f4"),  # of its last event
    ]
)
USER = np.dtype(
    [
        ("posts", "f8"),
        ("reposts", "f8"),
        ("passes_drawn", "f8"),  # over all edges from the user
        ("post_chances", "f8"),  # posts times the audience known at each
        ("repost_chances", "f8"),
        ("passes_made", "f8"),
        ("stamp", "f8"),
    ]
)
FEATURES = (
    "constant",
    "first passes",
    "has looked",
    "looks",
    "chances before the edge",
    "chances since",
    "the author's rate",
    "the reader's passes",
    "days idle",
    "only seen through others",
)
FEATURE_COUNT = len(FEATURES)


class Prior(NamedTuple):
    weights: Floats  # of the features, for the log odds of m
    strength: float  # a
    relay: float  # the chance of passing on someone's repost, as a share of that for their own post
    unseen: float = 1.0  # scales the hazard of passing on a repost, to stand for the edges not yet known


# For an archive too small to fit anything to: a few reposts are taken at close to face value.
FIRST_PRIOR = Prior(np.array([-1.0, 1.0, 0.0, 0.5, -0.2, -0.2, 0.4, 0.0, 0.0, -1.0]), 0.7, 1.0)


@inline
def fading(days: float) -> float:
    """Return the share of a count that is left after so many days."""
    return np.exp(-np.log(2) / HALF_LIFE * days)


@inline
def age_user(user: Any, now: float) -> None:
    kept = fading(now - user.stamp)
    user.posts *= kept
    user.reposts *= kept
    user.passes_drawn *= kept
    user.post_chances *= kept
    user.repost_chances *= kept
    user.passes_made *= kept
    user.stamp = now


@inline
def age_edge(edge: Any, now: float) -> None:
    kept = fading(now - edge.stamp)
    edge.passes *= kept
    edge.first_passes *= kept
    edge.looks *= kept
    edge.posts_before *= kept
    edge.reposts_before *= kept
    edge.stamp = now


@inline
def describe(edge: Any, tail: Any, head: Any, now: float, relay: float, features: Floats) -> tuple[float, float]:
    """Fill in an edge's features, in the order of FEATURES, and return its passes and chances."""
    idle = max(now - edge.stamp, 0.0)
    kept = fading(idle)
    tail_kept = fading(now - tail.stamp)
    passes = kept * edge.passes
    before = kept * (edge.posts_before + relay * edge.reposts_before)
    chances = max(tail_kept * (tail.posts + relay * tail.reposts) - before, passes)
    tail_passes = tail_kept * tail.passes_drawn
    tail_chances = max(tail_kept * (tail.post_chances + relay * tail.repost_chances), tail_passes)
    features[0] = 1.0
    features[1] = np.log(1 + kept * edge.first_passes)
    features[2] = edge.looks > 0
    features[3] = np.log(1 + kept * edge.looks)
    features[4] = np.log(1 + before)
    features[5] = np.log(1 + chances)
    features[6] = np.log((tail_passes + _ASSUMED_PASSES) / (tail_chances + _ASSUMED_CHANCES))
    features[7] = np.log(1 + fading(now - head.stamp) * head.passes_made)
    features[8] = np.log(1 + idle)
    features[9] = edge.passes + edge.first_passes + edge.looks == 0
    return passes, chances


@inline
def posterior(passes: float, chances: float, odds_against: float, strength: float) -> float:
    """Apply the formula above, in which 1 / m is one more than the odds against."""
    return (passes + strength) / (chances + strength * (1 + odds_against))


@inline
def probability(edge: Any, tail: Any, head: Any, now: float, prior: Prior, features: NDArray[np.float64]) -> float:
    """Return the chance that the head passes on a post of the tail's own. `features` is scratch space."""
    passes, chances = describe(edge, tail, head, now, prior.relay, features)
    log_odds = 0.0
    for index in range(FEATURE_COUNT):
        log_odds += prior.weights[index] * features[index]
    return posterior(passes, chances, np.exp(-log_odds), prior.strength)
