"""The study of users: python benchmarks/users_study.py [sampling] [centrality] [features]"""

import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from graphs import load
from harness import WORK, command_cost, finish, report, run_command
from scipy.sparse import csr_array

import sparseshield as ss
from sparseshield.users.profiling.centrality import betweenness, eigenvector
from sparseshield.users.profiling.vocabulary import empath_categories
from sparseshield.users.reposts import Reposts

WALKS = 100
SOURCES = 50  # for betweenness
RESTART_CHANCE = 0.15


def plain_walk(matrix: csr_array, size: int, random: Random) -> float:
    """The mean out-degree of the users met by following edges, with a restart at dead ends and at some other steps."""
    degrees = np.diff(matrix.indptr)
    met = set()
    user = random.randrange(len(degrees))
    while len(met) < size:
        met.add(user)
        if degrees[user] and random.random() > RESTART_CHANCE:
            user = int(matrix.indices[matrix.indptr[user] + random.randrange(degrees[user])])
        else:
            user = random.randrange(len(degrees))
    return degrees[list(met)].mean()


def sampling() -> None:
    for name in "conover", "wiki":
        graph = load(name)
        matrix = Reposts.of_graph(graph).matrix
        size = graph.node_count // 10
        truth = matrix.nnz / graph.node_count
        samples = [ss.users.sample(graph, size, seed=seed) for seed in range(WALKS)]
        estimates = {
            "ours": [one.mean_out_degree for one in samples],
            "the published estimator": [one.durw_mean_out_degree for one in samples],
            "a plain walk": [plain_walk(matrix, size, Random(seed)) for seed in range(WALKS)],
        }
        for method, means in estimates.items():
            bias = np.mean(means) / truth - 1
            error = np.std(means) / truth / np.sqrt(WALKS)
            met = bool(abs(bias) < 3 * error) if method == "ours" else None
            report(f"{name}, mean out-degree {truth:.2f}, {method}", f"{bias:+.1%} ± {error:.1%}", met=met)
        covered = sum(abs(one.mean_out_degree - truth) < 1.96 * one.standard_error for one in samples)
        report(f"{name}, 95% intervals that hold the truth", f"{covered} of {WALKS}")
        whole = ss.users.sample(graph, graph.node_count)
        bias = whole.durw_mean_out_degree / truth - 1
        report(f"{name}, the published estimator once everyone is visited", f"{bias:+.1%}")


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def centrality() -> None:
    """On one thread, from the same number of sources. Building the peers' graphs is not timed."""
    import igraph
    import networkit

    warnings.filterwarnings("ignore", "Some eigenvector centralities")
    networkit.setNumberOfThreads(1)
    for name in "conover", "slashdot":
        matrix = Reposts.of_graph(load(name)).matrix
        size = matrix.shape[0]
        edges = np.column_stack(matrix.tocoo().coords)
        directed = igraph.Graph(size, edges, directed=True)
        kit = networkit.Graph(size, directed=True)
        kit.addEdges(tuple(np.ascontiguousarray(edges.T, np.uint64)))
        sources = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(matrix.indptr)))[:SOURCES].tolist()
        plain = directed.as_undirected()
        plain_kit = networkit.Graph(size)
        plain_kit.addEdges(tuple(np.ascontiguousarray(np.array(plain.get_edgelist()).T, np.uint64)))
        races = {
            "betweenness": (
                partial(betweenness, matrix, sources=SOURCES, seed=0, threads=1),
                partial(directed.betweenness, sources=sources),
                lambda kit=kit: networkit.centrality.EstimateBetweenness(kit, SOURCES).run(),
            ),
            "eigenvector": (
                partial(eigenvector, matrix),
                plain.eigenvector_centrality,
                lambda kit=plain_kit: networkit.centrality.EigenvectorCentrality(kit, 1e-6).run(),
            ),
        }
        for measure, (ours, *peers) in races.items():
            likeness = np.corrcoef(ours(), peers[0]())[0, 1]
            own, first, second = map(cpu_seconds, (ours, *peers))
            figures = (
                f"{own * 1000:.1f} ms; igraph {first / own:.1f}x, NetworKit {second / own:.1f}x; r = {likeness:.6f}"
            )
            report(f"{name}, {measure}", figures, met=min(first, second) >= 2 * own and likeness > 0.9999)


def generated_archive(users: int, each: int) -> Path:
    """Tweets of 15 words that all differ. A third are retweets."""
    path = WORK / f"study-{users}-{each}.jsonl"
    if path.exists():
        return path
    random = Random(0)
    words = np.array(vocabulary())
    picks = (np.random.default_rng(0).zipf(1.2, (users * each, 15)) - 1) % len(words)
    recent: list[dict] = []
    with path.open("w") as file:
        for number, row in enumerate(picks):
            user = {"id_str": str(random.randrange(users)), "created_at": "2020-01-01", "statuses_count": number}
            date = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1_700_000_000 + number))
            tweet = {"id_str": str(number), "user": user, "created_at": date, "text": " ".join(words[row])}
            if recent and number % 3 == 0:
                tweet["retweeted_status"] = random.choice(recent)
            else:
                recent = [*recent[-50:], tweet]
            file.write(json.dumps(tweet) + "\n")
    return path


def vocabulary() -> list[str]:
    return sorted({term for terms in empath_categories().values() for term in terms})


def features() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    vectors = WORK / "study-vectors.txt"
    words = vocabulary()
    numbers = np.random.default_rng(0).normal(size=(len(words), 300)).round(4).astype(str)
    vectors.write_text("".join(f"{word} {' '.join(row)}\n" for word, row in zip(words, numbers, strict=True)))
    options = "--no-scores", "--vectors", vectors, "--out", WORK / "study-features.parquet"
    run_command("users", "features", generated_archive(50, 10), *options)  # compiles
    smallest = None
    for users, each in (500, 200), (5000, 200), (500, 2000):
        cost = command_cost("users", "features", generated_archive(users, each), *options)
        smallest = smallest or cost
        most_megabytes = smallest.megabytes * (10 if each == 200 else 2)  # older posts must not be held
        met = cost.seconds <= 10 * smallest.seconds and cost.megabytes <= most_megabytes
        name = f"features, {users:,} users with {each:,} posts each"
        report(name, f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB", met=met)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sampling, centrality, features:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
    finish()
