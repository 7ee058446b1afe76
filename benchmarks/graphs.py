"""The graphs that the benchmarks share: the real ones in ../shared, and generated ones of the paper's sizes."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import SHARED, WORK

import sparseshield as ss

REFEREE = SHARED / "tools" / "referee.py"
REAL = {  # each one's file, and whether its rows must be reversed
    "congress": ("congress.edgelist", False),
    "email": ("email-Eu-core.txt.gz", False),
    "wiki": ("Wiki-Vote.txt", True),
    "conover": ("conover-retweet.edges.gz", False),
    "slashdot": ("soc-Slashdot0902.txt.gz", True),
    "higgs": ("higgs-mention_network.edgelist", True),
}


def shaped_csv(name: str) -> Path:
    path = WORK / f"{name}.csv"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, REFEREE, "shape", name, path], check=True)
    return path


def load(name: str, probability: str | float | None = None) -> ss.Graph:
    if name not in REAL:
        return ss.read_graph(shaped_csv(name), probability=probability)
    file, reverse = REAL[name]
    return ss.read_graph(SHARED / "data" / "graphs" / file, reverse=reverse, probability=probability)


def hubs(graph: ss.Graph, count: int = 10) -> list[str]:
    return ss.immunize(graph, count, method="degree").users


def cynetdiff_cascades(graph: ss.Graph, sources: list[str], *, thresholds: bool = False) -> Callable[[int], np.ndarray]:
    """Build CyNetDiff's model, and return a function that gives the sizes of so many runs, to be timed by itself."""
    from array import array

    from cynetdiff.models import IndependentCascadeModel, LinearThresholdModel

    starts = array("I", graph.offsets[:-1].astype(np.uint32).tobytes())
    heads = array("I", graph.heads.astype(np.uint32).tobytes())
    chances = array("f", graph.probabilities.astype(np.float32).tobytes())
    if thresholds:
        model = LinearThresholdModel(starts, heads, influence=chances, rng=0)
    else:
        model = IndependentCascadeModel(starts, heads, activation_probs=chances, rng=0)
    model.set_seeds(graph.users.numbers(sources).tolist())

    def run(runs: int) -> np.ndarray:
        sizes = np.empty(runs)
        for index in range(runs):
            model.reset_model()
            model.advance_until_completion()
            sizes[index] = model.get_num_activated_nodes()
        return sizes

    return run
