"""What the invented users do: posts, the cascades that they set off, and everything around them."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.posts.generate.network import Floats, FollowerNetwork, Numbers
from sparseshield.times import DAY, MINUTE, SECOND

_MEDIAN_DELAY = 35 * MINUTE
_SHORTEST_DELAY = 2 * SECOND
_DELAY_SPREAD = 1.2
_HOSTILE_SHARE = 0.02  # of new posts
_EARLY_HOSTILE_SHARE = 0.003  # in the first fifth of the time, which is calmer
_NEWCOMER_SHARE = 0.08  # of hostile posts
_ORDINARY_SHARE = 0.6  # of hostile posts, newcomers' included; prominent accounts write the rest
_MENTION_SHARE = 0.06  # of other new posts
_FOLLOWS_A_POST = 0.4
_DELETED_SHARE = 0.01
_THREAD_DEPTH = 2
_POSTS_AT_ONCE = 20_000

# The chances of other acts along an edge, as multiples of the chance of a repost.
_LIKE_FACTOR = 0.9
_REPLY_FACTOR = 0.06
_QUOTE_FACTOR = 0.015
_MIN_LIKE_CHANCE = 0.015

# Under the rule `complex`, what the chance of a repost is multiplied by.
_FIRST_EXPOSURE_FACTOR = 0.75
_LATER_EXPOSURE_FACTOR = 2
_FACTOR_A_HOP = 0.88


class Act(IntEnum):
    POST, REPLY, QUOTE, REPOST, LIKE, FOLLOW, DELETE = range(7)


# An event is known by its `number`; -1 stands for none.
_EVENTS = pl.Schema(
    {
        "number": pl.Int64,
        "act": pl.Int8,
        "user": pl.Int64,
        "time": pl.Int64,
        "subject": pl.Int64,  # the event acted on
        "via": pl.Int64,  # the repost through which the subject was met
        "other": pl.Int64,  # the user followed or mentioned
        "hostile": pl.Boolean,
    }
)


class _Hop(NamedTuple):
    """The posts or reposts that are shown to their users' audiences in one step of all cascades."""

    cascades: Numbers
    users: Numbers
    times: Numbers
    reposts: Numbers  # the number of each, or -1 for an original post


