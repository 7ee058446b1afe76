"""Simulation beside CyNetDiff, from the ten largest hubs: python benchmarks/simulation.py [DIFFUSION] [GRAPH...]"""

import sys
from functools import partial

import numpy as np
from graphs import REAL, cynetdiff_cascades, hubs, load
from harness import best_seconds, finish, report

import sparseshield as ss

TARGETS = {
    "independent-cascade": {"paper": 30, "weighted-cascade": 2, 0.01: 2},
    "linear-threshold": {"weighted-cascade": 2, "trivalency": 2, 0.01: 2},
}


def measure(name: str, graph: ss.Graph, diffusion: str, target: float) -> None:
    sources = hubs(graph)
    thresholds = diffusion == "linear-threshold"
    if thresholds:
        graph = graph.normalized()
    peer = cynetdiff_cascades(graph, sources, thresholds=thresholds)
    ours = partial(ss.simulate, graph, sources, diffusion=diffusion)
    peer_runs = int(np.clip(0.1 / best_seconds(partial(peer, 1), 1), 3, 20_000))
    sizes: list[float] = []
    theirs = best_seconds(lambda: sizes.extend(peer(peer_runs)), 2) / peer_runs
    runs = 128 if graph.node_count > 1_000_000 else max(1000, peer_runs)
    spread = ours(runs=runs)
    one, two = (best_seconds(partial(ours, runs=runs, threads=n), 2) / runs for n in (1, 2))
    our_error = (spread.interval[1] - spread.reach) / 1.96
    gap = abs(spread.reach - np.mean(sizes)) / (our_error * np.sqrt(1 + runs / len(sizes)))
    figures = (
        f"CyNetDiff {1 / theirs:,.1f} runs/s; ours {1 / one:,.0f} ({theirs / one:.1f}x), "
        f"on two threads {1 / two:,.0f} ({theirs / two:.1f}x); the means are {gap:.1f} standard errors apart"
    )
    report(f"{name}, {diffusion}, {graph.probability}", figures, met=theirs / one >= target and gap < 4)


if __name__ == "__main__":
    diffusions = [word for word in sys.argv[1:] if word in TARGETS] or list(TARGETS)
    for name in [word for word in sys.argv[1:] if word not in TARGETS] or [*REAL, "G4"]:
        edges = load(name)
        for diffusion in diffusions:
            for model, target in TARGETS[diffusion].items():
                measure(name, edges.with_probability(model), diffusion, target)
    finish()
