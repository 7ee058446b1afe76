"""The time of a decision, and that it follows the post's cascade rather than the graph's size.

python benchmarks/pipeline.py
"""

import time

import numpy as np
import polars as pl
from harness import WORK, finish, report

from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.policy import Policy
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.jobs.replay import Replay
from sparseshield.posts import PostBatch, read_archive
from sparseshield.posts.archive import Archive
from sparseshield.posts.generate import generate_stream
from sparseshield.posts.history import History


def with_bystanders(archive: PostBatch, count: int) -> PostBatch:
    """Add so many likes between other users, just before the archive starts."""
    ends = np.random.default_rng(0).integers(count // 2 + 1, size=(2, count))
    first = archive.interactions.head(1).select("time", kind=pl.lit("like", archive.interactions["kind"].dtype))
    likes = pl.DataFrame({"source": ends[0], "target": ends[1]}).cast(pl.String).join(first, how="cross")
    likes = likes.with_columns(passes_on=False, time=pl.col.time - 1)
    return PostBatch(
        archive.posts, pl.concat([archive.interactions.clear(), likes, archive.interactions], how="diagonal")
    )


def milliseconds(archive: PostBatch, flagged: pl.DataFrame, model: str) -> tuple[LiveGraph, np.ndarray]:
    """Of processor time, for each post alone on the graph as it ends."""
    end = archive.interactions["time"].max()
    posts = flagged.with_columns(id=pl.col.id + "again", time=end, seen=end, edited=None, flagged=True)
    policy = Policy(probability=model, window_days=100, delay_seconds=60, daily_cap=10**9)
    replay = Replay(
        History(Archive.of([archive, PostBatch(posts.cast({"edited": pl.Int64}))])), policy, DriverOptions()
    )
    times = [time.process_time() for _ in replay.rounds()]
    return replay.engine.community.graph, np.diff(times)[5:] * 1000  # the first ones compile


if __name__ == "__main__":
    generate_stream(path := WORK / "pipeline.jsonl", events=100_000)
    archive = read_archive(path)
    flagged = archive.posts.sample(400, seed=0).with_columns(hate=1.0, offensive=1.0)
    means = []
    # Bystanders would change a fitted prior, so the two sizes are compared on the same cascades under a constant.
    for model, bystanders in ("learned", 0), ("0.005", 0), ("0.005", 4_500_000):
        graph, times = milliseconds(with_bystanders(archive, bystanders), flagged, model)
        means.append(times.mean())
        figures = (
            f"mean {times.mean():.1f} ms, median {np.median(times):.1f}, 95% within {np.quantile(times, 0.95):.1f}"
        )
        report(f"{model}: a decision among {graph.user_count:,} users and {graph.edge_count:,} edges", figures)
    report("large graph against small", f"{means[2] / means[1]:.2f}x", met=means[2] < 2 * means[1])
    finish()
