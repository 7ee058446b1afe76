"""What adapting gains on a forum that the default never saw: `python benchmarks/detect_adapting.py`.

Stormfront's sentences are split in two at random. Labels are drawn from one half, and figures are on the other.
"""

import sys
import time
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import ROOT, SHARED, finish, report

from sparseshield import adapt_detector, load_detector
from sparseshield.detect import Detector
from sparseshield.detect.metrics import average_precision

sys.path.append(str(ROOT / "recipe"))
from corpus import test_sets

POSTS = test_sets(SHARED / "data/text")["stormfront"].filter(pl.col("kind").is_in(["hate", "noHate"]))
POSTS = POSTS.sample(fraction=1, shuffle=True, seed=0)
LABELLED = POSTS[: len(POSTS) // 2]
HELD_OUT = POSTS[len(POSTS) // 2 :]
PRECISION = 0.6
DRAWS = 5


def figures(detector: Detector) -> list[float]:
    scores = detector.score(HELD_OUT["text"], threads=1)
    labels = HELD_OUT["label"].to_numpy()
    ranking = average_precision(labels, np.nan_to_num(scores.hate))
    return [labels[scores.flagged].mean(), scores.flagged[labels].mean(), ranking]


def formatted(values: list[float]) -> str:
    return "{:.1%} of flags right, {:.1%} of hate found, average precision {:.3f}".format(*values)


if __name__ == "__main__":
    before = figures(load_detector())
    report(f"default, on {len(HELD_OUT):,} sentences", formatted(before))
    for count in (200, 1000):
        after = []
        times = []
        for draw in range(DRAWS):
            posts = LABELLED.slice(draw * count, count)
            with TemporaryDirectory() as folder:
                started = time.process_time()
                result = adapt_detector(posts["text"], posts["label"], folder, precision=PRECISION, threads=1)
                times.append(time.process_time() - started)
                if result.installed:
                    after.append(figures(load_detector(folder)))
        mean = f"; their mean: {formatted(np.mean(after, axis=0))}" if after else ""
        report(f"{count:,} labels", f"{len(after)} of {DRAWS} draws installed{mean}")
        report(f"{count:,} labels, slowest", f"{max(times):.1f} CPU-seconds", met=max(times) < 60)
    finish()
