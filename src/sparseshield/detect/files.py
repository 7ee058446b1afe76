"""Scoring a file of any size."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from sparseshield import pseudonyms
from sparseshield.detect.bare_names import without_bare_names
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.detect.travelling import Travelling
from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Executor, Scheduler, beside, checkpointing, connect, in_order
from sparseshield.inputs import Input, Location, as_given, find_inputs
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches
from sparseshield.posts.extras import CONTEXT, Extras, with_context
from sparseshield.posts.pseudonymous import pseudonymous_column, with_words_of
from sparseshield.posts.read.archives import Paths
from sparseshield.posts.read.recognition import holds_events
from sparseshield.progress import task
from sparseshield.tables import Table, plain_name, read_table_batches, shown, write_table

TEXT_NAMES = ("text", "full_text", "tweet", "body", "content", "comment", "comment_text", "message", "post", "sentence")
LANGUAGE_NAMES = ("language", "lang")
_TASK_ROWS = 4096
_COLUMNS_NAMED = 10

Frames = Generator[pl.DataFrame, None, None]


@dataclass
class ScoreCounts:
    post_count: int = 0
    flagged_count: int = 0
    unscored_count: int = 0
    skipped_count: int = 0  # damaged lines of an archive
    suspected_count: int = 0


def score_file(
    location: Location,
    out: str | os.PathLike[str],
    *,
    detector: DetectorSource = None,
    text_column: str | None = None,
    explain: bool = False,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> ScoreCounts:
    """Write `hate`, `offensive` and `flagged` for each post, and with `explain` the `words` behind each flag.

    A detector that can suspect posts adds `suspected`.

    A table, or a text file of one post a line, keeps its rows, order and columns. An archive gives a row for each
    original post, oldest first, with its `community` and `thread`, and the text of flagged posts only. `scheduler`, an
    address or a client, spreads the scoring over a Dask cluster.
    """
    sources, log, counts = find_inputs(location), ReadLog(), ScoreCounts()
    if Path(out).is_file() and any(source.path and source.path.samefile(out) for source in sources):
        raise InputError("this is also the input; name another file to write", file=out)
    scorer = _Scorer(Travelling(load_detector(detector)), explain, pseudonyms.in_use() is not None)
    if len(sources) > 1 and text_column is not None:
        raise InputError(f"holds {len(sources)} files; score tables one at a time", file=str(location))

    def counted(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for frame in frames:
            counts.post_count += len(frame)
            counts.flagged_count += int(frame["flagged"].sum())
            if "suspected" in scorer.columns:
                counts.suspected_count += int(frame["suspected"].sum())
            counts.unscored_count += frame["hate"].null_count()
            yield frame

    with connect(scheduler, threads) as executor, checkpointing(beside(out)) as checkpoints:
        if len(sources) > 1 or (text_column is None and holds_events(sources[0])):
            frames = scorer.archive(as_given(location, sources), log, executor, checkpoints)
        else:
            frames = scorer.table(sources[0], text_column, executor)
        with closing(frames):
            write_table(counted(frames), out, private=True)
    return replace(counts, skipped_count=log.skipped_count)


def text_names(text_column: str | None) -> tuple[str, ...]:
    return TEXT_NAMES if text_column is None else (text_column,)


def find_text_column(table: Table, text_column: str | None) -> str:
    if text_column is None and table.frame.width == 1:
        return table.frame.columns[0]
    return table.require(text_names(text_column), "name the column of posts with --text-column")


@dataclass(frozen=True)
class _Scorer:
    """Also the `Treatment` of an archive's batches."""

    model: Travelling
    explain: bool
    keeps_interactions: bool  # under pseudonyms, they show whose names to hide in the texts

    @property
    def identity(self) -> object:
        return self.model.identity and ["score", self.explain, self.keeps_interactions, self.model.identity]

    @property
    def is_light(self) -> bool:
        return self.model.is_built_in

    @property
    def columns(self) -> tuple[str, ...]:
        optional = {"suspected": self.model.detector.can_suspect, "words": self.explain}
        return ("hate", "offensive", "flagged", *(name for name, is_wanted in optional.items() if is_wanted))

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        def scored(batch: PostBatch) -> PostBatch:
            posts = batch.posts.hstack(self._scores(threads, batch.posts.select("text", "language")))
            posts = posts.with_columns(text=pl.when("flagged").then("text"))
            batch = replace(batch, posts=posts)
            return batch if self.keeps_interactions else _without_interactions(batch)

        return scored

    def table(self, source: Input, text_column: str | None, executor: Executor) -> Frames:
        """The table is read here, and only its texts and languages travel."""
        waiting: deque[pl.DataFrame] = deque()
        names = pseudonyms.in_use()
        hidden = _PseudonymousTable(names, source.name) if names else None

        def texts() -> Iterator[pl.DataFrame]:
            renamed = None
            for table in read_table_batches(source, text=text_names(text_column), advance=advance):
                frame, column = table.frame, find_text_column(table, text_column)
                if renamed is None:
                    renamed = _free_names(table, self.columns) if table.has_header else {column: "text"}
                    if not table.has_header and source.suffix != ".txt":
                        _refuse_hidden_columns(frame[column], source)
                if hidden:
                    hidden.text_column = renamed.get(column, column)
                wanted = {"text": pl.nth(frame.get_column_index(column))}
                if self.model.detector.reads_languages and (language := table.find(LANGUAGE_NAMES)):
                    wanted["language"] = pl.nth(frame.get_column_index(language)).cast(pl.String)
                for rows in list(frame.iter_slices(max(self.model.detector.batch_size, _TASK_ROWS))) or [frame]:
                    waiting.append(rows.rename(renamed))
                    yield rows.select(**wanted)

        with task("Scoring", source.size) as advance, executor.crew(partial(partial, self._scores)) as crew:
            for scores in in_order(crew(texts())):
                rows = waiting.popleft()
                yield hidden.scored(rows, scores) if hidden else rows.hstack(scores)

    def archive(self, sources: Paths, log: ReadLog, executor: Executor, checkpoints: Checkpoints | None) -> Frames:
        batches = read_batches(
            sources, log=log, extras=Extras(context=True), treatment=self, executor=executor, checkpoints=checkpoints
        )
        posts = with_context(merge(map(_without_interactions, batches), log=log).posts)
        if pseudonyms.in_use():
            posts = with_words_of(posts.with_columns(without_bare_names(posts["text"])), "text")
        time = pl.from_epoch("time", "us").dt.to_string("%FT%TZ")
        yield posts.select("id", "author", time, "language", "text", *self.columns, *CONTEXT)

    def _scores(self, threads: int, posts: pl.DataFrame) -> pl.DataFrame:
        texts, languages = posts["text"], posts.get_column("language", default=None)
        found = self.model.detector.score(texts, languages=languages, threads=threads)
        scores = found.to_polars()
        if "suspected" in self.columns:
            scores = scores.with_columns(suspected=found.suspected)
        scores = scores.with_columns(pl.col("hate", "offensive").round(6))
        if not self.explain:
            return scores
        rows = scores["flagged"].arg_true()
        words = [" ".join(self.model.detector.explain(text, threads=threads)) for text in texts.gather(rows)]
        blank = pl.Series("words", dtype=pl.String).extend_constant(None, len(texts))
        return scores.with_columns(blank.scatter(rows, words) if words else blank)


