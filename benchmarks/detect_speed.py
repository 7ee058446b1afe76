"""Detectors beside their peers: `python benchmarks/detect_speed.py [compact] [default] [single] [memory]`.

Needs `pip install alt-profanity-check` and the train extra, and downloads `unitary/toxic-bert`.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial

if "memory" not in sys.argv:
    os.environ["POLARS_MAX_THREADS"] = "1"  # so that one thread means one

import numpy as np
import polars as pl
from harness import ROOT, SHARED, WORK, finish, report, run_command

from sparseshield import load_detector
from sparseshield.detect.kinds.screened import ScreenedDetector
from sparseshield.tables import write_table

sys.path.append(str(ROOT / "recipe"))
from corpus import test_sets

SETS = test_sets(SHARED / "data/text")
TWEETS = SETS["ordinary"]["text"].to_list()
# The default's speed depends on how much of the text its transformer rereads, so these run from little to most.
DEFAULT_SETS = {
    "random Reddit comments": SETS["reddit-random"]["text"].gather_every(3),
    "Reddit comments that name a group": SETS["reddit-identity-words"]["text"].gather_every(4),
    "hateful Gab posts": SETS["ghc"].filter("label")["text"],
}
MIN_RATIO = {"random Reddit comments": 50}  # to toxic-bert
PEER_POSTS = 64  # of each set, since toxic-bert is slow
PEER_BATCH = 8


def compact() -> None:
    from profanity_check import predict_prob

    detector = load_detector("compact")
    for texts in (TWEETS[:1], TWEETS[:100], TWEETS * 25):
        repeats = 3 if len(texts) > 100 else 50
        ours = len(texts) / min(cpu_seconds(partial(detector.score, texts, threads=1)) for _ in range(repeats))
        peer = len(texts) / min(cpu_seconds(partial(predict_prob, texts)) for _ in range(repeats))
        figures = f"{ours:,.0f} a CPU-second; alt-profanity-check {peer:,.0f}; {ours / peer:.1f}x"
        report(f"compact, {len(texts):,} tweets a call", figures, met=ours >= 2 * peer if len(texts) > 100 else None)


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def warm_default() -> ScreenedDetector:
    """Load the default afresh, so that it remembers no post."""
    detector = load_detector()
    assert isinstance(detector, ScreenedDetector)
    detector.score(["Immigrants are vermn", "Good morning"])
    return detector


def skipping(detector: ScreenedDetector, texts: pl.Series) -> str:
    """Say how many of the posts, and how much of their clean text, the transformer never reads."""
    reading = detector.read(texts, threads=1)
    stretches = reading.stretches
    is_reread = np.zeros(len(stretches.text.data), np.bool_)
    for start, stop in stretches.spans[reading.reread]:
        is_reread[start:stop] = True
    reread_post_count = len(np.unique(stretches.posts[reading.reread]))
    return f"{1 - reread_post_count / len(texts):.0%} of posts and {1 - is_reread.mean():.0%} of text"


def peer_rate(classify: Callable[..., object], texts: pl.Series) -> float:
    """Measure posts a CPU-second on a sample that is spread evenly from the shortest post to the longest."""
    by_length = sorted(texts, key=len)
    sample = [by_length[int((place + 0.5) * len(texts) / PEER_POSTS)] for place in range(PEER_POSTS)]
    seconds = 0.0
    for first in range(0, PEER_POSTS, PEER_BATCH):
        part = sample[first : first + PEER_BATCH]
        # Batches suit the peer on short posts and single calls on long ones, so each part takes its quicker way.
        seconds += min(cpu_seconds(partial(classify, part, batch_size=size)) for size in (1, PEER_BATCH))
    return PEER_POSTS / seconds


def default() -> None:
    import torch
    import transformers

    torch.set_num_threads(1)
    classify = transformers.pipeline("text-classification", "unitary/toxic-bert", device="cpu", truncation=True)
    classify(TWEETS[:PEER_BATCH])
    for title, texts in DEFAULT_SETS.items():
        detector = warm_default()
        ours = len(texts) / cpu_seconds(partial(detector.score, texts, threads=1))
        peer = peer_rate(classify, texts)
        figures = f"{ours:,.0f} a CPU-second; toxic-bert {peer:.1f}; {ours / peer:.0f}x"
        met = ours >= MIN_RATIO[title] * peer if title in MIN_RATIO else None
        report(
            f"default, {len(texts):,} {title}", f"{figures}; {skipping(detector, texts)} skip the transformer", met=met
        )


def single() -> None:
    detector = warm_default()
    times = sorted(cpu_seconds(partial(detector.score, [text], threads=1)) for text in TWEETS[:2000])
    figures = f"median {1000 * times[len(times) // 2]:.2f} ms, mean {1000 * sum(times) / len(times):.2f} ms"
    report("default, one tweet a call", figures)
    for name in ("reddit-random", "stormfront"):
        post = " ".join(SETS[name]["text"])[:88_000]
        seconds = cpu_seconds(partial(detector.score, [post], threads=1))
        report(f"default, one post of 88 KB from {name}", f"{seconds:.2f} s", met=seconds < 0.5)


def memory() -> None:
    peaks = []
    for millions in (1, 10):
        path = WORK / f"tweets-{millions}m.csv"
        if not path.exists():
            write_table([pl.DataFrame({"text": (TWEETS * 25)[:100_000]})] * 10 * millions, path)
        seconds, peak = run_command("score", path, "--detector", "compact", "--out", WORK / "scores.csv")
        peaks.append(peak)
        report(f"score command, compact, {millions}M rows", f"{seconds:.1f} s, {peak:,.0f} MB")
    report("memory at ten times the rows", f"{peaks[1] / peaks[0]:.2f}x", met=peaks[1] < 1.5 * peaks[0])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("compact", "default", "single", "memory"):
        {"compact": compact, "default": default, "single": single, "memory": memory}[part]()
    finish()
