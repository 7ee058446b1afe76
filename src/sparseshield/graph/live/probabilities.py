"""Kernels that compute the probabilities in the live graph's rows from its counts."""

from typing import Any

import numpy as np
from numba import boolean, int64

from sparseshield.graph.live.rows import HOLE, Rows
from sparseshield.graph.live.state import LEARNED, PAPER, TRIVALENCY, WEIGHTED_CASCADE, Memory
from sparseshield.graph.network import CERTAIN_HAZARD, Floats, Offsets
from sparseshield.graph.probability.learned import Prior, describe, probability
from sparseshield.graph.probability.models import trivalency
from sparseshield.graph.user_ids import Users
from sparseshield.growing import LOOKAHEAD, Records
from sparseshield.intrinsics import prefetch
from sparseshield.jit import helper, inline, lean_kernel

_EDGES_PER_CHANGE = 8  # a row is computed again once it has had one change for this many edges
_EDGES_AHEAD = 3  # whose records are loaded while one is computed


@lean_kernel
def compute_rows(rows: Rows, memory: Memory, prior: Prior, users: Users, as_author: bool) -> None:
    """Set the probabilities and hazards of the users' rows, for a post of their own or for one that they repost."""
    for user in users:
        compute_row(rows, memory, prior, int64(user), rows.starts[user], as_author)


@helper
def compute_row(rows: Rows, memory: Memory, prior: Prior, user: int, first: int, as_author: bool) -> None:
    """Set the probabilities and hazards of a whole row, or of its edges from position `first` on, which are new."""
    state = memory.state[0]
    end = rows.ends[user]
    total = rows.total_hazards[user] if first > rows.starts[user] else 0.0
    for position in range(first, end):
        ahead = min(position + _EDGES_AHEAD, end - 1)
        prefetch(rows.edges, int64(rows.numbers[ahead]))
        prefetch(memory.users, int64(rows.heads[ahead]))
        head = int64(rows.heads[position])
        number = rows.numbers[position]
        if number == HOLE:
            chance = 0.0
        elif state.model == LEARNED:
            chance = learned_probability(rows.edges[number], memory, prior, user, head)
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
        rows.probabilities[position] = chance
        if len(rows.hazards):
            rows.hazards[position] = total
    rows.total_hazards[user] = total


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
def learned_probability(edge: Any, memory: Memory, prior: Prior, tail: int, head: int) -> float:
    """Return the chance that the edge's head passes on a post of the tail's own."""
    return probability(edge, memory.users[tail], memory.users[head], memory.state[0].day, prior, memory.features)


@lean_kernel
def learn_probabilities(edges: Records, memory: Memory, prior: Prior, tails: Users, heads: Users, out: Floats) -> None:
    """Fill `out` with the learned probabilities of these edges."""
    for row in range(len(edges)):
        ahead = min(row + LOOKAHEAD, len(edges) - 1)
        prefetch(memory.users, int64(tails[ahead]))
        prefetch(memory.users, int64(heads[ahead]))
        out[row] = learned_probability(edges[row], memory, prior, int64(tails[row]), int64(heads[row]))


@lean_kernel
def describe_edges(
    rows: Rows,
    memory: Memory,
    relay: float,
    tails: Users,
    positions: Offsets,
    features: Floats,
    passes: Floats,
    chances: Floats,
) -> None:
    """Fill in `features`, `passes` and `chances` for the edges at these positions."""
    day = memory.state[0].day
    for row, position in enumerate(positions):
        edge = rows.edges[rows.numbers[position]]
        tail_counts = memory.users[tails[row]]
        head_counts = memory.users[rows.heads[position]]
        passes[row], chances[row] = describe(edge, tail_counts, head_counts, day, relay, features[row])
