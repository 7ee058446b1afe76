"""The hidden network of a generated stream: who sees whom, and how likely they are to pass a post on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Floats = NDArray[np.float64]

_MEAN_FOLLOWS = 16
_LOCAL_SHARE = 0.7  # of follows, within one's community
_BRANCHING = 0.85  # reposts that a repost leads to, on average
_HIGHEST_PROBABILITY = 0.8


@dataclass(frozen=True)
class Network:
    """Edges run from an author to a follower, sorted by author."""

    starts: Numbers
    followers: Numbers
    probabilities: Floats
    communities: Numbers
    activity: Floats  # each user's share of new posts
    follows: Numbers  # rows of an author and a follower: every edge, and idle follows along which nothing passes

    @property
    def audiences(self) -> Numbers:
        return np.diff(self.starts)

    @property
    def authors(self) -> Numbers:
        return np.repeat(np.arange(len(self.activity)), self.audiences)


def make_network(users: int, random: np.random.Generator) -> Network:
    community_count = max(2, round(users**0.5 / 5))
    sizes = random.lognormal(0, 0.4, community_count)
    communities = np.sort(random.choice(community_count, users, p=sizes / sizes.sum()))
    # Zipf's law by rank, not by draws, so that every seed has its few large accounts.
    fame = random.permutation((np.arange(users) + 1.0 + users / 2000) ** -0.8)

    follow_counts = np.ceil(random.lognormal(np.log(_MEAN_FOLLOWS) - 0.25, 0.7, users)).astype(np.int64)
    followers = np.repeat(np.arange(users), follow_counts)
    reach = np.concatenate([[0], np.cumsum(fame)])
    bounds = reach[np.searchsorted(communities, np.arange(community_count + 1))]
    is_local = random.random(len(followers)) < _LOCAL_SHARE
    low = np.where(is_local, bounds[communities[followers]], 0)
    high = np.where(is_local, bounds[communities[followers] + 1], reach[-1])
    authors = np.minimum(np.searchsorted(reach, random.uniform(low, high), "right") - 1, users - 1)
    authors, followers = np.divmod(np.unique((authors * users + followers)[authors != followers]), users)

    appeal, eagerness = random.lognormal(0, 0.3, users), random.lognormal(0, 0.5, users)
    closeness = random.gamma(0.6, 1, len(authors)) * np.where(communities[authors] == communities[followers], 1, 0.7)
    probabilities = _near_critical(authors, followers, appeal[authors] * eagerness[followers] * closeness + 0.01, users)
    starts = np.searchsorted(authors, np.arange(users + 1))
    activity = random.lognormal(0, 0.9, users) * (1 + np.diff(starts)) ** 0.3
    # Idle followers are like real ones: they follow the famous, though in any community.
    idle = random.spawn(1)[0].permutation(followers)
    pairs = np.unique(np.concatenate([authors * users + followers, (authors * users + idle)[authors != idle]]))
    follows = np.column_stack(np.divmod(pairs, users))
    return Network(starts, followers, probabilities, communities, activity / activity.sum(), follows)


def _near_critical(authors: Numbers, followers: Numbers, weights: Floats, users: int) -> Floats:
    """Scale the weights until the probability matrix has `_BRANCHING` as its leading eigenvalue."""
    share, scale = np.full(users, 1 / users), 1 / (_MEAN_FOLLOWS * weights.mean())
    for _ in range(40):
        probabilities = np.minimum(weights * scale, _HIGHEST_PROBABILITY)
        passed = np.bincount(followers, share[authors] * probabilities, users)
        share, scale = (share + passed / passed.sum()) / 2, scale * _BRANCHING / passed.sum()
    return probabilities
