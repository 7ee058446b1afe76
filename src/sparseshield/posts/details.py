"""What archives say about accounts and links. Only the study of users needs it, so it is read on request."""

from dataclasses import dataclass, field

import polars as pl

PROFILE_COUNTS = ("statuses", "favorites", "followers", "followees", "listed")

# Times are as in `batch`. Whatever a format does not carry is null.
PROFILES = pl.Schema(
    {
        "user": pl.String(),
        "seen": pl.Int64(),  # when the counts were taken
        "handle": pl.String(),
        "created": pl.Int64(),
        **dict.fromkeys(PROFILE_COUNTS, pl.Int64()),
    }
)
LINKS = pl.Schema({"id": pl.String(), "seen": pl.Int64(), "urls": pl.Int32(), "hashtags": pl.Int32()})
ACCOUNT_EVENTS = pl.Schema({"user": pl.String(), "time": pl.Int64(), "status": pl.String()})


@dataclass(frozen=True)
class Details:
    """The profiles, links and account events that came with a batch."""

    profiles: pl.DataFrame = field(default_factory=PROFILES.to_frame)  # a row each time that a profile comes by
    links: pl.DataFrame = field(default_factory=LINKS.to_frame)  # of posts whose text does not spell them out
    account_events: pl.DataFrame = field(default_factory=ACCOUNT_EVENTS.to_frame)  # `active`, or why it is not
