"""The influence graph of an archive (the Sparse Shield paper, sections 3.3 and 4.1)."""

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.assembly import KIND_COLUMNS, assemble
from sparseshield.graph.core import Graph
from sparseshield.graph.live.compact import CompactGraph
from sparseshield.graph.probability.models import LEARNED, WEIGHTED_CASCADE, model_name
from sparseshield.graph.user_ids import Users
from sparseshield.growing import Records
from sparseshield.posts import KINDS, ReadLog
from sparseshield.posts.archive import Archive
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.history import History, in_scope
from sparseshield.posts.scope import Scope
from sparseshield.posts.settled import Settled


def graph_from_posts(
    archive: Archive,
    log: ReadLog,
    probability: str | float | None,
    scope: Scope,
    *,
    replies_pass_on: bool | None = None,
) -> Graph:
    """Build an archive's graph, in which there is an edge u → v if v reposted, quoted, answered, liked or mentioned u.

    Under `learned` there is also one if v met a post through u's repost, which only the column `count` counts.
    """
    model = model_name(LEARNED if probability is None else probability)
    cause = why_no_edges(archive, scope)
    names = archive.users()
    history = History(in_scope(archive, scope, log))
    del archive  # each stage frees the one before
    registry = history.new_registry()
    # Every other model needs only the edges, so `assemble` applies it at the end.
    live_model = LEARNED if model == LEARNED else WEIGHTED_CASCADE
    live = CompactGraph(registry, live_model, replies_pass_on=replies_pass_on)
    settled = Settled(history, log, registry, live.follow)
    del history
    if not live.edge_count:
        raise InputError(f"the graph has no edges: {cause}")

    tails, heads, event_counts, probabilities = live.finish()
    counts = {"count": event_counts, **_counts_by_kind(settled, live, len(tails))}
    users = live.users()
    ids = _ids_of(users, names, registry)
    places = np.zeros(len(registry.book.users), np.int32)
    places[users] = np.arange(len(users))
    del settled, live, registry, event_counts
    tails = places[tails]
    heads = places[heads]
    return Graph.of(assemble(ids, tails, heads, model, probabilities, counts))


def _ids_of(users: Users, names: pl.Series, registry: Registry) -> pl.Series:
    """Find the ids of these users among the archive's names. The registry knows only their hashes."""
    keys = quick_keys(names)
    by_key = np.argsort(keys)
    rows = by_key[np.searchsorted(keys, registry.book.users["key"][users], sorter=by_key)]
    return names.gather(rows).cast(pl.String)


def _counts_by_kind(settled: Settled, live: CompactGraph, number_count: int) -> dict[str, Records]:
    """Count the interactions of each kind on the edge with each number."""
    columns = [np.zeros(number_count, np.int32) for _ in KINDS]
    log = settled.registry.log
    for ties in settled.ties():
        numbers = live.find(log["source"][ties], log["user"][ties])
        kinds = log["kind"][ties]
        for kind, column in enumerate(columns):
            np.add.at(column, numbers[kinds == kind], np.int32(1))
    return dict(zip(KIND_COLUMNS, columns, strict=True))


def why_no_edges(archive: Archive, scope: Scope) -> str:
    """Say why this archive would give no edges, should it turn out so."""
    if scope != Scope() and any(rows.height for rows in archive.frames("interactions", "kind")):
        return "no interaction between two users falls within the chosen time and language"
    return (
        "nobody reposts, quotes, answers, likes or mentions another user whom the archive names "
        "(Mastodon's public stream, for one, carries no boosts)"
    )
