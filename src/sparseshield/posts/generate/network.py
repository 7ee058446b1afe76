"""The hidden network of a generated stream: who sees whom, and how likely they are to pass a post on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparseshield.sorting import distinct

Numbers = NDArray[np.int64]
Floats = NDArray[np.float64]

_MEAN_FOLLOWS = 16
_LOCAL_SHARE = 0.7  # of follows, within one's community
_BRANCHING = 0.85  # reposts that a repost leads to, on average
_HIGHEST_PROBABILITY = 0.8
_POWER_ITERATIONS = 40


@dataclass(frozen=True)
class FollowerNetwork:
    """A network whose edges run from an author to a follower, and are sorted by author."""

    starts: Numbers  # where each author's edges begin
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

    def edges_from(self, authors: Numbers) -> tuple[Numbers, Numbers]:
        """Return, for every edge out of these authors, the index of its author among them, and its own number."""
        counts = self.audiences[authors]
        owners = np.repeat(np.arange(len(authors)), counts)
        firsts = np.cumsum(counts) - counts
        return owners, self.starts[authors][owners] + np.arange(len(owners)) - firsts[owners]


def make_network(users: int, random: np.random.Generator) -> FollowerNetwork:
    """Draw a network with communities and heavy-tailed audiences, on which cascades only just die out."""
    community_count = max(2, round(users**0.5 / 5))
    sizes = random.lognormal(0, 0.4, community_count)
    communities = np.sort(random.choice(community_count, users, p=sizes / sizes.sum()))
    # Zipf's law by rank, not by draws, so that every seed has its few large accounts.
    fame = random.permutation((np.arange(users) + 1.0 + users / 2000) ** -0.8)

    authors, followers = _draw_edges(communities, community_count, fame, random)

    appeal = random.lognormal(0, 0.3, users)
    eagerness = random.lognormal(0, 0.5, users)
    closeness = random.gamma(0.6, 1, len(authors)) * np.where(communities[authors] == communities[followers], 1, 0.7)
    probabilities = _near_critical(authors, followers, appeal[authors] * eagerness[followers] * closeness + 0.01, users)
    starts = np.searchsorted(authors, np.arange(users + 1))
    activity = random.lognormal(0, 0.9, users) * (1 + np.diff(starts)) ** 0.3
    # Idle followers are like real ones: they follow the famous, though in any community.
    idle = random.spawn(1)[0].permutation(followers)
    pairs = distinct(np.concatenate([authors * users + followers, (authors * users + idle)[authors != idle]]))
    follows = np.column_stack(np.divmod(pairs, users))
    return FollowerNetwork(starts, followers, probabilities, communities, activity / activity.sum(), follows)


def _draw_edges(
    communities: Numbers, community_count: int, fame: Floats, random: np.random.Generator
) -> tuple[Numbers, Numbers]:
    """Let each user follow others in proportion to their fame. Return the authors and followers, without repeats."""
    users = len(fame)
    follow_counts = np.ceil(random.lognormal(np.log(_MEAN_FOLLOWS) - 0.25, 0.7, users)).astype(np.int64)
    followers = np.repeat(np.arange(users), follow_counts)
    # Users are sorted by community, so a point drawn in one stretch of the summed fame picks a user from it.
    summed_fame = np.concatenate([[0], np.cumsum(fame)])
    bounds = summed_fame[np.searchsorted(communities, np.arange(community_count + 1))]
    is_local = random.random(len(followers)) < _LOCAL_SHARE
    low = np.where(is_local, bounds[communities[followers]], 0)
    high = np.where(is_local, bounds[communities[followers] + 1], summed_fame[-1])
    authors = np.minimum(np.searchsorted(summed_fame, random.uniform(low, high), "right") - 1, users - 1)
    return np.divmod(distinct((authors * users + followers)[authors != followers]), users)


def _near_critical(authors: Numbers, followers: Numbers, weights: Floats, users: int) -> Floats:
    """Scale the weights until the probability matrix has `_BRANCHING` as its leading eigenvalue."""
    share = np.full(users, 1 / users)
    scale = 1 / (_MEAN_FOLLOWS * weights.mean())
    for _ in range(_POWER_ITERATIONS):
        probabilities = np.minimum(weights * scale, _HIGHEST_PROBABILITY)
        passed = np.bincount(followers, share[authors] * probabilities, users)
        share = (share + passed / passed.sum()) / 2
        scale = scale * _BRANCHING / passed.sum()
    return probabilities
