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
from sparseshield.detect.columns import LANGUAGE_NAMES, find_text_column, text_names
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.detect.portable import PortableDetector
from sparseshield.errors import InputError
from sparseshield.execution import (
    Checkpoints,
    Executor,
    Scheduler,
    checkpointing,
    checkpoints_beside,
    connect,
    in_order,
)
from sparseshield.inputs import Input, Location, as_given, find_inputs
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches
from sparseshield.posts.extras import CONTEXT, Extras, with_context
from sparseshield.posts.pseudonymous import pseudonymous_column, with_words_of
from sparseshield.posts.read.archives import Paths
from sparseshield.posts.read.recognition import holds_events
from sparseshield.progress import task
from sparseshield.tables import Table, plain_name, read_table_batches, shown, write_table

_TASK_ROWS = 4096
_COLUMNS_NAMED = 10  # in a warning
_SAMPLED_LINES = 100
_SCORE_DECIMALS = 6

Frames = Generator[pl.DataFrame, None, None]


@dataclass
class ScoreCounts:
    """How many posts `score_file` wrote, and what the detector made of them."""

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
    """Score the posts of a file, and write `hate`, `offensive` and `flagged` for each.

    A detector that can suspect posts adds `suspected`. A table, or a text file of one post a line, keeps its rows,
    order and columns, and is scored in bounded memory. An archive gives a row for each original post, oldest first,
    with its `community` and `thread` and the text of flagged posts only. It needs memory for its ids.

    Args:
        location: A table, a text file, an archive, or a folder of archives.
        out: The `.csv`, `.tsv`, `.jsonl` or `.parquet` file to write. Only its owner can read it.
        detector: Anything that `load_detector` takes.
        text_column: The column of posts, if it has none of the usual names.
        explain: Whether to add the `words` behind each flag, at the cost of up to 40 more scorings for each.
        threads: The number of threads, by default one for each core.
        scheduler: The address or client of a Dask cluster to spread the scoring over.

    Returns:
        The counts of posts, and of those that were flagged, suspected, unscored or skipped as damaged.

    Examples:
        >>> score_file("posts.csv", "scored.csv", explain=True).flagged_count  # doctest: +SKIP
    """
    sources = find_inputs(location)
    log = ReadLog()
    counts = ScoreCounts()
    if Path(out).is_file() and any(source.path and source.path.samefile(out) for source in sources):
        raise InputError("this is also the input; name another file to write", file=out)
    scorer = _Scorer(PortableDetector(load_detector(detector)), explain, pseudonyms.in_use() is not None)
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

    with connect(scheduler, threads) as executor, checkpointing(checkpoints_beside(out)) as checkpoints:
        if len(sources) > 1 or (text_column is None and holds_events(sources[0])):
            frames = scorer.archive(as_given(location, sources), log, executor, checkpoints)
        else:
            frames = scorer.table(sources[0], text_column, executor)
        with closing(frames):
            write_table(counted(frames), out, private=True)
    return replace(counts, skipped_count=log.skipped_count)


@dataclass(frozen=True)
class _Scorer:
    """Scores a table or an archive. For an archive, it is the `Treatment` that each batch gets where it is read."""

    model: PortableDetector
    explain: bool
    keeps_interactions: bool  # under pseudonyms, they show whose names to hide in the texts

    @property
    def identity(self) -> object:
        if self.model.identity is None:
            return None
        return ["score", self.explain, self.keeps_interactions, self.model.identity]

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
                frame = table.frame
                column = find_text_column(table, text_column)
                if renamed is None:
                    renamed = _free_names(table, self.columns) if table.has_header else {column: "text"}
                    if not table.has_header and source.suffix != ".txt":
                        _refuse_hidden_columns(frame[column], source)
                if hidden:
                    hidden.text_column = renamed.get(column, column)
                wanted = {"text": pl.nth(frame.get_column_index(column))}
                language = table.find(LANGUAGE_NAMES) if self.model.detector.reads_languages else None
                if language:
                    wanted["language"] = pl.nth(frame.get_column_index(language)).cast(pl.String)
                tasks = list(frame.iter_slices(max(self.model.detector.batch_size, _TASK_ROWS)))
                for rows in tasks or [frame]:  # an empty table still gives its header
                    waiting.append(rows.rename(renamed))
                    yield rows.select(**wanted)

        with task("Scoring", source.size) as advance, executor.worker_pool(self._scoring_function) as worker_pool:
            for scores in in_order(worker_pool(texts())):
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

    def _scoring_function(self, threads: int) -> Callable[[pl.DataFrame], pl.DataFrame]:
        return partial(self._scores, threads)

    def _scores(self, threads: int, posts: pl.DataFrame) -> pl.DataFrame:
        texts = posts["text"]
        languages = posts.get_column("language", default=None)
        found = self.model.detector.score(texts, languages=languages, threads=threads)
        scores = found.to_polars()
        if "suspected" in self.columns:
            scores = scores.with_columns(suspected=found.suspected)
        scores = scores.with_columns(pl.col("hate", "offensive").round(_SCORE_DECIMALS))
        if not self.explain:
            return scores
        rows = scores["flagged"].arg_true()
        words = [" ".join(self.model.detector.explain(text, threads=threads)) for text in texts.gather(rows)]
        blank = pl.Series("words", dtype=pl.String).extend_constant(None, len(texts))
        return scores.with_columns(blank.scatter(rows, words) if words else blank)


def _without_interactions(batch: PostBatch) -> PostBatch:
    return replace(batch, interactions=batch.interactions.clear())


class _PseudonymousTable:
    """Replaces the ids in a scored table. Any column may hold ids, so only those with known names are written."""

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
    sample = lines.drop_nulls().head(_SAMPLED_LINES)
    if len(sample) > 1 and any(sample.str.contains(separator, literal=True).all() for separator in ",;\t"):
        remedy = "name the column of posts with --text-column, or give a .txt file of one post a line"
        raise InputError(f"no column is named 'text'; {remedy}", file=source.name)


def _free_names(table: Table, added: tuple[str, ...]) -> dict[str, str]:
    """Choose new names for the user's columns that ours would overwrite."""
    renamed = {}
    for column in table.frame.columns:
        if plain_name(column) in added:
            name = f"input_{column}"
            while name in table.frame.columns:
                name = f"input_{name}"
            renamed[column] = name
            logging.getLogger(__name__).warning("%s: its column %r is written as %r", table.file, column, name)
    return renamed
