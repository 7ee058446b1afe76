"""`min-spread` and DAVA against their peers: python benchmarks/min_spread.py [PART...]

The peers are built elsewhere, and are given a folder with edges.csv and sources.txt.

--sandimin COMMAND   `COMMAND FOLDER BUDGET` prints the seconds that SandIMIN- takes to select, or inf. Without it, the
                     times recorded with the reference cases stand in.
--peers COMMAND      `COMMAND FOLDER BUDGET [SECONDS]` prints a JSON object with the `users` and `cpu_seconds` of
                     SandIMIN-, AdvancedGreedy and GreedyReplace. The last two get as many samples as SECONDS allow, or
                     else ample time. The part `communities` needs it.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import polars as pl
from community_cases import DEVELOPMENT, FRESH, Case, draw_case, referee
from graphs import REAL, cynetdiff_cascades, hubs, load
from harness import ROOT, SHARED, WORK, best_seconds, finish, report, run_command

import sparseshield as ss

sys.path.append(str(ROOT / "tests"))
from twins import plain_dava

PEER_TIME_OUT = 100
JUDGING_RUNS = 8000


def cases(options: argparse.Namespace) -> None:
    shares, leads = [], []
    for title, case in json.loads((SHARED / "data" / "peer-plans.json").read_text()).items():
        if options.only not in title:
            continue
        network = referee.read_network(SHARED / "data" / "graphs" / case["file"], case["direction"], case["model"])
        referee.write_case(network, case["sources"], WORK / title)
        choose = partial(ss.immunize, ss.read_graph(WORK / title / "edges.csv"), case["budget"], case["sources"])
        choose(effort=0.05)  # loads the kernels
        two = choose(threads=2).seconds
        plan, one = _with_cpu_seconds(partial(choose, threads=1))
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
            figures += f"; upper bound {plan.upper_bound:,.2f}"
            report(f"{title}, saved", figures, met=verdict["ratio"] >= 1 - max(0.01, 2 * verdict["ratio_error"]))
            leads += [verdict["ratio"]] * (case["peers"]["AdvancedGreedy"]["samples"] >= 100)
    mean = np.exp(np.log(shares).mean())
    report("time against SandIMIN-, geometric mean", f"{1 / mean:.1f}x", met=mean <= 0.1)
    if leads and not options.only:
        report("largest lead over peers with 100 samples or more", f"{max(leads) - 1:.1%}", met=max(leads) >= 1.05)


def communities(options: argparse.Namespace) -> None:
    if not options.peers:
        report("graphs with communities", "not run without --peers")
        return
    leads, equal_time_leads, shares = [], [], []
    for number in DEVELOPMENT if options.development else FRESH:
        case = draw_case(number)
        folder = WORK / case.title
        referee.write_case(case.network, case.sources, folder)
        choose = partial(ss.immunize, ss.read_graph(folder / "edges.csv"), case.budget, case.sources, threads=1)
        choose(effort=0.05)  # loads the kernels
        plan, seconds = _with_cpu_seconds(choose)
        command = [options.peers, folder, str(case.budget)]
        peers = json.loads(subprocess.check_output(command))
        hurried_peers = json.loads(subprocess.check_output([*command, str(seconds)]))

        saved_by = cache(partial(_saved_by_run, case, referee.reach(case.network, case.sources, [], JUDGING_RUNS)))
        ours = saved_by(tuple(plan.users))
        savings = {name: saved_by(tuple(peer["users"])) for name, peer in peers.items()}
        best = max(savings, key=lambda name: savings[name].mean())
        leads.append(ours.mean() / savings[best].mean())
        equal_time_leads.append(ours.mean() / max(saved_by(tuple(p["users"])).mean() for p in hurried_peers.values()))
        shares.append(seconds / peers["SandIMIN-"]["cpu_seconds"])
        error = (ours - savings[best]).std() / np.sqrt(JUDGING_RUNS) / savings[best].mean()
        figures = (
            f"{ours.mean():,.1f}: {leads[-1]:.3f} ± {error:.3f} of {best}, {equal_time_leads[-1]:.3f} at equal time"
        )
        report(f"{case.title}, saved", figures, met=leads[-1] >= 0.99)
        report(f"{case.title}, time", f"{seconds:.2f} s, {shares[-1]:.2f} of SandIMIN-'s", met=shares[-1] <= 0.5)
        gap = plan.upper_bound / ours.mean()
        report(f"{case.title}, upper bound", f"{gap:.2f} times the saving", met=gap >= max(1, 1 / leads[-1]))
    report("mean lead over peers with ample time", f"{np.mean(leads) - 1:.1%}")
    report("mean lead at equal time", f"{np.mean(equal_time_leads) - 1:.1%}", met=np.mean(equal_time_leads) >= 1.05)
    report("time against SandIMIN-, geometric mean", f"{np.exp(-np.log(shares).mean()):.1f}x")


def _with_cpu_seconds(choose: Callable[[], ss.Plan]) -> tuple[ss.Plan, float]:
    started = time.process_time()
    plan = choose()
    return plan, time.process_time() - started


def _saved_by_run(case: Case, reach_without_plan: np.ndarray, users: tuple[str, ...]) -> np.ndarray:
    return reach_without_plan - referee.reach(case.network, case.sources, list(users), JUDGING_RUNS)


def clique(options: argparse.Namespace) -> None:
    """A hundred users who are all alike, so that no search can pay."""
    graph = ss.Graph.from_edges([(tail, head, 0.02) for tail in range(100) for head in range(100)])
    choose = partial(ss.immunize, graph, sources=[str(user) for user in range(10)], threads=1)
    choose(5)
    seconds = max(_with_cpu_seconds(partial(choose, budget))[1] for budget in (5, 20, 50))
    report("a clique, the slowest of three budgets", f"{seconds:.2f} s", met=seconds <= 0.5)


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
    parts = {part.__name__: part for part in (cases, communities, clique, large, small_cascade, dava, preventive)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--sandimin", metavar="COMMAND")
    parser.add_argument("--peers", metavar="COMMAND")
    parser.add_argument("--development", action="store_true", help="the cases that the search was developed on")
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    parser.add_argument("--time-only", action="store_true", help="do not judge the plans")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)
    finish()
