"""Two Dask workers against one, for each kind of heavy work. Run it on a quiet Linux machine with two cores or more.

python benchmarks/cluster.py [--scale 1] [KIND ...]
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # a worker stands for one core
os.environ.setdefault("OMP_NUM_THREADS", "1")

import polars as pl
from distributed import Client, LocalCluster
from graphs import hubs, load
from harness import WORK, best_seconds, finish, report, status_megabytes

import sparseshield as ss
from sparseshield.execution import connect
from sparseshield.outputs import replacing
from sparseshield.posts import read_archive
from sparseshield.posts.generate import generate_stream

TARGET, FILES = 1.6, 16
REPLAYS, REPLAY_TARGET, MAX_MEMORY_SHARE = ("run", "backtest"), 1.7, 0.65
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}
Job = Callable[..., object]  # takes `scheduler`, and returns something to compare


def archives(events: int, format: str) -> Path:
    folder = WORK / f"cluster-{format}-{events}"
    if not (folder / f"{FILES - 1:02}.jsonl").exists():
        generate_stream(whole := folder / ".whole", events=events, format=format)
        with whole.open("rb") as lines:
            for number in range(FILES):
                with replacing(folder / f"{number:02}.jsonl") as file:
                    file.writelines(islice(lines, events // FILES + 1))
        whole.unlink()
    return folder


def graph(scale: float) -> Job:
    folder = archives(int(400_000 * scale), "twitter-v1")
    return lambda scheduler: ss.read_graph(folder, scheduler=scheduler).fingerprint


def reading(scale: float) -> Job:
    """`graph` up to the merged events, without the probabilities that the client learns alone."""
    folder = archives(int(400_000 * scale), "twitter-v1")

    def job(scheduler: Client) -> int:
        with connect(scheduler) as executor:
            return read_archive(folder, text=False, compact=True, executor=executor).interactions.height

    return job


def score(scale: float) -> Job:
    """Each text is new, so that no remembered score helps."""
    texts = read_archive(archives(int(400_000 * scale), "twitter-v1") / "00.jsonl").posts["text"]
    texts = texts.sample(int(32_768 * scale), with_replacement=True, seed=0)
    pl.DataFrame({"text": texts + " " + texts.shuffle(1)}).write_csv(table := WORK / f"cluster-posts-{scale}.csv")
    return partial(ss.score_file, table, WORK / "cluster-scores.csv")


def run(scale: float) -> Job:
    return partial(ss.run, archives(int(100_000 * scale), "jetstream"), detector="compact")


def backtest(scale: float) -> Job:
    folder = archives(int(100_000 * scale), "jetstream")
    return lambda scheduler: ss.backtest(folder, all_posts=True, sample=0.025, scheduler=scheduler).methods


def simulate(scale: float) -> Job:
    users = hubs(network := load("slashdot"), 60)
    return partial(ss.simulate, network, users[:10], users[10:], runs=int(6000 * scale))


def compare(scale: float) -> Job:
    return partial(ss.compare, load("wiki"), draws=max(int(3 * scale), 1), hubs=100, budgets=[10, 25], memory=False)


def timed(warm_up: Job, job: Job, client: Client) -> tuple[float, float, object]:
    """The seconds, the peak megabytes of the largest process, and the result."""
    warm_up(scheduler=client)  # imports, and loads kernels
    processes = [os.getpid(), *client.run(os.getpid).values()]
    for pid in processes:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # starts its peak afresh
    results = []
    seconds = best_seconds(lambda: results.append(job(scheduler=client)), 1)
    return seconds, max(status_megabytes(pid, "VmHWM") for pid in processes), results[0]


KINDS = {kind.__name__: kind for kind in (reading, graph, score, run, backtest, simulate, compare)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every input")
    options = parser.parse_args()
    jobs = {name: (KINDS[name](0.05), KINDS[name](options.scale)) for name in options.kinds}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit=0, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        alone = {name: timed(*both, client) for name, both in jobs.items()}
        cluster.scale(2)
        client.wait_for_workers(2)
        for name, both in jobs.items():
            (one, peak_on_one, expected), (two, peak, result) = alone[name], timed(*both, client)
            figures = f"{one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x"
            same, target = result == expected, REPLAY_TARGET if name in REPLAYS else TARGET
            report(name, figures + ("" if same else ", with DIFFERENT results"), met=same and one / two >= target)
            is_smaller = peak <= MAX_MEMORY_SHARE * peak_on_one if name in REPLAYS else None
            report("  the largest process", f"{peak_on_one:,.0f} MB, and {peak:,.0f} MB", met=is_smaller)
    finish()
