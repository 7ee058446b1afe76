"""A generated stream without an end, in Jetstream's format: a quiet past, and busy scenes that follow each other."""

import numpy as np
import polars as pl

from sparseshield.posts.generate.activity import Act, Activity
from sparseshield.posts.generate.network import FollowerNetwork, make_network
from sparseshield.posts.generate.platforms import PLATFORMS
from sparseshield.posts.generate.spelling import Spelled
from sparseshield.times import DAY, MINUTE

SCENE = 5 * MINUTE
_USERS = 1500
_POSTS_A_SCENE = 500
_HOSTILE_POSTS_A_SCENE = 40
_POSTS_A_DAY = 1000  # in the past
_PACE = 5  # cascades run this much faster than in an archive, so that one can watch them
_HOSTILE_AUTHORS = 60  # the accounts with the largest audiences


class World:
    """Draws events as frames of a `time` and a `line`. Each frame depends on the seed and its own times alone."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._network = make_network(_USERS, np.random.default_rng(seed))

    def scene(self, start: int) -> pl.DataFrame:
        """Draw the posts of one `SCENE`, and all that they set off, however much later."""
        return self._drawn(start, SCENE, _POSTS_A_SCENE, _HOSTILE_POSTS_A_SCENE)

    def past(self, start: int, end: int) -> pl.DataFrame:
        """Draw a quiet stretch of time, without hostile posts."""
        posts = 1 + _POSTS_A_DAY * (end - start) // DAY
        return self._drawn(start, end - start, posts, hostile_posts=0).filter(pl.col.time < end)

    def _drawn(self, start: int, span: int, posts: int, hostile_posts: int) -> pl.DataFrame:
        random = np.random.default_rng([self._seed, start])
        activity = _Scripted(self._network, random, span * _PACE, hostile_posts)
        stream = activity.draw_posts(posts).with_columns(pl.col.time // _PACE)
        numbers = pl.col("number", "subject", "via")  # counted from the start's time, which keeps ids apart
        stream = stream.with_columns(pl.when(numbers >= 0).then(numbers + start).otherwise(numbers))
        spelled = Spelled(stream, _USERS, self._network, PLATFORMS["jetstream"], random, start=start)
        return pl.DataFrame({"time": spelled.events["time"], "line": spelled.lines(spelled.events).cast(pl.Binary)})


class _Scripted(Activity):
    """An activity in which hostile posts come at a steady pace, from authors whose posts spread."""

    def __init__(self, network: FollowerNetwork, random: np.random.Generator, span: int, hostile_posts: int) -> None:
        super().__init__(network, random, span=span, rule="independent", quiet_acts=True)
        self._hostile_posts = hostile_posts

    def _new_posts(self, count: int) -> pl.DataFrame:
        random = self._random
        network = self._network
        hostile = self._hostile_posts
        users = random.choice(_USERS, count, p=network.activity)
        times = random.integers(self._span, size=count)
        users[:hostile] = random.choice(np.argsort(-network.audiences, kind="stable")[:_HOSTILE_AUTHORS], hostile)
        times[:hostile] = (np.arange(hostile) + random.random(hostile) / 2) * self._span / max(hostile, 1)
        return self._add(Act.POST, users, times, hostile=np.arange(count) < hostile)
