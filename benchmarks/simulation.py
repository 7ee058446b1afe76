"""Simulation beside CyNetDiff, from the ten largest hubs: python benchmarks/simulation.py [GRAPH...]"""

import sys
from functools import partial

import numpy as np
from graphs import REAL, cynetdiff_cascades, hubs, load
from harness import best_seconds, finish, report

import sparseshield as ss

TARGETS = {"paper": 30, "weighted-cascade": 2, 0.01: 2}


def measure(name: str, graph: ss.Graph, target: float) -> None:
    sources = hubs(graph)
    peer = cynetdiff_cascades(graph, sources)
    peer_runs = int(np.clip(0.1 / best_seconds(partial(peer, 1), 1), 3, 20_000))
    sizes: list[float] = []
    theirs = best_seconds(lambda: sizes.extend(peer(peer_runs)), 2) / peer_runs
    runs = 128 if graph.node_count > 1_000_000 else max(1000, peer_runs)
    spread = ss.simulate(graph, sources, runs=runs)
    one, two = (best_seconds(partial(ss.simulate, graph, sources, runs=runs, threads=n), 2) / runs for n in (1, 2))
    our_error = (spread.interval[1] - spread.reach) / 1.96
    gap = abs(spread.reach - np.mean(sizes)) / (our_error * np.sqrt(1 + runs / len(sizes)))
    figures = (
        f"CyNetDiff {1 / theirs:,.1f} runs/s; ours {1 / one:,.0f} ({theirs / one:.1f}x), "
        f"on two threads {1 / two:,.0f} ({theirs / two:.1f}x); the means are {gap:.1f} standard errors apart"
    )
    report(f"{name}, {graph.probability}", figures, met=theirs / one >= target and gap < 4)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*REAL, "G4"]:
        edges = load(name)
        for model, target in TARGETS.items():
            measure(name, edges.with_probability(model), target)
    finish()
