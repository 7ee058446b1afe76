"""Detectors beside their peers: `python benchmarks/detect_speed.py [compact] [default] [memory]`.

Needs `pip install alt-profanity-check` and the train extra, and downloads `unitary/toxic-bert`.
"""

import os
import sys

if "memory" not in sys.argv:
    os.environ["POLARS_MAX_THREADS"] = "1"  # so that one thread means one

import polars as pl
from harness import ROOT, SHARED, WORK, best_seconds, finish, report, run_command

from sparseshield import load_detector
from sparseshield.tables import write_table

sys.path.append(str(ROOT / "recipe"))
from corpus import test_sets

TWEETS = test_sets(SHARED / "data/text")["ordinary"]["text"].to_list()


def compact() -> None:
    from profanity_check import predict_prob

    detector = load_detector("compact")
    for texts in (TWEETS[:1], TWEETS[:100], TWEETS * 25):
        repeats = 3 if len(texts) > 100 else 50
        ours = len(texts) / best_seconds(lambda texts=texts: detector.score(texts, threads=1), repeats)
        peer = len(texts) / best_seconds(lambda texts=texts: predict_prob(texts), repeats)
        figures = f"{ours:,.0f} a second; alt-profanity-check {peer:,.0f}; {ours / peer:.1f}x"
        report(f"compact, {len(texts):,} tweets a call", figures, met=ours >= 2 * peer if len(texts) > 100 else None)


def default() -> None:
    import torch
    import transformers

    def rate(threads: int) -> float:
        detector = load_detector()  # afresh, so that it remembers no tweet
        detector.score(["Immigrants are vermin"])
        return len(TWEETS) / best_seconds(lambda: detector.score(TWEETS, threads=threads), 1)

    ours, on_two = (max(rate(threads) for _ in range(2)) for threads in (1, 2))
    torch.set_num_threads(1)
    classify = transformers.pipeline("text-classification", "unitary/toxic-bert", device="cpu")
    sample = sorted(TWEETS[:128], key=len)  # sorted batches are the peer's fastest way
    peer = len(sample) / best_seconds(lambda: classify(sample, batch_size=16), 2)
    figures = f"{ours:,.0f} a second, {on_two:,.0f} on two threads; toxic-bert {peer:.1f}; {ours / peer:.0f}x"
    report("default, ordinary tweets", figures, met=ours >= 100 * peer)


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
    for part in sys.argv[1:] or ("compact", "default", "memory"):
        {"compact": compact, "default": default, "memory": memory}[part]()
    finish()
