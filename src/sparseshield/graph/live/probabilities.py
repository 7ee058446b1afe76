"""Kernels that compute the probabilities in the live graph's rows from its counts."""

import numpy as np
from numba import boolean, int64

from sparseshield.graph.live.rows import Rows
from sparseshield.graph.live.state import LEARNED, PAPER, TRIVALENCY, WEIGHTED_CASCADE, Memory
from sparseshield.graph.network import CERTAIN_HAZARD, Floats, Offsets
from sparseshield.graph.probability.learned import Prior, describe, probability
from sparseshield.graph.probability.models import trivalency
from sparseshield.graph.user_ids import Users
from sparseshield.jit import helper, inline, lean_kernel

_EDGES_PER_CHANGE = 8  # a row is computed again once it has had one change for this many edges


@lean_kernel
def compute_rows(rows: Rows, memory: Memory, prior: Prior, users: Users, as_author: bool) -> None:
    """Set the probabilities and hazards of the users' rows, for a post of their own or for one that they repost."""
    for user in users:
        compute_row(rows, memory, prior, int64(user), rows.starts[user], as_author)


@helper
def compute_row(rows: Rows, memory: Memory, prior: Prior, user: int, first_edge: int, as_author: bool) -> None:
    """Set the probabilities and hazards of one row, from `first_edge` to its end."""
    state = memory.state[0]
    total = rows.hazards[first_edge - 1] if first_edge > rows.starts[user] else 0.0
    for edge in range(first_edge, rows.ends[user]):
        head = rows.heads[edge]
        if not rows.edges[edge].count:
            chance = 0.0
        elif state.model == LEARNED:
            chance = learned_probability(rows, memory, prior, user, edge)
            if not as_author:
                chance = -np.expm1(prior.unseen * np.log1p(-chance * prior.relay))
        elif state.model == PAPER:
            chance = 0.5 + 0.5 * memory.tallies[user].audience / state.users
        elif state.model == WEIGHTED_CASCADE:
            chance = 1 / memory.tallies[head].followed
        elif state.model == TRIVALENCY:
            chance = trivalency(user, head)
        else:
            chance = state.constant
        total += min(-np.log1p(-chance), CERTAIN_HAZARD)
        rows.probabilities[edge] = chance
        rows.hazards[edge] = total


@inline
def note_change(rows: Rows, memory: Memory, prior: Prior, user: int) -> None:
    """Count a change to the user's row, and compute the row again if it has had enough for its length."""
    tally = memory.tallies[user]
    if memory.state[0].keeps_rows:
        tally.changes += 1
    if tally.changes and tally.changes * _EDGES_PER_CHANGE >= rows.ends[user] - rows.starts[user]:
        tally.changes = 0
        compute_row(rows, memory, prior, user, rows.starts[user], boolean(False))


@helper
def learned_probability(rows: Rows, memory: Memory, prior: Prior, tail: int, edge: int) -> float:
    """Return the chance that the edge's head passes on a post of the tail's own."""
    tail_counts = memory.users[tail]
    head_counts = memory.users[rows.heads[edge]]
    return probability(rows.edges[edge], tail_counts, head_counts, memory.state[0].day, prior, memory.features)


@lean_kernel
def learn_probabilities(rows: Rows, memory: Memory, prior: Prior, tails: Users, edges: Offsets, out: Floats) -> None:
    """Fill `out` with the learned probabilities of the edges at these positions."""
    for row, edge in enumerate(edges):
        out[row] = learned_probability(rows, memory, prior, int64(tails[row]), edge)


@lean_kernel
def describe_edges(
    rows: Rows,
    memory: Memory,
    relay: float,
    tails: Users,
    edges: Offsets,
    features: Floats,
    passes: Floats,
    chances: Floats,
) -> None:
    """Fill in `features`, `passes` and `chances` for the edges at these positions."""
    day = memory.state[0].day
    for row, edge in enumerate(edges):
        tail_counts = memory.users[tails[row]]
        head_counts = memory.users[rows.heads[edge]]
        passes[row], chances[row] = describe(rows.edges[edge], tail_counts, head_counts, day, relay, features[row])
