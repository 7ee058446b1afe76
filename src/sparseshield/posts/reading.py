"""Reading archives: any mix of files, folders, formats and compressions."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl

from sparseshield import progress
from sparseshield.errors import InputError
from sparseshield.inputs import Input, Location, find_inputs
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.decoder import Decoder
from sparseshield.posts.framing import MAX_LINE_BYTES, is_nested, json_lines
from sparseshield.posts.log import ReadLog
from sparseshield.posts.merging import merge
from sparseshield.posts.recognition import holds_events
from sparseshield.posts.table import NotPostsError, holds_posts, read_post_table

_BULK_BYTES = 50 << 20
_BATCH_ROWS = 1 << 16
_BATCH_BYTES = 64 << 20  # of input, so that a batch of very long posts is bounded too

Paths = Location | Iterable[Location]


def is_archive(path: Paths, *, columns: Mapping[str, str] | None = None) -> bool:
    """Whether there are posts or interactions here, as opposed to a plain edge list.

    Standard input can be looked at only through the `inputs.Input` that will then be read.
    """
    return any(holds_events(source) or holds_posts(source, columns or {}) for source in find_inputs(path))


def read_batches(
    paths: Paths, *, log: ReadLog | None = None, text: bool = True, columns: Mapping[str, str] | None = None
) -> Iterator[PostBatch]:
    """Decode archives a batch at a time. Pass the batches to `merge`.

    `text=False` leaves every text null. `columns` maps a role, such as `author`, to its column in plain tables.
    """
    log = log or ReadLog()
    locations = [paths] if isinstance(paths, str | os.PathLike | Input) else list(paths)
    sources = find_inputs(locations)
    if not sources:
        raise InputError("name at least one archive")
    named = {place.name if isinstance(place, Input) else str(Path(place)) for place in locations}
    sizes = [source.size for source in sources]
    strays = 0
    with progress.task("Reading", None if None in sizes else sum(size or 0 for size in sizes)) as advance:
        for source in sources:
            try:
                if holds_events(source):
                    yield from _read_events(source, advance, log, text=text)
                else:
                    yield from read_post_table(source, advance, log, text=text, columns=columns or {})
            except NotPostsError as error:  # a folder or zip file often holds notes beside its data
                strays += 1
                if source.name in named or strays == len(sources):
                    raise
                logging.getLogger(__name__).warning("%s: passed over: %s", source, error.cause)
                log.ignored["files that are not archives"] += 1


def read_archive(
    paths: Paths,
    *,
    log: ReadLog | None = None,
    text: bool = True,
    columns: Mapping[str, str] | None = None,
    keep_removed: bool = False,
    compact: bool = False,
) -> PostBatch:
    """`read_batches` and `merge` together. To build only a graph, pass `text=False, compact=True`.

    With `compact`, post ids are hashes and users are categories: see `PostBatch.compacted`.
    """
    batches = read_batches(paths, log=log, text=text, columns=columns)
    if compact:
        names = pl.Categories.random()
        batches = (batch.compacted(names) for batch in batches)
    return merge(batches, log=log, keep_removed=keep_removed)


def _read_events(source: Input, advance: Callable[[float], None], log: ReadLog, *, text: bool) -> Iterator[PostBatch]:
    decoder = Decoder(source.name, log=log, text=text, bulk=(source.size or 0) >= _BULK_BYTES)
    pending_bytes = 0
    with source.open(advance) as stream:
        head = stream.peek()
        if is_nested(head):
            decoder.file.unit = "item"
        for lines in json_lines(stream, head):
            if lines is None:
                decoder.skip(f"longer than the limit of {MAX_LINE_BYTES >> 20} MB")
                continue
            decoder.feed(lines)
            pending_bytes += len(lines)
            if decoder.pending_count >= _BATCH_ROWS or pending_bytes >= _BATCH_BYTES:
                pending_bytes = 0
                yield decoder.take()
    if decoder.file.skipped and not decoder.file.events:
        line, cause = decoder.file.skipped[0]
        raise NotPostsError(f"{cause}, and nothing else in the file is readable", file=source.name, line=line)
    decoder.file.warn()
    yield decoder.take()
