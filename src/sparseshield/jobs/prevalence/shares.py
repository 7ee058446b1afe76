"""The table of shares, with a row for each group."""

import numpy as np
import polars as pl

from sparseshield.detect.metrics import share
from sparseshield.jobs.prevalence.estimator import Tallies, estimate_share
from sparseshield.jobs.prevalence.groups import COMMUNITY, group_of
from sparseshield.jobs.prevalence.strata import Band, merged_band

LABEL_COUNTS = ("harmful", "harmless", "unsure")
_POSTS = pl.col.posts
_COUNTS = {
    "post_count": _POSTS.filter(pl.col.band != Band.NO_TEXT.value).sum(),
    "textless_count": _POSTS.filter(pl.col.band == Band.NO_TEXT.value).sum(),
    "unscored_count": _POSTS.filter(pl.col.band == Band.UNSCORED.value).sum(),
    "flagged_count": _POSTS.filter(pl.col.band == Band.FLAGGED.value).sum(),
    "sampled_count": pl.col.sampled.sum(),
    "labelled_count": (pl.col.harmful + pl.col.harmless).sum(),
    "labelled_harmful_count": pl.col.harmful.sum(),
    "unsure_count": pl.col.unsure.sum(),
}
_FLAGGED = dict.fromkeys(("flagged_share", "flagged_low", "flagged_high"), pl.Float64)
_HARMFUL = dict.fromkeys(("harmful_share", "harmful_low", "harmful_high", "borrowed_share"), pl.Float64)


def shares_by(by: str, cells: pl.DataFrame) -> pl.DataFrame:
    """Return a row of counts and shares for each group. Periods come in their order, and communities largest first.

    `cells` counts the `posts`, the `sampled` and each kind of label, by `day`, `community`, `band` and `stratum`.
    """
    cells = cells.with_columns(group=group_of(by))
    groups = cells.group_by("group").agg(**_COUNTS).sort("group")
    if by == COMMUNITY:
        groups = groups.sort("post_count", descending=True, maintain_order=True)
    scored = groups["post_count"] - groups["unscored_count"]
    flagged = pl.DataFrame(list(map(share, groups["flagged_count"], scored)), _FLAGGED, orient="row")
    unscored_share = (pl.col.unscored_count / pl.col.post_count).fill_nan(None)
    groups = groups.with_columns(unscored_share=unscored_share).hstack(flagged)
    return groups.join(harmful_shares(cells), on="group", how="left", maintain_order="left")


def harmful_shares(cells: pl.DataFrame) -> pl.DataFrame:
    """Estimate the harmful share of each group that has a label.

    Within a group, the sampled posts of a stratum are a simple random sample. A stratum without a label there borrows
    the share of the same band in the other groups.
    """
    counts = ["posts", *LABEL_COUNTS]
    parts = cells.drop_nulls("stratum").group_by("group", "stratum").agg(pl.col(counts).sum(), merged_band().min())
    decided = pl.col.harmful + pl.col.harmless
    has_labels = decided > 0
    pooled_share = (_POSTS * pl.col.harmful / decided).filter(has_labels).sum() / _POSTS.filter(has_labels).sum()
    parts = parts.sort("group", "stratum").with_columns(guess=pooled_share.over("band"))
    rows = []
    for (group,), own in parts.filter(decided.sum().over("group") > 0).group_by("group"):
        tallies = Tallies(*own.select(counts).to_numpy().astype(np.float64).T)
        rows.append((group, *estimate_share(tallies, own["guess"].to_numpy()), tallies.borrowed_share))
    return pl.DataFrame(rows, {"group": pl.String, **_HARMFUL}, orient="row")
