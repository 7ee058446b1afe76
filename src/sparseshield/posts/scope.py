"""Which part of an archive a job is about."""

from dataclasses import dataclass, replace
from datetime import date, datetime

import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.log import ReadLog
from sparseshield.tables import Table, to_times
from sparseshield.times import to_text

Moment = datetime | date | str | float


@dataclass(frozen=True)
class Scope:
    """Which events count: those from `since` up to but not including `until`, in a language."""

    since: Moment | None = None
    until: Moment | None = None
    language: str | None = None

    def __str__(self) -> str:
        """Empty if all events count.

        >>> print(Scope("2026-03-01", "2026-03-02T12:30+01:00", "de"))
        from 2026-03-01 00:00 UTC on, before 2026-03-02 11:30 UTC, in the language de
        """
        parts = []
        if self.since is not None:
            parts.append(f"from {_in_words(self.since)} on")
        if self.until is not None:
            parts.append(f"before {_in_words(self.until)}")
        if self.language is not None:
            parts.append(f"in the language {self.language}")
        return ", ".join(parts)

    def of(self, archive: PostBatch, log: ReadLog) -> PostBatch:
        """Posts outside it stay, marked `is_out_of_scope`, since those inside may name them and need their authors."""
        if self == Scope():
            return archive
        interactions = archive.interactions
        if self.language is not None:  # a repost or like has the language of its post
            languages = archive.posts.select(post="id", named="language").drop_nulls().unique("post", keep="last")
            named = interactions.select("post").join(languages, on="post", how="left", maintain_order="left")["named"]
            is_wordless = pl.col.kind.is_in(["repost", "like"]) & pl.col.language.is_null()
            interactions = interactions.with_columns(language=pl.when(is_wordless).then(named).otherwise("language"))
        # A post is inside if any version is, since an edit or a copy may lack its date or language.
        inside = self.select(archive.posts)["id"].implode()
        posts = archive.posts.with_columns(is_out_of_scope=~pl.col.id.is_in(inside))
        log.filter = str(self)
        log.outside_count = posts.filter("is_out_of_scope")["id"].n_unique()
        return replace(archive, posts=posts, interactions=self.select(interactions))

    def select(self, events: pl.DataFrame) -> pl.DataFrame:
        tests = []
        if self.since is not None:
            tests.append(pl.col("time") >= to_microseconds(self.since))
        if self.until is not None:
            tests.append(pl.col("time") < to_microseconds(self.until))
        if self.language is not None:
            code = pl.col("language").cast(pl.String).str.to_lowercase().str.extract("^([a-z]+)")
            tests.append(code == self.language.lower().split("-")[0])
        for column in {name for test in tests for name in test.meta.root_names()}:
            if column not in events.columns:
                raise InputError(f"cannot filter by {column}, because the input does not give it")
        return events.filter(tests) if tests else events


def _in_words(moment: Moment) -> str:
    time = to_text(to_microseconds(moment), whole_seconds=True) or ""
    return f"{time.replace('T', ' ').removesuffix('Z').removesuffix(':00')} UTC"


def to_microseconds(moment: Moment) -> int:
    """Any spelling that a table may use. A time without a zone is in UTC.

    >>> to_microseconds("1970-01-02")
    86400000000
    """
    table = Table("", pl.DataFrame({"time": [str(moment)]}), pl.Series([0]))
    try:
        return to_times(table, "time", required=True)[0]
    except InputError:
        raise InputError(f"{str(moment)!r} is not a clear time; write it as 2026-03-31 or 2026-03-31T18:00Z") from None
