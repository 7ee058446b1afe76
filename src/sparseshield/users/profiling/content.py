"""Features from the links and hashtags in users' posts, and from a detector's scores."""

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.users.timelines import Timelines
from sparseshield.users.words import LINK

_HASHTAG = r"(?:^|[^\w&/])[#\uff03]\w*\pL\w*"


def link_counts(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Count the links and the hashtags in each text.

    >>> [counts.item() for counts in link_counts(pl.Series(["#one #2 https://example.org/#three"]))]
    [1, 1]
    """
    return texts.str.count_matches(LINK), texts.str.replace_all(LINK, " ").str.count_matches(_HASHTAG)


def link_features(timelines: Timelines) -> pl.DataFrame:
    counts = np.zeros((2, timelines.text_count), np.int32)
    for numbers, texts in timelines.texts("Counting links"):
        counts[:, numbers] = [column.to_numpy() for column in link_counts(texts)]
    urls, hashtags = (pl.Series(column).gather(timelines.entries["text"]) for column in counts)
    posts = timelines.entries.select(
        "user",
        urls_per_post=pl.max_horizontal(pl.col.urls, urls),
        hashtags_per_post=pl.when("has_hashtags").then(pl.max_horizontal(pl.col.hashtags, hashtags)),
    )
    return timelines.for_everyone(posts.group_by("user").mean())


def detector_features(timelines: Timelines, detector: Detector, threads: int) -> pl.DataFrame:
    """Sum up the scores of the posts that bring their own, and of the others that the detector can read."""
    unscored = timelines.entries.select(pl.when(pl.col.own_hate.is_null()).then("text")).to_series()
    found = np.zeros((2, timelines.text_count))
    for numbers, texts in timelines.texts("Scoring", unscored):
        scores = detector.score(texts, threads=threads)
        found[:, numbers] = scores.hate, scores.offensive
    hate, offensive = (pl.Series(column, nan_to_null=True).gather(unscored) for column in found)
    users = timelines.entries.select("user", hate=pl.col.own_hate.fill_null(hate), offensive=offensive).group_by("user")
    means = users.agg(
        hate_mean=pl.col.hate.mean(),
        hate_max=pl.col.hate.max(),
        offensive_mean=pl.col.offensive.mean(),
        flagged_share=(pl.col.hate >= detector.threshold).mean(),
    )
    return timelines.for_everyone(means)