def _without_interactions(batch: PostBatch) -> PostBatch:
    return replace(batch, interactions=batch.interactions.clear())


class _PseudonymousTable:
    """Any column may hold ids, so only those whose names explain them are written."""

    def __init__(self, names: pseudonyms.Pseudonyms, file: str) -> None:
        self.text_column = ""
        self._names = names
        self._file = file
        self._has_warned = False

    def scored(self, rows: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
        columns = {cells.name: self._column(cells) for cells in rows}
        unknown = [shown(name) for name, cells in columns.items() if cells is None]
        if unknown and not self._has_warned:
            self._has_warned = True
            message = "%s: left out, since they may name users: %s; the rows keep their order"
            logging.getLogger(__name__).warning(message, self._file, ", ".join(unknown[:_COLUMNS_NAMED]))
        kept = pl.DataFrame([cells for cells in columns.values() if cells is not None])
        kept = kept.with_columns(without_bare_names(kept[self.text_column]))
        return with_words_of(kept.hstack(scores), self.text_column)

    def _column(self, cells: pl.Series) -> pl.Series | None:
        if cells.name == self.text_column:
            return self._names.texts(cells)
        known = pseudonymous_column(cells.alias(cells.name.removeprefix("input_")), self._names)
        return None if known is None else known.alias(cells.name)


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
