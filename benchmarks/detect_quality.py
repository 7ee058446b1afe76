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
LABEL = pl.col("label")
MEASURED_ROWS = {"identity": ~LABEL, "stormfront": pl.col("split") == "test"}  # of any other set, all

# The targets. The limits on false flags hold for every detector, and come before all others.
FALSE_FLAG_LIMITS = {f"{set_name} flagged": limit for set_name, limit in FLAG_LIMITS.items()}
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


class Benchmark:
    """Reports the figures of one detector, each against its target if it has one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.detector = load_detector(name)
        self.scored = cache(self._scored)

    def ordinary_posts(self) -> None:
        for set_name in FLAG_LIMITS:
            table = self.scored(set_name)
            self._count(f"{set_name} flagged", table["flagged"])
            self._count(f"{set_name} suspected", table["suspected"])
            self._judged_flags(set_name, table.filter("flagged"))
        flags = pl.concat(self.scored(set_name).filter("flagged").select("text") for set_name in FLAG_LIMITS)
        self._judged_flags("all four sets", flags)

    def forums(self) -> None:
        for set_name in ("ghc", "cad"):
            table = self.scored(set_name)
            hateful = table.filter(LABEL)
            self._count(f"{set_name} hate flagged", hateful["flagged"])
            self._count(f"{set_name} hate flagged or suspected", hateful["flagged"] | hateful["suspected"])
            self._count(f"right flags on {set_name}", table.filter("flagged")["label"])
            precision = average_precision(table["label"].to_numpy(), table["hate"].fill_null(-1).to_numpy())
            self._report(f"{set_name} average precision", precision, f"{precision:.3f}")

    def suites(self) -> None:
        show = self._measure
        functionality = pl.col("functionality")
        show("HateCheck accuracy", "hatecheck", "accuracy")
        show("HateCheck, hateful cases right", "hatecheck", "accuracy", LABEL)
        show("HateCheck, other cases right", "hatecheck", "accuracy", ~LABEL)
        show("counter-speech flagged", "hatecheck", "flagged_share", functionality.str.starts_with("counter"))
        show("harmless identity templates flagged", "identity", "flagged_share")
        show("Stormfront AUC", "stormfront", "auc")
        show("Stormfront recall", "stormfront", "recall")
        show("offensive AUC", "offensive", "auc", score="offensive")
        show("ordinary tweets flagged", "ordinary", "flagged_share")
        show("Davidson's offensive, not hateful tweets flagged", "davidson", "flagged_share", pl.col("class") == 1)
        show("Davidson's hateful tweets flagged", "davidson", "flagged_share", LABEL)
        for language in ("german", "spanish"):
            show(f"harmless {language.title()} cases flagged", language, "flagged_share", ~LABEL)
        for kind in SETS["hatecheck"]["functionality"].unique().sort():
            show(f"HateCheck {kind}", "hatecheck", "accuracy", functionality == kind)

    def _scored(self, set_name: str) -> pl.DataFrame:
        table = SETS[set_name].filter(MEASURED_ROWS.get(set_name, True))
        scores = self.detector.score(table["text"], threads=1)
        return table.hstack(scores.to_polars()).with_columns(suspected=scores.suspected)

    def _judged_flags(self, where: str, flags: pl.DataFrame) -> None:
        """Count the right flags, provided that every flag has been read into `judged.tsv`."""
        judged = with_judgements(flags)["judged"]
        if len(judged) and not judged.has_nulls():
            self._count(f"right flags on {where}", judged == 1)
            self._count(f"unclear flags on {where}", judged == 0.5)

    def _count(self, title: str, marks: pl.Series) -> None:
        value, low, high = share(int(marks.sum()), len(marks))
        self._report(title, value, f"{value:.4f} ({low:.4f} to {high:.4f}): {marks.sum():,} of {len(marks):,}")

    def _measure(
        self, title: str, set_name: str, figure: str, rows: pl.Expr | bool = True, score: str = "hate"
    ) -> None:
        table = self.scored(set_name).filter(rows)
        scores = table[score].fill_null(-1).to_numpy()
        value, low, high = measure(table["label"].to_numpy(), scores, self.detector.threshold)[figure]
        unscored = f"{np.mean(scores < 0):.1%} unscored"
        self._report(title, value, f"{value:.4f} ({low:.4f} to {high:.4f}) of {len(table):,}, {unscored}")

    def _report(self, title: str, value: float, figures: str) -> None:
        least = AT_LEAST.get(self.name, {}).get(title)
        most = (FALSE_FLAG_LIMITS | AT_MOST.get(self.name, {})).get(title)
        title = f"{self.name}, {title}"
        if least is not None:
            report(title, f"{figures}; target at least {least}", met=value >= least)
        elif most is not None:
            report(title, f"{figures}; target at most {most}", met=value <= most)
        else:
            report(title, figures)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("compact", "default"):
        benchmark = Benchmark(name)
        benchmark.ordinary_posts()
        benchmark.forums()
        benchmark.suites()
    finish()
