"""The size of a whole archive and of its graph, whatever the window."""

from typing import NamedTuple

import numpy as np

from sparseshield.posts.events import record
from sparseshield.posts.settled import Settled
from sparseshield.sorting import distinct


class Totals(NamedTuple):
    """These become the fields of `Run` that have the same names."""

    post_count: int
    unscored_count: int
    own_score_count: int
    node_count: int
    edge_count: int


def totals_of(settled: Settled, *, with_vias: bool) -> Totals:
    """Count the posts, users and edges. `with_vias` adds an edge from the reposter through whom a repost came."""
    registry = settled.registry
    is_on_edge = np.zeros(len(registry.book.users), np.bool_)
    edges = [np.zeros(0, np.int64)]  # the first has no repeats, and the others wait to be joined to it
    for numbers in settled.ties():
        entries = registry.entries(numbers)
        is_relayed = (entries["via"] > 0) & with_vias
        reposters = registry.entries(numbers[is_relayed] - entries["via"][is_relayed])["user"]
        tails = np.concatenate([entries["source"], reposters])
        heads = np.concatenate([entries["user"], entries["user"][is_relayed]])
        is_on_edge[tails] = True
        is_on_edge[heads] = True
        edges.append(tails.astype(np.int64) << 32 | heads)
        if sum(map(len, edges[1:])) > len(edges[0]):
            edges = [distinct(np.concatenate(edges))]
    return Totals(
        post_count=int(np.count_nonzero(settled.is_present_post)),
        unscored_count=settled.count_present_posts(record.UNSCORED),
        own_score_count=settled.count_present_posts(record.OWN_SCORE),
        node_count=int(np.count_nonzero(is_on_edge)),
        edge_count=len(distinct(np.concatenate(edges))),
    )
