"""Scoring a file of any size."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.errors import InputError
from sparseshield.inputs import Input, Location, find_inputs
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches
from sparseshield.posts.recognition import holds_events
from sparseshield.progress import task
from sparseshield.tables import Table, plain_name, read_table_batches, write_table

TEXT_NAMES = ("text", "full_text", "tweet", "body", "content", "comment", "comment_text", "message", "post", "sentence")
_ADDED = ("hate", "offensive", "flagged", "words")


@dataclass
class ScoreCounts:
    post_count: int = 0
    flagged_count: int = 0
    unscored_count: int = 0
    skipped_count: int = 0  # damaged lines of an archive


def score_file(
    location: Location,
    out: str | os.PathLike[str],
    *,
    detector: DetectorSource = None,
    text_column: str | None = None,
    explain: bool = False,
    threads: int | None = None,
) -> ScoreCounts:
    """Write `hate`, `offensive` and `flagged` for each post, and with `explain` the `words` behind each flag.

    A table, or a text file of one post a line, keeps its rows, order and columns. An archive gives a row for each
    original post, oldest first, with the text of flagged posts only.
    """
    sources, log, counts = find_inputs(location), ReadLog(), ScoreCounts()
    if Path(out).is_file() and any(source.path and source.path.samefile(out) for source in sources):
        raise InputError("this is also the input; name another file to write", file=out)
    scorer = _Scorer(load_detector(detector), explain, threads)
    if len(sources) > 1 or (text_column is None and holds_events(sources[0])):
        if text_column is not None:
            raise InputError(f"holds {len(sources)} files; score tables one at a time", file=str(location))
        frames = scorer.archive(sources, log)
    else:
        frames = scorer.table(sources[0], text_column)

    def counted() -> Iterator[pl.DataFrame]:
        for frame in frames:
            counts.post_count += len(frame)
            counts.flagged_count += int(frame["flagged"].sum())
            counts.unscored_count += frame["hate"].null_count()
            yield frame

    write_table(counted(), out, private=True)
    return replace(counts, skipped_count=log.skipped_count)


def text_names(text_column: str | None) -> tuple[str, ...]:
    return TEXT_NAMES if text_column is None else (text_column,)


def find_text_column(table: Table, text_column: str | None) -> str:
    if text_column is None and table.frame.width == 1:
        return table.frame.columns[0]
    return table.require(text_names(text_column), "name the column of posts with --text-column")


@dataclass(frozen=True)
class _Scorer:
    detector: Detector
    explain: bool
    threads: int | None

    def table(self, source: Input, text_column: str | None) -> Iterator[pl.DataFrame]:
        added, renamed = _ADDED if self.explain else _ADDED[:-1], None
        with task("Scoring", source.size) as advance:
            for table in read_table_batches(source, text=text_names(text_column), advance=advance):
                frame, column = table.frame, find_text_column(table, text_column)
                if renamed is None:
                    renamed = _free_names(table, added) if table.has_header else {column: "text"}
                    if not table.has_header and source.suffix != ".txt":
                        _refuse_hidden_columns(frame[column], source)
                yield frame.rename(renamed).hstack(self._scores(frame[column]))

    def archive(self, sources: list[Input], log: ReadLog) -> Iterator[pl.DataFrame]:
        def scored(batch: PostBatch) -> PostBatch:
            posts = batch.posts.hstack(self._scores(batch.posts["text"]))
            posts = posts.with_columns(text=pl.when("flagged").then("text"))
            return replace(batch, posts=posts, interactions=batch.interactions.clear())

        posts = merge(map(scored, read_batches(sources, log=log)), log=log).posts
        time = pl.from_epoch("time", "us").dt.to_string("%FT%TZ")
        yield posts.select("id", "author", time, "language", "text", *(_ADDED if self.explain else _ADDED[:-1]))

    def _scores(self, texts: pl.Series) -> pl.DataFrame:
        scores = self.detector.score(texts, threads=self.threads).to_frame()
        scores = scores.with_columns(pl.col("hate", "offensive").round(6))
        if not self.explain:
            return scores
        rows = scores["flagged"].arg_true()
        words = [" ".join(self.detector.explain(text, threads=self.threads)) for text in texts.gather(rows)]
        blank = pl.Series("words", dtype=pl.String).extend_constant(None, len(texts))
        return scores.with_columns(blank.scatter(rows, words) if words else blank)


def _refuse_hidden_columns(lines: pl.Series, source: Input) -> None:
    """Lines that all have a separator are more likely a table whose column of posts has an unusual name."""
    sample = lines.drop_nulls().head(100)
    if len(sample) > 1 and any(sample.str.contains(separator, literal=True).all() for separator in ",;\t"):
        remedy = "name the column of posts with --text-column, or give a .txt file of one post a line"
        raise InputError(f"no column is named 'text'; {remedy}", file=source.name)


def _free_names(table: Table, added: tuple[str, ...]) -> dict[str, str]:
    """New names for the user's columns that ours would overwrite."""
    renamed = {}
    for column in table.frame.columns:
        if plain_name(column) in added:
            name = f"input_{column}"
            while name in table.frame.columns:
                name = f"input_{name}"
            renamed[column] = name
            logging.getLogger(__name__).warning("%s: its column %r is written as %r", table.file, column, name)
    return renamed
