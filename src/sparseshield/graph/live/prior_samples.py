"""Samples of the live graph's edges, each watched for one epoch, to which the prior of `learned` is fitted."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.live.probabilities import describe_edges
from sparseshield.graph.live.rows import Rows, edge_positions, list_edges
from sparseshield.graph.live.state import Memory
from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.probability.learned import FEATURE_COUNT
from sparseshield.graph.probability.prior_fit import EdgeOutcomes
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING

_MAX_SAMPLED_EDGES = 8_000


class EdgeSample(NamedTuple):
    """Some edges as they were when an epoch began."""

    tails: Users
    heads: Users
    born: Offsets
    features: Floats
    passes: Floats
    chances: Floats
    totals: Floats  # four rows: the tails' posts and reposts so far, and the edges' passes of each


def sample_edges(rows: Rows, memory: Memory, relay: float) -> EdgeSample:
    """Describe an evenly spaced sample of the edges."""
    edge_count = int(memory.state[0]["edges"])
    tails, edges = list_edges(rows, edge_count, step=1 + edge_count // _MAX_SAMPLED_EDGES)
    features = np.empty((len(edges), FEATURE_COUNT))
    passes = np.empty(len(edges))
    chances = np.empty(len(edges))
    describe_edges(rows, memory, relay, tails, edges, features, passes, chances)
    totals = _totals(rows, memory, tails, edges)
    return EdgeSample(tails, rows.heads[edges], rows.edges["born"][edges], features, passes, chances, totals)


def outcomes_of(sample: EdgeSample, rows: Rows, memory: Memory) -> EdgeOutcomes:
    """Count what has happened on the sample's edges since it was taken."""
    edges = edge_positions(rows, sample.tails, sample.heads)
    since = np.maximum(_totals(rows, memory, sample.tails, edges) - sample.totals, 0)
    posts, reposts, post_passes, repost_passes = since
    # An edge that has gone since had no passes, or it would still be there.
    has_gone = (edges == MISSING) | (rows.edges["born"][edges] != sample.born)
    post_passes[has_gone] = 0
    repost_passes[has_gone] = 0
    return EdgeOutcomes(sample.features, sample.passes, sample.chances, posts, reposts, post_passes, repost_passes)


def _totals(rows: Rows, memory: Memory, tails: Users, edges: Offsets) -> Floats:
    tallies = memory.tallies[tails]
    records = rows.edges[edges]
    return np.array([tallies["posts"], tallies["reposts"], records["post_passes"], records["repost_passes"]], float)
