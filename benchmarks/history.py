"""`graph` and `run` on a generated history like Bluesky's, which is larger than memory.

python benchmarks/history.py [--millions 10 100] [--users 2000000] [--threshold T] [graph] [run]

With few users, such as 20000, nearly all further events are among the same pairs.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from harness import WORK, Cost, command_cost, finish, report

from sparseshield.inputs import zstd
from sparseshield.outputs import replacing
from sparseshield.posts.generate.activity import Activity
from sparseshield.posts.generate.network import make_network
from sparseshield.posts.generate.platforms import PLATFORMS
from sparseshield.posts.generate.spelling import Spelled
from sparseshield.posts.log import GENERATED_MARK
from sparseshield.times import DAY

# Targets
LIMIT_MB = 10_000
MAX_BYTES_FOR_AN_EVENT = 60  # among the same pairs of users
MAX_BYTES_WRITTEN = 1000  # for an event; a mapped file that changes all over costs many times this
MAX_SLOWDOWN = 1.3  # of the time for an event, in the larger history

FILE_MILLIONS = 2
IDS_FOR_A_FILE = 10**8  # so that no two files share an event's number
LINES_AT_ONCE = 50_000
FILE_SPAN = 14 * DAY // 50  # so that 100M events fill the default window
START = 20_500 * DAY


def files(millions: int, users: int) -> list[Path]:
    """Generate the history's files, unless an earlier run has. A shorter history is the start of a longer one."""
    paths = [WORK / f"history-{users}" / f"{number:03}.jsonl.zst" for number in range(millions // FILE_MILLIONS)]
    network = None
    for number, path in enumerate(paths):
        if path.exists():
            continue
        network = network or make_network(users, np.random.default_rng(0))
        random = np.random.default_rng(number)
        start = START + number * FILE_SPAN
        activity = Activity(network, random, span=FILE_SPAN, rule="independent", quiet_acts=True)
        stream = activity.draw(FILE_MILLIONS * 1_000_000)
        numbers = pl.col("number", "subject", "via")
        stream = stream.with_columns(pl.when(numbers >= 0).then(numbers + number * IDS_FOR_A_FILE).otherwise(numbers))
        spelled = Spelled(stream, activity.user_count, network, PLATFORMS["jetstream"], random, start=start)
        with replacing(path) as file:
            file.write(zstd.compress(GENERATED_MARK + b"}\n"))
            for part in spelled.events.iter_slices(LINES_AT_ONCE):
                file.write(zstd.compress((spelled.lines(part).str.join("\n") + "\n").item().encode(), 1))
    return paths


def cost_of(command: str, paths: list[Path], threshold: float | None) -> Cost:
    if command == "graph":
        return command_cost("graph", *paths, "--out", WORK / "history.ssg", "--threads", 1)
    options = ["--detector", "compact", "--threads", 1, *(["--threshold", threshold] if threshold else [])]
    return command_cost("run", *paths, "--out", WORK / "history-run", *options)


def measure(command: str, sizes: list[int], users: int, threshold: float | None) -> None:
    costs = {}
    for millions in sizes:
        cost = costs[millions] = cost_of(command, files(millions, users), threshold)
        memory = f"{cost.megabytes:,.0f} MB ({cost.unmapped_megabytes:,.0f} without mapped files)"
        figures = f"{memory}, {cost.cpu_seconds:,.0f} CPU seconds, {cost.seconds:,.0f} s"
        report(f"{command} on {millions}M events", figures, met=cost.megabytes < LIMIT_MB)
        written = cost.written_megabytes / millions
        report("  written to disk", f"{written:,.0f} bytes for an event", met=written < MAX_BYTES_WRITTEN)
    for fewer, more in pairwise(sizes):
        slowdown = costs[more].cpu_seconds / more / (costs[fewer].cpu_seconds / fewer)
        report(f"{command}, time for an event", f"{slowdown:.2f} times as long", met=slowdown < MAX_SLOWDOWN)
        size = (costs[more].megabytes - costs[fewer].megabytes) / (more - fewer)
        report(f"{command}, a further event", f"{size:.0f} bytes", met=size < MAX_BYTES_FOR_AN_EVENT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["graph", "run"], metavar="COMMAND")
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--users", type=int, default=2_000_000)
    parser.add_argument("--threshold", type=float, help="a high one flags few posts, and so saves hours of planning")
    options = parser.parse_args()
    for name in options.commands:
        measure(name, options.millions, options.users, options.threshold)
    finish()
