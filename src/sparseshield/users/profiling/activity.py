"""Features from users' profiles, and from how often and how they post. Names follow the paper's feature file."""

import polars as pl

from sparseshield.posts.details import PROFILE_COUNTS
from sparseshield.times import DAY, SECOND
from sparseshield.users.timelines import Timelines


def profile_features(timelines: Timelines) -> pl.DataFrame:
    """An account's age is taken when its counts were, or at the archive's end where the format does not say."""
    profiles = timelines.users.to_frame().join(timelines.profiles, on="user", how="left", maintain_order="left")
    seen = pl.col.seen.fill_null(pl.lit(timelines.end, pl.Int64))
    created = pl.when(pl.col.created > 0).then("created")
    counts = [pl.when(pl.col(name) >= 0).then(name).alias(f"{name}_count") for name in PROFILE_COUNTS]
    age = ((seen - created) / DAY).clip(0)
    return with_rates(profiles.select(*counts, created_at=created // SECOND, account_age_days=age))


def with_rates(profiles: pl.DataFrame) -> pl.DataFrame:
    """Add each count as a daily rate, and the followers for each followee. An account counts as a day old at least."""
    days = pl.col.account_age_days.clip(1)
    return profiles.with_columns(
        *((pl.col(f"{name}_count") / days).alias(f"{name}_per_day") for name in PROFILE_COUNTS if name != "listed"),
        followers_per_followee=pl.when(pl.col.followees_count > 0).then(
            pl.col.followers_count / pl.col.followees_count
        ),
    )


def posting_features(timelines: Timelines) -> pl.DataFrame:
    """A kind of post that the whole archive lacks has a missing share."""
    entries = timelines.entries
    gaps = pl.when(pl.col.user == pl.col.user.shift()).then(-pl.col.time.diff() / SECOND)
    shares = {
        f"{kind}_share": (pl.col.kind == kind).mean() if (entries["kind"] == kind).any() else pl.lit(None, pl.Float64)
        for kind in ("repost", "quote", "reply")
    }
    rows = entries.select("user", "kind", gap=gaps).group_by("user")
    found = rows.agg(post_count=pl.len(), **shares, time_diff=pl.col.gap.mean(), time_diff_median=pl.col.gap.median())
    return timelines.for_everyone(found).with_columns(pl.col.post_count.fill_null(0))