class Activity:
    """Draws events. Users beyond the network's are newcomers, each with one hostile post and no audience."""

    def __init__(
        self, network: FollowerNetwork, random: np.random.Generator, *, span: int, rule: str, quiet_acts: bool
    ) -> None:
        self._network = network
        self._random = random
        self._span = span
        self._rule = rule
        self._quiet_acts = quiet_acts  # likes and follows, which not every platform's stream carries
        self._authors = network.authors
        self._parts: list[pl.DataFrame] = []
        self._count = 0
        users = len(network.activity)
        self.user_count = users
        by_audience = np.argsort(-network.audiences, kind="stable")
        most_followed = by_audience[: max(4, users // 100)]
        self._prominent_hostile = random.permutation(most_followed)[: max(2, users // 300)]
        self._ordinary_hostile = random.permutation(users)[: max(3, users // 60)]

    def draw(self, events: int) -> pl.DataFrame:
        """Draw exactly this many events, in time order. Cascades that are still running at the end are cut."""
        made = 0
        posts = 0
        while made < events:
            # Ever smaller rounds, so that little has to be cut.
            count = min(_POSTS_AT_ONCE, 1 + (events - made) * (posts + 1) // (2 * made + 100))
            first_part = len(self._parts)
            self._add_round(count)
            made += sum(int((part["time"] < self._span).sum()) for part in self._parts[first_part:])
            posts += count
        return pl.concat(self._parts).sort("time", "number").head(events)

    def draw_posts(self, count: int) -> pl.DataFrame:
        """Draw this many new posts and all that follows from them, in time order, even past the end."""
        self._add_round(count)
        return pl.concat(self._parts).sort("time", "number")

    def _add_round(self, count: int) -> None:
        first_part = len(self._parts)
        posts = self._new_posts(count)
        for depth in range(_THREAD_DEPTH + 1):  # replies and quotes spread like any other post
            posts = posts.filter(pl.col.user < len(self._network.activity))
            posts = self._spread(posts, answered=depth < _THREAD_DEPTH)
        if self._quiet_acts:
            follows = self._network.follows
            follow_count = self._random.binomial(count, _FOLLOWS_A_POST)
            followed, followers = follows[self._random.integers(len(follows), size=follow_count)].T
            self._add(Act.FOLLOW, followers, self._times(len(followers)), other=followed)
        made = pl.concat(self._parts[first_part:]).filter(pl.col.act != Act.FOLLOW, ~pl.col.hostile)
        undone = made.filter(self._random.random(made.height) < _DELETED_SHARE)
        times = undone["time"].to_numpy() + 4 * self._delays(undone.height)
        self._add(Act.DELETE, undone["user"].to_numpy(), times, subject=undone["number"])

    def _new_posts(self, count: int) -> pl.DataFrame:
        random = self._random
        network = self._network
        users = random.choice(len(network.activity), count, p=network.activity)
        times = self._times(count)
        hostile = random.random(count) < np.where(times < self._span / 5, _EARLY_HOSTILE_SHARE, _HOSTILE_SHARE)
        lot = random.random(count)
        prominent = random.choice(self._prominent_hostile, count)
        ordinary = random.choice(self._ordinary_hostile, count)
        hostile_users = np.where(lot > _ORDINARY_SHARE, prominent, ordinary)
        users = np.where(hostile, hostile_users, users)
        newcomers = np.flatnonzero(hostile & (lot < _NEWCOMER_SHARE))
        users[newcomers] = self.user_count + np.arange(len(newcomers))
        self.user_count += len(newcomers)
        # A mention names someone whom the author follows.
        edges = random.integers(len(self._authors), size=count)
        mentions = ~hostile & (lot < _MENTION_SHARE)
        users = np.where(mentions, network.followers[edges], users)
        return self._add(Act.POST, users, times, other=np.where(mentions, self._authors[edges], -1), hostile=hostile)

    def _spread(self, posts: pl.DataFrame, *, answered: bool) -> pl.DataFrame:
        """Run every post's cascade, a hop at a time. Return the replies and quotes that they drew."""
        random = self._random
        network = self._network
        user_count = len(network.activity)
        subjects = posts["number"].to_numpy()
        hop = _Hop(
            np.arange(posts.height), posts["user"].to_numpy(), posts["time"].to_numpy(), np.full(posts.height, -1)
        )
        virality = random.lognormal(-0.3, 0.8, posts.height)
        # A key stands for one user in one cascade. Nobody acts twice in one way, or on their own post.
        exposed = hop.cascades * user_count + hop.users
        done = dict.fromkeys((Act.REPOST, Act.LIKE, Act.REPLY, Act.QUOTE), exposed)
        answers = [_EVENTS.to_frame()]
        depth = 0
        while len(hop.users):
            senders, edges = network.edges_from(hop.users)
            keys = hop.cascades[senders] * user_count + network.followers[edges]
            chances = self._chances(network.probabilities[edges], answered=answered)
            if self._rule == "complex":
                boost = np.where(_first_time(keys, exposed), _FIRST_EXPOSURE_FACTOR, _LATER_EXPOSURE_FACTOR)
                boost *= _FACTOR_A_HOP**depth
                boost *= virality[hop.cascades[senders]] ** 0.5**depth
                chances[Act.REPOST] = chances[Act.REPOST] * boost
                exposed = np.concatenate([exposed, keys])
            for act, chance in chances.items():
                hits = np.flatnonzero(random.random(len(keys)) < chance)
                times = hop.times[senders[hits]] + self._delays(len(hits))
                earliest = np.argsort(times, kind="stable")
                fresh = earliest[_first_time(keys[hits[earliest]], done[act])]
                hits = hits[fresh]
                done[act] = np.concatenate([done[act], keys[hits]])
                cascades, actors = np.divmod(keys[hits], user_count)
                added = self._add(act, actors, times[fresh], subject=subjects[cascades], via=hop.reposts[senders[hits]])
                if act in (Act.REPLY, Act.QUOTE):
                    answers.append(added)
                elif act == Act.REPOST:
                    next_hop = _Hop(cascades, actors, times[fresh], added["number"].to_numpy())
            hop = next_hop
            depth += 1
        return pl.concat(answers).filter(pl.col.time < self._span)

    def _chances(self, of_repost: Floats, *, answered: bool) -> dict[Act, Floats]:
        """Return the chance of each act along some edges, in the order in which the acts are drawn."""
        never = np.zeros_like(of_repost)
        return {
            Act.LIKE: _LIKE_FACTOR * of_repost + _MIN_LIKE_CHANCE if self._quiet_acts else never,
            Act.REPLY: _REPLY_FACTOR * of_repost if answered else never,
            Act.QUOTE: _QUOTE_FACTOR * of_repost if answered else never,
            Act.REPOST: of_repost,
        }

    def _add(self, act: Act, users: Numbers, times: Numbers, **others: Any) -> pl.DataFrame:
        count = len(users)
        columns = {
            "number": np.arange(self._count, self._count + count),
            "act": np.full(count, act, np.int8),
            "user": users,
            "time": times,
            **dict.fromkeys(("subject", "via", "other"), np.full(count, -1)),
            "hostile": np.zeros(count, bool),
        }
        self._count += count
        self._parts.append(pl.DataFrame(columns | others, _EVENTS))
        return self._parts[-1]

    def _times(self, count: int) -> Numbers:
        """Draw times that are busiest in the evening, and quietest before dawn."""
        days: Floats = self._random.random(count) * self._span / DAY
        days += 0.1 * np.sin(2 * np.pi * (days - 0.25))
        return (days * DAY).astype(np.int64) % self._span

    def _delays(self, count: int) -> Numbers:
        return (self._random.lognormal(0, _DELAY_SPREAD, count) * _MEDIAN_DELAY).astype(np.int64) + _SHORTEST_DELAY


def _first_time(keys: Numbers, before: Numbers) -> NDArray[np.bool_]:
    """Tell for each key whether it is neither in `before` nor earlier in `keys`."""
    return pl.Series(np.concatenate([before, keys])).is_first_distinct().to_numpy()[len(before) :]
