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

import polars as pl
from harness import ROOT, SHARED, WORK, finish, report, run_command

from sparseshield import load_detector
from sparseshield.detect import Detector
from sparseshield.tables import write_table

sys.path.append(str(ROOT / "recipe"))
from corpus import test_sets

SETS = test_sets(SHARED / "data/text")
TWEETS, COMMENTS = (SETS[name]["text"].to_list() for name in ("ordinary", "reddit-random"))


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


def warm_default() -> Detector:
    """Loaded afresh, so that it remembers no post."""
    detector = load_detector()
    detector.score(["Immigrants are vermn", "Good morning"])
    return detector


def default() -> None:
    import torch
    import transformers

    detector = warm_default()
    ours = len(COMMENTS) / cpu_seconds(lambda: detector.score(COMMENTS, threads=1))
    torch.set_num_threads(1)
    classify = transformers.pipeline("text-classification", "unitary/toxic-bert", device="cpu", truncation=True)
    sample = sorted(COMMENTS[::60], key=len)
    classify(sample[:8])
    # Sorted batches suit the peer on short comments, and single calls on long ones, so each part takes its quicker way.
    parts = [sample[first : first + 16] for first in range(0, len(sample), 16)]
    seconds = sum(min(cpu_seconds(partial(classify, part, batch_size=size)) for size in (1, 16)) for part in parts)
    peer = len(sample) / seconds
    figures = f"{ours:,.0f} a CPU-second; toxic-bert {peer:.1f}; {ours / peer:.0f}x"
    report("default, random Reddit comments", figures, met=ours >= 50 * peer)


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
