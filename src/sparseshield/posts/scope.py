"""Which part of an archive a job is about."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.archive import Archive, Change
from sparseshield.posts.events.keys import KeySet, quick_keys
from sparseshield.posts.log import ReadLog
from sparseshield.tables import Table, to_times
from sparseshield.times import to_text

Moment = datetime | date | str | float


@dataclass(frozen=True)
class Scope:
    """A filter on events. It keeps those from `since` up to but not including `until`, in a language."""

    since: Moment | None = None
    until: Moment | None = None
    language: str | None = None

    def __str__(self) -> str:
        """Describe the filter in words, which are none if all events count.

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

    def of(self, archive: Archive, log: ReadLog) -> Archive:
        """Return the part of an archive that is in scope.

        Posts outside it stay, marked `is_out_of_scope`, since those inside may name them and need their authors.
        """
        if self == Scope():
            return archive
        if self.language is not None:
            archive = archive.changed("interactions", self._language_filling(archive))
        # A post is inside if any version is, since an edit or a copy may lack its date or language.
        # Its versions that say they are outside do not count.
        inside = KeySet(quick_keys(self.select(posts)["id"]) for posts in archive.frames("posts"))

        def mark(posts: pl.DataFrame) -> pl.DataFrame:
            posts = posts.with_columns(is_out_of_scope=~inside.has(quick_keys(posts["id"])))
            return posts.filter(pl.col.is_out_of_scope | self._may_be_inside())

        keys = (quick_keys(posts["id"]) for posts in archive.frames("posts", "id"))
        log.filter = str(self)
        log.outside_count = pl.concat(pl.Series(own[~inside.has(own)]) for own in keys).n_unique()
        return archive.changed("posts", mark).changed("interactions", self.select)

    def select(self, events: pl.DataFrame) -> pl.DataFrame:
        """Return the rows whose time and language are known to be in scope."""
        tests = self._tests()
        for column in {name for test in tests for name in test.meta.root_names()}:
            if column not in events.columns:
                raise InputError(f"cannot filter by {column}, because the input does not give it")
        return events.filter(tests) if tests else events

    def without_outside_text(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Drop the text of each version whose own date or language lies outside, so that it is not scored."""
        return posts if self == Scope() else posts.with_columns(text=pl.when(self._may_be_inside()).then("text"))

    def _may_be_inside(self) -> pl.Expr:
        return pl.all_horizontal(test.fill_null(True) for test in self._tests())

    def _tests(self) -> list[pl.Expr]:
        tests = []
        if self.since is not None:
            tests.append(pl.col("time") >= to_microseconds(self.since))
        if self.until is not None:
            tests.append(pl.col("time") < to_microseconds(self.until))
        if self.language is not None:
            code = pl.col("language").cast(pl.String).str.to_lowercase().str.extract("^([a-z]+)")
            tests.append(code == self.language.lower().split("-")[0])
        return tests

    def _language_filling(self, archive: Archive) -> Change:
        """Return a change that gives a repost or like the language of its post, where that is the one in scope."""
        of_language = Scope(language=self.language)
        posts = archive.frames("posts", "id", "language")
        in_language = KeySet(quick_keys(of_language.select(rows)["id"]) for rows in posts)
        is_wordless = pl.col.kind.is_in(["repost", "like"]) & pl.col.language.is_null()

        def fill(interactions: pl.DataFrame) -> pl.DataFrame:
            is_inside = is_wordless & pl.Series(in_language.has(quick_keys(interactions["post"])))
            language = pl.when(is_inside).then(pl.lit(self.language)).otherwise("language")
            return interactions.with_columns(language=language)

        return fill


def _in_words(moment: Moment) -> str:
    time = to_text(to_microseconds(moment), whole_seconds=True) or ""
    return f"{time.replace('T', ' ').removesuffix('Z').removesuffix(':00')} UTC"


def to_microseconds(moment: Moment) -> int:
    """Read a time in any spelling that a table may use. A time without a zone is in UTC.

    >>> to_microseconds("1970-01-02")
    86400000000
    """
    table = Table("", pl.DataFrame({"time": [str(moment)]}), pl.Series([0]))
    try:
        return to_times(table, "time", required=True)[0]
    except InputError:
        raise InputError(f"{str(moment)!r} is not a clear time; write it as 2026-03-31 or 2026-03-31T18:00Z") from None
