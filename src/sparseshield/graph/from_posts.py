"""The influence graph of an archive (the Sparse Shield paper, sections 3.3 and 4.1)."""

from dataclasses import replace

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.assembly import COUNT_COLUMNS, assemble
from sparseshield.graph.core import Graph
from sparseshield.graph.history import History, Scope
from sparseshield.graph.probability.models import LEARNED, model_name
from sparseshield.graph.replay import final_probabilities
from sparseshield.posts import KINDS, PostBatch


def graph_from_posts(archive: PostBatch, probability: str | float | None = None, scope: Scope | None = None) -> Graph:
    """There is an edge u → v if v reposted, quoted, answered, liked or mentioned u.

    Under `learned` there is also one if v met a post through u's repost, which only `count` counts.
    """
    model, scope = model_name(LEARNED if probability is None else probability), scope or Scope()
    cause = why_no_edges(archive, scope)
    history = History.of(scope.of(archive), via_edges=model == LEARNED)
    if not len(history.heads):
        raise InputError(f"the graph has no edges: {cause}")
    kinds, events, size = history.frame["kind"].to_physical().to_numpy(), history.events, len(history.heads)
    history = replace(history, frame=history.frame.select())
    del archive  # at ten million events, each stage must free the one before
    probabilities = final_probabilities(history) if model == LEARNED else None
    by_kind = [np.bincount(events.edges[kinds == kind], minlength=size).astype(np.int32) for kind in range(len(KINDS))]
    total = sum(by_kind, np.bincount(events.via_edges[events.via_edges >= 0], minlength=size).astype(np.int32))
    counts = dict(zip(COUNT_COLUMNS, [total, *by_kind], strict=True))
    users, tails, heads = history.users, history.tails, history.heads
    del history, events
    return Graph.of(assemble(users, tails, heads, model, probabilities, counts))


def why_no_edges(archive: PostBatch, scope: Scope) -> str:
    if scope != Scope() and archive.interactions.height:
        return "no interaction between two users falls within the chosen time and language"
    return (
        "nobody reposts, quotes, answers, likes or mentions another user whom the archive names "
        "(Mastodon's public stream, for one, carries no boosts)"
    )
