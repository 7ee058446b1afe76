"""What the invented users do: posts, the cascades that they set off, and everything around them."""

from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.posts.generate.network import Floats, Network, Numbers
from sparseshield.times import DAY

_MINUTE = 60 * 10**6
_MEDIAN_DELAY, _DELAY_SPREAD = 35 * _MINUTE, 1.2
_HOSTILE_SHARE, _EARLY_HOSTILE_SHARE = 0.02, 0.003  # of new posts; the first fifth of the time is calmer
_NEWCOMER_SHARE = 0.08  # of hostile posts
_THREAD_DEPTH = 2
_POSTS_AT_ONCE = 20_000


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


class Activity:
    """Draws events. Users beyond the network's are newcomers, each with one hostile post and no audience."""

    def __init__(
        self, network: Network, random: np.random.Generator, *, span: int, rule: str, quiet_acts: bool
    ) -> None:
        self._network, self._random, self._span, self._rule = network, random, span, rule
        self._quiet_acts = quiet_acts  # likes and follows, which not every platform's stream carries
        self._authors = network.authors
        self._parts: list[pl.DataFrame] = []
        self._count = 0
        self.user_count = users = len(network.activity)
        by_audience = np.argsort(-network.audiences, kind="stable")
        prominent = random.permutation(by_audience[: max(4, users // 100)])[: max(2, users // 300)]
        self._hostile_groups = prominent, random.permutation(users)[: max(3, users // 60)]

    def draw(self, events: int) -> pl.DataFrame:
        """Exactly this many events in time order. Cascades that are still running at the end are cut."""
        made = posts = 0
        while made < events:
            # Ever smaller rounds, so that little has to be cut.
            count = min(_POSTS_AT_ONCE, 1 + (events - made) * (posts + 1) // (2 * made + 100))
            first_part = len(self._parts)
            self._add_round(count)
            made += sum(int((part["time"] < self._span).sum()) for part in self._parts[first_part:])
            posts += count
        return pl.concat(self._parts).sort("time", "number").head(events)

    def draw_posts(self, count: int) -> pl.DataFrame:
        """This many new posts and all that follows from them, in time order, even past the end."""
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
            followed, followers = follows[self._random.integers(len(follows), size=self._random.binomial(count, 0.4))].T
            self._add(Act.FOLLOW, followers, self._times(len(followers)), other=followed)
        made = pl.concat(self._parts[first_part:]).filter(pl.col.act != Act.FOLLOW, ~pl.col.hostile)
        undone = made.filter(self._random.random(made.height) < 0.01)
        times = undone["time"].to_numpy() + 4 * self._delays(undone.height)
        self._add(Act.DELETE, undone["user"].to_numpy(), times, subject=undone["number"])

    def _new_posts(self, count: int) -> pl.DataFrame:
        random, network = self._random, self._network
        users, times = random.choice(len(network.activity), count, p=network.activity), self._times(count)
        hostile = random.random(count) < np.where(times < self._span / 5, _EARLY_HOSTILE_SHARE, _HOSTILE_SHARE)
        lot = random.random(count)
        prominent, ordinary = (random.choice(group, count) for group in self._hostile_groups)
        users = np.where(hostile, np.where(lot > 0.6, prominent, ordinary), users)
        newcomers = np.flatnonzero(hostile & (lot < _NEWCOMER_SHARE))
        users[newcomers] = self.user_count + np.arange(len(newcomers))
        self.user_count += len(newcomers)
        # A mention names someone whom the author follows.
        edges = random.integers(len(self._authors), size=count)
        mentions = ~hostile & (lot < 0.06)
        users = np.where(mentions, network.followers[edges], users)
        return self._add(Act.POST, users, times, other=np.where(mentions, self._authors[edges], -1), hostile=hostile)

    def _spread(self, posts: pl.DataFrame, *, answered: bool) -> pl.DataFrame:
        """Run every post's cascade, a hop at a time. Returns the replies and quotes that they drew."""
        random, network = self._random, self._network
        size, audiences = len(network.activity), network.audiences
        subjects, users, times = (posts[column].to_numpy() for column in ("number", "user", "time"))
        cascades, vias = np.arange(posts.height), np.full(posts.height, -1)
        virality = random.lognormal(-0.3, 0.8, posts.height)
        done = dict.fromkeys((Act.REPOST, Act.LIKE, Act.REPLY, Act.QUOTE), cascades * size + users)
        exposed = done[Act.REPOST]
        answers = [_EVENTS.to_frame()]
        hop = 0
        while len(users):
            counts = audiences[users]
            senders = np.repeat(np.arange(len(users)), counts)
            edges = np.arange(len(senders)) + (network.starts[users] - (np.cumsum(counts) - counts))[senders]
            keys, chance = cascades[senders] * size + network.followers[edges], network.probabilities[edges]
            chances = {Act.LIKE: (0.9 * chance + 0.015) * self._quiet_acts, Act.REPLY: 0.06 * answered * chance}
            chances |= {Act.QUOTE: 0.015 * answered * chance, Act.REPOST: chance}
            if self._rule == "complex":
                boost = np.where(_first_time(keys, exposed), 0.75, 2) * 0.88**hop
                boost *= virality[cascades[senders]] ** 0.5**hop
                chances[Act.REPOST], exposed = chance * boost, np.concatenate([exposed, keys])
            for act, likelihood in chances.items():  # reposts come last, and are the next hop
                hits = np.flatnonzero(random.random(len(keys)) < likelihood)
                when = times[senders[hits]] + self._delays(len(hits))
                earliest = np.argsort(when, kind="stable")
                fresh = earliest[_first_time(keys[hits[earliest]], done[act])]
                hits, when = hits[fresh], when[fresh]
                done[act] = np.concatenate([done[act], keys[hits]])
                acted_in, actors = np.divmod(keys[hits], size)
                added = self._add(act, actors, when, subject=subjects[acted_in], via=vias[senders[hits]])
                if act in (Act.REPLY, Act.QUOTE):
                    answers.append(added)
            cascades, users, times, vias, hop = acted_in, actors, when, added["number"].to_numpy(), hop + 1
        return pl.concat(answers).filter(pl.col.time < self._span)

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
        """Busiest in the evening, quietest before dawn."""
        days: Floats = self._random.random(count) * self._span / DAY
        days += 0.1 * np.sin(2 * np.pi * (days - 0.25))
        return (days * DAY).astype(np.int64) % self._span

    def _delays(self, count: int) -> Numbers:
        return (self._random.lognormal(0, _DELAY_SPREAD, count) * _MEDIAN_DELAY).astype(np.int64) + 2 * 10**6


def _first_time(keys: Numbers, before: Numbers) -> NDArray[np.bool_]:
    return pl.Series(np.concatenate([before, keys])).is_first_distinct().to_numpy()[len(before) :]
