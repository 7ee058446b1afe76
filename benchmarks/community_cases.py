"""Cases on graphs with communities, real and generated. A case's number decides everything about it."""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from harness import ROOT, SHARED

sys.path.append(str(ROOT / "tests"))
from twins import load_referee

DEVELOPMENT = range(16)  # the search was developed on these
FRESH = range(100, 132)  # and judged on these; see docs/speed.md
_GRAPHS = ("facebook", "blocks", "email", "gateways", "facebook", "uneven", "congress", "ring")
_REAL = {
    "facebook": ("facebook_combined.txt.gz", "both"),
    "email": ("email-Eu-core.txt.gz", "as-is"),
    "congress": ("congress.edgelist", "as-is"),
}
_BUDGETS = (5, 10, 20, 50, 100, 200)
_TRIVALENCY = (0.1, 0.01, 0.001)
_SOURCE_COUNT = 10

referee = load_referee(SHARED)


class Case(NamedTuple):
    title: str
    network: Any  # the referee's
    sources: list[str]
    budget: int


def draw_case(number: int) -> Case:
    generator = np.random.default_rng(number)
    graph = _GRAPHS[number % len(_GRAPHS)]
    tails, heads = _real_edges(graph) if graph in _REAL else _planted_edges(graph, generator)
    size = max(tails.max(), heads.max()) + 1
    model, probabilities = _probabilities(tails, heads, generator, is_dense=graph == "facebook")
    network = referee.Network([str(user) for user in range(size)], tails, heads, probabilities)

    degrees = np.bincount(tails, minlength=size)
    kind = generator.choice(["ordinary", "ordinary", "hubs"])
    eligible = np.argsort(-degrees, kind="stable")[:200] if kind == "hubs" else np.flatnonzero(degrees)
    sources = generator.choice(eligible, _SOURCE_COUNT, replace=False)
    audience = np.setdiff1d(heads[np.isin(tails, sources)], sources)
    budget = generator.choice([budget for budget in _BUDGETS if budget < len(audience)])  # or the answer is plain
    return Case(f"{number}-{graph}-{model}-{kind}-{budget}", network, [str(user) for user in sources], int(budget))


def _probabilities(
    tails: np.ndarray, heads: np.ndarray, generator: np.random.Generator, *, is_dense: bool
) -> tuple[str, np.ndarray]:
    """Mostly near the tipping point, where a user who is reached passes the post to 1 to 2.5 others."""
    model = generator.choice(["even", "mixed", "trivalency", "trivalency"] if is_dense else ["even", "mixed"])
    weights = np.ones(len(tails)) if model == "even" else generator.choice(_TRIVALENCY, len(tails))
    if model == "trivalency":
        return model, weights
    onward = np.bincount(tails, weights, minlength=heads.max() + 1)
    branching = generator.uniform(1, 2.5)
    scale = branching / np.average(onward[heads], weights=weights)
    return f"{model}{branching:.1f}", np.minimum(scale * weights, 1)


@cache
def _real_edges(graph: str) -> tuple[np.ndarray, np.ndarray]:
    file, direction = _REAL[graph]
    network = referee.read_network(SHARED / "data" / "graphs" / file, direction, "trivalency")
    return network.tails, network.heads


def _planted_edges(graph: str, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Communities of 40 to 300 users, with mutual ties.

    `blocks` ties them to each other at random, `ring` each to the next, and `gateways` through a few members of each.
    `uneven` is like `blocks`, with heavy-tailed degrees.
    """
    sizes = generator.integers(40, 300, generator.integers(8, 20))
    starts = np.cumsum(sizes) - sizes
    activity = 1 + generator.pareto(2.0, sizes.sum()) if graph == "uneven" else np.ones(sizes.sum())

    def members(community: int, count: int, among: int | None = None) -> np.ndarray:
        weights = activity[starts[community] : starts[community] + (among or sizes[community])]
        return starts[community] + generator.choice(len(weights), count, p=weights / weights.sum())

    outward_share = generator.uniform(0.005, 0.05)
    ties = []
    for community, size in enumerate(sizes):
        inner_count = size * generator.integers(4, 12)
        ties.append(np.column_stack([members(community, inner_count), members(community, inner_count)]))
        gateways = generator.integers(2, 8) if graph == "gateways" else None
        for _ in range(int(outward_share * inner_count)):
            other = (community + 1) % len(sizes) if graph == "ring" else generator.integers(len(sizes))
            ties.append(np.column_stack([members(community, 1, gateways), members(other, 1, gateways)]))
    pairs = np.concatenate(ties)
    pairs = np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0)
    return tuple(np.ascontiguousarray(pairs[pairs[:, 0] != pairs[:, 1]].T))
