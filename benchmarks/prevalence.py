"""`prevalence`: `python benchmarks/prevalence.py [coverage] [speed]`.

Coverage is measured on the test rows of GHC and CAD, whose annotators labelled every post, so the true share is known.
"""

import sys
from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl
from harness import ROOT, SHARED, WORK, command_cost, finish, report

from sparseshield import load_detector
from sparseshield.detect.metrics import share
from sparseshield.jobs.prevalence import strata
from sparseshield.jobs.prevalence.groups import ALL
from sparseshield.jobs.prevalence.shares import harmful_shares

sys.path.append(str(ROOT / "recipe"))
import corpus

REPEATS = 1000
MIN_COVERAGE = 0.95
MAX_BIAS = 3  # standard errors of the mean over the repeats
GROUP_SHARES = (0.5, 0.3, 0.15, 0.05)
MAX_MEMORY_GROWTH = 1.5  # for texts that are ten times as long


@cache
def scored(name: str) -> pl.DataFrame:
    posts = getattr(corpus, name)(SHARED / "data/text", "test")
    scores = load_detector().score(posts["text"], threads=1).to_polars()
    return scores.with_columns(posts["label"], length=posts["text"].str.len_chars(), has_text=True, group=pl.lit(ALL))


def cases(name: str) -> Iterator[tuple[str, pl.DataFrame, int, int]]:
    """Each with the size of its sample, and how many of its first rows are labelled."""
    posts, random = scored(name), np.random.default_rng(0)
    yield "300 labels", posts, 300, 300
    yield "1,000 labels", posts, 1000, 1000
    yield "the first 100 of 1,000", posts, 1000, 100
    yield "300 labels, scores shuffled", posts.with_columns(posts["label"].shuffle(0)), 300, 300
    harmless = posts.filter(~pl.col.label)
    rare = pl.concat([harmless, posts.filter("label").sample(harmless.height // 199, seed=0)])
    yield "300 labels, hate thinned to 0.5%", rare, 300, 300
    # Neither set has communities, so posts are grouped by length, with which both hate and the detector's errors vary.
    places = (posts["length"] + random.random(posts.height)).rank(descending=True).to_numpy() / posts.height
    groups = pl.Series("group", np.searchsorted(np.cumsum(GROUP_SHARES), places - 1e-9)).cast(pl.String)
    yield "600 labels, four groups", posts.with_columns(groups), 600, 600


def repeated(posts: pl.DataFrame, size: int, labelled: int) -> pl.DataFrame:
    """Each group's estimate and interval from each of many samples."""
    posts = posts.with_columns(strata.bands(posts))
    posts = posts.with_columns(strata.stratify(posts, size))
    keys = ["group", "stratum", "band"]
    cells = posts.group_by(keys).len("posts")
    results = []
    for seed in range(REPEATS):
        rows = strata.draw(posts, size, np.random.default_rng(seed))[:labelled]
        labels = posts[rows].group_by(keys).agg(harmful=pl.col.label.sum(), harmless=(~pl.col.label).sum())
        results.append(harmful_shares(cells.join(labels, on=keys, how="left").with_columns(unsure=0).fill_null(0)))
    return pl.concat(results)


def coverage() -> None:
    for name in "ghc", "cad":
        for title, posts, size, labelled in cases(name):
            results = repeated(posts, size, labelled)
            for (group,), members in posts.sort("group").group_by("group", maintain_order=True):
                own, truth = results.filter(group=group), members["label"].mean()
                estimates = own["harmful_share"].to_numpy()
                covered = ((own["harmful_low"] <= truth) & (truth <= own["harmful_high"])).mean()
                is_unbiased = abs(estimates.mean() - truth) <= MAX_BIAS * estimates.std() / REPEATS**0.5
                flagged = share(members["flagged"].sum(), members["hate"].count())
                plain_error = (truth * (1 - truth) / labelled * (1 - labelled / posts.height)) ** 0.5
                plain_error *= (posts.height / members.height) ** 0.5
                report(
                    f"{name}, {title}" + ("" if group == ALL else f", group of {members.height:,}"),
                    f"true {truth:.2%}, flagged {flagged.value:.2%} ({flagged.low:.2%} to {flagged.high:.2%}); "
                    f"mean estimate {estimates.mean():.2%}, coverage {covered:.1%}, "
                    f"width {(own['harmful_high'] - own['harmful_low']).mean():.2%}; "
                    f"standard error {estimates.std():.2%}, of a plain random sample {plain_error:.2%}",
                    met=covered >= MIN_COVERAGE and is_unbiased,
                )


def speed() -> None:
    """On generated tables that bring their own scores, so that the detector's time hides nothing."""
    WORK.mkdir(parents=True, exist_ok=True)
    costs = {}
    for count, length in (100_000, 200), (1_000_000, 200), (100_000, 2000), (100_000, 20_000):
        number, path = pl.int_range(count), WORK / "prevalence.csv"
        posts = pl.select(id=number, author=number % 9973, time=1_700_000_000 + number * 7, score=number % 997 / 997)
        texts = pl.col.id.cast(pl.String).str.pad_end(length, "x")
        posts.lazy().with_columns(text=texts).sink_csv(path)
        options = "--column", "hate=score", "--threads", 1, "--out", WORK / "prevalence"
        costs[count, length] = cost = command_cost("prevalence", path, *options)
        path.unlink()
        report(f"{count:,} posts of {length:,} characters", f"{cost.cpu_seconds:.1f} s of CPU, {cost.megabytes:.0f} MB")
    growth = costs[100_000, 20_000].megabytes / costs[100_000, 2000].megabytes
    report("memory at ten times the text", f"{growth:.2f} times", met=growth <= MAX_MEMORY_GROWTH)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("coverage", "speed"):
        {"coverage": coverage, "speed": speed}[part]()
    finish()
