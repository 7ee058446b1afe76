"""`min-spread` and DAVA against their peers: python benchmarks/min_spread.py [PART...] [--sandimin COMMAND]

`COMMAND FOLDER BUDGET` must print the seconds that SandIMIN- takes to select, or inf, for the folder's edges.csv and
sources.txt. Without it, the times recorded with the reference cases stand in.
"""

import argparse
import json
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
from graphs import REAL, cynetdiff_cascades, hubs, load
from harness import ROOT, SHARED, WORK, best_seconds, finish, report, run_command

import sparseshield as ss

sys.path.append(str(ROOT / "tests"))
from twins import load_referee, plain_dava

PEER_TIME_OUT = 100


def cases(options: argparse.Namespace) -> None:
    referee, shares, leads = load_referee(SHARED), [], []
    for title, case in json.loads((SHARED / "data" / "peer-plans.json").read_text()).items():
        if options.only not in title:
            continue
        network = referee.read_network(SHARED / "data" / "graphs" / case["file"], case["direction"], case["model"])
        referee.write_case(network, case["sources"], WORK / title)
        choose = partial(ss.immunize, ss.read_graph(WORK / title / "edges.csv"), case["budget"], case["sources"])
        plan = choose()
        one, two = (choose(threads=threads).seconds for threads in (1, 2))
        theirs = case["peers"].get("SandIMIN-", {}).get("cpu_seconds", PEER_TIME_OUT)
        if options.sandimin and "SandIMIN-" in case["peers"]:  # on the others it is known to time out
            command = [options.sandimin, WORK / title, str(case["budget"])]
            theirs = min(float(subprocess.check_output(command)), PEER_TIME_OUT)
        shares.append(one / theirs)
        figures = f"{one:.3f} s, on two threads {two:.3f} s; SandIMIN- {theirs:.2f} s ({theirs / one:.1f}x)"
        report(f"{title}, time", figures, met=one <= theirs / 2)
        if not options.time_only:
            verdict = referee.judge(network, case, plan.users)
            figures = "{saved:,.2f}: {ratio:.3f} ± {ratio_error:.3f} of {best_peer}".format(**verdict)
            report(f"{title}, saved", figures, met=verdict["ratio"] >= 1 - max(0.01, 2 * verdict["ratio_error"]))
            leads += [verdict["ratio"]] * (case["peers"]["AdvancedGreedy"]["samples"] >= 100)
    mean = np.exp(np.log(shares).mean())
    report("time against SandIMIN-, geometric mean", f"{1 / mean:.1f}x", met=mean <= 0.1)
    if leads and not options.only:
        report("largest lead over peers with 100 samples or more", f"{max(leads) - 1:.1%}", met=max(leads) >= 1.05)


def large(options: argparse.Namespace) -> None:
    graph = load("G4", "paper")
    graph.save(WORK / "G4-paper.ssg")
    sources = hubs(graph)
    hundred = best_seconds(partial(cynetdiff_cascades(graph, sources), 10), 1) * 10
    named = [part for source in sources for part in ("--source", source)]
    seconds, megabytes = run_command("immunize", WORK / "G4-paper.ssg", "--budget", 100, "--threads", 2, *named)
    figures = f"{seconds:.1f} s, {megabytes:,.0f} MB; 100 CyNetDiff cascades, timed from 10, {hundred:.1f} s"
    report("G4, ten hubs, budget 100, the whole command", figures, met=seconds <= hundred and megabytes < 4000)


def small_cascade(options: argparse.Namespace) -> None:
    """One small graph alone, and as a separate part of G4."""
    small = load("congress")
    edges = small.to_polars().with_columns(pl.format("member {}", end).alias(end) for end in ("source", "target"))
    sources, times = [f"member {user}" for user in hubs(small)], []
    for frame in (edges, pl.concat([edges, load("G4", "paper").to_polars()])):
        choose = partial(ss.immunize, ss.Graph.from_edges(frame), 20, sources, threads=1)
        choose()
        times.append(np.mean([choose(seed=seed).seconds for seed in range(20)]))  # the worlds needed vary by seed
    report("a small cascade", "{:.3f} s alone, {:.3f} s inside G4".format(*times), met=times[1] < 1.5 * times[0])


def dava(options: argparse.Namespace) -> None:
    graph = load("G2", "paper")
    sources = hubs(graph)
    plan = ss.immunize(graph, 100, sources, "dava")
    ours = ss.immunize(graph, 100, sources, "dava", threads=1).seconds
    picks: list[str] = []
    setup = best_seconds(partial(plain_dava, graph, sources, 0), 1)
    theirs = (best_seconds(lambda: picks.extend(plain_dava(graph, sources, 5)), 1) - setup) * 20
    figures = f"{ours:.2f} s; NetworkX, timed from 5 picks, {theirs:.0f} s ({theirs / ours:.0f}x)"
    report("DAVA on G2, budget 100", figures, met=theirs >= 100 * ours and picks == plan.users[:5])
    graph = load("G4", "paper")
    report("DAVA on G4, budget 100", f"{ss.immunize(graph, 100, hubs(graph), 'dava').seconds:.0f} s")


def preventive(options: argparse.Namespace) -> None:
    """Plans made without sources, judged on cascades from single sources that are drawn uniformly."""
    from sparseshield.cascade.sampler import Sampler
    from sparseshield.cascade.walk import Origins

    ratios = []
    for name in REAL:
        for model in (None, "paper"):
            graph = load(name, model)
            everyone = np.arange(graph.node_count, dtype=np.int32)
            sampler = Sampler(graph.network, Origins(everyone, everyone + 1.0, 1), seed=1, threads=2)
            worlds, saved = sampler.affordable(2e8, 1000, 1_000_000), {}
            for method in ("min-spread", "sparse-shield", "netshield-plus", "degree"):
                plan = graph.users.numbers(ss.immunize(graph, 50, method=method).users)
                saved[method] = sampler.release(sampler.key("judge"), worlds, plan, in_turn=True).released
            ours, best = saved.pop("min-spread"), max(saved, key=lambda method: saved[method].mean())
            ratios.append(ours.mean() / saved[best].mean())
            error = (ours - saved[best]).std() / np.sqrt(len(ours)) / saved[best].mean()
            others = ", ".join(f"{method} {values.mean():,.3f}" for method, values in saved.items())
            figures = f"saves {ours.mean():,.3f}; {others}; {ratios[-1]:.3f} ± {error:.3f} of the best"
            report(f"{name}, {graph.probability}, no sources", figures, met=ratios[-1] >= 1 - 2 * error)
    report("mean lead over the best of the three", f"{np.mean(ratios) - 1:.1%}", met=np.mean(ratios) >= 1.25)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cases, large, small_cascade, dava, preventive)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--sandimin", metavar="COMMAND")
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    parser.add_argument("--time-only", action="store_true", help="do not judge the plans")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)
    finish()
