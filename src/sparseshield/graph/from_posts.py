"""The influence graph of an archive (the Sparse Shield paper, sections 3.3 and 4.1)."""

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.building import COUNT_COLUMNS, assemble
from sparseshield.graph.core import Graph
from sparseshield.graph.history import History, Scope
from sparseshield.graph.probability import LEARNED, model_name
from sparseshield.graph.replay import Replay
from sparseshield.posts import KINDS, PostBatch


def graph_from_posts(archive: PostBatch, probability: str | float | None = None, scope: Scope | None = None) -> Graph:
    """There is an edge u → v if v reposted, quoted, answered, liked or mentioned u."""
    model, scope = model_name(LEARNED if probability is None else probability), scope or Scope()
    history = History.of(PostBatch(scope.select(archive.posts), scope.select(archive.interactions)))
    if not len(history.edges):
        raise InputError(f"the graph has no edges: {why_no_edges(archive, scope)}")
    probabilities = None
    if model == LEARNED:
        replay = Replay(history, model)
        replay.advance()
        probabilities = replay.network.probabilities
    kinds = history.events["kind"].to_physical().to_numpy()
    by_kind = [np.bincount(history.edges[kinds == kind], minlength=len(history.heads)) for kind in range(len(KINDS))]
    counts = dict(zip(COUNT_COLUMNS, [np.sum(by_kind, axis=0), *by_kind], strict=True))
    return assemble(history.users, history.tails, history.heads, model, probabilities, counts)


def why_no_edges(archive: PostBatch, scope: Scope) -> str:
    if scope != Scope() and archive.interactions.height:
        return "no interaction between two users falls within the chosen time and language"
    return (
        "nobody reposts, quotes, answers, likes or mentions another user whom the archive names "
        "(Mastodon's public stream, for one, carries no boosts)"
    )
