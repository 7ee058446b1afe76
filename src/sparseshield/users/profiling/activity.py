"""What profiles say, and how often and in what way users post. Names follow the paper's feature file."""

import polars as pl

from sparseshield.posts.details import PROFILE_COUNTS
from sparseshield.users.timelines import Timelines

SECONDS_A_DAY = 86_400


def profile_features(timelines: Timelines) -> pl.DataFrame:
    """An account's age is taken when its counts were, or at the archive's end where the format does not say."""
    profiles = timelines.users.to_frame().join(timelines.profiles, on="user", how="left", maintain_order="left")
    seen = pl.col.seen.fill_null(pl.lit(timelines.end, pl.Int64))
    created = pl.when(pl.col.created > 0).then("created")
    counts = [pl.when(pl.col(name) >= 0).then(name).alias(f"{name}_count") for name in PROFILE_COUNTS]
    age = ((seen - created) / (SECONDS_A_DAY * 1e6)).clip(0)
    return with_rates(profiles.select(*counts, created_at=created // 10**6, account_age_days=age))


def with_rates(profiles: pl.DataFrame) -> pl.DataFrame:
    """An account counts as one day old at least. Followers for each followee are missing for one who follows nobody."""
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
    gaps = pl.when(pl.col.user == pl.col.user.shift()).then(-pl.col.time.diff() / 1e6)
    shares = {
        f"{kind}_share": (pl.col.kind == kind).mean() if (entries["kind"] == kind).any() else pl.lit(None, pl.Float64)
        for kind in ("repost", "quote", "reply")
    }
    rows = entries.select("user", "kind", gap=gaps).group_by("user")
    found = rows.agg(post_count=pl.len(), **shares, time_diff=pl.col.gap.mean(), time_diff_median=pl.col.gap.median())
    return for_everyone(found, timelines).with_columns(pl.col.post_count.fill_null(0))


def for_everyone(found: pl.DataFrame, timelines: Timelines) -> pl.DataFrame:
    """Rows by `user`, a place, become a row for every user in order."""
    places = pl.int_range(len(timelines.users), dtype=pl.UInt32, eager=True).to_frame("user")
    return places.join(found, on="user", how="left", maintain_order="left").drop("user")
