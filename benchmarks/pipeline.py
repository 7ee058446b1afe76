"""The time of a decision, and that it follows the post's cascade rather than the graph's size.

python benchmarks/pipeline.py
"""

import time

import numpy as np
import polars as pl
from harness import WORK, finish, report

from sparseshield.engine.plan import Recorder
from sparseshield.engine.policy import Policy
from sparseshield.graph.history import History
from sparseshield.graph.replay import Replay
from sparseshield.jobs.deciding import Decider
from sparseshield.posts import PostBatch, read_archive
from sparseshield.posts.generate import generate_stream


def with_bystanders(archive: PostBatch, count: int) -> PostBatch:
    """Add so many likes between other users, just before the archive starts."""
    ends = np.random.default_rng(0).integers(count // 2 + 1, size=(2, count))
    first = archive.interactions.head(1).select("time", kind=pl.lit("like", archive.interactions["kind"].dtype))
    likes = pl.DataFrame({"source": ends[0], "target": ends[1]}).cast(pl.String).join(first, how="cross")
    likes = likes.with_columns(passes_on=False, time=pl.col.time - 1)
    return PostBatch(
        archive.posts, pl.concat([archive.interactions.clear(), likes, archive.interactions], how="diagonal")
    )


def milliseconds(archive: PostBatch, flagged: pl.DataFrame, model: str) -> tuple[History, np.ndarray]:
    """Of processor time, for each post alone on the graph as it ends."""
    history = History.of(archive)
    replay = Replay(history, model, 100)
    replay.advance(history.last_date)
    replay.work_out()
    decider, recorder = Decider(replay, Policy(), 0, 1), Recorder(history.users)
    posts = flagged.with_columns(id=pl.col.id + "again", time=history.last_date, seen=history.last_date)
    times = [0.0]
    for case in decider.decide(posts.with_row_index("number"), recorder.note_round):
        recorder.close(case)
        times.append(time.process_time())
    return history, np.diff(times)[5:] * 1000  # the first ones compile


if __name__ == "__main__":
    generate_stream(path := WORK / "pipeline.jsonl", events=100_000)
    archive = read_archive(path)
    flagged = archive.posts.sample(400, seed=0).with_columns(hate=1.0, offensive=1.0)
    means = []
    # Bystanders would change a fitted prior, so the two sizes are compared on the same cascades under a constant.
    for model, bystanders in ("learned", 0), ("0.005", 0), ("0.005", 4_500_000):
        history, times = milliseconds(with_bystanders(archive, bystanders), flagged, model)
        means.append(times.mean())
        figures = (
            f"mean {times.mean():.1f} ms, median {np.median(times):.1f}, 95% within {np.quantile(times, 0.95):.1f}"
        )
        report(f"{model}: a decision among {len(history.users):,} users and {len(history.heads):,} edges", figures)
    report("large graph against small", f"{means[2] / means[1]:.2f}x", met=means[2] < 2 * means[1])
    finish()
