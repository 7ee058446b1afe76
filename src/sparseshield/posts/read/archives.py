"""Reading archives: any mix of files, folders, formats and compressions."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield import progress, pseudonyms
from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Executor, Local
from sparseshield.inputs import Input, Location, find_inputs, with_small_ones_held
from sparseshield.posts.batch import PLACE, SENDERS_HATE, PostBatch, placed_after, with_hashed_ids
from sparseshield.posts.extras import NO_EXTRAS, Extras
from sparseshield.posts.log import NO_ARCHIVES, ReadLog
from sparseshield.posts.merging import merge
from sparseshield.posts.plain.columns import check_roles
from sparseshield.posts.plain.follow_lists import is_follow_list, read_follow_list
from sparseshield.posts.plain.table import NotPostsError, holds_posts
from sparseshield.posts.pseudonymous import meet_users, with_pseudonyms
from sparseshield.posts.read.mastodon_files import home_server
from sparseshield.posts.read.piece_reader import FileTally, Reading, Tally, Treatment
from sparseshield.posts.read.piece_supply import Supply
from sparseshield.posts.read.pieces import pieces_of
from sparseshield.posts.read.recognition import Content, content_of
from sparseshield.tables import shown
from sparseshield.tables.joining import MIN_JOINED, alike_runs

Paths = Location | Iterable[Location]

_MAX_LINES = 1 << 40  # in one file
_MAX_HELD_BYTES = 64 << 20


def is_archive(path: Paths, *, columns: Mapping[str, str] | None = None) -> bool:
    """Tell whether files hold posts or interactions, as opposed to a plain edge list.

    Only the start of each file is read.

    Args:
        path: A file, folder or glob, or several. Standard input can be looked at only through the `inputs.Input`
            that will then be read.
        columns: For tables and plain events, the column that plays a role, as in `{"author": "writer"}`.

    Returns:
        Whether any of the files is an archive.

    Examples:
        >>> is_archive("tweets.jsonl.gz")  # doctest: +SKIP
        True
    """
    columns = columns or {}
    check_roles(columns)
    runs = alike_runs(with_small_ones_held(find_inputs(path)))
    return any(content_of(first, columns) is not Content.OTHER or holds_posts(first, columns) for first, *_ in runs)


def read_batches(
    paths: Paths,
    *,
    log: ReadLog | None = None,
    text: bool = True,
    columns: Mapping[str, str] | None = None,
    details: bool = False,
    extras: Extras = NO_EXTRAS,
    treatment: Treatment | None = None,
    executor: Executor | None = None,
    checkpoints: Checkpoints | None = None,
    keep_post_ids: bool = False,
) -> Iterator[PostBatch]:
    """Decode archives a batch at a time. Pass the batches to `merge`.

    Each file is read once, and memory holds a few batches, however large the files are.

    Args:
        paths: A file, folder or glob, `-` for standard input, or several. Formats and compressions can be mixed.
        log: Counts what was read, skipped and ignored.
        text: Whether to read the texts of posts. Without them, reading is quicker.
        columns: For tables and plain events, the column that plays a role, as in `{"author": "writer"}`.
        details: Whether to read profiles, links and account events too.
        extras: Which optional facts about the posts to read.
        treatment: What to do to each batch in the process that reads it, such as scoring.
        executor: Where the files are read. The batches are the same with any, and in the same order.
        checkpoints: Where finished files are kept, so that an interrupted job can resume.
        keep_post_ids: Leave the ids of posts as they are under pseudonyms. The caller must then replace those that
            it gives out.

    Yields:
        Batches in the order of the files. They may repeat each other, and their removals are not yet applied.

    Raises:
        InputError: If a file is missing, cut off or in no known format.

    Examples:
        >>> batches = read_batches("tweets.jsonl.gz")  # doctest: +SKIP
        >>> archive = merge(batches)  # doctest: +SKIP
    """
    log = log or ReadLog()
    check_roles(columns or {})
    locations = [paths] if isinstance(paths, str | os.PathLike | Input) else list(paths)
    sources = find_inputs(locations)
    if not sources:
        raise InputError("name at least one archive")
    if len(sources) >= MIN_JOINED:  # they are looked at twice
        sources = list(with_small_ones_held(sources, _MAX_HELD_BYTES))
    named = {place.name if isinstance(place, Input) else str(Path(place)) for place in locations}
    sizes = [source.size for source in sources]
    pieces = list(pieces_of(sources))
    reading = Reading(text, dict(columns or {}), details, extras, treatment, home_server(sources), keep_post_ids)
    passed_over_count = 0
    score_name = reading.columns.get("hate") if text else None
    has_scores = False
    total = None if None in sizes else sum(size or 0 for size in sizes)
    with progress.task("Reading", total) as advance, ExitStack() as stack:
        supply = Supply(list(chain(*pieces)), reading, executor or Local(1), checkpoints, advance, stack)
        for number, own_pieces in enumerate(pieces):
            tallies = [Tally() for _ in own_pieces]
            for piece, tally in zip(own_pieces, tallies, strict=True):
                for batch in supply.batches(piece, tally):
                    if SENDERS_HATE in batch.posts and batch.posts[SENDERS_HATE].count():
                        has_scores = True
                    if reading.pseudonyms:
                        meet_users(batch, reading.pseudonyms)
                    yield placed_after(batch, number * _MAX_LINES)
                log.ignored.update(tally.ignored)
                log.generated |= tally.generated
            for source, *parts in zip(own_pieces[0].sources, *(tally.files for tally in tallies), strict=True):
                try:
                    _log_file(source.name, parts, log)
                except NotPostsError as error:  # a folder or zip file often holds notes beside its data
                    passed_over_count += 1
                    if source.name in named or passed_over_count == len(sources):
                        raise
                    cause = pseudonyms.in_message(error.cause)
                    logging.getLogger(__name__).warning("%s: passed over: %s", source, cause)
                    log.ignored[NO_ARCHIVES] += 1
    if score_name and not has_scores:
        raise InputError(f"no post has a score or a label under {shown(score_name)}; check the name in --column hate=")
    log.hide_file_names()


def read_archive(
    paths: Paths,
    *,
    log: ReadLog | None = None,
    text: bool = True,
    columns: Mapping[str, str] | None = None,
    keep_removed: bool = False,
    compact: bool = False,
    executor: Executor | None = None,
    checkpoints: Checkpoints | None = None,
) -> PostBatch:
    """Read whole archives into one batch, in which each post and each interaction appears once.

    This is `read_batches` followed by `merge`, so all rows are held in memory. For nothing but a graph,
    `text=False, compact=True` takes the least.

    Args:
        paths: A file, folder or glob, `-` for standard input, or several. Formats and compressions can be mixed.
        log: Counts what was read, skipped, ignored and deleted.
        text: Whether to read the texts of posts.
        columns: For tables and plain events, the column that plays a role, as in `{"author": "writer"}`.
        keep_removed: Keep what was deleted, without its text and with a `removed` time.
        compact: Store the ids of posts as 64-bit hashes, and users as categories.
        executor: Where the files are read. The result is the same with any.
        checkpoints: Where finished files are kept, so that an interrupted job can resume.

    Returns:
        The posts, interactions and removals, sorted by time.

    Raises:
        InputError: If a file is missing, cut off or in no known format.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "forum.csv").write_text("id,author,text,reply_to\\n1,ann,Hi,\\n2,bob,Yes,1")
        ...     archive = read_archive(folder)
        >>> archive.interactions.select("source", "kind", "target").rows()
        [('ann', 'reply', 'bob')]
    """
    read = read_compact_batches if compact else read_batches
    batches = read(paths, log=log, text=text, columns=columns, executor=executor, checkpoints=checkpoints)
    return merge(batches, log=log, keep_removed=keep_removed)


def read_follows(paths: Paths, log: ReadLog) -> Iterator[PostBatch]:
    """Yield batches that hold nothing but the follows and blocks of follow lists, or of files of events."""
    for source in find_inputs(paths):
        if not is_follow_list(source) and is_archive(source):
            for batch in read_batches(source, log=log, text=False):
                yield PostBatch(follows=batch.follows.drop(PLACE, strict=False))
        else:
            names = pseudonyms.in_use()
            for batch in read_follow_list(source, log):
                yield with_pseudonyms(batch, names) if names else batch
    log.hide_file_names()


def read_compact_batches(paths: Paths, **options: Any) -> Iterator[PostBatch]:
    """Do as `read_batches` does, and keep only what a graph needs.

    Names become categories here and not on the workers, since categories are slow to pack and to unpack.
    """
    names = pl.Categories("names", "sparseshield")
    return (batch.compacted(names) for batch in read_batches(paths, treatment=_HashingIds(), **options))


class _HashingIds:
    """A treatment that hashes the ids of posts, and drops follows and details."""

    identity = "hashed ids"
    is_light = True

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        return with_hashed_ids


def _log_file(name: str, parts: list[FileTally], log: ReadLog) -> None:
    """Add a file to the log, given the tally of each of its pieces. Raises `NotPostsError` if it is no archive."""
    first, *later = parts
    file = first.log
    if file:
        log.files.append(file)
    if first.refusal:
        raise NotPostsError(first.refusal.cause, file=name, line=first.refusal.line)
    if not file or first.line_count is None:  # a table gives its own warnings
        return
    line_count = first.line_count
    for part in later:
        assert part.log
        file.extend(part.log, line_count)
        line_count += part.line_count or 0
    file.skipped = [(line, pseudonyms.in_message(cause)) for line, cause in file.skipped]
    file.format = ", ".join(dict.fromkeys(chain(*(part.formats for part in parts)))) or file.format
    if file.skipped and not file.events:
        line, cause = file.skipped[0]
        raise NotPostsError(f"{cause}, and nothing else in the file is readable", file=name, line=line)
    file.warn()
