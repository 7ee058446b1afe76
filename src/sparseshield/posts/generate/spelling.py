"""Drawn events with names, ids, texts and dates in place of numbers."""

import numpy as np
import polars as pl

from sparseshield.posts.generate.activity import Act
from sparseshield.posts.generate.network import FollowerNetwork
from sparseshield.posts.generate.platforms import Platform
from sparseshield.posts.generate.wording import texts, user_names


class Spelled:
    """Holds drawn `events` with a platform's ids and invented texts, and writes them as that platform's lines."""

    def __init__(
        self,
        stream: pl.DataFrame,
        user_count: int,
        network: FollowerNetwork,
        platform: Platform,
        random: np.random.Generator,
        *,
        start: int,
    ) -> None:
        names = user_names(user_count)
        rows = (stream["act"] <= Act.QUOTE).arg_true()  # those that have a text
        posts = stream[rows]
        communities = network.communities[posts["user"].to_numpy() % len(network.communities)]
        words = texts(communities, posts["act"] != Act.POST, posts["hostile"], random)
        others = stream["other"].set(stream["other"] < 0, None)
        words = ("@" + names.gather(others[rows]) + " " + words).fill_null(words)
        self.user_ids = platform.user_prefix + names
        stream = stream.with_row_index("place", 1).with_columns(
            user=self.user_ids.gather(stream["user"]),
            other=self.user_ids.gather(others),
            time=pl.col.time + start,
            text=pl.repeat(None, stream.height, dtype=pl.String, eager=True).scatter(rows, words),
        )
        self.events = stream.with_columns(id=platform.event_id).rechunk()
        self._line = platform.line()
        numbers = stream["number"].to_numpy()
        self._first = int(numbers.min())
        self._places = np.zeros(numbers.max() - self._first + 1, np.int64)
        self._places[numbers - self._first] = np.arange(stream.height)

    def referred(self, numbers: pl.Series, prefix: str = "") -> pl.DataFrame:
        """Return the events with these numbers, with a row of nulls for a number that is null or negative."""
        rows = pl.Series(self._places[(numbers.fill_null(-1).to_numpy() - self._first).clip(0)])
        is_none = (numbers < 0).fill_null(True)
        return self.events.select(pl.all().gather(rows.set(is_none, None)).name.prefix(prefix))

    def lines(self, part: pl.DataFrame) -> pl.Series:
        """Write some of the events as the platform would send them."""
        subjects = self.referred(part["subject"], "subject_")
        quoted = self.referred(subjects["subject_subject"], "quoted_")
        vias = self.referred(part["via"], "via_")
        return part.hstack([*subjects, *quoted, *vias]).select(self._line).to_series()
