"""Reading archives: any mix of files, folders, formats and compressions."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from sparseshield import progress, pseudonyms
from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Executor, Local
from sparseshield.inputs import Input, Location, find_inputs, with_small_ones_held
from sparseshield.posts.batch import PLACE, SENDERS_HATE, PostBatch, placed_after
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
from sparseshield.tables.joining import FEWEST_JOINED, alike_runs

Paths = Location | Iterable[Location]

_MOST_LINES = 1 << 40  # in one file
_MOST_HELD_BYTES = 64 << 20


def is_archive(path: Paths, *, columns: Mapping[str, str] | None = None) -> bool:
    """Whether there are posts or interactions here, as opposed to a plain edge list.

    Standard input can be looked at only through the `inputs.Input` that will then be read.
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

    `text=False` leaves every text null. `columns` maps a role, such as `author`, to its column in plain tables.
    `details=True` also reads profiles, links and account events, and `extras` more about the posts. The `executor`
    reads the files and applies the `treatment`; the batches are the same with any, and in the same order.
    Under pseudonyms, a caller who asks to `keep_post_ids` must replace those that it gives out.
    """
    log = log or ReadLog()
    check_roles(columns or {})
    locations = [paths] if isinstance(paths, str | os.PathLike | Input) else list(paths)
    sources = find_inputs(locations)
    if not sources:
        raise InputError("name at least one archive")
    if len(sources) >= FEWEST_JOINED:  # they are looked at twice
        sources = list(with_small_ones_held(sources, _MOST_HELD_BYTES))
    named = {place.name if isinstance(place, Input) else str(Path(place)) for place in locations}
    sizes = [source.size for source in sources]
    pieces, strays = list(pieces_of(sources)), 0
    reading = Reading(text, dict(columns or {}), details, extras, treatment, home_server(sources), keep_post_ids)
    score_name = reading.columns.get("hate") if text else None
    has_scores = False
    total = None if None in sizes else sum(size or 0 for size in sizes)
    with progress.task("Reading", total) as advance, ExitStack() as stack:
        supply = Supply(list(chain(*pieces)), reading, executor or Local(1), checkpoints, advance, stack)
        for number, own_pieces in enumerate(pieces):
            tallies = [Tally() for _ in own_pieces]
            for piece, tally in zip(own_pieces, tallies, strict=True):
                for batch in supply.batches(piece, tally):
                    has_scores = has_scores or (SENDERS_HATE in batch.posts and batch.posts[SENDERS_HATE].count() > 0)
                    if reading.pseudonyms:
                        meet_users(batch, reading.pseudonyms)
                    yield placed_after(batch, number * _MOST_LINES)
                log.ignored.update(tally.ignored)
                log.generated |= tally.generated
            for source, *parts in zip(own_pieces[0].sources, *(tally.files for tally in tallies), strict=True):
                try:
                    _log_file(source.name, parts, log)
                except NotPostsError as error:  # a folder or zip file often holds notes beside its data
                    strays += 1
                    if source.name in named or strays == len(sources):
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
    """`read_batches` and `merge` together. To build only a graph, pass `text=False, compact=True`.

    With `compact`, post ids are hashes and users are categories: see `PostBatch.compacted`.
    """
    treatment = Compacting() if compact else None
    batches = read_batches(
        paths, log=log, text=text, columns=columns, treatment=treatment, executor=executor, checkpoints=checkpoints
    )
    return merge(batches, log=log, keep_removed=keep_removed)


def read_follows(paths: Paths, log: ReadLog) -> Iterator[PostBatch]:
    """Batches that hold nothing but the follows and blocks of follow lists, or of files of events."""
    for source in find_inputs(paths):
        if not is_follow_list(source) and is_archive(source):
            for batch in read_batches(source, log=log, text=False):
                yield PostBatch(follows=batch.follows.drop(PLACE, strict=False))
        else:
            names = pseudonyms.in_use()
            for batch in read_follow_list(source, log):
                yield with_pseudonyms(batch, names) if names else batch
    log.hide_file_names()


class Compacting:
    """A treatment that keeps only what a graph needs."""

    identity, is_light = "compact", True

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        # Batches from other processes find these categories by their name.
        return partial(PostBatch.compacted, names=pl.Categories("names", "sparseshield"))


def _log_file(name: str, parts: list[FileTally], log: ReadLog) -> None:
    """Raises `NotPostsError` if it is no archive."""
    first, *later = parts
    if file := first.log:
        log.files.append(file)
    if first.stray:
        raise NotPostsError(first.stray[0], file=name, line=first.stray[1])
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
