"""What Figure 1 compares, and how the paper's own feature file gives it."""

from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from sparseshield.users.feature_titles import feature_title
from sparseshield.users.profiling.activity import SECONDS_A_DAY, with_rates


class Measure(NamedTuple):
    column: str
    title: str
    panel: str  # a to e

    @property
    def phrase(self) -> str:
        """Its name within a sentence."""
        return feature_title(self.column) if self.panel in ("e", OTHER_PANEL) else self.title.lower()


OTHER_PANEL, _MOST_OTHERS = "other", 60
_EMPATH = (
    *("hate", "anger", "shame", "terrorism", "violence", "sadness"),
    *("positive_emotion", "negative_emotion", "suffering", "work", "love", "swearing_terms"),
)
MEASURES = (
    Measure("statuses_per_day", "Posts a day", "a"),
    Measure("followers_per_day", "Followers gained a day", "a"),
    Measure("followees_per_day", "Followees gained a day", "a"),
    Measure("favorites_count", "Favourites", "a"),
    Measure("favorites_per_day", "Favourites a day", "a"),
    Measure("time_diff", "Seconds between posts", "a"),
    Measure("created_at", "Creation date", "b"),
    Measure("followers_per_followee", "Followers for each followee", "c"),
    Measure("urls_per_post", "URLs in a post", "c"),
    Measure("hashtags_per_post", "Hashtags in a post", "c"),
    Measure("betweenness", "Betweenness", "d"),
    Measure("eigenvector", "Eigenvector centrality", "d"),
    Measure("in_degree", "In-degree (reposted by)", "d"),
    Measure("out_degree", "Out-degree (reposts from)", "d"),
    *(Measure(f"{name}_empath", name.replace("_", " ").capitalize(), "e") for name in _EMPATH),
)
_PAPER_DAY = datetime(2017, 12, 29, tzinfo=UTC).timestamp()  # from which its authors' code takes accounts' ages
_PAPER_COLUMNS = {
    *("tweet number", "retweet number", "number urls", "number hashtags", "created_at"),
    *("statuses_count", "favorites_count", "followers_count", "followees_count"),
}


def measured(features: pl.DataFrame) -> tuple[pl.DataFrame, list[Measure], int]:
    """`user` and the measures that the table has. A table with none of the paper's is compared on its own columns.

    Last comes the number of those that are too many to compare.
    """
    if set(features.columns) >= _PAPER_COLUMNS:
        posts = (pl.col("tweet number") + pl.col("retweet number")).replace(0, None)
        features = with_rates(
            features.with_columns(
                account_age_days=(_PAPER_DAY - pl.col.created_at) / SECONDS_A_DAY,
                urls_per_post=pl.col("number urls") / posts,
                hashtags_per_post=pl.col("number hashtags") / posts,
            )
        )
    present = [column.name for column in features[:, 1:] if column.count()]
    measures = [measure for measure in MEASURES if measure.column in present]
    left_out = 0 if measures else len(present[_MOST_OTHERS:])
    measures = measures or [Measure(name, feature_title(name), OTHER_PANEL) for name in present[:_MOST_OTHERS]]
    return features[["user", *(measure.column for measure in measures)]], measures, left_out
