"""Finding the ordinary passages that the teacher takes for hate, so that they can be read and labelled."""

import polars as pl
from examples import ORDINARY

_TO_READ = 1500


def passages_to_read(examples: pl.DataFrame) -> pl.DataFrame:
    """Shuffled and without their scores. Their labels go into `labels.tsv` as the next round."""
    unread = examples.filter(pl.col("source").is_in(ORDINARY), "is_distilled", ~pl.col("is_read"))
    return unread.top_k(_TO_READ, by="suspicion").sample(fraction=1, shuffle=True, seed=0).select("hash", "words")
