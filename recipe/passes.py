"""What each network reads, pass by pass."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
from examples import ORDINARY
from sampling import drawn
from trial import scaled

SCREEN_ROUND = 3  # the last round of labels that the screen's network has


class Pass(NamedTuple):
    """One pass of the transformer over a draw of the examples."""

    quotas: Mapping[str, int]  # passages of each source
    generated_count: int
    rates: tuple[float, float]  # of learning, at its start and its end
    last_round: int  # of the labels in `labels.tsv` that it has
    is_taught: bool = True  # whether it has the teacher's labels for offence
    mined: Mapping[tuple[str, ...], int] = {}  # passages that the reader rescores afterwards, by their sources
    renamed_count: int = 0
    contrast_count: int = 0
    averaged_with: tuple[int, float] | None = None  # an earlier pass, and its weights' share in those that go on


_LABELLED = {"ghc": 7000, "cad": 5000, "dynahate": 13_000, "hatemoji": 800, "mhs": 2800, "hatexplain": 2200}
_LABELLED |= {"edos": 2200, "davidson": 1200, "civil": 300, "fox": 300, "surge": 100, "convabuse": 200}
_EARLY = _LABELLED | {"read": 1400, "communities": 1800, "sentences": 1800, "wikipedia": 300, "goemotions": 1200}
# The forum corpora have few hateful posts, which further passes would learn by heart.
_LATE = _LABELLED | {"ghc": 3000, "cad": 3000, "dynahate": 15_000}
_LATE |= {"read": 2000, "communities": 2000, "sentences": 2500, "wikipedia": 1200, "goemotions": 6000}
_LAST = _LATE | {"dynahate": 11_000, "read": 3200, "goemotions": 4000, "wikipedia": 600}

FIRST_PASSES = (
    Pass(_EARLY, 7500, (1.3e-4, 0.9e-4), 1, is_taught=False),
    Pass(_EARLY, 7500, (0.9e-4, 0), 1, is_taught=False, mined={ORDINARY: 30_000}),
    Pass(_LATE, 13_000, (1.3e-4, 0.9e-4), 2, mined={ORDINARY: 14_000, ("goemotions",): 20_000}),
    Pass(_LATE, 13_000, (0.9e-4, 0.5e-4), 2),
    Pass(_LAST, 11_000, (0.6e-4, 0), 3, renamed_count=6000, averaged_with=(3, 0.4)),
)

# These have the labels of `targets.py`, and the ordinary passages that the screen suspects.
_STRICT = {"ghc": 900, "cad": 1200, "dynahate": 5000, "hatemoji": 300, "mhs": 1700, "hatexplain": 800, "edos": 1100}
_STRICT |= {"davidson": 800, "civil": 100, "fox": 100, "convabuse": 100, "relabelled": 4000}
_STRICT |= {"read": 1800, "communities": 500, "sentences": 1200, "wikipedia": 300, "goemotions": 4000}
# More harmless sentences that name a group.
_CLOSING = {"cad": 300, "dynahate": 2000, "mhs": 600, "hatexplain": 200, "edos": 300, "davidson": 200, "hatemoji": 100}
_CLOSING |= {"relabelled": 1800, "read": 1500, "sentences": 3000, "goemotions": 600}
STRICT_PASSES = (
    Pass(_STRICT, 5500, (0.9e-4, 0), 4, renamed_count=1800, contrast_count=5500),
    Pass(_CLOSING, 3000, (0.5e-4, 0), 4, renamed_count=3500, contrast_count=2200, averaged_with=(6, 0.5)),
)

_SCREEN_QUOTAS = dict.fromkeys(_EARLY, 10**6)
_SCREEN_QUOTAS |= {"communities": 14_000, "sentences": 8000, "wikipedia": 4000, "goemotions": 16_000, "davidson": 8000}
_SCREEN_PASS_COUNT = 2
_SCREEN_GENERATED = 30_000


def screen_passes(
    examples: pl.DataFrame, generated: pl.DataFrame, renamed: pl.DataFrame, share: float
) -> list[pl.DataFrame]:
    """The teacher's labels for offence are the best, so they come twice, and most others are left out."""
    taught = examples.filter("is_taught", ~pl.col("held_out"))
    row = pl.int_range(pl.len())
    quotas = {source: scaled(count, share) for source, count in _SCREEN_QUOTAS.items()}
    passes = []
    for number in range(_SCREEN_PASS_COUNT):
        real = drawn(examples, quotas, number)
        real = real.with_columns(offensive=pl.when(pl.col("is_taught") | (row % 3 == number)).then("offensive"))
        invented = generated.sample(scaled(_SCREEN_GENERATED, share), seed=number)
        invented = invented.with_columns(offensive=pl.when(row % 4 == 0).then("offensive"))
        passes.append(pl.concat([real, taught, invented, renamed], how="diagonal"))
    return passes
