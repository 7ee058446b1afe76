"""Every post of an archive with its score. The texts wait in a scratch file until a sample is drawn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from sparseshield.detect import Detector
from sparseshield.detect.portable import PortableDetector
from sparseshield.engine.screen import Screen
from sparseshield.execution import Executor
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches
from sparseshield.posts.batch import SENDERS_HATE
from sparseshield.posts.extras import THREAD, Extras, with_context
from sparseshield.posts.read.archives import Paths
from sparseshield.posts.scope import Scope
from sparseshield.posts.spill import Spill, Spilled


class _Scoring:
    """A treatment that scores as `run` does, but keeps every text."""

    identity = None  # a checkpoint would put all the texts among the results

    def __init__(self, detector: Detector) -> None:
        self._detector = PortableDetector(detector)
        self.is_light = self._detector.is_built_in

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        screen = Screen(self._detector.detector, threads)

        def scored(batch: PostBatch) -> PostBatch:
            posts = screen.scored(batch, wait=True).posts
            return replace(batch, posts=posts.drop("offensive", "suspected", "pending", THREAD, strict=False))

        return scored


class _TextStore:
    """Keeps the posts' ids and texts on disk, numbered as they come."""

    def __init__(self) -> None:
        self._spill = Spill()
        self._names = pl.Categories.random()
        self._parts: list[tuple[range, Spilled]] = []

    def put(self, batch: PostBatch) -> PostBatch:
        """Store the texts. Return the batch compacted, without interactions, and with a `number` for each text."""
        first = self._parts[-1][0].stop if self._parts else 0
        posts = batch.posts.with_columns(number=pl.int_range(first, first + pl.len()))
        self._parts.append((range(first, first + posts.height), self._spill.put(posts.select("number", "id", "text"))))
        has_text = pl.col.text.str.contains(r"\S").fill_null(False)
        posts = posts.with_columns(has_text=has_text, text=pl.lit(None, pl.String))
        return PostBatch(posts, removals=batch.removals).compacted(self._names)

    def fetch(self, numbers: pl.Series) -> pl.DataFrame:
        """Return the `id` and `text` of the posts with these numbers, in the same order."""
        found = [pl.DataFrame(schema={"number": pl.Int64, "id": pl.String, "text": pl.String})]
        for span, spilled in self._parts:
            if numbers.is_between(span.start, span.stop, closed="left").any():
                rows = spilled.read().filter(pl.col.number.is_in(numbers.implode()))
                found.append(pl.DataFrame(rows.to_dict(as_series=False), rows.schema))  # a copy frees the other texts
        return numbers.to_frame("number").join(pl.concat(found), on="number", maintain_order="left").drop("number")


@dataclass(frozen=True)
class Census:
    """The scored posts, and a way to get the texts of some.

    `posts` has `day`, `community`, `hate`, `flagged`, `is_own`, `has_text`, and the `number` that `fetch` takes.
    """

    posts: pl.DataFrame
    fetch: Callable[[pl.Series], pl.DataFrame]


def take_census(
    archives: Paths,
    detector: Detector,
    scope: Scope,
    columns: Mapping[str, str] | None,
    log: ReadLog,
    executor: Executor,
) -> Census:
    """Read and score each original post once, in its last version, even if its author's account was deleted."""
    texts = _TextStore()
    extras = Extras(context=True, authorless=True)
    batches = read_batches(
        archives, log=log, columns=columns, extras=extras, treatment=_Scoring(detector), executor=executor
    )
    posts = with_context(scope.select(merge(map(texts.put, batches), log=log).posts))
    if posts.height:
        day = pl.from_epoch("time", "us").dt.date()
        is_own = pl.col(SENDERS_HATE).is_not_null() if SENDERS_HATE in posts else False
        posts = posts.select("community", "hate", "flagged", "has_text", "number", day=day, is_own=is_own)
    return Census(posts, texts.fetch)
