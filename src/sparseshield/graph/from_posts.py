"""The influence graph of an archive (the Sparse Shield paper, sections 3.3 and 4.1)."""

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.assembly import COUNT_COLUMNS, assemble
from sparseshield.graph.core import Graph
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.probability.models import LEARNED, WEIGHTED_CASCADE, model_name
from sparseshield.growing import Records
from sparseshield.posts import KINDS, PostBatch, ReadLog
from sparseshield.posts.events.dates import without_false_dates
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.merging import Settled
from sparseshield.posts.scope import Scope
from sparseshield.posts.stand_ins import with_stand_in_posts


def graph_from_posts(
    archive: PostBatch,
    log: ReadLog,
    probability: str | float | None,
    scope: Scope,
    *,
    replies_pass_on: bool | None = None,
) -> Graph:
    """There is an edge u → v if v reposted, quoted, answered, liked or mentioned u.

    Under `learned` there is also one if v met a post through u's repost, which only `count` counts.
    """
    model = model_name(LEARNED if probability is None else probability)
    cause = why_no_edges(archive, scope)
    names = pl.concat([archive.posts["author"], *archive.interactions.select("source", "target")]).drop_nulls().unique()
    timeline = Timeline(with_stand_in_posts(scope.of(without_false_dates(archive, log), log)))
    del archive
    registry = Registry()
    live = LiveGraph(registry, LEARNED if model == LEARNED else WEIGHTED_CASCADE, replies_pass_on=replies_pass_on)
    with live.loading(as_author=True):
        is_standing = Settled(timeline, log, registry, live.follow).stands
    del timeline  # at ten million events, each stage must free the one before
    tails, positions = live.edges()
    if not len(tails):
        raise InputError(f"the graph has no edges: {cause}")

    heads = live.network.heads[positions]
    counts: dict[str, Records] = {"count": live.event_counts(positions)}
    probabilities = live.network.probabilities[positions] if model == LEARNED else None
    entries = registry.log
    is_standing &= entries["source"] != entries["user"]
    kinds = entries["kind"][is_standing]
    own_edges = live.find(entries["source"][is_standing], entries["user"][is_standing])
    for kind, column in zip(range(len(KINDS)), COUNT_COLUMNS[1:], strict=True):
        counts[column] = np.bincount(own_edges[kinds == kind], minlength=positions.max() + 1)[positions]

    users = live.users()
    keys = quick_keys(names)
    by_key = np.argsort(keys)
    ids = names.gather(by_key[np.searchsorted(keys, registry.book.users["key"][users], sorter=by_key)]).cast(pl.String)
    places = np.zeros(len(registry.book.users), np.int32)
    places[users] = np.arange(len(users))
    return Graph.of(assemble(ids, places[tails], places[heads], model, probabilities, counts))


def why_no_edges(archive: PostBatch, scope: Scope) -> str:
    if scope != Scope() and archive.interactions.height:
        return "no interaction between two users falls within the chosen time and language"
    return (
        "nobody reposts, quotes, answers, likes or mentions another user whom the archive names "
        "(Mastodon's public stream, for one, carries no boosts)"
    )
