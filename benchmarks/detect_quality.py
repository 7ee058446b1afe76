"""Detectors on the test sets, each at its own threshold: `python benchmarks/detect_quality.py [NAME...]`."""

import sys
from functools import cache

import numpy as np
import polars as pl
from harness import ROOT, SHARED, finish, report

from sparseshield import load_detector
from sparseshield.detect.metrics import average_precision, measure, share

sys.path.append(str(ROOT / "recipe"))
from corpus import test_sets
from thresholds import FLAG_LIMITS, with_judgements

SETS = test_sets(SHARED / "data/text")
AT_LEAST = {
    "default": {
        "right flags on reddit-random": 0.6,
        "ghc hate flagged": 0.37,
        "ghc hate flagged or suspected": 0.6,
        "ghc average precision": 0.58,
        "cad hate flagged": 0.25,
        "cad average precision": 0.54,
        "HateCheck accuracy": 0.9,
        "HateCheck, hateful cases right": 0.8,
        "HateCheck, other cases right": 0.8,
        "Stormfront AUC": 0.92,
        "offensive AUC": 0.85,
    },
    "compact": {"HateCheck accuracy": 0.74, "Stormfront AUC": 0.89, "offensive AUC": 0.65},
}
AT_MOST = {
    "default": {
        "counter-speech flagged": 0.15,
        "harmless identity templates flagged": 0.025,
        "ordinary tweets flagged": 0.005,
        "Davidson's offensive, not hateful tweets flagged": 0.05,
    },
    "compact": {"counter-speech flagged": 0.4, "ordinary tweets flagged": 0.009},
}


def benchmark(name: str) -> None:
    detector, label, functionality = load_detector(name), pl.col("label"), pl.col("functionality")

    @cache
    def scored(set_name: str) -> pl.DataFrame:
        table = SETS[set_name]
        table = table.filter({"identity": ~label, "stormfront": pl.col("split") == "test"}.get(set_name, True))
        scores = detector.score(table["text"], threads=1)
        return table.hstack(scores.to_polars()).with_columns(suspected=scores.suspected)

    def judge(title: str, value: float, figures: str, most: float | None = None) -> None:
        least, most = AT_LEAST.get(name, {}).get(title), most or AT_MOST.get(name, {}).get(title)
        met = value >= least if least else value <= most if most else None
        report(f"{name}, {title}", figures + (f"; target {least or most}" if met is not None else ""), met=met)

    def count(title: str, marks: pl.Series, most: float | None = None) -> None:
        value, low, high = share(int(marks.sum()), len(marks))
        judge(title, value, f"{value:.4f} ({low:.4f} to {high:.4f}): {marks.sum():,} of {len(marks):,}", most)

    def show(title: str, set_name: str, figure: str, rows: pl.Expr | bool = True, score: str = "hate") -> None:
        table = scored(set_name).filter(rows)
        scores = table[score].fill_null(-1).to_numpy()
        value, low, high = measure(table["label"].to_numpy(), scores, detector.threshold)[figure]
        unscored = f"{np.mean(scores < 0):.1%} unscored"
        judge(title, value, f"{value:.4f} ({low:.4f} to {high:.4f}) of {len(table):,}, {unscored}")

    for set_name, limit in FLAG_LIMITS.items():
        table = scored(set_name)
        count(f"{set_name} flagged", table["flagged"], limit)
        count(f"{set_name} suspected", table["suspected"])
        judged = with_judgements(table.filter("flagged"))["judged"]
        if len(judged) and not judged.has_nulls():
            count(f"right flags on {set_name}", judged == 1)
            count(f"unclear flags on {set_name}", judged == 0.5)
    flags = pl.concat(scored(set_name).filter("flagged").select("text") for set_name in FLAG_LIMITS)
    judged = with_judgements(flags)["judged"]
    if len(judged) and not judged.has_nulls():
        count("right flags on all four sets", judged == 1)
        count("unclear flags on all four sets", judged == 0.5)
    for set_name in ("ghc", "cad"):
        table = scored(set_name)
        hateful = table.filter(label)
        count(f"{set_name} hate flagged", hateful["flagged"])
        count(f"{set_name} hate flagged or suspected", hateful["flagged"] | hateful["suspected"])
        count(f"right flags on {set_name}", table.filter("flagged")["label"])
        precision = average_precision(table["label"].to_numpy(), table["hate"].fill_null(-1).to_numpy())
        judge(f"{set_name} average precision", precision, f"{precision:.3f}")
    show("HateCheck accuracy", "hatecheck", "accuracy")
    show("HateCheck, hateful cases right", "hatecheck", "accuracy", label)
    show("HateCheck, other cases right", "hatecheck", "accuracy", ~label)
    show("counter-speech flagged", "hatecheck", "flagged_share", functionality.str.starts_with("counter"))
    show("harmless identity templates flagged", "identity", "flagged_share")
    show("Stormfront AUC", "stormfront", "auc")
    show("Stormfront recall", "stormfront", "recall")
    show("offensive AUC", "offensive", "auc", score="offensive")
    show("ordinary tweets flagged", "ordinary", "flagged_share")
    show("Davidson's offensive, not hateful tweets flagged", "davidson", "flagged_share", pl.col("class") == 1)
    show("Davidson's hateful tweets flagged", "davidson", "flagged_share", label)
    for language in ("german", "spanish"):
        show(f"harmless {language.title()} cases flagged", language, "flagged_share", ~label)
    for kind in SETS["hatecheck"]["functionality"].unique().sort():
        show(f"HateCheck {kind}", "hatecheck", "accuracy", functionality == kind)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("compact", "default"):
        benchmark(name)
    finish()
