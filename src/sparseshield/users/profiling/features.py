"""`users features`: a row for each user of an archive."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from sparseshield import __version__
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.inputs import find_input
from sparseshield.parallel import thread_count
from sparseshield.posts import ReadLog
from sparseshield.posts.read.archives import Paths
from sparseshield.results import Result
from sparseshield.tables import write_table
from sparseshield.users.options import UserList, at_least
from sparseshield.users.profiling.activity import posting_features, profile_features
from sparseshield.users.profiling.centrality import centralities, choose_sources
from sparseshield.users.profiling.content import detector_features, link_features
from sparseshield.users.profiling.vocabulary import empath_categories, empath_features, vector_features
from sparseshield.users.timelines import LATEST_POSTS, open_timelines


@dataclass(frozen=True, eq=False)
class Features(Result):
    """A row of features for each user, and the graph of reposts among them."""

    _frame: pl.DataFrame = field(repr=False)
    edges: pl.DataFrame = field(repr=False)  # the target reposted the source
    user_count: int
    edge_count: int
    post_count: int
    feature_count: int
    settings: dict[str, Any] = field(repr=False)
    log: ReadLog = field(repr=False)

    @property
    def missing(self) -> list[str]:
        """The features that the archive gives for nobody."""
        return [column.name for column in self._frame if not column.count()]

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def to_dict(self) -> dict[str, Any]:
        counts = {name: value for name, value in vars(self).items() if name.endswith("_count")}
        return {**counts, "missing": self.missing, **self.settings, "read": self.log.to_dict(), "version": __version__}

    def _caption(self) -> str:
        return f"{self.feature_count:,} features of {self.user_count:,} users, from {self.post_count:,} posts."

    def _preview(self) -> pl.DataFrame:
        return self._frame.drop(self.missing)


def features(
    archives: Paths,
    *,
    vectors: str | os.PathLike[str] | None = None,
    detector: DetectorSource | Literal[False] = None,
    empath: bool = True,
    posts: int = LATEST_POSTS,
    users: UserList | None = None,
    betweenness_sources: int | None = None,
    columns: Mapping[str, str] | None = None,
    out: str | os.PathLike[str] | None = None,
    edges_out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Features:
    """Describe each user by their activity, centrality, vocabulary and detector scores.

    A feature that the archive does not carry is null. The archives are read once. Memory grows with the users and
    their latest posts, and the detector takes most of the time.

    Args:
        archives: Files, folders or globs of posts.
        vectors: A GloVe or fastText file. Without one there are no `_glove` columns.
        detector: What scores the posts; by default, the default detector. False leaves the scores out.
        empath: Whether to add Empath's word categories, which need the `users` extra.
        posts: How many of each user's latest posts and reposts count.
        users: Ids, a file of them, or a sample, to study only those users.
        betweenness_sources: From how many users betweenness is estimated. By default it is exact on small graphs, and
            estimated from 2,000 users on large ones.
        columns: Your table's column for each role. With `{"hate": NAME}`, your own scores replace the detector's.
        out: A file to write the features to.
        edges_out: A file to write the graph of reposts to.
        seed: The random seed of the sources for betweenness.
        threads: The number of threads, by default one for each core. It does not change the result.

    Returns:
        The table of features, with the graph of reposts as its `edges`.

    Examples:
        >>> import sparseshield as ss
        >>> features = ss.users.features("archive/", vectors="glove.840B.300d.txt")  # doctest: +SKIP
        >>> features.to_polars().select("user", "in_degree", "hate_mean")  # doctest: +SKIP
    """
    seed = at_least(0, seed, "the seed")
    threads = thread_count(threads)
    if betweenness_sources is not None:
        betweenness_sources = at_least(1, betweenness_sources, "the sources for betweenness")
    if vectors is not None:
        find_input(vectors)  # a mistyped name should not wait for a long read
    categories = empath_categories() if empath else None
    scorer = None if detector is False else load_detector(detector)
    with open_timelines(archives, posts=posts, users=users, columns=columns) as timelines:
        reposts = timelines.reposts
        # The vectors come first, so that a damaged file is reported before the slow steps.
        glove = None if vectors is None else vector_features(timelines, vectors)
        sources = choose_sources(reposts.matrix, betweenness_sources)
        parts = [
            profile_features(timelines),
            posting_features(timelines),
            link_features(timelines),
            centralities(reposts.matrix, sources=sources.user_count, seed=seed, threads=threads),
        ]
        if scorer:
            parts.append(detector_features(timelines, scorer, threads))
        if categories:
            parts.append(empath_features(timelines, categories))
        if glove is not None:
            parts.append(glove)
    frame = pl.DataFrame([reposts.users, *(column for part in parts for column in part)])
    edges = reposts.edge_list()
    for table, path in (frame, out), (edges, edges_out):
        if path is not None:
            write_table(table, path, private=True)
    settings = {
        "posts": posts,
        "detector": scorer and scorer.name,
        "own_score_count": timelines.own_score_count if scorer else 0,
        "vectors": vectors and os.fspath(vectors),
        "betweenness_sources": sources.user_count,
        "betweenness_is_exact": sources.is_everyone,
        "seed": seed,
    }
    return Features(
        frame,
        edges,
        user_count=frame.height,
        edge_count=edges.height,
        post_count=timelines.entries.height,
        feature_count=frame.width - 1,
        settings=settings,
        log=timelines.log,
    )
