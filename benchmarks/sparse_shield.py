"""Sparse Shield on G4 beside graph-tiger and SciPy, and the whole command: python benchmarks/sparse_shield.py"""

from functools import partial

import numpy as np
from graph_tiger.attacks import get_node_ns
from graphs import load, shaped_csv
from harness import WORK, best_seconds, finish, report, run_command
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

import sparseshield as ss

BUDGET = 100
REPEATS = 2  # for us and for each peer; the quickest counts


def library() -> None:
    graph = load("G4")
    matrix = graph.to_scipy()
    matrix = ((matrix + matrix.T) > 0).astype(np.float32)  # as the authors' code has it; building it is not timed
    plan, peer_picks = ss.immunize(graph, BUDGET), []
    with threadpool_limits(1):
        solver = best_seconds(partial(eigsh, matrix, k=1, which="LA"), REPEATS)
        tiger = best_seconds(lambda: peer_picks.extend(get_node_ns(matrix, BUDGET)), REPEATS)
    one, two = (best_seconds(partial(ss.immunize, graph, BUDGET, threads=threads), REPEATS) for threads in (1, 2))
    report("ours", f"{one:.2f} s; on two threads {two:.2f} s")
    report("graph-tiger", f"{tiger:.1f} s ({tiger / one:.1f}x)", met=tiger / one >= 10)
    report("eigsh alone", f"{solver:.1f} s ({solver / one:.1f}x)", met=solver / one >= 2)
    same = len(set(graph.users.named(peer_picks)) & set(plan.users))
    report("picks shared with graph-tiger", f"{same} of {BUDGET}", met=same == BUDGET)


def commands() -> None:
    seconds, megabytes = run_command("immunize", shaped_csv("G4"), "--budget", BUDGET)
    report("immunize G4.csv", f"{seconds:.1f} s, {megabytes:,.0f} MB", met=seconds < 6 and megabytes < 1000)
    small = WORK / "small.csv"
    small.write_text("source,target\n" + "".join(f"{user // 3},{user}\n" for user in range(1, 100)))
    for name, arguments, guide in (
        ("--help", ["--help"], 0.3),
        ("a small immunize", ["immunize", small, "--budget", 1], 1.5),
        ("a small immunize with a source", ["immunize", small, "--budget", 1, "--source", 0], 1.5),
    ):
        seconds = min(run_command(*arguments)[0] for _ in range(3))
        report(name, f"{seconds:.2f} s", met=seconds < guide)


if __name__ == "__main__":
    library()
    commands()
    finish()
