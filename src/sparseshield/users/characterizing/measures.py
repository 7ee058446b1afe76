"""The measures that the paper's Figure 1 compares, and how to get them from a table of features."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

import polars as pl

from sparseshield.times import DAY, SECOND
from sparseshield.users.feature_titles import feature_title
from sparseshield.users.profiling.activity import with_rates


class Panel(StrEnum):
    """The panels of Figure 1, by their letters there."""

    ACTIVITY = "a"
    DATES = "b"
    SPAM = "c"
    CENTRALITY = "d"
    VOCABULARY = "e"
    OTHER = "other"  # the columns of a table that has none of the paper's measures


class Measure(NamedTuple):
    column: str
    title: str
    panel: Panel

    @property
    def phrase(self) -> str:
        """Its name within a sentence."""
        return feature_title(self.column) if self.panel in (Panel.VOCABULARY, Panel.OTHER) else self.title.lower()


class Measured(NamedTuple):
    frame: pl.DataFrame  # `user`, and a column for each measure
    measures: list[Measure]
    left_out_count: int  # of the table's own columns, where those are too many to compare


PER_WORDS = 1000  # the vocabulary panel shows how many of so many words fall in a category
_MAX_OTHERS = 60
_EMPATH = (
    *("hate", "anger", "shame", "terrorism", "violence", "sadness"),
    *("positive_emotion", "negative_emotion", "suffering", "work", "love", "swearing_terms"),
)
MEASURES = (
    Measure("statuses_per_day", "Posts a day", Panel.ACTIVITY),
    Measure("followers_per_day", "Followers gained a day", Panel.ACTIVITY),
    Measure("followees_per_day", "Followees gained a day", Panel.ACTIVITY),
    Measure("favorites_count", "Favourites", Panel.ACTIVITY),
    Measure("favorites_per_day", "Favourites a day", Panel.ACTIVITY),
    Measure("time_diff", "Seconds between posts", Panel.ACTIVITY),
    Measure("created_at", "Creation date", Panel.DATES),
    Measure("followers_per_followee", "Followers for each followee", Panel.SPAM),
    Measure("urls_per_post", "URLs in a post", Panel.SPAM),
    Measure("hashtags_per_post", "Hashtags in a post", Panel.SPAM),
    Measure("betweenness", "Betweenness", Panel.CENTRALITY),
    Measure("eigenvector", "Eigenvector centrality", Panel.CENTRALITY),
    Measure("in_degree", "In-degree (reposted by)", Panel.CENTRALITY),
    Measure("out_degree", "Out-degree (reposts from)", Panel.CENTRALITY),
    *(Measure(f"{name}_empath", name.replace("_", " ").capitalize(), Panel.VOCABULARY) for name in _EMPATH),
)
_PAPER_DAY = datetime(2017, 12, 29, tzinfo=UTC).timestamp()  # from which its authors' code takes accounts' ages
_PAPER_COLUMNS = {
    *("tweet number", "retweet number", "number urls", "number hashtags", "created_at"),
    *("statuses_count", "favorites_count", "followers_count", "followees_count"),
}


def measured(features: pl.DataFrame) -> Measured:
    """Find the paper's measures in the table. A table with none of them is compared on its own columns."""
    if set(features.columns) >= _PAPER_COLUMNS:
        posts = (pl.col("tweet number") + pl.col("retweet number")).replace(0, None)
        features = with_rates(
            features.with_columns(
                account_age_days=(_PAPER_DAY - pl.col.created_at) / (DAY / SECOND),
                urls_per_post=pl.col("number urls") / posts,
                hashtags_per_post=pl.col("number hashtags") / posts,
            )
        )
    present = [column.name for column in features[:, 1:] if column.count()]
    measures = [measure for measure in MEASURES if measure.column in present]
    left_out_count = 0
    if not measures:
        measures = [Measure(name, feature_title(name), Panel.OTHER) for name in present[:_MAX_OTHERS]]
        left_out_count = len(present) - len(measures)
    return Measured(features[["user", *(measure.column for measure in measures)]], measures, left_out_count)
