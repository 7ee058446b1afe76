"""A graph of ten times G4 through `graph`, `immunize` and `simulate`, each in under 10 GB.

python benchmarks/large.py [--times 10] [--folder DIR] [STEP ...]
"""

import argparse
import resource
import runpy
from pathlib import Path

import polars as pl
from graphs import REFEREE, hubs
from harness import WORK, finish, report, run_command

import sparseshield as ss
from sparseshield.outputs import replacing

LIMIT_MB = 10_000
STEPS = ("graph", "sparse-shield", "min-spread", "simulate")


def generated(folder: Path, times: int) -> Path:
    path = folder / ("G4.csv" if times == 1 else f"G4x{times}.csv")
    if not path.exists():
        referee = runpy.run_path(str(REFEREE))
        edges = referee["shaped_edges"](*(times * size for size in referee["SHAPES"]["G4"]), seed=1)
        with replacing(path) as file:
            pl.DataFrame(edges, ["source", "target"]).write_csv(file)
    return path


def measure(name: str, *arguments: object) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, megabytes = run_command(*arguments)
    processor = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    report(name, f"{megabytes:,.0f} MB, {processor:.1f} CPU seconds, {seconds:.1f} s", met=megabytes < LIMIT_MB)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=STEPS, metavar="STEP", help=", ".join(STEPS))
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--folder", type=Path, default=WORK)
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"unknown steps: {', '.join(unknown)}")
    edges = generated(options.folder, options.times)
    graph, plan = edges.with_suffix(".ssg"), edges.with_suffix(".plan.json")
    if "graph" in options.steps:
        measure("graph", "graph", edges, "--out", graph)
    sources = [f"--source={user}" for user in hubs(ss.read_graph(graph))]
    if "sparse-shield" in options.steps:
        measure("immunize without sources", "immunize", graph, "--budget", 100, "--out", plan)
    if "min-spread" in options.steps:
        measure("immunize from the ten largest hubs", "immunize", graph, "--budget", 100, *sources, "--out", plan)
    if "simulate" in options.steps:
        measure(
            "simulate, 128 runs with a plan and without", "simulate", graph, *sources, "--plan", plan, "--runs", 128
        )
    finish()
