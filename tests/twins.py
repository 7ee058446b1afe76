"""Slow, obvious versions of the kernels, and small random graphs to compare them on."""

import importlib.util
import math
import sys

import networkx as nx
import numpy as np

import sparseshield as ss


def random_graph(seed, users=10, edges=14, low=0.05, high=1.0):
    rng = np.random.default_rng(seed)
    pairs = {(a, b) for a, b in rng.integers(0, users, (edges, 2)).tolist() if a != b} | {(0, 1), (0, 2)}
    return ss.Graph.from_edges([(a, b, rng.uniform(low, high)) for a, b in sorted(pairs)], users=range(users))


def exact_reach(graph, sources, shielded=(), efficacy=1.0):
    return exact_chances(graph, sources, shielded, efficacy).sum()


def exact_chances(graph, sources, shielded=(), efficacy=1.0):
    """That each user is reached, over every world. A shield is one more coin, which a user must pass to take part."""
    edges = graph.to_edges()
    chances = np.array([p for _, _, p in edges] + [1 - efficacy] * len(shielded) * (efficacy < 1))
    coins = (np.arange(2 ** len(chances)) >> np.arange(len(chances))[:, None] & 1).astype(bool)
    weights = np.where(coins, chances[:, None], 1 - chances[:, None]).prod(axis=0)
    takes_part = dict.fromkeys(graph.users, True)
    takes_part |= {user: efficacy < 1 and coins[len(edges) + place] for place, user in enumerate(shielded)}
    reached = {user: np.full(len(weights), user in sources) for user in graph.users}
    for _ in graph.users:
        for live, (tail, head, _) in zip(coins, edges, strict=False):
            reached[head] |= reached[tail] & takes_part[tail] & live & takes_part[head]
    return np.array(list(reached.values())) @ weights


def cynetdiff_sizes(graph, sources, make_model, attribute):
    converted = graph.to_networkx()
    for _, _, data in converted.edges(data=True):
        data[attribute] = data["probability"]
    peer, places = make_model(converted, rng=0)
    peer.set_seeds([places[source] for source in sources])
    sizes = []
    for _ in range(4000):
        peer.reset_model()
        peer.advance_until_completion()
        sizes.append(peer.get_num_activated_nodes())
    return sizes


def plain_dava(graph, sources, budget, fast=False, excluded=()):
    """DAVA without pruning, on NetworkX."""
    work, missed, picks = nx.DiGraph(), {}, []
    for tail, head, p in graph.to_edges():
        if p and head not in sources:
            if tail in sources:
                missed[head] = missed.get(head, 1) * (1 - p)
            else:
                work.add_edge(tail, head, length=-math.log(p))
    root = object()
    work.add_node(root)
    work.add_edges_from((root, head, {"length": -math.log(1 - p)}) for head, p in missed.items())
    while len(picks) < budget:
        dominators = nx.immediate_dominators(work, root)
        scores = {}
        for user, distance in nx.single_source_dijkstra_path_length(work, root, weight="length").items():
            leader = None
            while user is not root:
                leader, user = leader if user in excluded else user, dominators[user]
            if leader is not None:
                scores[leader] = scores.get(leader, 0) + math.exp(-distance)
        ranked = sorted(scores, key=lambda user: (-round(math.log(scores[user]), 9), len(user), user))
        picks += ranked[: budget if fast else 1]
        if fast or not ranked:
            break
        work.remove_node(picks[-1])
    return picks


def plain_netshield(graph, budget, removed=()):
    """Tong et al.'s greedy rule on a dense matrix."""
    adjacency = graph.to_scipy().toarray() > 0
    adjacency = (adjacency | adjacency.T).astype(float)
    for user in map(graph.users.find, removed):
        adjacency[user] = adjacency[:, user] = 0
    values, vectors = np.linalg.eigh(adjacency)
    vector, picks = np.abs(vectors[:, -1]), []
    for _ in range(budget):
        scores = 2 * values[-1] * vector**2 - 2 * (adjacency[:, picks] @ vector[picks]) * vector
        scores[picks] = -np.inf
        picks.append(int(scores.argmax()))
    return graph.users.named(picks)


def load_referee(shared):
    """The independent simulator that comes with the real data."""
    if "referee" not in sys.modules:
        spec = importlib.util.spec_from_file_location("referee", shared / "tools" / "referee.py")
        sys.modules["referee"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["referee"])
    return sys.modules["referee"]
