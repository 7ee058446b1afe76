"""What one pass reads. One core cannot read everything, so easy harmless passages are mostly skipped."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from examples import ORDINARY

# An ordinary passage that nobody has read is taken for harmless, unless it is suspected this much.
# Mining read the most suspected ones, and found about three in a hundred hateful.
_TRUSTED_BELOW = 0.6


def with_presumed_labels(examples: pl.DataFrame) -> pl.DataFrame:
    is_ordinary = pl.col("source").is_in(ORDINARY)
    presumed = pl.when(is_ordinary, pl.col("suspicion") < _TRUSTED_BELOW).then(0.0)
    hate = pl.coalesce("hate", presumed).cast(pl.Float32)
    return examples.with_columns(hate=hate, forum=pl.coalesce("forum", pl.when(is_ordinary).then(hate)))


def drawn(examples: pl.DataFrame, quotas: Mapping[str, int], seed: int) -> pl.DataFrame:
    """So many passages of each source, the hateful and the suspected first.

    `read` stands for the mined ones, and `relabelled` for the labelled sets' read ones.

    Skipping harmless passages raises the odds of hate among the rest by `offset`, which training adds to the logit so
    that the network does not learn it (Fithian and Hastie 2014). A label that is mostly the teacher's needs none.
    """
    examples = examples.filter(~pl.col("held_out"), pl.col("hate").is_not_null())
    is_mined = pl.col("is_read") & pl.col("source").is_in(ORDINARY)
    is_relabelled = pl.col("is_read")
    group = pl.when(is_mined).then(pl.lit("read")).when(is_relabelled).then(pl.lit("relabelled")).otherwise("source")
    floor = pl.when(pl.col("source").is_in(ORDINARY)).then(0.04).when(source="dynahate").then(1).otherwise(0.08)
    is_hateful = pl.max_horizontal("hate", "forum") >= 0.5
    harmless_weight = (2.2 * pl.col("suspicion")).clip(floor, 1)
    weight = pl.when(is_hateful | pl.col("is_read")).then(1).otherwise(harmless_weight)
    has_no_offset = pl.col("source").is_in(ORDINARY) | is_relabelled | pl.col("is_distilled")
    offset = pl.when(has_no_offset).then(0).otherwise(-harmless_weight.log()).cast(pl.Float32)
    return earliest_drawn(examples, weight, group, quotas, seed).with_columns(offset=offset)


def earliest_drawn(
    examples: pl.DataFrame, weight: pl.Expr, group: pl.Expr, quotas: Mapping[str, int], seed: int
) -> pl.DataFrame:
    """A weighted sample of each group, of the size of its quota.

    Each passage waits an exponential time at its own rate, and the earliest are taken (Efraimidis and Spirakis 2006).
    """
    waits = pl.Series(np.random.default_rng(seed).exponential(size=len(examples)))
    examples = examples.with_columns(group=group, wait=waits / weight)
    is_taken = pl.col("wait").rank("ordinal").over("group") <= pl.col("group").replace_strict(quotas, default=0)
    return examples.filter(is_taken).drop("group", "wait")


def shuffled(examples: pl.DataFrame, seed: int) -> pl.DataFrame:
    return examples[np.random.default_rng(seed).permutation(len(examples))]
