"""Samples of the live graph's edges, each watched for one epoch, to which the prior of `learned` is fitted."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.live.probabilities import describe_edges
from sparseshield.graph.live.rows import Rows, edge_numbers, list_edges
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
    showings: Floats  # two rows: the tails' posts and reposts so far


def sample_edges(rows: Rows, memory: Memory, relay: float) -> EdgeSample:
    """Describe an evenly spaced sample of the edges, and start to count their passes."""
    edge_count = int(memory.state[0]["edges"])
    tails, positions = list_edges(rows, edge_count, step=1 + edge_count // _MAX_SAMPLED_EDGES)
    features = np.empty((len(tails), FEATURE_COUNT))
    passes = np.empty(len(tails))
    chances = np.empty(len(tails))
    describe_edges(rows, memory, relay, tails, positions, features, passes, chances)
    numbers = rows.numbers[positions]
    rows.edges["post_passes"][numbers] = 0
    rows.edges["repost_passes"][numbers] = 0
    born = rows.edges["born"][numbers]
    return EdgeSample(tails, rows.heads[positions], born, features, passes, chances, _showings(memory, tails))


def outcomes_of(sample: EdgeSample, rows: Rows, memory: Memory) -> EdgeOutcomes:
    """Count what has happened on the sample's edges since it was taken."""
    numbers = edge_numbers(rows, sample.tails, sample.heads)
    posts, reposts = np.maximum(_showings(memory, sample.tails) - sample.showings, 0)
    # An edge that has gone since had no passes, or it would still be there.
    has_stayed = (numbers != MISSING) & (rows.edges["born"][numbers] == sample.born)
    post_passes = np.where(has_stayed, rows.edges["post_passes"][numbers], 0.0)
    repost_passes = np.where(has_stayed, rows.edges["repost_passes"][numbers], 0.0)
    return EdgeOutcomes(sample.features, sample.passes, sample.chances, posts, reposts, post_passes, repost_passes)


def _showings(memory: Memory, tails: Users) -> Floats:
    return np.array([memory.tallies["posts"][tails], memory.tallies["reposts"][tails]], float)
